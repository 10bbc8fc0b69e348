"""The 3D steps, from files to files."""

from functools import partial
from pathlib import Path

import pandas as pd

from napari_spem.data import Particles, Volume
from napari_spem.errors import InputError
from napari_spem.io.images import read_volume, write_image
from napari_spem.io.particles import read_particles, stack_paths
from napari_spem.io.star import write_star
from napari_spem.jobs.job import Job, table_writer
from napari_spem.jobs.journal import Writer
from napari_spem.jobs.runner import Report
from napari_spem.runtime.progress import Progress, silent
from napari_spem.steps import reconstruct
from napari_spem.steps.assign import AssignParameters, PoseAssignment
from napari_spem.steps.iterating import Watch
from napari_spem.steps.maps import UNRESOLVED, Reconstruction
from napari_spem.steps.parameters import Parameters
from napari_spem.steps.refine import (
    InitialModel,
    InitialModelParameters,
    InitialModelSearch,
    Refinement,
    RefineParameters,
)

_PARTICLES = "particles.star"
_MAPS = ["half1.mrc", "half2.mrc", "mask.mrc", "filtered.mrc", "fsc.star", "map.mrc"]


def assign_file(
    path: Path,
    reference: Path,
    out: Path,
    parameters: AssignParameters,
    progress: Progress = silent,
) -> Report:
    particles, job = _open(path, out, [_PARTICLES], parameters, reference)
    if job.finished:
        return Report(skipped=1)
    posed = job.resume(PoseAssignment(particles, parameters, read_volume(reference)), progress)
    return job.write({_PARTICLES: table_writer(posed)})


def reconstruct_file(
    path: Path,
    mask: Path | None,
    out: Path,
    parameters: reconstruct.ReconstructParameters,
    progress: Progress = silent,
) -> Report:
    particles, job = _open(path, out, _MAPS, parameters, mask)
    if job.finished:
        return Report(skipped=1)
    result = reconstruct.run(particles, parameters, read_mask(mask), progress)
    return job.write(writers_of(result), [result.summary])


def refine_file(
    path: Path,
    reference: Path,
    mask: Path | None,
    out: Path,
    parameters: RefineParameters,
    progress: Progress = silent,
    watch: Watch | None = None,
) -> Report:
    particles, job = _open(path, out, [*_MAPS, _PARTICLES], parameters, reference, mask)
    if job.finished:
        return Report(skipped=1)
    run = Refinement(particles, parameters, read_volume(reference), read_mask(mask))
    result = job.resume(run, progress, watch)
    return job.write(writers_of(result), [result.summary])


def initial_model_file(
    path: Path,
    out: Path,
    parameters: InitialModelParameters,
    progress: Progress = silent,
    watch: Watch | None = None,
) -> Report:
    particles, job = _open(path, out, ["map.mrc", "filtered.mrc", _PARTICLES], parameters)
    if job.finished:
        return Report(skipped=1)
    result = job.resume(InitialModelSearch(particles, parameters), progress, watch)
    return job.write(writers_of(result), [result.summary])


def save_result(result: Reconstruction | InitialModel, out: Path) -> None:
    """The files that the step's command writes, in a folder that has none of them."""
    writers = writers_of(result)
    if taken := [name for name in writers if (out / name).exists()]:
        raise InputError(f"{out}: already has a {taken[0]}; choose another folder")
    for name, write in writers.items():
        write(out / name)


def writers_of(result: Reconstruction | InitialModel) -> dict[str, Writer]:
    """By file name."""
    volumes = [result.map, result.filtered]
    writers = {_PARTICLES: table_writer(result.particles)}
    if isinstance(result, Reconstruction):
        volumes += [*result.halves, result.mask]
        general = {
            "rlnFinalResolution": [result.resolution or UNRESOLVED],
            "rlnBfactorUsedForSharpening": [result.b_factor],
        }
        blocks = {"general": pd.DataFrame(general), "fsc": result.fsc.round(6)}
        writers["fsc.star"] = partial(write_star, blocks=blocks)
    return writers | {f"{it.name}.mrc": partial(write_image, image=it) for it in volumes}


def _open(
    path: Path, out: Path, names: list[str], parameters: Parameters, *maps: Path | None
) -> tuple[Particles, Job]:
    particles = read_particles(path)
    inputs = [path, *stack_paths(particles), *filter(None, maps)]
    return particles, Job(out, names, parameters, inputs)


def read_mask(path: Path | None) -> Volume | None:
    return read_volume(path) if path else None
