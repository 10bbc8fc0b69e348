"""The random draws that every part of a grid needs."""

import numpy as np
from scipy import fft

from napari_spem.algorithms.fourier import frequency_grid, gaussian_transfer


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def smooth_noise(rng: np.random.Generator, size_px: int, sigma_px: float) -> np.ndarray:
    """Blurred noise, (size, size) of zero mean and unit variance."""
    # Only the frequencies that the blur leaves are drawn.
    small = min(size_px, 2 * int(0.6 * size_px / sigma_px) + 4)
    spectrum = fft.rfft2(rng.standard_normal((small, small), np.float32))
    frequency = np.hypot(*frequency_grid((small, small), size_px / small))
    spectrum *= gaussian_transfer(frequency, min(sigma_px, size_px / 2)) * (frequency > 0)
    padded = np.zeros((size_px, size_px // 2 + 1), np.complex64)
    padded[np.r_[: small // 2, -small // 2 : 0], : small // 2 + 1] = spectrum
    noise = fft.irfft2(padded, (size_px, size_px))
    return noise / noise.std()
