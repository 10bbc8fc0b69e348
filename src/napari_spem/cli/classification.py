"""`spem align2d`, `spem classify2d` and `spem cluster`."""

from functools import partial
from typing import Annotated

from napari_spem.cli.running import (
    FLATTENED,
    Out,
    ParticlesPath,
    Scheduler,
    Threads,
    run_and_report,
)
from napari_spem.jobs.classification import classify_file, cluster_file
from napari_spem.steps.classify2d import Align2dParameters, Classify2dParameters
from napari_spem.steps.cluster import ClusterParameters


def align2d(
    particles: ParticlesPath,
    /,
    *,
    out: Out,
    parameters: Annotated[Align2dParameters, FLATTENED],
    threads: Threads = None,
    scheduler: Scheduler = None,
) -> int:
    return run_and_report(
        "Aligning", out, threads, partial(classify_file, particles, out, parameters), scheduler
    )


def classify2d(
    particles: ParticlesPath,
    /,
    *,
    out: Out,
    parameters: Annotated[Classify2dParameters, FLATTENED],
    threads: Threads = None,
    scheduler: Scheduler = None,
) -> int:
    return run_and_report(
        "Classifying", out, threads, partial(classify_file, particles, out, parameters), scheduler
    )


def cluster(
    particles: ParticlesPath,
    /,
    *,
    out: Out,
    parameters: Annotated[ClusterParameters, FLATTENED],
    threads: Threads = None,
) -> int:
    return run_and_report(
        "Clustering", out, threads, partial(cluster_file, particles, out, parameters)
    )
