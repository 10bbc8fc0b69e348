"""What a step takes for each micrograph: its row, its picks, and a person's edits."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from napari_spem.errors import InputError
from napari_spem.io.identity import digest, digest_of
from napari_spem.io.labels import NAME
from napari_spem.io.sources import RowsByMicrograph, Source, find_micrographs
from napari_spem.jobs.job import Job
from napari_spem.jobs.records import Record, Request
from napari_spem.kinds import inputs as kinds
from napari_spem.kinds.inputs import Paired
from napari_spem.steps.declaration import spread_order


class MicrographInputs:
    def __init__(self, job: Job) -> None:
        self._job, (self._first, *others) = job, job.step.inputs
        stacks_too = (".mrcs",) if self._first.kind is kinds.IMAGES else ()
        every = find_micrographs(job.inputs[self._first.name], job.out, stacks_too)
        self._by_name = {source.name: source for source in every}
        self._rows: RowsByMicrograph | None = None
        self._rows_from_step = False
        self.paired: dict[str, Paired] = {}
        self.shared: dict[str, Any] = {}  # the inputs that are the same for all
        self._shared_files: list[tuple[str, Path]] = []
        for given in others:
            paths = [job.out] if given.kind is kinds.EDITS else job.inputs.get(given.name)
            if not paths:
                continue
            if given.kind is kinds.CTFS:
                self._rows = RowsByMicrograph(paths[0])
                self._rows_from_step = given.name in job.from_steps
            elif given.kind.pair:
                self.paired[given.name] = given.kind.pair(paths[0], every)
            else:
                self.shared[given.name] = given.kind.read(*paths)
                self._shared_files += [(given.name, path) for path in paths]
        self._sources = [it for it in every if job.only is None or it.name in job.only]
        self.sampled: dict[str, str] = {}  # by name, the digests of those that were learnt from
        self._learnt_from_holds: dict[tuple[str, str], bool] = {}

    def requests(self, failures: list[str]) -> Iterator[tuple[Source, Request]]:
        """Each micrograph that has all its inputs. The others add a line to `failures`."""
        from_steps = self._job.from_steps
        for source in self._sources:
            if any(not it.has(source) for name, it in self.paired.items() if name in from_steps):
                continue
            try:
                if with_row := self._with_row(source):
                    yield with_row, self._request(with_row)
            except InputError as error:
                failures.append(str(error))
        for name, paired in self.paired.items():
            failures += [] if name in from_steps else paired.without_micrograph()

    def learning_sample(self) -> Iterator[Any]:
        """Micrographs from all through the set, finished or not. Each one taken is in `sampled`."""
        for at in spread_order(len(self._sources)):
            source = self._sources[at]
            with suppress(InputError):  # it is reported when its own turn comes
                content, micrograph = digest(source.path), self._first.kind.read(source)
                self.sampled[source.name] = content
                yield micrograph

    def still_has_sample_of(self, record: Record) -> bool:
        """Whether those micrographs that a result was learnt from, and are given, are unchanged."""
        return all(map(self._is_unchanged, record.learnt_from.items()))

    def _is_unchanged(self, name_and_digest: tuple[str, str]) -> bool:
        if name_and_digest not in self._learnt_from_holds:
            (name, content), holds = name_and_digest, True
            with suppress(KeyError, InputError):
                holds = digest(self._by_name[name].path) == content
            self._learnt_from_holds[name_and_digest] = holds
        return self._learnt_from_holds[name_and_digest]

    def _with_row(self, source: Source) -> Source | None:
        try:
            return replace(source, row=self._rows.of(source.path)) if self._rows else source
        except InputError:
            if self._rows_from_step:
                return None
            raise

    def _request(self, source: Source) -> Request:
        files = [(self._first.name, source.path), *self._shared_files]
        files += [(name, path) for name, it in self.paired.items() for path in it.files(source)]
        row = {label: value for label, value in source.row.items() if label != NAME}
        # Picks depend on nothing else in the row, and so outlive a new fit of the CTF.
        if not self._job.step.reads_whole_row:
            row = {"pixel size": source.pixel_size} if source.pixel_size else {}
        values = {"row": digest_of(row)} if row else {}
        return Request(self._job.step.key, self._job.parameters, files, values, source)
