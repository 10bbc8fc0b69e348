"""Correcting whole data sets, of micrographs or particles, for their CTF."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from napari_spem.data import Particles
from napari_spem.io.files import path_for_relion, spare_inputs
from napari_spem.io.images import write_image
from napari_spem.io.labels import NAME
from napari_spem.io.particles import (
    as_stack,
    named_in,
    particles_in,
    stack_paths,
    write_particle_table,
)
from napari_spem.io.sources import Source, micrographs_in
from napari_spem.io.star import read_star, write_rows
from napari_spem.jobs.journal import job_key
from napari_spem.jobs.runner import Report, Run, micrograph_key
from napari_spem.lazy_arrays import DerivedImages
from napari_spem.runtime.progress import Progress, silent
from napari_spem.steps import correct
from napari_spem.steps.correct import CorrectParameters
from napari_spem.steps.optics import correction_columns

_MICROGRAPHS, _PARTICLES, _STACK = "micrographs.star", "particles.star", "particles.mrcs"


def correct_files(
    star: Path, out: Path, parameters: CorrectParameters, progress: Progress = silent
) -> Report:
    """Write corrected images, and `particles.star` or `micrographs.star` to match the input."""
    blocks = read_star(star)
    if any("rlnImageName" in table for table in blocks.values()):
        return _correct_particles(particles_in(blocks, star), star, out, parameters, progress)
    spare_inputs(out / _MICROGRAPHS, [star])
    return _correct_micrographs(micrographs_in(blocks, star), out, parameters, progress)


def _correct_micrographs(
    sources: list[Source], out: Path, parameters: CorrectParameters, progress: Progress
) -> Report:
    run = Run(sources, out, "{}.mrc", partial(micrograph_key, parameters), index=_MICROGRAPHS)
    report = run.finish(partial(_correct_file, parameters), progress)
    if run.finished:
        rows = pd.DataFrame([_row_of(it, run.path_of(it), parameters) for it in run.finished])
        run.summarise(_MICROGRAPHS, partial(write_rows, block="micrographs", rows=rows))
    return report


def _correct_file(parameters: CorrectParameters, source: Source, target: Path) -> None:
    write_image(target, correct.correct_micrograph(source.read(), parameters))


def _row_of(source: Source, corrected: Path, parameters: CorrectParameters) -> dict[str, Any]:
    pixel_size = parameters.pixel_size or source.pixel_size or source.read().pixel_size
    return {
        **source.row,
        NAME: path_for_relion(corrected),
        "rlnMicrographPixelSize": pixel_size,
        **correction_columns(parameters.method),
    }


def _correct_particles(
    given: Particles, star: Path, out: Path, parameters: CorrectParameters, progress: Progress
) -> Report:
    corrected = correct.correct_particles(given, parameters)
    inputs = [star, *stack_paths(given)]
    for name in _PARTICLES, _STACK:
        spare_inputs(out / name, inputs)

    def write_stack(_: Source, target: Path) -> None:
        images = DerivedImages.watched(corrected.images, progress)
        write_image(target, as_stack(replace(corrected, images=images)))

    whole = Source(star, _STACK)
    run = Run([whole], out, "{}", lambda _: job_key(parameters, inputs), index=_PARTICLES)
    report = run.finish(write_stack, silent)
    if run.finished:
        listed = named_in(corrected, out / _STACK)
        run.summarise(_PARTICLES, partial(write_particle_table, particles=listed))
    return report
