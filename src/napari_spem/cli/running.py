"""What every verb shares: its common options, its progress bar, and its last lines."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators
from rich.console import Console
from rich.progress import Progress as ProgressBar

from napari_spem.jobs.job import Report
from napari_spem.runtime.dask_cluster import cluster_at
from napari_spem.runtime.parallel import limit_threads
from napari_spem.runtime.progress import Progress

_MOST_ALIKE = 5  # lines, when every file fails for one cause
FLATTENED = Parameter(name="*")
Json = Annotated[bool, Parameter(help="Print JSON instead of a table.", negative=())]
Out = Annotated[Path, Parameter(help="The folder for the results.")]
Scheduler = Annotated[
    str | None, Parameter(help="The address of a dask scheduler, whose workers share these files.")
]
Threads = Annotated[
    int | None, Parameter(help="Cores to use; all if unset.", validator=validators.Number(gte=1))
]


@contextmanager
def working(title: str, threads: int | None) -> Iterator[Progress]:
    """A progress bar, where there is a terminal to show it."""
    console = Console(stderr=True)
    bar = ProgressBar(console=console, transient=True, disable=not console.is_terminal)
    with limit_threads(threads), bar:
        task = bar.add_task(title)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def run_and_report(
    title: str,
    out: Path,
    threads: int | None,
    work: Callable[[Progress], Report],
    scheduler: str | None = None,
) -> int:
    """Do the work, say how it went, and return the exit status."""
    with cluster_at(scheduler):
        return print_report(run_step(title, out, threads, work))


def run_step(
    title: str, out: Path, threads: int | None, work: Callable[[Progress], Report]
) -> Report:
    with working(title, threads) as progress:
        report = work(progress)
    if report.has_results:
        report.remarks.append(f"{out}: {report.counts}")
    return report


def print_report(report: Report) -> int:
    failures = sorted(report.failures)
    causes = {line.partition(": ")[2] for line in failures}
    if len(failures) > _MOST_ALIKE and len(causes) == 1 and not report.has_results:
        failures = [f"{failures[0]}; so too for the other {len(failures) - 1:,}"]
    for line in failures + report.remarks:
        print(f"spem: {line}", file=sys.stderr)
    return 1 if report.failures else 0
