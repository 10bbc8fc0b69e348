"""Local maxima, and keeping the best of those that crowd each other."""

from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from napari_spem.algorithms.interpolation import parabola_offset


def local_maxima(image: np.ndarray, floor: float) -> tuple[np.ndarray, np.ndarray]:
    """Sub-pixel (n, 2) positions as (x, y), and (n,) heights, of the maxima above `floor`."""
    rows = np.maximum(np.maximum(image[:-2], image[2:]), image[1:-1])
    highest = np.maximum(np.maximum(rows[:, :-2], rows[:, 2:]), rows[:, 1:-1])
    inner = image[1:-1, 1:-1]
    y, x = np.add(np.nonzero((inner >= highest) & (inner > floor)), 1)
    height = image[y, x]
    dx = parabola_offset(image[y, x - 1], height, image[y, x + 1])
    dy = parabola_offset(image[y - 1, x], height, image[y + 1, x])
    return np.stack([x + dx, y + dy], 1), height


def nearest_pixels(xy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Turn (n, 2) points as (x, y) into an index into an image."""
    x, y = np.rint(xy).astype(int).T
    return y, x


def thin(xy: np.ndarray, score: np.ndarray, spacing_px: float) -> np.ndarray:
    """Indices, best first, of the points with no better kept point within `spacing_px`."""
    order = np.argsort(-score, kind="stable")
    return order[keep_first(len(xy), close_pairs(xy[order], spacing_px))]


def close_pairs(xy: np.ndarray, distance_px: float) -> np.ndarray:
    """The (pairs, 2) indices i < j of the points no further apart than `distance_px`."""
    return KDTree(xy).query_pairs(distance_px, output_type="ndarray")


def keep_first(count: int, rivals: np.ndarray) -> np.ndarray:
    """The (count,) mask of what stays: in order, all but the second of a pair whose first did."""
    kept = np.ones(count, bool)
    table = sparse.csr_array((np.ones(len(rivals), bool), tuple(rivals.T)), shape=(count, count))
    for first, (start, stop) in enumerate(pairwise(table.indptr.tolist())):
        if kept[first]:
            kept[table.indices[start:stop]] = False
    return kept
