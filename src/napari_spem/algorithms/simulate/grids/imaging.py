"""A random microscope, and what people do to its images afterwards."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from napari_spem.algorithms.ctf.model import Ctf
from napari_spem.algorithms.fourier import frequency_grid, gaussian_transfer
from napari_spem.algorithms.simulate.grids.chance import log_uniform, smooth_noise


@dataclass(frozen=True)
class Microscope:
    """Filters in `rfft2`'s layout, for a square field. Shot noise has unit variance."""

    transfer: np.ndarray  # of the specimen's density
    ice: np.ndarray  # the amplitude of the ice's own noise, after the CTF
    smoothing: np.ndarray  # of everything, by the camera, by binning or by a denoiser

    def signal_to_noise(self, projection: np.ndarray) -> float:
        """About that of a matched filter."""
        power = abs(fft.rfft2(projection) * self.transfer) ** 2 / (1 + self.ice**2)
        return float(np.sqrt(2 * (power * (self.smoothing > 0.03)).sum() / projection.size))

    def image(
        self, projection: np.ndarray, graininess: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """The (size, size) image of a projection, with protein positive."""
        grain, shot = rng.standard_normal((2, *projection.shape), np.float32)
        spectrum = fft.rfft2(projection + graininess * grain) * self.transfer
        spectrum += fft.rfft2(shot) * np.sqrt(1 + self.ice**2)
        return fft.irfft2(spectrum * self.smoothing, projection.shape)


def random_microscope(
    size_px: int, diameter_px: float, stain: bool, rng: np.random.Generator
) -> Microscope:
    """For a particle of 90 to 500 Å."""
    pixel_size = log_uniform(rng, 90, 500) / diameter_px
    defocus, astigmatism = rng.uniform(6000, 38000), rng.normal(0, 500)
    kx, ky = frequency_grid((size_px, size_px), pixel_size)
    ctf = Ctf(
        defocus + astigmatism,
        defocus - astigmatism,
        rng.uniform(0, 180),
        voltage_kv=rng.choice([120, 200, 300, 300]),
        cs_mm=2.7,
        # Electrons lost to apertures and filters add far more than the usual 0.1.
        amplitude_contrast=rng.uniform(0.3, 0.95) if stain else log_uniform(rng, 0.07, 0.55),
        b_factor=log_uniform(rng, 60, 1500),
    ).evaluate(kx, ky)
    per_diameter = np.hypot(kx, ky) * np.float32(pixel_size * diameter_px)
    mottling = log_uniform(rng, 1, 40) if stain else log_uniform(rng, 0.1, 4)
    mottling /= 1 + (per_diameter / log_uniform(rng, 0.1, 1.5)) ** rng.uniform(1, 2.5)
    grain = log_uniform(rng, 0.5, 6) if stain else log_uniform(rng, 0.15, 2.5)
    ice = np.hypot(grain * ctf, mottling)

    frequency = per_diameter / np.float32(diameter_px)
    cutoff = rng.uniform(0.36, 0.55) if rng.random() < 0.75 else log_uniform(rng, 0.1, 0.36)
    smoothing = 1 / np.sqrt(1 + (frequency / cutoff) ** rng.uniform(5, 16))
    smoothing *= gaussian_transfer(
        frequency, log_uniform(rng, 0.1, 0.6 if rng.random() < 0.8 else 2.5)
    )
    if rng.random() < 0.15:  # a high-pass filter
        smoothing *= per_diameter / (per_diameter + rng.uniform(0.02, 0.3))
    filters = (ctf, ice, smoothing + log_uniform(rng, 0.002, 0.03))
    return Microscope(*(np.asarray(it, np.float32) for it in filters))


def spoil(image: np.ndarray, diameter_px: float, rng: np.random.Generator) -> np.ndarray:
    """Add uneven ice, clipping and a damaged border, in place. It returns the border's mask."""
    size_px, sigma = len(image), float(np.median(abs(np.diff(image[::8], 1))))
    slope = smooth_noise(rng, size_px, diameter_px * log_uniform(rng, 2, 8))
    image *= 1 + slope * np.float32(rng.uniform(0, 0.25) ** 2)
    image += slope * np.float32(sigma * log_uniform(rng, 0.03, 2.5))
    if rng.random() < 0.25:
        low, high = np.quantile(image[::3, ::3], [0.003, 1 - log_uniform(rng, 1e-3, 0.05)])
        np.clip(image, low, high, out=image)
    border = np.zeros(image.shape, bool)
    if rng.random() < 0.1:
        width, kind = int(log_uniform(rng, 1, 2 * diameter_px)), rng.integers(3)
        fills = image[width] * rng.uniform(1, 5), image.mean(), sigma * rng.normal(0, 15)
        image[:width], border[:width] = fills[kind], True
    return border
