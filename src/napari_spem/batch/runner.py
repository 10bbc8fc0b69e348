"""Running one job for each micrograph. One bad file never stops the rest."""

from collections.abc import Callable, Iterable
from concurrent.futures import Executor, as_completed
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path

from napari_spem.algorithms.parallel import thread_pool
from napari_spem.algorithms.progress import Progress
from napari_spem.batch.journal import Journal, State
from napari_spem.batch.sources import Source
from napari_spem.errors import InputError


@dataclass
class Report:
    """How a run went. Each failure and remark is one line for a person."""

    written: int = 0
    skipped: int = 0
    failures: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


class Run:
    """The files `<name><suffix>` in `out` that are still to be made, and making them."""

    def __init__(
        self, sources: Iterable[Source], out: Path, suffix: str, job_of: Callable[[Source], str]
    ) -> None:
        if out.is_file():
            raise InputError(f"{out}: the output must be a folder, and this is a file")
        self.report, self._journal, self._suffix = Report(), Journal(out), suffix
        self.to_do: dict[Source, str] = {}
        for source in sources:
            try:
                job = job_of(source)
                if self._is_needed(source, job):
                    self.to_do[source] = job
            except InputError as error:
                self.report.failures.append(str(error))

    def finish(
        self, make: Callable[[Source], bytes], progress: Progress, executor: Executor | None = None
    ) -> Report:
        """Store what `make` returns for each source. It must pickle if `executor` needs that."""
        with nullcontext(executor) if executor else thread_pool() as pool:
            futures = {pool.submit(make, source): source for source in self.to_do}
            try:
                progress(0, len(self.to_do) or 1)
                for done, future in enumerate(as_completed(futures), 1):
                    self._store(futures.pop(future), future.result)
                    progress(done, len(self.to_do))
            finally:
                for future in futures:
                    future.cancel()
        return self.report

    def _store(self, source: Source, result: Callable[[], bytes]) -> None:
        try:
            content, job = result(), self.to_do[source]
            # Asked again, because a person may have saved this file while the run went on.
            if self._is_needed(source, job):
                self._journal.write(source.name + self._suffix, content, job)
                self.report.written += 1
        except InputError as error:
            self.report.failures.append(str(error))
        except Exception as error:
            self.report.failures.append(f"{source.path}: failed unexpectedly with {error!r}")

    def _is_needed(self, source: Source, job: str) -> bool:
        name = source.name + self._suffix
        state = self._journal.state(name, job)
        if state is State.NOT_OURS:
            raise InputError(
                f"{self._journal.folder / name}: kept, because it was edited or made elsewhere; "
                "delete it or choose another output folder"
            )
        self.report.skipped += state is State.FINISHED
        return state is State.TO_DO
