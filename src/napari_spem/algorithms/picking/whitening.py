"""Making a micrograph's noise white, so that correlation is the matched filter."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from napari_spem.algorithms.fourier import cosine_frequencies, frequency_grid, gaussian_transfer
from napari_spem.algorithms.picking.working_image import WorkingImage
from napari_spem.algorithms.statistics import robust_sigma, subsample

_MOST_TILES = 256
_POWER_FLOOR = 0.1
_BLUR_DIAMETERS = 0.025


def whiten(image: WorkingImage) -> np.ndarray:
    """Flatten the background and whiten the noise, into float32 (h, w) of robust sigma 1."""
    flat = np.clip(_unit_sigma(image.flattened()), -6, 6)
    if not flat.any():
        return flat
    frequencies, power = _noise_spectrum(flat, min(int(2 * image.diameter_px), *flat.shape))
    # The floor keeps what a camera or a denoiser has wiped out from being amplified.
    gain = gaussian_transfer(frequencies, _BLUR_DIAMETERS * image.diameter_px)
    gain /= np.sqrt(np.maximum(power, _POWER_FLOOR * power.max()))
    height, width = flat.shape
    padding = [(0, fft.next_fast_len(size, real=True) - size) for size in flat.shape]
    spectrum = fft.dctn(np.pad(flat, padding, "symmetric"), overwrite_x=True)
    spectrum *= np.interp(cosine_frequencies(spectrum.shape), frequencies, gain).astype(np.float32)
    return _unit_sigma(fft.idctn(spectrum, overwrite_x=True)[:height, :width])


def _unit_sigma(image: np.ndarray) -> np.ndarray:
    sigma = robust_sigma(subsample(image))
    # Where most of an image is blank, its median deviation says nothing of the rest.
    return image / np.float32(max(sigma, 0.05 * float(image.std())) or 1)


def _noise_spectrum(image: np.ndarray, tile_px: int) -> tuple[np.ndarray, np.ndarray]:
    """Frequencies, and the radial mean periodogram of the quieter half of the tiles."""
    step = max(tile_px // 2, int(np.sqrt(image.size / _MOST_TILES)))
    tiles = sliding_window_view(image, (tile_px, tile_px))[::step, ::step].reshape(
        -1, tile_px, tile_px
    )
    variance = tiles.var((1, 2))
    quiet = tiles[variance <= np.median(variance)]
    taper = np.hanning(tile_px).astype(np.float32)
    periodogram = (np.abs(fft.rfft2(quiet * np.outer(taper, taper))) ** 2).mean(0)
    rings = (
        np.rint(np.hypot(*frequency_grid(periodogram.shape[:1] * 2)) * tile_px).astype(int).ravel()
    )
    power = np.bincount(rings, periodogram.ravel()) / np.maximum(np.bincount(rings), 1)
    power[:2] = power[2]  # flattening emptied these
    return np.arange(len(power)) / tile_px, power + 1e-20
