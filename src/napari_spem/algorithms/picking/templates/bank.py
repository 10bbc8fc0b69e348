"""Templates at every angle, compressed so that a few correlations give them all."""

from collections.abc import Callable, Iterator
from itertools import product

import numpy as np
from scipy import fft, ndimage
from scipy.spatial import ConvexHull

from napari_spem.algorithms.fourier import blur, radius_grid
from napari_spem.algorithms.picking.contours import RAY_DIRECTIONS, radii_within
from napari_spem.algorithms.picking.ellipses import Ellipses
from napari_spem.algorithms.picking.outline import describe_outlines
from napari_spem.algorithms.picking.templates.patches import (
    BOX_PX,
    DIAMETER_PX,
    MASK,
    box_rings,
    normalise,
)
from napari_spem.runtime.parallel import parallel_map, thread_count

ANGLE_COUNT = 36
_KEPT_ENERGY = 0.98
_MOST_COMPONENTS = 64
_LARGEST_TILE_PX = 320  # a tile's correlations then stay in the cache


class Bank:
    """Normalised (k, box, box) templates at every angle. `shares` (k,) say how common each is."""

    def __init__(self, images: np.ndarray, shares: np.ndarray) -> None:
        self.images, self.shares = images, shares
        rings = box_rings()
        turns = rings.rotation_phases(np.arange(ANGLE_COUNT) * 360 / ANGLE_COUNT)
        turned = (rings.images_to_harmonics(images)[:, None] * turns).reshape(-1, *rings.kx.shape)
        rotated = rings.harmonics_to_images(turned) * (MASK > 0)
        # Row k * ANGLE_COUNT + a is template k turned by RELION's psi of a steps.
        self.rotated = np.ascontiguousarray(rotated).reshape(len(rotated), -1)

        energy, vectors = np.linalg.eigh(self.rotated @ self.rotated.T)
        energy, vectors = energy[::-1], vectors[:, ::-1]
        needed = int(np.searchsorted(np.cumsum(energy), _KEPT_ENERGY * energy.sum())) + 1
        # rotated ≈ mixing @ components
        self.mixing = np.ascontiguousarray(vectors[:, : min(needed, _MOST_COMPONENTS)])
        self.components = self.mixing.T @ self.rotated

        self.hollow = _is_hollow(np.average(images, 0, shares))
        self.ellipses = _outline_templates(images)


def correlate_in_tiles(
    image: np.ndarray, kernels: np.ndarray, reduce: Callable[[np.ndarray], np.ndarray]
) -> Iterator[tuple[tuple[slice, slice], np.ndarray]]:
    """Each region of (h, w), and `reduce` of its (kernels, rows, columns) correlations."""
    steps = [-(-size // -(-size // (_LARGEST_TILE_PX - BOX_PX))) for size in image.shape]
    shape = [fft.next_fast_len(step + BOX_PX - 1, real=True) for step in steps]
    spectra = fft.rfft2(kernels.reshape(-1, BOX_PX, BOX_PX), shape, workers=thread_count()).conj()
    padded = np.pad(image, BOX_PX // 2)

    def correlate(corner: tuple[int, int]) -> tuple[tuple[slice, slice], np.ndarray]:
        top, left = corner
        tile = fft.rfft2(padded[top : top + shape[0], left : left + shape[1]], shape)
        maps = fft.irfft2(spectra * tile, shape, overwrite_x=True, workers=thread_count())
        region = np.s_[top : top + steps[0], left : left + steps[1]]
        height, width = image[region].shape
        return region, reduce(maps[:, :height, :width])

    corners = product(range(0, image.shape[0], steps[0]), range(0, image.shape[1], steps[1]))
    return parallel_map(correlate, list(corners))


def fit_to_box(templates: np.ndarray, scale: float) -> np.ndarray:
    """Resample (k, h, w), at `scale` pixels to a working pixel, to normalised (k, box, box)."""
    origin = np.array(templates.shape[1:]) // 2 - scale * (BOX_PX // 2)
    fitted = [
        ndimage.affine_transform(
            blur(np.asarray(template, np.float32), 0.4 * scale),
            [scale, scale],
            origin,
            (BOX_PX, BOX_PX),
            mode="nearest",
        )
        for template in templates
    ]
    return normalise(np.stack(fitted))


def _is_hollow(template: np.ndarray) -> bool:
    """Whether it is densest at its rim. The mean of gaps between solid particles is not."""
    shells = radius_grid(BOX_PX).astype(int).ravel()
    profile = np.bincount(shells, template.ravel()) / np.bincount(shells)
    return bool(profile.argmax() >= 0.28 * DIAMETER_PX)


def _outline_templates(images: np.ndarray, zoom: int = 3) -> Ellipses:
    """The ellipse of each template's convex hull. An average is clean enough to threshold."""
    radii_px = []
    for image in images:
        fine = ndimage.affine_transform(image, [1 / zoom] * 2, 0, (BOX_PX * zoom,) * 2)
        labels, _ = ndimage.label(fine > 0.17 * fine.max())
        # Pieces that do not reach within the particle's radius are its usual neighbours.
        own = labels[radius_grid(len(fine)) < 0.5 * DIAMETER_PX * zoom]
        xy = np.argwhere(np.isin(labels, own[own > 0]))[:, ::-1] / zoom - BOX_PX // 2
        xy = np.concatenate([xy, RAY_DIRECTIONS])  # so that even a blank has a hull
        sides = ConvexHull(xy).equations
        radii_px.append(radii_within(sides[:, :2], -sides[:, 2]))
    return describe_outlines(np.zeros((len(images), 2)), np.array(radii_px))
