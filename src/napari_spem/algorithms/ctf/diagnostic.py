"""The picture by which a person judges a CTF fit."""

from dataclasses import replace

import numpy as np
import scipy

from napari_spem.algorithms.ctf.model import Ctf
from napari_spem.algorithms.ctf.samples import flatten
from napari_spem.algorithms.ctf.spectrum import Spectrum
from napari_spem.algorithms.fourier import blur, centred_axis


def spectrum_beside_model(spectrum: Spectrum, ctf: Ctf, highest: float, size: int) -> np.ndarray:
    """Draw the spectrum, with the model at top left, as (size, size) from 0 to 1.

    It reaches out to `highest`, in 1/Å.
    """
    axis = centred_axis(size) * (2 * highest / size)
    kx, ky = np.meshgrid(axis, axis)
    # The left half is the right half turned about the origin.
    rows = np.interp(np.where(kx < 0, -ky, ky), spectrum.ky, np.arange(len(spectrum.ky)))
    columns = np.interp(np.abs(kx), spectrum.kx, np.arange(len(spectrum.kx)))
    smooth = blur(flatten(spectrum), max(0.8, highest / size / spectrum.step))
    observed = scipy.ndimage.map_coordinates(smooth, [rows, columns], order=1)
    low, high = np.percentile(observed[np.hypot(kx, ky) > 0.2 * highest], [1, 99])
    picture = np.clip((observed - low) / (high - low), 0, 1)
    model = replace(ctf, b_factor=0).evaluate(kx, ky) ** 2
    return np.where((kx < 0) & (ky < 0), 0.1 + 0.8 * model, picture)
