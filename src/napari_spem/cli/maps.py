"""`spem assign`, `reconstruct`, `initial-model`, `refine` and `compare`."""

from functools import partial
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from napari_spem.cli.running import (
    FLATTENED,
    Json,
    Out,
    ParticlesPath,
    Scheduler,
    Threads,
    run_and_report,
)
from napari_spem.io.images import read_volume
from napari_spem.jobs import maps
from napari_spem.steps import compare as compare_step
from napari_spem.steps.assign import AssignParameters
from napari_spem.steps.compare import CompareParameters
from napari_spem.steps.reconstruct import ReconstructParameters
from napari_spem.steps.refine import InitialModelParameters, RefineParameters

Reference = Annotated[Path, Parameter(help="A map, of any box and pixel size.")]
Mask = Annotated[Path | None, Parameter(help="A soft mask from 0 to 1; automatic if unset.")]


def assign(
    particles: ParticlesPath,
    /,
    *,
    reference: Reference,
    out: Out,
    parameters: Annotated[AssignParameters, FLATTENED],
    threads: Threads = None,
    scheduler: Scheduler = None,
) -> int:
    work = partial(maps.assign_file, particles, reference, out, parameters)
    return run_and_report("Assigning", out, threads, work, scheduler)


def reconstruct(
    particles: ParticlesPath,
    /,
    *,
    out: Out,
    mask: Mask = None,
    parameters: Annotated[ReconstructParameters, FLATTENED] = ReconstructParameters(),
    threads: Threads = None,
) -> int:
    work = partial(maps.reconstruct_file, particles, mask, out, parameters)
    return run_and_report("Reconstructing", out, threads, work)


def initial_model(
    particles: ParticlesPath,
    /,
    *,
    out: Out,
    parameters: Annotated[InitialModelParameters, FLATTENED],
    threads: Threads = None,
) -> int:
    work = partial(maps.initial_model_file, particles, out, parameters)
    return run_and_report("Searching for a map", out, threads, work)


def refine(
    particles: ParticlesPath,
    /,
    *,
    reference: Reference,
    out: Out,
    mask: Mask = None,
    parameters: Annotated[RefineParameters, FLATTENED],
    threads: Threads = None,
    scheduler: Scheduler = None,
) -> int:
    work = partial(maps.refine_file, particles, reference, mask, out, parameters)
    return run_and_report("Refining", out, threads, work, scheduler)


def compare(
    files: Annotated[list[Path], Parameter(help="The maps to judge.")],
    /,
    *,
    truth: Reference,
    parameters: Annotated[CompareParameters, FLATTENED] = CompareParameters(),
    json: Json = False,
) -> int:
    table = compare_step.run(map(read_volume, files), read_volume(truth), parameters)
    text = table.rename(columns=compare_step.HEADINGS).to_string(float_format="{:.3f}".format)
    print(table.reset_index().to_json(orient="records", indent=2) if json else text)
    return 0
