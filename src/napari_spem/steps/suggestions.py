"""Values that pass from one step to the next, in a recipe as in the dock."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

_BOX_PER_DIAMETER, _MASK_PER_DIAMETER, _USUAL_BOX_PX = 1.5, 1.2, 96
_PARTICLES_PER_CLASS, _FEWEST_CLASSES, _MOST_CLASSES = 100, 2, 50


@dataclass(frozen=True)
class Findings:
    """What the steps before this one know. The two functions read files, and so wait for need."""

    values: Mapping[str, Any] = field(default_factory=dict)  # from their `hands_on`
    header_pixel_size: Callable[[], float | None] = lambda: None  # of the micrographs, in Å
    particle_count: Callable[[], int] = lambda: 0


# (the findings, the options that were given) -> a value, or None to leave the option as it is
Suggestion = Callable[[Findings, Mapping[str, Any]], Any]


def handed_on(*names: str) -> dict[str, Suggestion]:
    """Suggestions that each option be as an earlier step had it."""

    def suggestion(name: str) -> Suggestion:
        return lambda found, _: found.values.get(name)

    return {name: suggestion(name) for name in names}


def same_names(*names: str) -> dict[str, str]:
    """For `hands_on`: options that are findings under their own names."""
    return {name: name for name in names}


def mask_diameter(found: Findings, _: Mapping[str, Any]) -> float | None:
    """That of the last step on particles, or else room for the picked particle's longest view."""
    picked = found.values.get("diameter")
    return found.values.get("mask_diameter") or (picked and round(_MASK_PER_DIAMETER * picked))


def box(found: Findings, given: Mapping[str, Any]) -> int | None:
    """That of an earlier extraction, or else an even, fast size round the picked particle."""
    from scipy.fft import next_fast_len

    if "box" in found.values or "diameter" not in found.values:
        return found.values.get("box")
    typed = given.get("pixel_size") or found.values.get("pixel_size")
    if not (pixel_size := typed or found.header_pixel_size()):
        return None
    half = int(_BOX_PER_DIAMETER * found.values["diameter"] / pixel_size / 2) + 1
    return 2 * next_fast_len(half, real=True)


def rescale(found: Findings, given: Mapping[str, Any]) -> int | None:
    """A first extraction is binned, unless its box was chosen; a later one is not."""
    if "box" in given or "box" in found.values:
        return None
    return _USUAL_BOX_PX if (box(found, given) or 0) > _USUAL_BOX_PX else None


def class_count(found: Findings, _: Mapping[str, Any]) -> int:
    return min(max(found.particle_count() // _PARTICLES_PER_CLASS, _FEWEST_CLASSES), _MOST_CLASSES)
