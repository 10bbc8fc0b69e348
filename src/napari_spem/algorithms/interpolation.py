"""Values and maxima between samples."""

import numpy as np


def parabola_offset(before: np.ndarray, peak: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Where the parabola through three samples peaks, from -0.5 to 0.5 of their spacing."""
    curvature = np.minimum(before - 2 * peak + after, -1e-20)
    return np.clip((before - after) / (2 * curvature), -0.5, 0.5)
