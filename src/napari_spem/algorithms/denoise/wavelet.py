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
    """The most levels that leave an approximation of at least four pixels."""
    return int(np.clip(np.log2(min(shape[-2:]) / 4), 1, MOST_LEVELS))


def scale_powers(cosines: np.ndarray, wavelet: str) -> tuple[np.ndarray, np.ndarray, float]:
    """Measure the variance of images at each wavelet scale, without their means.

    Parameters
    ----------
    cosines : (n, h, w) ndarray
        The images' cosine transforms.
    wavelet : str
        PyWavelets' name of an orthogonal wavelet.

    Returns
    -------
    shares : (scales,) ndarray
        Each scale's share of the coefficients, fine first.
    variances : (scales,) ndarray
        Each scale's variance.
    white : float
        The variance of the finest diagonal details, which hold the least signal.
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
    """Multiply each wavelet scale by its gain (eq. 4 of [1]_), and keep the mean.

    Parameters
    ----------
    cosines : (..., h, w) ndarray
        Cosine transforms, which are changed in place.
    gains : (scales,) ndarray
        The signal's share of the variance at each scale, fine first.
    wavelet : str
        PyWavelets' name of an orthogonal wavelet.

    References
    ----------
    .. [1] C. O. S. Sorzano, R. Marabini, A. Pascual-Montano, S. H. W. Scheres and J. M. Carazo,
           "Optimization problems in electron microscopy of single particles", Annals of Operations
           Research 148:133–165, 2006.

    Examples
    --------
    Without the finest scale, the high frequencies fade.

    >>> cosines = np.ones((4, 4))
    >>> shrink(cosines, np.array([0, 1]), "haar")
    >>> cosines[0].round(2)
    array([1.  , 0.85, 0.5 , 0.15])
    """
    means = cosines[..., 0, 0].copy()
    rows, columns = (_passes(size, wavelet, len(gains) - 1) for size in cosines.shape[-2:])
    rows = rows.T * np.diff(gains, prepend=0).astype(np.float32)
    for top in range(0, len(rows), _STRIP_ROWS):
        cosines[..., top : top + _STRIP_ROWS, :] *= rows[top : top + _STRIP_ROWS] @ columns
    cosines[..., 0, 0] = means


def _passes(size: int, wavelet: str, levels: int) -> np.ndarray:
    """The (levels + 1, size) share of each frequency that is left after 0, 1, … low-passes."""
    taps = np.array(pywt.Wavelet(wavelet).dec_lo)
    frequencies = 2.0 ** np.arange(levels)[:, None] * cosine_axis(size)
    response = np.polyval(taps, np.exp(2j * np.pi * frequencies))
    return np.vstack([np.ones(size), np.cumprod(np.abs(response) ** 2 / 2, 0)]).astype(np.float32)
