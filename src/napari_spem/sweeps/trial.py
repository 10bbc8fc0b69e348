"""What a sweep is run on, and what each setting gives."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from napari_spem.data import Micrograph, Particles, Picks, Volume
from napari_spem.previews.pictures import WHOLE, Picture, Region
from napari_spem.runtime.cache import SharedCache
from napari_spem.steps.parameters import Parameters


@dataclass(frozen=True)
class Subject:
    """A micrograph. Steps learn from all of it, and are shown and measured in its region."""

    micrograph: Micrograph
    region: Region = WHOLE
    picks: Picks | None = None  # for the steps that take picks
    truth: Picks | None = None  # complete within their own outline, if not beyond it


@dataclass(frozen=True)
class Inputs:
    subjects: Sequence[Subject] = ()
    particles: Particles | None = None
    reference: Volume | None = None
    truth: Volume | None = None
    stages: SharedCache = field(default_factory=SharedCache)

    def stage(
        self,
        name: object,
        parameters: Parameters,
        fields: Collection[str],
        compute: Callable[[], Any],
    ) -> Any:
        """Computed once for all the settings that agree in those fields."""
        return self.stages.get((name, *(getattr(parameters, it) for it in fields)), compute)


@dataclass(frozen=True)
class Outcome:
    """A picture for each subject, or one for particles, and the measures of them all."""

    pictures: list[Picture] = field(default_factory=list)
    measures: dict[str, float] = field(default_factory=dict)
    picks: list[Picks] = field(default_factory=list)
    error: str = ""


@dataclass(frozen=True)
class Trial:
    model: type[Parameters]
    run: Callable[[Inputs, Any], Outcome]
    # Picks come with micrographs, and a reference with particles.
    takes: Literal["micrographs", "picks", "particles", "reference"]
    cheap: Collection[str] = ()  # settings that differ only in these share nearly all their work


# The measures by which one setting is better than another, the most telling first, and their signs.
MERITS = {"F1": 1, "Correlation": 1, "Resolution (Å)": -1, "Fit score": 1, "Mean match": 1}
