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
    """Correct images for their CTF, by phase flipping or a Wiener filter.

    The Wiener filter CTF / (CTF² + 1 / snr) is scaled to pass unchanged what the CTF did.

    Parameters
    ----------
    images : (..., h, w) ndarray of float32
        A micrograph, or particles.
    ctf : Ctf
        One CTF, or one for each image.
    pixel_size : float or ndarray
        In Å.
    method : {"phase-flip", "wiener"}
        The correction.
    snr : float
        The ratio of signal to noise power that the Wiener filter assumes.

    Returns
    -------
    corrected : (..., h, w) ndarray of float32
        The images, with their means unchanged.

    Examples
    --------
    Flipping the phases twice gives the image back.

    >>> ctf = Ctf(20_000, 20_000, 0, voltage_kv=300, cs_mm=2.7, amplitude_contrast=0.1)
    >>> image = np.random.default_rng(0).standard_normal((32, 32), np.float32)
    >>> flipped = correct_ctf(image, ctf, 2.0, "phase-flip", 1)
    >>> np.allclose(correct_ctf(flipped, ctf, 2.0, "phase-flip", 1), image, atol=1e-5)
    True
    """
    spectra = fft.rfft2(images, workers=thread_count())
    means = spectra[..., 0, 0].copy()
    kx, ky = (k / np.asarray(pixel_size, np.float32) for k in frequency_grid(images.shape))
    rows = max(1, _STRIP_VALUES * spectra.shape[-2] // spectra.size)

    def filter_rows(top: int) -> None:
        ctf_values = ctf.evaluate(kx, ky[..., top : top + rows, :])
        if method == "wiener":
            spectra[..., top : top + rows, :] *= ctf_values * (1 + snr) / (snr * ctf_values**2 + 1)
        else:
            spectra[..., top : top + rows, :] *= np.copysign(np.float32(1), ctf_values)

    parallel_each(filter_rows, range(0, spectra.shape[-2], rows))
    spectra[..., 0, 0] = means
    # An axis at a time, because `irfft2` would copy the spectra.
    spectra = fft.ifft(spectra, axis=-2, overwrite_x=True, workers=thread_count())
    return fft.irfft(spectra, images.shape[-1], workers=thread_count())
