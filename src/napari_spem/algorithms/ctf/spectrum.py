"""The averaged periodogram in which Thon rings are sought."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from napari_spem.algorithms.resampling import about_median, bin_mean, usual_range
from napari_spem.runtime.parallel import parallel_each, thread_count

FINEST_RESOLUTION = 2.4  # Å; what lies beyond is dropped, which makes fine pixels cheap
_COHERENT_WIDTH = 900.0  # Å; resolves the rings of 5 µm out to 3 Å
_STRIP_ROWS = 64


@dataclass(frozen=True)
class Spectrum:
    """Power on the half plane kx ≥ 0. Frequencies are in 1/Å, and evenly spaced upwards."""

    power: np.ndarray  # (len(ky), len(kx))
    kx: np.ndarray
    ky: np.ndarray

    @property
    def step(self) -> float:
        return float(max(self.kx[1] - self.kx[0], self.ky[1] - self.ky[0]))

    @property
    def limit(self) -> float:
        """The highest frequency that every direction has."""
        return float(min(self.kx[-1], self.ky[-1], -self.ky[0]))

    def band(self, resolutions: tuple[float, float]) -> tuple[float, float]:
        """The frequencies of a lower and a higher resolution in Å, as far as it has them."""
        return 1 / resolutions[0], min(1 / resolutions[1], self.limit)

    def fall(self, low: float, high: float) -> float:
        """The median power just above the frequency `low`, over that just below `high`."""
        k, width = np.hypot(self.kx, self.ky[:, None]), max((high - low) / 10, self.step)
        inner, outer = (
            np.median(self.power[abs(k - at) <= width]) for at in (low + width, high - width)
        )
        return float(inner) / (float(outer) + 1e-30)


def periodogram(micrograph: np.ndarray, pixel_size: float) -> Spectrum:
    """Estimate a micrograph's power spectrum, by averaging blocks of its frequencies.

    That is as smooth as averaging tiles, but a tile's edges would damp the finest rings.

    Parameters
    ----------
    micrograph : (h, w) ndarray
        The image. Its bad pixels are replaced.
    pixel_size : float
        In Å.

    Returns
    -------
    spectrum : Spectrum
        The power out to Nyquist, or to `FINEST_RESOLUTION` if that is coarser.
    """
    height, width = (fft.prev_fast_len(size, real=True) for size in micrograph.shape)
    highest = min(0.5 / pixel_size, 1 / FINEST_RESOLUTION)
    kx, ky = fft.rfftfreq(width, pixel_size), fft.fftfreq(height, pixel_size)
    columns, rows = int((kx <= highest).sum()), np.argsort(ky)[np.abs(np.sort(ky)) <= highest]

    usual = usual_range(micrograph)
    along_x = np.empty((columns, height), np.complex64)

    def transform_rows(top: int) -> None:
        strip = about_median(micrograph[top : min(top + _STRIP_ROWS, height), :width], usual)
        along_x[:, top : top + _STRIP_ROWS] = fft.rfft(strip)[:, :columns].T

    parallel_each(transform_rows, range(0, height, _STRIP_ROWS))
    transform = fft.fft(along_x, overwrite_x=True, workers=thread_count())

    block = max(1, round(min(height, width) * pixel_size / _COHERENT_WIDTH))
    strips = np.array_split(transform, np.arange(block * 16, columns - block, block * 16))
    power = np.concatenate([bin_mean(np.abs(strip[:, rows]) ** 2, block) for strip in strips]).T
    kx, ky = (
        k[: len(k) // block * block].reshape(-1, block).mean(1) for k in (kx[:columns], ky[rows])
    )
    return Spectrum(power, kx.astype(np.float32), ky.astype(np.float32))


def from_amplitudes(amplitudes: np.ndarray, pixel_size: float) -> Spectrum:
    """Make a `Spectrum` from (h, w) amplitudes whose origin is at the centre."""
    height, width = amplitudes.shape
    kx, ky = (fft.fftshift(fft.fftfreq(n, pixel_size)).astype(np.float32) for n in (width, height))
    half = np.nan_to_num(np.asarray(amplitudes[:, width // 2 :], np.float32), posinf=0, neginf=0)
    return Spectrum(half**2, kx[width // 2 :], ky)
