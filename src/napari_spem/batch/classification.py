"""Alignment, classification and clustering of a particles file."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from napari_spem.algorithms.progress import Progress, part_of, silent
from napari_spem.batch.job import Job, Writer, table_writer
from napari_spem.batch.runner import Report
from napari_spem.data import Particles
from napari_spem.io.images import write_image
from napari_spem.io.particles import image_names, read_particles, stack_paths
from napari_spem.io.star import write_star
from napari_spem.steps import cluster
from napari_spem.steps.classes import Classes
from napari_spem.steps.classify2d import Align2dParameters, Classify2dParameters, Run2d
from napari_spem.steps.stacks import StackParameters

_NAMES = ["classes.mrcs", "classes.star", "particles.star"]


def classify_file(
    path: Path,
    out: Path,
    parameters: Align2dParameters | Classify2dParameters,
    progress: Progress = silent,
) -> Report:
    """Write `particles.star`, `classes.mrcs` and `classes.star`."""

    def classify(particles: Particles, job: Job) -> Classes:
        return job.carry_on(Run2d(particles, parameters), progress)

    return _write_classes(path, out, parameters, classify)


def cluster_file(
    path: Path, out: Path, parameters: cluster.ClusterParameters, progress: Progress = silent
) -> Report:
    """Write the same files as `classify_file`."""

    def group(particles: Particles, _: Job) -> Classes:
        found = cluster.run(particles, parameters, part_of(progress, 0, 0.7))
        return found.classes(part_of(progress, 0.7, 1))

    return _write_classes(path, out, parameters, group)


def _write_classes(
    path: Path, out: Path, parameters: StackParameters, make: Callable[[Particles, Job], Classes]
) -> Report:
    particles = read_particles(path)
    job = Job(out, _NAMES, parameters, [path, *stack_paths(particles)])
    if job.finished:
        return Report(skipped=1)
    classes = make(particles, job)
    table = classes.table.assign(rlnReferenceImage=image_names(out / _NAMES[0], len(classes.table)))
    writers: list[Writer] = [
        partial(write_image, image=classes.averages),
        partial(write_star, blocks={"classes": table}),
        table_writer(classes.particles),
    ]
    return job.write(dict(zip(_NAMES, writers, strict=True)))
