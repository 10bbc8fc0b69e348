"""Alignment, classification and clustering of a particles file."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from napari_spem.data import Particles
from napari_spem.errors import InputError
from napari_spem.io.images import write_image
from napari_spem.io.particles import (
    image_names,
    read_particles,
    stack_paths,
    with_paths_from_here,
    write_particle_table,
)
from napari_spem.io.star import write_star
from napari_spem.jobs.job import Job, table_writer
from napari_spem.jobs.journal import Journal, Writer
from napari_spem.jobs.runner import Report
from napari_spem.runtime.progress import Progress, part_of, silent
from napari_spem.steps import cluster
from napari_spem.steps.classes import Classes
from napari_spem.steps.classify2d import Align2dParameters, Classification2d, Classify2dParameters
from napari_spem.steps.iterating import Watch
from napari_spem.steps.stacks import StackParameters
from napari_spem.tables import numbers

KEPT_NAME = "kept.star"
_AVERAGES, _CLASSES, _PARTICLES = "classes.mrcs", "classes.star", "particles.star"


def classify_file(
    path: Path,
    out: Path,
    parameters: Align2dParameters | Classify2dParameters,
    progress: Progress = silent,
    watch: Watch | None = None,
) -> Report:
    """Write `particles.star`, `classes.mrcs` and `classes.star`."""

    def classify(particles: Particles, job: Job) -> Classes:
        return job.resume(Classification2d(particles, parameters), progress, watch)

    return _write_classes(path, out, parameters, classify)


def cluster_file(
    path: Path, out: Path, parameters: cluster.ClusterParameters, progress: Progress = silent
) -> Report:
    """Write the same files as `classify_file`."""

    def group(particles: Particles, _: Job) -> Classes:
        found = cluster.run(particles, parameters, part_of(progress, 0, 0.7))
        return found.classes(part_of(progress, 0.7, 1))

    return _write_classes(path, out, parameters, group)


def keep_classes(out: Path, rejected_among: Callable[[np.ndarray], list[int]]) -> list[int]:
    """Write `kept.star` beside a classification's files, and return the classes left out."""
    particles = with_paths_from_here(read_particles(out / _PARTICLES))
    labels = numbers(particles.table, "rlnClassNumber", particles.name)
    rejected = rejected_among(labels)
    kept = ~np.isin(labels, rejected)
    if not kept.any():
        raise InputError(f"{out}: every class is rejected")
    chosen = replace(particles, table=particles.table[kept])
    Journal(out).summarise(KEPT_NAME, partial(write_particle_table, particles=chosen))
    return rejected


def _write_classes(
    path: Path, out: Path, parameters: StackParameters, make: Callable[[Particles, Job], Classes]
) -> Report:
    particles = read_particles(path)
    job = Job(out, [_AVERAGES, _CLASSES, _PARTICLES], parameters, [path, *stack_paths(particles)])
    if job.finished:
        return Report(skipped=1)
    classes = make(particles, job)
    table = classes.table.assign(rlnReferenceImage=image_names(out / _AVERAGES, len(classes.table)))
    writers: dict[str, Writer] = {
        _AVERAGES: partial(write_image, image=classes.averages),
        _CLASSES: partial(write_star, blocks={"classes": table}),
        _PARTICLES: table_writer(classes.particles),
    }
    return job.write(writers)
