"""Alignment and classification of a particles file, which a kill does not set back."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from napari_spem.algorithms.alignment.classification import Iteration, State
from napari_spem.algorithms.progress import Progress, part_of, silent
from napari_spem.batch.journal import job_key
from napari_spem.batch.runner import Report, Run
from napari_spem.batch.sources import Source
from napari_spem.data import Particles
from napari_spem.io.files import replacing
from napari_spem.io.images import write_image
from napari_spem.io.particles import (
    image_names,
    read_particles,
    stack_paths,
    with_paths_from_here,
    write_particle_table,
)
from napari_spem.io.star import write_star
from napari_spem.steps import cluster
from napari_spem.steps.classify2d import Align2dParameters, Classify2dParameters, Run2d
from napari_spem.steps.stacks import Classes, StackParameters

_CHECKPOINT_NAME = ".spem-checkpoint.npz"


def classify_file(
    path: Path,
    out: Path,
    parameters: Align2dParameters | Classify2dParameters,
    progress: Progress = silent,
) -> Report:
    """Write `particles.star`, `classes.mrcs` and `classes.star`."""
    checkpoint = out / _CHECKPOINT_NAME

    def classify(particles: Particles, job: str) -> Classes:
        run = Run2d(particles, parameters)
        with suppress(OSError, BadZipFile, KeyError, TypeError), np.load(checkpoint) as saved:
            if saved["job"] == job:
                run.state = State(**{name: saved[name][()] for name in saved if name != "job"})

        def save(iteration: Iteration) -> None:
            with replacing(checkpoint) as scratch, scratch.open("wb") as file:
                np.savez(file, job=job, **vars(iteration.state))

        return run.finish(progress, save)

    report = _write_classes(path, out, parameters, classify)
    if not report.failures:
        checkpoint.unlink(missing_ok=True)
    return report


def cluster_file(
    path: Path, out: Path, parameters: cluster.ClusterParameters, progress: Progress = silent
) -> Report:
    """Write the same files as `classify_file`."""

    def group(particles: Particles, _: str) -> Classes:
        return cluster.run(particles, parameters, part_of(progress, 0, 0.7)).classes(
            part_of(progress, 0.7, 1)
        )

    return _write_classes(path, out, parameters, group)


def _write_classes(
    path: Path, out: Path, parameters: StackParameters, make: Callable[[Particles, str], Classes]
) -> Report:
    particles = read_particles(path)
    inputs = [path, *stack_paths(particles)]
    run = Run(
        [Source(path, "particles")],
        out,
        "{}.star",
        lambda _: job_key(parameters, inputs),
        "classes.mrcs",
    )
    for job in run.to_do.values():
        classes = make(particles, job)
        names = image_names(out / "classes.mrcs", len(classes.table))
        # The particles come last, because it is they that mark the run as finished.
        run.withdraw()
        run.summarise("classes.mrcs", partial(write_image, image=classes.averages))
        run.summarise(
            "classes.star",
            partial(write_star, blocks={"classes": classes.table.assign(rlnReferenceImage=names)}),
        )
        if not run.report.failures:
            run.finish(partial(_write_table, classes.particles), silent)
    return run.report


def _write_table(particles: Particles, _: Source, target: Path) -> None:
    write_particle_table(target, with_paths_from_here(particles))
