"""`spem run`, `spem report` and `spem history`."""

from functools import partial
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from napari_spem.cli.running import Scheduler, Threads, print_report, run_step, working
from napari_spem.errors import InputError
from napari_spem.io.sources import Source
from napari_spem.jobs.history import is_run_folder
from napari_spem.jobs.job import Report
from napari_spem.runtime.dask_cluster import cluster_at
from napari_spem.workflow.folder import RunFolder
from napari_spem.workflow.history import clear_history, list_results
from napari_spem.workflow.recipe import read_recipe
from napari_spem.workflow.watching import Arrivals

RunPath = Annotated[Path, Parameter(help="A run folder.")]


def run(
    recipe: Annotated[Path, Parameter(help="A recipe, as the workflow dock saves it.")],
    inputs: Annotated[
        list[Path] | None,
        Parameter(
            help="Micrographs (files, folders or a STAR file), particles, a map or two half maps; "
            "the run folder's own if unset."
        ),
    ] = None,
    /,
    *,
    out: Annotated[
        Path | None,
        Parameter(help="The run folder: `run`, or with no inputs the one that the recipe is in."),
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
    out = out or (recipe.parent if is_run_folder(recipe.parent) and not inputs else Path("run"))
    steps, folder = read_recipe(recipe), RunFolder(out, inputs or [])
    # Wrong input is refused before anything is written.
    sources = folder.sources() if watch is None else []
    if watch is None:
        folder.plan(sources, steps).check()

    def run_steps(names: list[str], sources: list[Source]) -> int:
        status = 0
        folder.upgrade(sources)
        for entry in (it for it in folder.plan(sources).writing_entries if it.name in names):
            work = partial(folder.run, entry.name, sources)
            report = run_step(entry.step.doing, out / entry.folder, threads, work)
            status |= print_report(report)
            if not report.has_results:
                return 1
        return status

    with folder.held():
        folder.inherit_hand_work(recipe.parent)
        folder.set_recipe(steps)
        with cluster_at(scheduler):
            if watch is not None:
                for arrived in Arrivals(folder).until_quiet(watch):
                    run_steps(folder.live_entries(), arrived)
            return run_steps(steps.names, sources if watch is None else folder.sources())


def report(
    run: RunPath,
    /,
    *,
    out: Annotated[
        Path | None, Parameter(help="The page; report.html in the run if unset.")
    ] = None,
) -> int:
    from napari_spem.workflow.report import page_path, write_report

    folder, page = _open(run), page_path(out or run)
    with working("Drawing", None) as progress:
        write_report(folder, page, progress)
    return print_report(Report(remarks=[f"wrote {page}"]))


def history(
    run: RunPath,
    /,
    *,
    clear: Annotated[
        bool,
        Parameter(help="Delete the earlier results, and stacks that only they use.", negative=()),
    ] = False,
) -> int:
    folder, remarks = _open(run), []
    if clear:
        with folder.held():
            remarks.append(f"freed {clear_history(run) / 1e6:,.1f} MB")
    plan = folder.plan()
    results = list_results(plan, plan.current_entries())
    widths = {it: max([len(it), *results[it].str.len()]) for it in results}
    for row in [dict(zip(widths, widths, strict=True)), *results.to_dict("records")]:
        print("  ".join(row[it].ljust(width) for it, width in widths.items()).rstrip())
    return print_report(Report(remarks=remarks))


def _open(path: Path) -> RunFolder:
    if not is_run_folder(path):
        raise InputError(f"{path}: is not a run folder")
    return RunFolder(path)
