"""`spem simulate`."""

from functools import partial
from typing import Annotated

from napari_spem.cli.running import FLATTENED, Out, Threads, run_and_report
from napari_spem.jobs.simulation import simulate_files
from napari_spem.steps.simulate import SimulateParameters


def simulate(
    *,
    out: Out,
    parameters: Annotated[SimulateParameters, FLATTENED] = SimulateParameters(),
    threads: Threads = None,
) -> int:
    return run_and_report("Simulating", out, threads, partial(simulate_files, out, parameters))
