"""Running one job for each micrograph. One bad file never stops the rest."""

from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from napari_spem.errors import InputError
from napari_spem.io.files import drafting, scratch_for, spare_inputs
from napari_spem.io.sources import Source
from napari_spem.jobs.journal import Journal, State, Writer, job_key
from napari_spem.runtime.parallel import distributed_futures
from napari_spem.runtime.progress import Progress
from napari_spem.steps.parameters import Parameters


@dataclass
class Report:
    """How a run went. Each failure and remark is one line for a person."""

    written: int = 0
    skipped: int = 0
    failures: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)

    @property
    def counts(self) -> str:
        counts = {
            "written": self.written,
            "already done": self.skipped,
            "failed": len(self.failures),
        }
        return ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)


def micrograph_key(parameters: Parameters, source: Source) -> str:
    """The `job_key` of a step that takes a micrograph and its row, and nothing else."""
    return job_key(parameters, [source.path], sorted(source.row.items()))


class Run:
    """The files in `out` that are still to be made, and making them.

    `naming` gives a source's file, as a pattern for its name or as a function. `index` is a file
    that points into those, and so must not outlive a change to them.
    """

    def __init__(
        self,
        sources: Iterable[Source],
        out: Path,
        naming: str | Callable[[Source], str],
        job_of: Callable[[Source], str],
        index: str | None = None,
    ) -> None:
        self.report = Report()
        self._journal = Journal(out)
        self._naming = naming
        self._index = index
        if index:
            self._journal.replaceable(index)
        self.to_do: dict[Source, str] = {}
        self._finished: set[Source] = set()
        self._sources = list(sources)
        for source in self._sources:
            try:
                job = job_of(source)
                if self._is_finished(source, job):
                    self._skip(source)
                else:
                    self.to_do[source] = job
            except InputError as error:
                self.report.failures.append(str(error))

    @property
    def finished(self) -> list[Source]:
        """Those whose file is there and up to date, in their first order."""
        return [source for source in self._sources if source in self._finished]

    def path_of(self, source: Source) -> Path:
        return self._journal.folder / self._name_of(source)

    def finish(self, make: Callable[[Source, Path], None], progress: Progress) -> Report:
        """`make` writes a source's result to the path given, perhaps on another machine."""
        tasks = [(source, scratch_for(self.path_of(source))) for source in self.to_do]
        progress(0, len(tasks) or 1)
        with closing(distributed_futures(lambda task: make(*task), tasks)) as futures:
            for done, (source, future) in enumerate(zip(self.to_do, futures, strict=True), 1):
                self._store(source, future.result)
                progress(done, len(tasks))
        return self.report

    def summarise(self, name: str, write: Writer) -> None:
        """Write a file about the whole run, which is cheap enough to write every time."""
        try:
            self._journal.summarise(name, write)
        except InputError as error:
            self.report.failures.append(str(error))

    def _store(self, source: Source, wait: Callable[[], None]) -> None:
        try:
            with drafting(self.path_of(source)) as scratch:
                wait()
                self._adopt(source, scratch)
        except InputError as error:
            self.report.failures.append(str(error))
        except Exception as error:
            self.report.failures.append(f"{source.path}: failed unexpectedly with {error!r}")

    def _adopt(self, source: Source, scratch: Path) -> None:
        job = self.to_do[source]
        # Asked again, because a person may have saved this file while the run went on.
        if self._is_finished(source, job):
            self._skip(source)
            return
        if self._index and self.path_of(source).exists():
            (self._journal.folder / self._index).unlink(missing_ok=True)
        self._journal.adopt(self._name_of(source), scratch, job)
        self._finished.add(source)
        self.report.written += 1

    def _skip(self, source: Source) -> None:
        self._finished.add(source)
        self.report.skipped += 1

    def _name_of(self, source: Source) -> str:
        naming = self._naming
        return naming.format(source.name) if isinstance(naming, str) else naming(source)

    def _is_finished(self, source: Source, job: str) -> bool:
        """Raises if it is not, and its file may not be replaced."""
        spare_inputs(self.path_of(source), [source.path])
        return self._journal.replaceable(self._name_of(source), job) is State.FINISHED
