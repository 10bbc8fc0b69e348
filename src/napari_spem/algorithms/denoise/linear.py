"""Filters on the cosine transform, which mirrors an image's edges instead of wrapping them."""

import numpy as np
from scipy import fft

from napari_spem.algorithms.fourier import cosine_axis
from napari_spem.algorithms.parallel import thread_count

_EDGE_WIDTH = 0.4  # of a pass band's raised-cosine edge, as a share of its frequency
_STRIP_ROWS = 64


def to_cosines(images: np.ndarray) -> np.ndarray:
    """float32 (..., h, w) -> its orthonormal cosine transform. The input is overwritten."""
    return fft.dctn(images, axes=(-2, -1), norm="ortho", overwrite_x=True, workers=thread_count())


def from_cosines(cosines: np.ndarray) -> np.ndarray:
    """The inverse of `to_cosines`. The input is overwritten."""
    return fft.idctn(cosines, axes=(-2, -1), norm="ortho", overwrite_x=True, workers=thread_count())


def band_pass(cosines: np.ndarray, low: float, high: float) -> None:
    """Keep the mean, and `low` to `high` cycles per pixel, halving those two. In place."""
    means = cosines[..., 0, 0].copy()
    ky, kx = (cosine_axis(size) for size in cosines.shape[-2:])
    for top in range(0, len(ky), _STRIP_ROWS):
        k = np.sqrt(ky[top : top + _STRIP_ROWS, None] ** 2 + kx**2)
        cosines[..., top : top + _STRIP_ROWS, :] *= _below(k, high) * (
            1 - _below(k, low) if low else 1
        )
    cosines[..., 0, 0] = means


def _below(frequency: np.ndarray, cutoff: float) -> np.ndarray:
    across = np.clip((frequency / cutoff - 1) / _EDGE_WIDTH, -0.5, 0.5)
    return (1 - np.sin(np.float32(np.pi) * across)) / 2


def radial_power(cosines: np.ndarray, bins: int = 80) -> tuple[np.ndarray, np.ndarray]:
    """(n, h, w) -> frequencies in cycles per pixel, evenly spaced in their log, and mean power."""
    ky, kx = (cosine_axis(size) for size in cosines.shape[-2:])
    edges = np.geomspace(3 * max(ky[1], kx[1]), 0.5, bins + 1)
    sums, counts = np.zeros((2, bins + 2))
    for top in range(0, len(ky), _STRIP_ROWS):
        k = np.sqrt(ky[top : top + _STRIP_ROWS, None] ** 2 + kx**2) + 1e-9
        ring = np.clip(np.log(k / edges[0]) / np.log(edges[1] / edges[0]) + 1, 0, bins + 1).astype(
            int
        )
        power = (cosines[:, top : top + _STRIP_ROWS] ** 2).mean(0)
        sums += np.bincount(ring.ravel(), power.ravel(), bins + 2)
        counts += np.bincount(ring.ravel(), minlength=bins + 2)
    seen = (sums > 0)[1:-1]
    return np.sqrt(edges[:-1] * edges[1:])[seen], sums[1:-1][seen] / counts[1:-1][seen]


def fit_power_law(frequencies: np.ndarray, power: np.ndarray) -> tuple[float, np.ndarray]:
    """The exponent of the straight line through the logs, and that line's power."""
    if len(power) < 2:
        return 0.0, power
    exponent, offset = np.polyfit(np.log(frequencies), np.log(power), 1)
    return float(exponent), np.exp(offset) * frequencies**exponent
