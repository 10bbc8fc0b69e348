"""What every verb shares: its common options, its progress bar, and its last lines."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators
from rich.console import Console
from rich.progress import Progress as ProgressBar

from napari_spem.algorithms.parallel import limit_threads
from napari_spem.algorithms.progress import Progress
from napari_spem.batch.runner import Report

FLATTENED = Parameter(name="*")
Micrographs = Annotated[
    list[Path], Parameter(help="Files, folders (searched recursively) or a micrographs STAR file.")
]
PicksPath = Annotated[Path, Parameter(help="A folder of `<name>.star` files, or one such file.")]
ParticlesPath = Annotated[Path, Parameter(help="A particles STAR file, or a bare stack.")]
Json = Annotated[bool, Parameter(help="Print JSON instead of a table.", negative=())]
Out = Annotated[Path, Parameter(help="The folder for the results.")]
Threads = Annotated[
    int | None, Parameter(help="Cores to use; all if unset.", validator=validators.Number(gte=1))
]


def run_and_report(
    title: str, out: Path, threads: int | None, work: Callable[[Progress], Report]
) -> int:
    """Do the work behind a progress bar, say how it went, and return the exit status."""
    console = Console(stderr=True)
    bar = ProgressBar(console=console, transient=True, disable=not console.is_terminal)
    with limit_threads(threads), bar:
        task = bar.add_task(title)
        report = work(lambda done, total: bar.update(task, completed=done, total=total))
    counts = {
        "written": report.written,
        "already done": report.skipped,
        "failed": len(report.failures),
    }
    if report.written or report.skipped:
        summary = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
        report.remarks.append(f"{out}: {summary}")
    return print_report(report)


def print_report(report: Report) -> int:
    for line in sorted(report.failures) + report.remarks:
        print(f"spem: {line}", file=sys.stderr)
    return 1 if report.failures else 0
