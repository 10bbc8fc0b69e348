"""Classes of particles, with their averages."""

import numpy as np
import pandas as pd

from napari_spem.algorithms.alignment.averages import average_classes
from napari_spem.algorithms.alignment.observations import PolarWorkspace
from napari_spem.data import Particles, Stack
from napari_spem.errors import InputError
from napari_spem.results import CLASS_LABELS, Classes
from napari_spem.runtime.progress import Progress, silent
from napari_spem.steps.stacks import PreparedParticles, StackParameters

MOST_CLASSES = 400


def to_classify(
    particles: Particles, parameters: StackParameters, classes: int, gpu: bool = False
) -> PreparedParticles:
    if len(particles) < classes:
        raise InputError(
            f"{particles.name}: {len(particles)} particles are too few for {classes} classes"
        )
    return PreparedParticles(particles, parameters.pixel_size, parameters.diameter, gpu)


def make_classes(
    prepared: PreparedParticles,
    labels: np.ndarray,
    count: int,
    poses: tuple[np.ndarray, np.ndarray] | None = None,
    progress: Progress = silent,
) -> Classes:
    """From labels that count from 0, and from new psi and origins in pixels, or else the old."""
    psi_deg, origins_px = poses or (prepared.psi_deg, prepared.origin_px)
    workspace = PolarWorkspace(prepared.source, 0.5, full_size=True)
    found = average_classes(workspace, labels, psi_deg, origins_px, count, progress)
    values = np.arange(1, count + 1), found.counts, found.resolution_px * prepared.pixel_size
    columns = dict(zip(CLASS_LABELS, values, strict=True))
    turned = {"rlnAnglePsi": (psi_deg + 180) % 360 - 180, "origins_px": origins_px} if poses else {}
    particles = prepared.with_columns(rlnClassNumber=labels + 1, **turned)
    averages = Stack(found.images, prepared.pixel_size, "classes")
    return Classes(particles, averages, pd.DataFrame(columns))
