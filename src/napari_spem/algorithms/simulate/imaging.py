"""The image formation model of Sorzano et al. (eq. 2): PSF * (projection + noise) + noise."""

import numpy as np
from scipy import fft

from napari_spem.algorithms.ctf.model import Ctf
from napari_spem.algorithms.fourier import frequency_grid


def apply_ctf(images: np.ndarray, ctf: Ctf, pixel_size: float) -> np.ndarray:
    """Filter (..., h, w) images by the CTF, as the microscope does."""
    ctf_values = ctf.evaluate(*frequency_grid(images.shape, pixel_size))
    return fft.irfft2(fft.rfft2(images) * ctf_values, images.shape[-2:])


def form_images(
    projections: np.ndarray, ctf: Ctf, pixel_size: float, ice_noise: float, rng: np.random.Generator
) -> np.ndarray:
    """Turn (..., h, w) projections into images with a CTF and noise of unit variance.

    `ice_noise` is the variance of the white noise before the CTF over that of the noise after it.
    """
    ctf_values = ctf.evaluate(*frequency_grid(projections.shape, pixel_size))
    passed = (ctf_values**2).mean((-2, -1), keepdims=True)
    sigma_after = 1 / np.sqrt(1 + np.float32(ice_noise) * passed)
    before = rng.standard_normal(projections.shape, np.float32) * (sigma_after * ice_noise**0.5)
    after = rng.standard_normal(projections.shape, np.float32) * sigma_after
    return fft.irfft2(fft.rfft2(projections + before) * ctf_values, after.shape[-2:]) + after
