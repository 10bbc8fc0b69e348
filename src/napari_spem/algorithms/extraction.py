"""Cutting particles out of a micrograph, as RELION cuts them."""

import numpy as np

from napari_spem.algorithms.fourier import centred_axis, fourier_resize, radius_grid
from napari_spem.algorithms.resampling import replace_bad_pixels, usual_range

_PIXELS_PER_BLOCK = 2**18


def box_corners(xy: np.ndarray, box_px: int) -> np.ndarray:
    """The (n, 2) first pixel of each box. RELION drops a coordinate's fraction."""
    return np.trunc(xy).astype(int) - box_px // 2


def cut_boxes(micrograph: np.ndarray, xy: np.ndarray, box_px: int, rescaled_px: int) -> np.ndarray:
    """Cut (n, rescaled, rescaled) boxes round (n, 2) points, free of bad pixels.

    What lies past the micrograph's edge is the box's mean.
    """
    usual, corners = usual_range(micrograph), box_corners(xy, box_px)
    particles = np.empty((len(xy), rescaled_px, rescaled_px), np.float32)
    boxes = np.empty((max(1, _PIXELS_PER_BLOCK // box_px**2), box_px, box_px), np.float32)
    for start in range(0, len(xy), len(boxes)):
        block = corners[start : start + len(boxes)].tolist()
        for box, (left, top) in zip(boxes, block, strict=False):
            inside = micrograph[max(top, 0) : top + box_px, max(left, 0) : left + box_px]
            target = box[max(-top, 0) :, max(-left, 0) :][: inside.shape[0], : inside.shape[1]]
            target[:] = inside
            replace_bad_pixels(target, usual)
            if target.shape != box.shape:
                kept = target.copy()
                box[:], target[:] = kept.mean(), kept
        particles[start : start + len(block)] = fourier_resize(boxes[: len(block)], rescaled_px)
    return particles


def normalise_particles(particles: np.ndarray, radius_px: float, invert: bool) -> None:
    """Give the background outside `radius_px` no ramp, zero mean and unit variance. In place."""
    size = particles.shape[-1]
    y, x = (axis.ravel() for axis in np.meshgrid(*[centred_axis(size)] * 2, indexing="ij"))
    plane = np.stack([np.ones_like(x), x, y])
    outside = (radius_grid(size) > radius_px).ravel().astype(np.float32)
    to_plane = np.linalg.pinv((plane * outside).astype(float)).astype(np.float32)
    for block in np.array_split(particles, particles.size // _PIXELS_PER_BLOCK + 1):
        flat = block.reshape(len(block), size * size)
        flat -= flat[:, :1].copy()  # so that a blank box is exactly zero
        flat -= flat @ to_plane @ plane
        sigma = np.sqrt(flat**2 @ outside / outside.sum())
        flat /= np.where(sigma > 0, -sigma if invert else sigma, 1)[:, None]
