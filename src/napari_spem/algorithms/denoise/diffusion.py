"""Perona–Malik anisotropic diffusion."""

import numpy as np

TIME_STEP = 0.2  # the explicit four-neighbour scheme is stable up to 0.25


def perona_malik(image: np.ndarray, steps: int, edge_contrast: float) -> np.ndarray:
    """(h, w) -> float32 (h, w), smoothed except across steps larger than `edge_contrast`.

    The flux between neighbours that differ by d is `d * exp(-(d / edge_contrast)²)`, and none
    crosses the image's edge (Perona and Malik 1990, IEEE TPAMI 12:629).
    """
    image = np.array(image, np.float32)

    def flux(difference: np.ndarray) -> np.ndarray:
        return TIME_STEP * difference * np.exp(difference * difference * (-1 / edge_contrast**2))

    for _ in range(steps):
        down, right = flux(np.diff(image, axis=0)), flux(np.diff(image, axis=1))
        image[:-1] += down
        image[1:] -= down
        image[:, :-1] += right
        image[:, 1:] -= right
    return image
