"""Statistics that contaminants and bad pixels do not move."""

import numpy as np

SIGMA_PER_MAD = 1.4826


def subsample(image: np.ndarray, count: int = 40_000) -> np.ndarray:
    """Take about `count` finite float32 values, on a regular grid over an array of any shape."""
    step = max(1, int((image.size / count) ** (1 / image.ndim)))
    values = np.asarray(image[(slice(None, None, step),) * image.ndim], np.float32)
    return values[np.isfinite(values)]


def robust_sigma(values: np.ndarray) -> float:
    """The standard deviation of the normal distribution with the same median deviation."""
    return float(SIGMA_PER_MAD * np.median(np.abs(values - np.median(values))))


def otsu_threshold(values: np.ndarray, bins: int = 256) -> float:
    """The cut with the greatest variance between the two classes (Otsu 1979).

    scikit-image has the same, but importing it takes longer than picking a micrograph.
    """
    counts, edges = np.histogram(values, bins)
    centres = (edges[:-1] + edges[1:]) / 2
    below, moment = np.cumsum(counts, dtype=float), np.cumsum(counts * centres, dtype=float)
    spread = (moment[-1] * below - moment * below[-1]) ** 2
    between = spread[:-1] / np.maximum(below[:-1] * (below[-1] - below[:-1]), 1)
    # An empty gap between the classes ties over many bins: cut in its middle.
    return float(edges[1:-1][between == between.max()].mean())
