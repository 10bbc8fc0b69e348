"""The STAR file that lists the results of all the micrographs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from napari_spem.errors import InputError
from napari_spem.io.files import drafting, exists, path_for_relion
from napari_spem.io.identity import digest, digest_of
from napari_spem.io.sources import Source
from napari_spem.io.stack_files import StackFile, binding_lines
from napari_spem.io.star import as_blocks, write_star
from napari_spem.jobs import released
from napari_spem.jobs.folder import OutputFolder
from napari_spem.jobs.job import Job, Report
from napari_spem.jobs.records import Record, Request
from napari_spem.kinds.micrograph_outputs import MicrographOutput

_PATHS = "paths"  # the input that says how the list spells its micrographs' paths


@dataclass(frozen=True)
class Member:
    """One micrograph's part of a result."""

    source: Source
    request: Request
    name: str  # of its file
    described: Any = None  # what the step's `describe` gave, once it has been asked
    failed: bool = False


class ListingWriter:
    def __init__(self, job: Job, folder: OutputFolder, describe: Callable[[Member], Any]) -> None:
        output = job.step.output
        assert isinstance(output, MicrographOutput) and output.listing
        self._job, self._folder, self._describe = job, folder, describe
        self._listing, self._of_stacks = output.listing, output.are_stacks
        self._name, self._path = output.listing.file, folder.path / output.listing.file
        self.was_written = False

    def check_replaceable(self) -> None:
        self._folder.check_replaceable(self._name, self._job.step.key)

    def is_finished(self, members: list[Member]) -> bool:
        """Whether it lists these members as they are, from whatever working folder."""
        return self._folder.is_finished(self._name, lambda it: self._lists(members, it, True))

    def upgrade(self, members: list[Member]) -> None:
        if self._of_stacks and self.is_finished(members):
            self._upgrade(members)

    def write(self, members: list[Member], empty: list[pd.DataFrame], report: Report) -> None:
        """List the members, unless that is done. `empty` are the tables of those with no rows."""
        remark, rows = self._job.step.remark, self._rows(members, empty, report.failures)
        if rows.empty:
            if empty and remark and not report.failures:
                report.failures.append(f"{self._job.out}: {remark(rows)}")
            return
        try:
            self._write(members, rows)
        except InputError as error:
            report.failures.append(str(error))
        if remark and (said := remark(rows)):
            report.remarks.append(said)

    def _write(self, members: list[Member], rows: pd.DataFrame) -> None:
        folder, archive = self._folder, self._folder.archive
        # A run's particles stay the same table when it moves, so that what follows is finished.
        any_paths = self._of_stacks and archive is not None
        if folder.is_finished(self._name, lambda it: self._lists(members, it, any_paths, rows)):
            self._upgrade(members)
            folder.repoint(self._name)
            return
        self.check_replaceable()
        stacks = [StackFile.of(folder.path / it.name) for it in members if self._of_stacks]
        record = self._request(members).record(folder.path)
        with drafting(self._path) as scratch:
            blocks = as_blocks(self._listing.block, rows)
            write_star(scratch, blocks, binding_lines(self._path, stacks))
            # A list of micrographs that has only grown is no other result.
            if archive and (self._of_stacks or archive.is_used):
                folder.retire(self._name)
            folder.adopt(record, {self._name: digest(scratch)})
        self.was_written = True

    def _upgrade(self, members: list[Member]) -> None:
        folder = self._folder
        folder.upgrade([self._name], lambda: self._request(members).record(folder.path))

    def _lists(
        self, members: list[Member], record: Record, any_paths: bool, rows: Any = None
    ) -> bool:
        if not record.released_job:
            return self._request(members).is_met_by(record, [_PATHS] if any_paths else [])
        # That version wrote its list afresh with each run, so only the rows can tell.
        if not all(map(self._was_made_by_release, members)):
            return False
        rows = self._rows(members, [], []) if rows is None else rows
        blocks = as_blocks(self._listing.block, rows)
        return released.lists_the_same(self._path, blocks, any_paths)

    def _was_made_by_release(self, member: Member) -> bool:
        return member.name in self._folder.journal.names_of_release

    def _request(self, members: list[Member]) -> Request:
        path = self._folder.path
        results = [
            (it.name, digest(path / it.name), it.request.identities())
            for it in members
            if exists(path / it.name)
        ]
        paths = [path_for_relion(it) for it in (path, *(each.source.path for each in members))]
        values = {"results": digest_of(results), _PATHS: digest_of(paths)}
        return Request(self._job.step.key, self._job.parameters, [], values)

    def _rows(
        self, members: list[Member], empty: list[pd.DataFrame], failures: list[str]
    ) -> pd.DataFrame:
        """With how many picks were left out as `attrs`, where the members' tables say."""
        parts: list[Any] = []
        for member in members:
            try:
                file = self._folder.path / member.name
                parts.append(self._listing.rows(member.source, file, self._describe(member)))
            except InputError as error:
                failures.append(str(error))
        tables = [it for it in parts if isinstance(it, pd.DataFrame)]
        rows = pd.concat(tables) if tables else pd.DataFrame(parts)
        rows.attrs["left_out"] = sum(it.attrs.get("left_out", 0) for it in tables + empty)
        return rows
