"""`spem sweep`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from napari_spem.cli.running import Out, Scheduler, Threads, print_report, working
from napari_spem.errors import InputError
from napari_spem.jobs.folder import OutputFolder
from napari_spem.jobs.job import Report
from napari_spem.runtime.dask_cluster import cluster_at
from napari_spem.steps.declaration import load_step
from napari_spem.sweeps import files
from napari_spem.sweeps.sweep import Sweep, parse_values


def sweep(
    step: Annotated[str, Parameter(help="The command to run, such as pick or reconstruct.")],
    inputs: Annotated[list[Path], Parameter(help="Its micrographs, particles or half maps.")],
    /,
    *,
    vary: Annotated[
        list[str], Parameter(help="NAME=a,b,c or NAME=first:last:count. Give it once or twice.")
    ],
    out: Out,
    fixed: Annotated[
        list[str] | None, Parameter(name="--set", help="NAME=VALUE, for each other option or file.")
    ] = None,
    truth: Annotated[Path | None, Parameter(help="True picks, or a true map.")] = None,
    picks: Annotated[Path | None, Parameter(help="For segment, train and extract.")] = None,
    reference: Annotated[Path | None, Parameter(help="For assign and refine.")] = None,
    sample: Annotated[
        int,
        Parameter(
            help="How many micrographs, from across the defocus range.",
            validator=validators.Number(gte=1, lte=24),
        ),
    ] = 3,
    threads: Threads = None,
    scheduler: Scheduler = None,
) -> int:
    axes = {name: parse_values(text) for name, text in _assignments(vary).items()}
    options, declared = _assignments(fixed or []), load_step(step).given_inputs
    # A file that the step takes, such as a mask, is set like an option.
    paths = {it.name: [Path(options.pop(it.name))] for it in declared if it.name in options}
    paths |= {name: [it] for name, it in (("picks", picks), ("reference", reference)) if it}
    grid = Sweep(step, options, axes)
    given = files.read_inputs(grid.step, paths | {declared[0].name: inputs}, sample, truth)
    with OutputFolder.held(out) as folder:
        files.check_replaceable(given, folder)
        with cluster_at(scheduler), working("Sweeping", threads) as progress:
            finished = sorted(grid.run(given, progress))
        errors = {grid.caption(it): grid.outcomes[it].error for it in finished}
        report = Report(failures=[f"{caption}: {why}" for caption, why in errors.items() if why])
        if not all(errors.values()):
            files.write_sweep(grid, given, folder)
            print(grid.table().to_string(index=False, float_format="{:.4g}".format, na_rep="-"))
    if (best := grid.best()) is not None:
        report.remarks.append(f"best by {grid.telling_measure()}: {grid.caption(best)}")
    return print_report(report)


def _assignments(texts: list[str]) -> dict[str, str]:
    if bad := [text for text in texts if "=" not in text]:
        raise InputError(f"{bad[0]!r} should be NAME=VALUE")
    pairs = (text.split("=", 1) for text in texts)
    return {name.strip().replace("-", "_"): value for name, value in pairs}
