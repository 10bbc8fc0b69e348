"""Undoing the CTF of a single image, as far as one image allows."""

from typing import Literal

import numpy as np
from scipy import fft

from napari_spem.algorithms.ctf.model import Ctf, Value
from napari_spem.algorithms.fourier import frequency_grid
from napari_spem.runtime.parallel import parallel_each, thread_count

Correction = Literal["phase-flip", "wiener"]

_STRIP_VALUES = 2**17


def correct_ctf(
    images: np.ndarray, ctf: Ctf, pixel_size: Value, method: Correction, snr: float
) -> np.ndarray:
    """float32 (..., h, w) -> the same, with its mean unchanged.

    The Wiener filter CTF / (CTF² + 1 / snr) is scaled to pass unchanged what the CTF did.
    """
    spectra = fft.rfft2(images, workers=thread_count())
    means = spectra[..., 0, 0].copy()
    kx, ky = (k / np.asarray(pixel_size, np.float32) for k in frequency_grid(images.shape))
    rows = max(1, _STRIP_VALUES * spectra.shape[-2] // spectra.size)

    def filter_rows(top: int) -> None:
        transfer = ctf.evaluate(kx, ky[..., top : top + rows, :])
        if method == "wiener":
            spectra[..., top : top + rows, :] *= transfer * (1 + snr) / (snr * transfer**2 + 1)
        else:
            spectra[..., top : top + rows, :] *= np.copysign(np.float32(1), transfer)

    parallel_each(filter_rows, range(0, spectra.shape[-2], rows))
    spectra[..., 0, 0] = means
    # An axis at a time, because `irfft2` would copy the spectra.
    spectra = fft.ifft(spectra, axis=-2, overwrite_x=True, workers=thread_count())
    return fft.irfft(spectra, images.shape[-1], workers=thread_count())
