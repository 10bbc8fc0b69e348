"""An output folder: which of its files are finished, and which may be replaced."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path, PurePosixPath

from napari_spem.catalogue import command_of
from napari_spem.errors import InputError
from napari_spem.io.files import exists, naming_errors, scratch_for
from napari_spem.io.identity import digest, note_digest
from napari_spem.jobs import released
from napari_spem.jobs.history import TABLES_WITH_PATHS, Archive, is_result_of_run, repoint
from napari_spem.jobs.journal import Journal
from napari_spem.jobs.locking import holding
from napari_spem.jobs.records import Record, Request

IsWanted = Callable[[Record], bool]
_EDITED = "edited"  # in place of a digest, so that no file is taken for the one that was written


class OutputFolder:
    def __init__(self, path: Path, in_run: bool = False) -> None:
        self.path, self.journal = path, Journal(path)
        self.archive = Archive(path) if in_run or is_result_of_run(path) else None
        self._hashed: set[Path] = set()

    @classmethod
    @contextmanager
    def held(cls, path: Path, in_run: bool = False) -> Iterator["OutputFolder"]:
        """The folder, which nothing else writes in during the block."""
        with holding(path):
            folder = cls(path, in_run)
            try:
                yield folder
            finally:
                folder.journal.keep_digests(folder._hashed)

    def note_read(self, request: Request) -> None:
        self._hashed.update(path for _, path in request.files)

    def is_finished(self, name: str, is_wanted: IsWanted) -> bool:
        """Whether the file was written for the wanted job. A person may have edited it since."""
        if not exists(self.path / name):
            return False
        self._hashed.add(self.path / name)
        record, _ = self.journal.origin(name)
        return record is not None and is_wanted(record)

    def is_edited(self, name: str) -> bool:
        """Whether a file that is there is not as a step wrote it."""
        record, edited = self.journal.origin(name)
        return edited or bool(
            record and record.released_job and not released.is_intact(self.path / name)
        )

    def check_replaceable(self, name: str, step: str) -> None:
        """Raise if writing this file would lose a person's work, or another step's result."""
        path = self.path / name
        if not exists(path):
            return
        record, _ = self.journal.origin(name)
        steps = self.journal.possible_steps(name, record) if record else []
        if steps and step not in steps and not self.archive:
            raise InputError(
                f"{path}: kept, because it is a result of {command_of(steps[0])}; "
                "choose another output folder"
            )
        if self.is_edited(name):
            raise InputError(
                f"{path}: kept, because it was edited or made elsewhere; "
                "delete it or choose another output folder"
            )

    def stack_name(self, name: str, is_wanted: IsWanted) -> str:
        """Where a stack goes. A run never replaces one, because earlier tables point into it."""
        if not self.archive:
            return name
        top, *rest = PurePosixPath(name).parts
        for number in count(1):
            numbered = PurePosixPath(top).with_stem(f"{PurePosixPath(top).stem}_{number}")
            other = name if number == 1 else str(numbered.joinpath(*rest))
            is_used = exists(self.path / other) or self.journal.latest(other)
            if not is_used or self.is_finished(other, is_wanted):
                break
        return other

    def retire(self, name: str) -> None:
        """Take a file out of the result: into a run's history, or else for good."""
        if not exists(self.path / name):
            return
        if self.archive:
            self.archive.take(name, self.journal.origin(name).edited)
        else:
            with naming_errors(self.path / name):
                (self.path / name).unlink()

    def adopt(self, record: Record, contents: Mapping[str, str]) -> None:
        """Record finished scratch files, by name and digest, and give them their names."""
        self.journal.add(record, contents)
        for name, content in contents.items():
            with naming_errors(path := self.path / name):
                scratch_for(path).replace(path)
                note_digest(path, content)
            self._hashed.add(path)

    def upgrade(self, names: list[str], record: Callable[[], Record]) -> None:
        """Record in full those of these finished files that version 0.3.0 knew only by dates."""
        old = [it for it in names if (own := self.journal.origin(it).record) and own.released_job]
        if old:
            contents = {it: _EDITED if self.is_edited(it) else digest(self.path / it) for it in old}
            full = record()
            settings = released.own_settings(full.step, full.settings)
            self.journal.add(replace(full, settings=settings), contents, upgrade=True)

    def repoint(self, name: str) -> None:
        """Make a finished table name its images from the working folder, if it can be found."""
        if name in TABLES_WITH_PATHS and not self.journal.origin(name).edited:
            with suppress(InputError):
                repoint(self.path / name)
