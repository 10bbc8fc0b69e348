"""What the 3D steps share: symmetry, poses in RELION's columns, halves, and maps on the grid."""

from typing import Annotated

import numpy as np
import psutil
from pydantic import AfterValidator

from napari_spem.algorithms.conventions import Poses, euler_to_matrices, matrices_to_euler
from napari_spem.algorithms.fourier import zoom_about_centre
from napari_spem.algorithms.reconstruction.halves import bytes_needed
from napari_spem.algorithms.reconstruction.symmetry import point_group
from napari_spem.data import ANGLE_LABELS, Particles, Volume
from napari_spem.errors import InputError
from napari_spem.steps.parameters import option
from napari_spem.steps.stacks import PreparedParticles
from napari_spem.tables import numbers

HALF_LABEL = "rlnRandomSubset"
LARGEST_MAP_PX = 1024


def _known_group(name: str) -> str:
    point_group(name := name.strip().upper())
    return name


Symmetry = Annotated[
    str,
    AfterValidator(_known_group),
    option("Symmetry", "Cn, Dn, T, O or I, with the axes where RELION has them.", basic=True),
]


def open_for_3d(
    particles: Particles, pixel_size: float | None, diameter: float | None, gpu: bool = False
) -> PreparedParticles:
    """Checked, as well, against the memory that maps of their box need."""
    box = particles.images.shape[-1]
    needed, free = bytes_needed(box), psutil.virtual_memory().available
    if needed > free or box > LARGEST_MAP_PX:
        raise InputError(
            f"{particles.name}: a box of {box} pixels needs {needed / 1e9:.1f} GB of memory, and "
            f"{free / 1e9:.1f} GB is free; extract the particles smaller (--rescale)"
        )
    return PreparedParticles(particles, pixel_size, diameter, gpu)


def given_poses(prepared: PreparedParticles, with_angles: bool) -> Poses:
    """Origins default to the centre. Angles are either required or ignored."""
    table, name = prepared.particles.table, prepared.particles.name
    angles = np.zeros((len(table), 3))
    if with_angles:
        if missing := [label for label in ANGLE_LABELS if label not in table]:
            raise InputError(
                f"{name}: has no 3D poses ({missing[0]} is missing); assign or refine them first"
            )
        angles = np.stack([numbers(table, label, name) for label in ANGLE_LABELS], 1)
    return Poses(
        euler_to_matrices(angles).astype(np.float32), prepared.origin_px.astype(np.float32)
    )


def with_poses(prepared: PreparedParticles, poses: Poses, **columns: np.ndarray) -> Particles:
    angles = dict(zip(ANGLE_LABELS, matrices_to_euler(poses.matrices).T.round(4), strict=True))
    return prepared.with_columns(poses.origins_px, **angles, **columns)


def second_half(particles: Particles, seed: int) -> np.ndarray:
    """(n,) mask: the table's own halves if it has two, and else random ones."""
    halves = numbers(particles.table, HALF_LABEL, particles.name, default=0)
    if set(halves) == {1, 2}:
        return halves == 2
    return np.random.default_rng(seed).permutation(len(particles)) % 2 == 1


def on_grid(volume: Volume, pixel_size: float, box_px: int, level: float = 0) -> np.ndarray:
    """The map less `level`, about its centre voxel, at that pixel size and in that box."""
    if not volume.pixel_size:
        raise InputError(f"{volume.name}: its header gives no pixel size, so it cannot be scaled")
    if max(volume.pixels.shape) > LARGEST_MAP_PX:
        raise InputError(f"{volume.name}: a map may be at most {LARGEST_MAP_PX} voxels across")
    voxels = np.asarray(volume.pixels, np.float32)
    if not (np.isfinite(span := np.ptp(voxels)) and span):
        raise InputError(f"{volume.name}: the map is blank or holds values that are not numbers")
    return zoom_about_centre(voxels - level, round(volume.pixel_size / pixel_size, 4), box_px)
