"""`spem sweep`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from napari_spem.cli.running import Out, Scheduler, Threads, print_report, working
from napari_spem.errors import InputError
from napari_spem.jobs.job import Job
from napari_spem.jobs.runner import Report
from napari_spem.runtime.dask_cluster import cluster_at
from napari_spem.sweeps import files
from napari_spem.sweeps.sweep import Sweep, parse_values


def sweep(
    step: Annotated[str, Parameter(help="The command to run, such as pick or reconstruct.")],
    inputs: Annotated[list[Path], Parameter(help="Its micrographs or particles.")],
    /,
    *,
    vary: Annotated[
        list[str], Parameter(help="NAME=a,b,c or NAME=first:last:count. Give it once or twice.")
    ],
    out: Out,
    fixed: Annotated[
        list[str] | None, Parameter(name="--set", help="NAME=VALUE, for each other option.")
    ] = None,
    truth: Annotated[Path | None, Parameter(help="True picks, or a true map.")] = None,
    picks: Annotated[Path | None, Parameter(help="For segment and extract.")] = None,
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
    grid = Sweep(step, _assignments(fixed or []), axes)
    given = files.read_inputs(grid, inputs, sample, picks, reference, truth)
    job = Job(out, files.names_for(given), grid.settings[0], inputs, again=True)
    with cluster_at(scheduler), working("Sweeping", threads) as progress:
        finished = sorted(grid.run(given, progress))
    report = Report(
        failures=[
            f"{grid.caption(it)}: {why}" for it in finished if (why := grid.outcomes[it].error)
        ]
    )
    if len(report.failures) < len(finished):
        files.write_sweep(grid, given, job)
        print(grid.table().to_string(index=False, float_format="{:.4g}".format, na_rep="-"))
    if (best := grid.best()) is not None:
        report.remarks.append(f"best by {grid.telling_measure()}: {grid.caption(best)}")
    return print_report(report)


def _assignments(texts: list[str]) -> dict[str, str]:
    if bad := [text for text in texts if "=" not in text]:
        raise InputError(f"{bad[0]!r} should be NAME=VALUE")
    pairs = (text.split("=", 1) for text in texts)
    return {name.strip().replace("-", "_"): value for name, value in pairs}
