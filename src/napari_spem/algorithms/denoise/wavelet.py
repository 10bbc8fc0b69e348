"""Bayesian wavelet shrinkage (Sorzano et al., eq. 4), in its shift-invariant form.

The shrinkage is linear at each scale, so averaging it over all shifts of the wavelet grid, as the
stationary transform does, is one filter. Scales run from fine to coarse, and the last is the
approximation.
"""

import numpy as np
import pywt

from napari_spem.algorithms.fourier import cosine_axis

MOST_LEVELS = 7
_STRIP_ROWS = 64


def level_count(shape: tuple[int, ...]) -> int:
    """As many as leave an approximation of at least four pixels."""
    return int(np.clip(np.log2(min(shape[-2:]) / 4), 1, MOST_LEVELS))


def scale_powers(cosines: np.ndarray, wavelet: str) -> tuple[np.ndarray, np.ndarray, float]:
    """Of (n, h, w), less their means: each scale's share of the coefficients and their variance.

    Also the variance of the finest diagonal details, which hold the least signal.
    """
    rows, columns = (
        _passes(size, wavelet, level_count(cosines.shape)) for size in cosines.shape[1:]
    )
    rows, columns = (np.vstack([passes, 1 - passes[1]]) for passes in (rows, columns))
    energy = np.zeros(len(rows))
    for top in range(0, cosines.shape[1], _STRIP_ROWS):
        power = np.square(cosines[:, top : top + _STRIP_ROWS]).mean(0)
        power[0, 0] *= top > 0
        energy += ((power @ columns.T) * rows[:, top : top + _STRIP_ROWS].T).sum(0, dtype=float)
    counts = rows.sum(1, dtype=float) * columns.sum(1, dtype=float)
    counts[:-1] -= 1  # the mean
    scale_energy, scale_counts = (-np.diff(passed[:-1], append=0) for passed in (energy, counts))
    return scale_counts / scale_counts.sum(), scale_energy / scale_counts, energy[-1] / counts[-1]


def shrink(cosines: np.ndarray, gains: np.ndarray, wavelet: str) -> None:
    """Multiply each scale of (..., h, w) by its gain, and keep the mean. In place."""
    means = cosines[..., 0, 0].copy()
    rows, columns = (_passes(size, wavelet, len(gains) - 1) for size in cosines.shape[-2:])
    rows = rows.T * np.diff(gains, prepend=0).astype(np.float32)
    for top in range(0, len(rows), _STRIP_ROWS):
        cosines[..., top : top + _STRIP_ROWS, :] *= rows[top : top + _STRIP_ROWS] @ columns
    cosines[..., 0, 0] = means


def _passes(size: int, wavelet: str, levels: int) -> np.ndarray:
    """(levels + 1, size): the share of each frequency that is left after 0, 1, … low-passes."""
    taps = np.array(pywt.Wavelet(wavelet).dec_lo)
    frequencies = 2.0 ** np.arange(levels)[:, None] * cosine_axis(size)
    response = np.polyval(taps, np.exp(2j * np.pi * frequencies))
    return np.vstack([np.ones(size), np.cumprod(np.abs(response) ** 2 / 2, 0)]).astype(np.float32)
