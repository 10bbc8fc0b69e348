"""What a sweep is run on, and what each setting gives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from napari_spem.data import Micrograph, Picks, Volume
from napari_spem.previews.pictures import WHOLE, Picture, Region
from napari_spem.runtime.cache import SharedCache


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
    values: Mapping[str, Any] = field(default_factory=dict)  # the step's other inputs, by name
    truth: Volume | None = None
    cache: SharedCache = field(default_factory=SharedCache)


@dataclass(frozen=True)
class Outcome:
    """A picture for each subject, or one for a whole set, and the measures of them all."""

    pictures: list[Picture] = field(default_factory=list)
    measures: dict[str, float] = field(default_factory=dict)
    picks: list[Picks] = field(default_factory=list)
    diameter: float = 0  # in Å, that they were picked with
    error: str = ""
