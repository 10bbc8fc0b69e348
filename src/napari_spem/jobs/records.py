"""What made a result, and whether that is what is wanted now."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from napari_spem.io.files import relative_path
from napari_spem.io.identity import digest, digest_of
from napari_spem.io.sources import Source
from napari_spem.jobs import released
from napari_spem.steps.parameters import Parameters

_NO_EFFECT = ("gpu",)  # where it ran changes nothing


@dataclass(frozen=True)
class Record:
    """What made some files, as the journal has it."""

    step: str
    settings: Mapping[str, Any]
    # Each is the input's name, the file's path from the result's folder, and its digest. The path
    # is only for people, and is empty for what is no file.
    inputs: Sequence[Sequence[str]] = ()
    learnt_from: Mapping[str, str] = field(default_factory=dict)  # micrographs' digests, by name
    estimated: Mapping[str, Any] = field(default_factory=dict)  # for settings that were unset
    by_hand: bool = False  # picks that the dock saved, with edits made since
    released_job: str = ""  # all that version 0.3.0 recorded


@dataclass(frozen=True)
class Request:
    """What some files are to be made from. Inputs are hashed only when that decides something."""

    step: str
    parameters: Parameters
    files: Sequence[tuple[str, Path]]  # every file that is read, under its input's name
    values: Mapping[str, str] = field(default_factory=dict)  # digests of what is no file
    source: Source | None = None  # the micrograph, for a result that is of one

    def is_met_by(self, record: Record, ignoring: Collection[str] = ()) -> bool:
        """Whether `record` has this step, and but for `ignoring` these settings and inputs."""
        if record.released_job:
            key = released.job_key(self.step, self.parameters, self.files, self.source)
            return record.released_job == key
        if record.by_hand or not self.has_settings_of(record, ignoring):
            return False
        recorded = [(name, content) for name, _, content in record.inputs if name not in ignoring]
        return recorded == [it for it in self.identities() if it[0] not in ignoring]

    def is_met_but_for_edits(self, record: Record, ignoring: Collection[str] = ()) -> bool:
        """As `is_met_by`, whatever a person has since edited in the dock."""
        return self.is_met_by(replace(record, by_hand=False), [*ignoring, "edits"])

    def has_settings_of(self, record: Record, ignoring: Collection[str] = ()) -> bool:
        changed = changed_options(self.parameters, record.settings)
        return record.step == self.step and changed <= set(ignoring)

    def identities(self) -> list[tuple[str, str]]:
        """Each input's name and digest."""
        reach: Callable[[Path], Path] = self.source.reach if self.source else Path
        return [(name, digest(reach(path))) for name, path in self.files] + [*self.values.items()]

    def record(
        self, folder: Path, identities: Sequence[tuple[str, str]] = (), **more: Any
    ) -> Record:
        """`identities` are those from before the inputs were read, if they are not the present."""
        paths = [relative_path(path, folder) for _, path in self.files] + [""] * len(self.values)
        named = zip(identities or self.identities(), paths, strict=True)
        inputs = [[name, path, content] for (name, content), path in named]
        return Record(self.step, self.parameters.model_dump(mode="json"), inputs, **more)

    def key(self) -> str:
        """A digest of it all, which a new option at its default does not change."""
        names = changed_options(self.parameters, {})
        settings = self.parameters.model_dump(mode="json", include=names)
        return digest_of([self.step, settings, self.identities()])


def changed_options(parameters: Parameters, stored: Mapping[str, Any]) -> set[str]:
    """The options that have an effect, and are not as `stored`.

    One that was not stored is newer than the result, and counts as having been at its default.
    """
    fields = type(parameters).model_fields
    return {
        name
        for name, value in parameters.model_dump(mode="json").items()
        if value != stored.get(name, fields[name].default)
        and name not in _NO_EFFECT
        and parameters.uses(name)
    }
