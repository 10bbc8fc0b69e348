"""Cubes, shell by shell. Shell s holds what lies nearest to s cycles per box."""

import numpy as np
from scipy import fft

from napari_spem.runtime.parallel import thread_count

_SLAB_VALUES = 2**15  # few enough to stay in the processor's cache


class Shells:
    """The Fourier shells of cubes of `box_px`.

    Curves have `count` values, from the origin to just below Nyquist.
    """

    def __init__(self, box_px: int) -> None:
        self.box_px, self.count = box_px, (box_px + 1) // 2
        squares = fft.fftfreq(box_px, 1 / box_px).astype(np.float32) ** 2
        half = squares[: box_px // 2 + 1]
        self.radii = np.sqrt(squares[:, None, None] + squares[:, None] + half)
        self._shells = self.radii.round().astype(np.int32)

    def spectrum(self, volume: np.ndarray) -> np.ndarray:
        return fft.rfftn(np.asarray(volume, np.float32), workers=thread_count())

    def volume(self, spectrum: np.ndarray) -> np.ndarray:
        return fft.irfftn(spectrum, (self.box_px,) * 3, workers=thread_count())

    def products(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """The inner product of two spectra within each shell."""
        sums, step = np.zeros(self.count), max(1, _SLAB_VALUES // first[0].size)
        for slab in (slice(z, z + step) for z in range(0, self.box_px, step)):
            products = (first[slab] * second[slab].conj()).real.astype(float)
            products[..., 0] /= 2  # every other plane stands for its conjugate too
            shells = self._shells[slab].ravel()
            sums += np.bincount(shells, products.ravel(), self.count)[: self.count]
        return sums

    def correlation(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """The (count,) Fourier shell correlation of two maps, which is 1 at the origin.

        Examples
        --------
        >>> volume = np.random.default_rng(0).standard_normal((8, 8, 8))
        >>> Shells(8).correlation(volume, -2 * volume).round(3)
        array([ 1., -1., -1., -1.])
        """
        return self.spectral_correlation(self.spectrum(first), self.spectrum(second))

    def spectral_correlation(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """The same, of two spectra."""
        fsc = self.products(a, b) / np.sqrt(self.products(a, a) * self.products(b, b) + 1e-300)
        return np.r_[1, fsc[1:]]

    def filtered(self, volume: np.ndarray, gains: np.ndarray) -> np.ndarray:
        """Multiply each shell of a map by its gain, and remove all beyond the last."""
        gains = np.r_[gains, 0].astype(np.float32)
        return self.volume(self.spectrum(volume) * gains.take(self._shells, mode="clip"))

    def low_pass(self, radius: float) -> np.ndarray:
        """Gains that fall to a half at `radius` cycles per box, over three shells."""
        return (1 - np.sin(np.pi * np.clip((np.arange(self.count) - radius) / 3, -0.5, 0.5))) / 2


def crossing(fsc: np.ndarray, threshold: float) -> float:
    """The cycles per box at which a curve first falls below `threshold`, or else its last shell."""
    below = np.flatnonzero(fsc < threshold)
    if not len(below):
        return len(fsc) - 1.0
    before, after = fsc[below[0] - 1], fsc[below[0]]
    return float(max(below[0] - 1 + (before - threshold) / (before - after), 1))
