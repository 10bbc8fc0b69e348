"""Surfaces, view counts and projections, for looking at a map and its particles' poses."""

import numpy as np
from skimage.measure import marching_cubes

from napari_spem.algorithms.alignment.source import ParticleSource
from napari_spem.algorithms.conventions import Poses
from napari_spem.algorithms.fourier import gaussian_transfer, radius_grid
from napari_spem.algorithms.reconstruction.fourier_samples import FourierSamples
from napari_spem.algorithms.reconstruction.projector import Projector
from napari_spem.algorithms.reconstruction.sections import Sections
from napari_spem.algorithms.statistics import otsu_threshold, subsample

Mesh = tuple[np.ndarray, np.ndarray]
_PAIR_PX, _MESH_PX = 64, 200
_VIEW_BINS = (12, 24)


def contour_level(volume: np.ndarray) -> float:
    """The level that best parts protein from solvent, within the ball that the box holds."""
    inside = np.where(radius_grid(len(volume), 3) < len(volume) / 2, volume, np.nan)
    values = subsample(inside, 200_000)
    return otsu_threshold(values.clip(np.median(values)))


def surface(volume: np.ndarray, level: float) -> Mesh:
    """The isosurface, as (v, 3) vertices in (z, y, x) voxels and (f, 3) triangles.

    It is a speck if nothing is that dense.
    """
    if not volume.min() < level < volume.max():
        return np.eye(3) * 1e-3 + len(volume) // 2, np.array([[0, 1, 2]])
    vertices, faces, _, _ = marching_cubes(volume, level, step_size=-(-len(volume) // _MESH_PX))
    return vertices, faces


def view_counts(matrices: np.ndarray, group: np.ndarray) -> np.ndarray:
    """Count particles in (tilts, rots) patches of equal area, shared among symmetry mates."""
    counts = np.zeros(_VIEW_BINS)
    for rotation in group:
        x, y, z = (matrices[:, 2] @ rotation).T
        limits = [(-1, 1), (-np.pi, np.pi)]
        counts += np.histogram2d(-z.clip(-1, 1), np.arctan2(y, x), _VIEW_BINS, limits)[0]
    return counts / len(group)


def matched_pairs(
    source: ParticleSource, poses: Poses, rows: np.ndarray, volume: np.ndarray
) -> np.ndarray:
    """Those particles, centred and smoothed, and the map's projections: (2, n, size, size)."""
    size = min(source.box_px // 2 * 2, _PAIR_PX)
    fourier_samples, small = FourierSamples(source.box_px, size / 2), FourierSamples(size)
    block, centred = Sections(source, poses, fourier_samples).read(rows), np.zeros((len(rows), 2))
    smooth = gaussian_transfer(fourier_samples.radii / size, size / 40) * np.sign(block.ctf)
    projections = Projector.of(volume).project(block.matrices, centred, size, size / len(volume))
    return np.stack([small.samples_to_images(block.values * smooth, centred), projections])
