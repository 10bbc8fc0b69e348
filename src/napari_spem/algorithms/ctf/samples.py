"""A spectrum as a list of samples whose noise is the same everywhere."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy

from napari_spem.algorithms.ctf.spectrum import Spectrum
from napari_spem.algorithms.statistics import robust_sigma


@dataclass(frozen=True)
class Samples:
    """A spectrum's samples, as (n,) arrays in order of frequency.

    `value` has unit noise, and most background is gone.
    """

    kx: np.ndarray
    ky: np.ndarray
    k: np.ndarray
    value: np.ndarray

    def between(self, low: float, high: float) -> "Samples":
        within = slice(*np.searchsorted(self.k, [low, high]))
        return Samples(self.kx[within], self.ky[within], self.k[within], self.value[within])


def flatten(spectrum: Spectrum) -> np.ndarray:
    """The spectrum's (ky, kx) amplitudes over their broad radial trend, less 1."""
    shells = (np.hypot(spectrum.kx, spectrum.ky[:, None]) / spectrum.step).astype(int)
    amplitude = np.sqrt(spectrum.power)
    counts = np.bincount(shells.ravel()).astype(float)
    mean = np.bincount(shells.ravel(), amplitude.ravel()) / np.maximum(counts, 1)
    level = np.log(np.maximum(mean, 1e-6 * mean.max() + 1e-30))
    # Weighing by the count keeps the steep peak at the origin from spreading outwards.
    sigma = 0.03 / spectrum.step
    smooth = partial(scipy.ndimage.gaussian_filter1d, sigma=sigma)
    trend = smooth(level * counts) / smooth(counts)
    return amplitude / np.exp(trend).astype(np.float32)[shells] - 1


def take_samples(spectrum: Spectrum) -> Samples:
    """List a spectrum's flattened samples, at unit noise.

    The axes are left out, as a camera's stripes and the image's edges put their power there.
    """
    kx, ky = np.broadcast_arrays(spectrum.kx, spectrum.ky[:, None])
    k = np.hypot(kx, ky)
    used = (k < spectrum.limit) & (np.minimum(kx, np.abs(ky)) > 0.9 * spectrum.step)
    shells = (k[used] / spectrum.step * 8).astype(np.uint16)  # a radix sort, and fine enough
    order = np.flatnonzero(used)[np.argsort(shells, kind="stable")]
    value = flatten(spectrum).ravel()[order]
    # Samples of one frequency differ by their noise alone, where rings are weak.
    noise = robust_sigma(value[2::8] - value[:-2:8]) / np.sqrt(2) if len(value) > 2 else 0.0
    value = value / np.float32(noise) if noise else np.zeros_like(value)
    return Samples(kx.ravel()[order], ky.ravel()[order], k.ravel()[order], value)
