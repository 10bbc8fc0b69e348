"""Closed paths round a centre, found along rays by dynamic programming."""

import numpy as np

from napari_spem.runtime.compiled import kernel

RAY_COUNT = 64
RAY_ANGLES = np.arange(RAY_COUNT) * 2 * np.pi / RAY_COUNT
RAY_DIRECTIONS = np.stack([np.cos(RAY_ANGLES), np.sin(RAY_ANGLES)], 1).astype(np.float32)
_LARGEST_STEP = 2  # radial samples between neighbouring rays


def sample_rays(image: np.ndarray, centres_xy: np.ndarray, radii_px: np.ndarray) -> np.ndarray:
    """Sample (h, w) bilinearly into float32 (centres, rays, radii), with zero outside it."""
    samples = np.zeros((len(centres_xy), RAY_COUNT, len(radii_px)), np.float32)
    image, centres_xy, radii_px = (
        np.ascontiguousarray(array, np.float32) for array in (image, centres_xy, radii_px)
    )
    _sample_rays(image, centres_xy, RAY_DIRECTIONS, radii_px, samples)
    return samples


def best_closed_paths(gain: np.ndarray, stiffness: float) -> np.ndarray:
    """Find the (centres, rays) radial indices of the best paths through (centres, rays, radii).

    A path earns `gain` at each ray and pays `stiffness` times the square of each radial step.
    It runs two laps and keeps the middle one, whose ends have then met.
    """
    paths = np.empty(gain.shape[:2], np.int64)
    totals = np.empty((2 * gain.shape[1] + 1, gain.shape[2] + 2 * _LARGEST_STEP), np.float32)
    _best_closed_paths(np.ascontiguousarray(gain, np.float32), np.float32(stiffness), totals, paths)
    return paths


def path_points(radii_px: np.ndarray) -> np.ndarray:
    """Turn (centres, rays) radii into (centres, rays, 2) offsets as (x, y)."""
    return radii_px[..., None] * RAY_DIRECTIONS


def radii_within(normals_xy: np.ndarray, distances_px: np.ndarray) -> np.ndarray:
    """The (..., rays) radii of convex polygons, from their (sides, 2) normals and (..., sides)."""
    towards = np.maximum(RAY_DIRECTIONS @ normals_xy.T, 1e-9)
    return (distances_px[..., None, :] / towards).min(-1)


# The kernels take their outputs and use no array expressions, which keeps compiling short.
@kernel()
def _sample_rays(
    image: np.ndarray,
    centres: np.ndarray,
    directions: np.ndarray,
    radii: np.ndarray,
    out: np.ndarray,
) -> None:
    height, width = image.shape
    for centre in range(len(centres)):
        for ray in range(len(directions)):
            for step in range(len(radii)):
                x = centres[centre, 0] + radii[step] * directions[ray, 0]
                y = centres[centre, 1] + radii[step] * directions[ray, 1]
                if 0 <= x < width - 1 and 0 <= y < height - 1:
                    column, row = np.uint32(x), np.uint32(y)
                    right, down = x - np.float32(column), y - np.float32(row)
                    top, bottom = image[row, column], image[row + 1, column]
                    top += right * (image[row, column + 1] - top)
                    bottom += right * (image[row + 1, column + 1] - bottom)
                    out[centre, ray, step] = top + down * (bottom - top)


@kernel(fastmath=True)
def _best_closed_paths(
    gain: np.ndarray, stiffness: np.float32, totals: np.ndarray, paths: np.ndarray
) -> None:
    count, rays, radii = gain.shape
    one_step, two_steps = stiffness, np.float32(4) * stiffness
    # Padding that no path would enter spares the inner loop its bounds.
    for row in range(len(totals)):
        for column in range(totals.shape[1]):
            totals[row, column] = 0.0 if row == 0 and 2 <= column < radii + 2 else -1e30
    for centre in range(count):
        for row in range(2 * rays):
            earned, before, after = gain[centre, row % rays], totals[row], totals[row + 1]
            for at in range(radii):
                near = max(before[at + 1], before[at + 3]) - one_step
                far = max(before[at], before[at + 4]) - two_steps
                after[at + 2] = earned[at] + max(before[at + 2], max(near, far))
        here, reach = 2, radii
        for row in range(2 * rays, rays // 2, -1):
            best, chosen = -1e29, here
            for at in range(max(2, here - reach), min(radii + 2, here + reach + 1)):
                cost = 0.0 if row == 2 * rays else stiffness * (at - here) ** 2
                if totals[row, at] - cost > best:
                    best, chosen = totals[row, at] - cost, at
            here, reach = chosen, _LARGEST_STEP
            # The middle lap is written last, over the end of the second.
            paths[centre, (row - 1) % rays] = here - 2
