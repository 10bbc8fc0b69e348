"""`spem run` and `spem report`."""

from functools import partial
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from napari_spem.cli.running import Scheduler, Threads, print_report, run_step, working
from napari_spem.io.sources import Source
from napari_spem.jobs.runner import Report
from napari_spem.runtime.dask_cluster import cluster_at
from napari_spem.workflow.folder import FOLDERS, RunFolder
from napari_spem.workflow.recipe import read_recipe
from napari_spem.workflow.watching import Arrivals


def run(
    recipe: Annotated[Path, Parameter(help="A recipe, as the workflow dock saves it.")],
    micrographs: Annotated[
        list[Path] | None,
        Parameter(help="Files, folders or a micrographs STAR file; the run folder's own if unset."),
    ] = None,
    /,
    *,
    out: Annotated[
        Path | None,
        Parameter(help="The run folder: `run`, or with no micrographs the recipe's own."),
    ] = None,
    watch: Annotated[
        float | None,
        Parameter(
            help="First take in new micrographs, until none has come for this many seconds.",
            validator=validators.Number(gte=0),
        ),
    ] = None,
    threads: Threads = None,
    scheduler: Scheduler = None,
) -> int:
    out = out or (Path("run") if micrographs else recipe.parent)
    steps, folder = read_recipe(recipe), RunFolder(out, micrographs or [])
    if watch is None:
        folder.sources()  # wrong input is refused before anything is written
    folder.inherit_hand_work(recipe.parent)
    folder.set_recipe(steps)

    def run_steps(names: list[str], sources: list[Source]) -> int:
        status = 0
        for name in names:
            report = run_step(
                FOLDERS[name][1], folder / name, threads, partial(folder.run, name, sources)
            )
            status |= print_report(report)
            if not (report.written or report.skipped):
                return 1
        return status

    with cluster_at(scheduler):
        if watch is not None:
            for arrived in Arrivals(folder).until_quiet(watch):
                run_steps(folder.steps_up_to("pick"), arrived)
        return run_steps(folder.steps_up_to(), folder.sources())


def report(
    run: Annotated[Path, Parameter(help="A run folder.")],
    /,
    *,
    out: Annotated[
        Path | None, Parameter(help="The page; report.html in the run if unset.")
    ] = None,
) -> int:
    from napari_spem.workflow.report import page_path, write_report

    folder, page = RunFolder(run), page_path(out or run)
    with working("Drawing", None) as progress:
        write_report(folder, page, progress)
    return print_report(Report(remarks=[f"wrote {page}"]))
