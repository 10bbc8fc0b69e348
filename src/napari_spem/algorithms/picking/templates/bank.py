"""Templates at every angle, compressed so that a few correlations give them all."""

from itertools import product

import numpy as np
from scipy import fft, ndimage
from scipy.spatial import ConvexHull

from napari_spem.algorithms.fourier import blur, radius_grid
from napari_spem.algorithms.picking import tuning
from napari_spem.algorithms.picking.contours import RAY_DIRECTIONS, radii_within
from napari_spem.algorithms.picking.ellipses import SIDE_VIEW_RATIO, Ellipses
from napari_spem.algorithms.picking.outline import describe_outlines
from napari_spem.algorithms.picking.templates.patches import (
    BOX_PX,
    DIAMETER_PX,
    MASK,
    box_rings,
    normalise,
)
from napari_spem.runtime.parallel import parallel_each, thread_count

ANGLE_COUNT = 36
_KEPT_ENERGY = 0.98  # so that round templates, which need few components, are quick
_LARGEST_TILE_PX = 320  # a tile's correlations then stay in the cache
_ROWS_PER_BLOCK = 4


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
        self.mixing = np.ascontiguousarray(vectors[:, : min(needed, tuning.MOST_COMPONENTS)])
        self.components = self.mixing.T @ self.rotated
        self._spectra: tuple[tuple[int, ...], np.ndarray] = (), np.empty(0)  # for one tile shape

        self.hollow = _is_hollow(np.average(images, 0, shares))
        self.ellipses = _outline_templates(images)
        major_px, minor_px = self.ellipses.axes_px.T
        # (k,) the side views of a barrel, which a piece of a longer stack also fits
        self.may_stack = self.hollow & (major_px > SIDE_VIEW_RATIO * minor_px)

    def best_z_map(self, image: np.ndarray, sigmas: np.ndarray) -> np.ndarray:
        """Each pixel's highest correlation over all turned templates, in their (k,) `sigmas`."""
        steps = [-(-size // -(-size // (_LARGEST_TILE_PX - BOX_PX))) for size in image.shape]
        shape = tuple(fft.next_fast_len(step + BOX_PX - 1, real=True) for step in steps)
        if (known := self._spectra)[0] != shape:
            kernels = self.components.reshape(-1, BOX_PX, BOX_PX)
            known = self._spectra = shape, fft.rfft2(kernels, shape, workers=thread_count()).conj()
        mixing = self.mixing / np.repeat(sigmas, ANGLE_COUNT)[:, None]
        padded, z_map = np.pad(image, BOX_PX // 2), np.empty_like(image)

        def fill(corner: tuple[int, int]) -> None:
            top, left = corner
            tile = fft.rfft2(padded[top : top + shape[0], left : left + shape[1]], shape)
            maps = fft.irfft2(known[1] * tile, shape, overwrite_x=True, workers=thread_count())
            region = z_map[top : top + steps[0], left : left + steps[1]]
            for row in range(0, len(region), _ROWS_PER_BLOCK):
                rows = region[row : row + _ROWS_PER_BLOCK]
                block = maps[:, row : row + len(rows)].reshape(len(maps), -1)
                rows[:] = (mixing @ block).max(0).reshape(len(rows), -1)[:, : rows.shape[1]]

        corners = product(range(0, image.shape[0], steps[0]), range(0, image.shape[1], steps[1]))
        parallel_each(fill, list(corners))
        return z_map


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
