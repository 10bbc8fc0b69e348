"""A grid of settings, and running a step at each."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from napari_spem.algorithms.picking.agreement import pair_points
from napari_spem.data import Picks
from napari_spem.errors import InputError
from napari_spem.runtime.parallel import distributed_map
from napari_spem.runtime.progress import Progress, silent
from napari_spem.steps.declaration import load_step
from napari_spem.steps.parameters import as_text
from napari_spem.sweeps.inputs import Inputs, Outcome
from napari_spem.sweeps.outcomes import MERITS, try_setting

MOST_SETTINGS = 100


class Sweep:
    """`axes` gives one or two options their values. Settings are in rows of the last's values."""

    def __init__(
        self, step: str, base: Mapping[str, Any], axes: Mapping[str, Sequence[Any]]
    ) -> None:
        self.step = load_step(step)
        if not self.step.output:
            raise InputError(f"{step} gives nothing to compare")
        self.names = list(axes)
        lengths = tuple(map(len, axes.values()))
        self.shape = (1, *lengths) if len(axes) == 1 else lengths  # rows and columns
        if len(axes) not in (1, 2) or not 0 < np.prod(self.shape) <= MOST_SETTINGS:
            raise InputError(f"vary one or two options, over at most {MOST_SETTINGS} settings")
        self.settings: list[Any] = [
            self.step.parameters.checked(**{**base, **dict(zip(axes, values, strict=True))})
            for values in product(*axes.values())
        ]
        for name in axes:
            if not any(setting.uses(name) for setting in self.settings):
                raise InputError(f"{name.replace('_', ' ')} has no effect with these settings")
        self.outcomes: dict[int, Outcome] = {}

    def values(self, index: int) -> dict[str, Any]:
        return {name: getattr(self.settings[index], name) for name in self.names}

    def caption(self, index: int) -> str:
        values = self.values(index).items()
        return ", ".join(f"{name.replace('_', ' ')} {as_text(it)}" for name, it in values)

    def run(self, inputs: Inputs, progress: Progress = silent) -> Iterator[int]:
        """Fill `outcomes`, yielding each index. A setting that fails has its cause there."""
        groups: dict[str, list[int]] = {}
        for index, setting in enumerate(self.settings):
            costly = setting.model_dump_json(exclude=set(self.step.cheap))
            groups.setdefault(costly, []).append(index)
        step, settings = self.step, self.settings  # without `self`, which need not travel

        def attempt(index: int) -> Outcome:
            try:
                return try_setting(step, inputs, settings[index])
            except InputError as error:
                return Outcome(error=str(error))

        progress(0, 1)
        for outcomes in distributed_map(
            lambda group: {it: attempt(it) for it in group}, groups.values()
        ):
            self.outcomes = self.outcomes | outcomes  # a new dict, as another thread may be reading
            progress(len(self.outcomes), len(settings))
            yield from outcomes

    def table(self) -> pd.DataFrame:
        """A row for each setting: its values, then its measures if it has finished."""
        outcomes = self.outcomes
        return pd.DataFrame(
            self.values(index) | outcomes.get(index, Outcome()).measures
            for index in range(len(self.settings))
        )

    @property
    def measures(self) -> list[str]:
        return self.table().columns[len(self.names) :].tolist()

    def telling_measure(self) -> str | None:
        """The one that says most about which setting is best, or else the step's first."""
        measures = self.measures
        return next((it for it in [*MERITS, *measures] if it in measures), None)

    def best(self) -> int | None:
        """None where no measure says what is better."""
        measure = self.telling_measure()
        if measure is None or measure not in MERITS:
            return None
        merit = (MERITS[measure] * self.table()[measure]).replace(-np.inf, np.nan)
        return int(merit.idxmax()) if merit.notna().any() else None


def changes(picks: Picks, other: Picks, diameter: float) -> tuple[np.ndarray, Picks]:
    """Which of `picks` the other lacks, and the picks of the other that `picks` lacks."""
    own, theirs = pair_points(picks.xy, other.xy, diameter / 4 / (picks.pixel_size or 1)).T
    lost = other.table[~np.isin(np.arange(len(other)), theirs)]
    return ~np.isin(np.arange(len(picks)), own), Picks(lost, other.pixel_size)


def parse_values(text: str) -> list[str]:
    """`a,b,c`, or `first:last:count` for numbers at even steps."""
    if text.count(":") != 2:
        return [it.strip() for it in text.split(",") if it.strip()]
    first, last, count = text.split(":")
    try:
        values = np.linspace(float(first), float(last), min(int(count), MOST_SETTINGS + 1))
    except ValueError:
        raise InputError(f"{text!r} should be first:last:count, such as 0.8:1.2:5") from None
    return [f"{value:.6g}" for value in values]
