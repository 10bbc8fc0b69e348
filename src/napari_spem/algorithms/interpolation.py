"""Values and maxima between samples."""

import numpy as np


def parabola_offset(before: np.ndarray, peak: np.ndarray, after: np.ndarray) -> np.ndarray:
    """The offset of the peak of a parabola through three samples, within ±0.5 spacings."""
    curvature = np.minimum(before - 2 * peak + after, -1e-20)
    return np.clip((before - after) / (2 * curvature), -0.5, 0.5)
