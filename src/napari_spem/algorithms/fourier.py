"""Grids, masks and filters that every step shares. The centre of a box is index `n // 2`."""

from functools import lru_cache

import numpy as np
import scipy

from napari_spem.runtime.device import array_namespace, fft_namespace


def frequency_grid(
    shape: tuple[int, ...], pixel_size: float = 1.0
) -> tuple[np.ndarray, np.ndarray]:
    """The kx (1, w // 2 + 1) and ky (h, 1) of `rfft2`'s layout, in cycles per unit length."""
    kx, ky = np.fft.rfftfreq(shape[-1], pixel_size), np.fft.fftfreq(shape[-2], pixel_size)
    return kx[None].astype(np.float32), ky[:, None].astype(np.float32)


def centred_axis(size: int) -> np.ndarray:
    """Each pixel's offset from the centre of a box."""
    return np.arange(size, dtype=np.float32) - size // 2


def radius_grid(size: int, dimensions: int = 2) -> np.ndarray:
    """Each pixel's distance from the centre of a square or cube."""
    axes = np.meshgrid(*[centred_axis(size)] * dimensions, indexing="ij", sparse=True)
    return np.sqrt(sum(axis**2 for axis in axes), dtype=np.float32)


def soft_disc(size: int, inner_px: float, outer_px: float, dimensions: int = 2) -> np.ndarray:
    """A mask that is 1 within `inner_px` of the centre, and falls linearly to 0 at `outer_px`."""
    return np.clip((outer_px - radius_grid(size, dimensions)) / (outer_px - inner_px), 0, 1)


def gaussian_transfer(frequency: np.ndarray, sigma_px: float) -> np.ndarray:
    """The Fourier transform of a Gaussian blur, at frequencies in cycles per pixel."""
    return np.exp(np.float32(-2 * (np.pi * sigma_px) ** 2) * frequency**2)


def unit_phases(radians: np.ndarray) -> np.ndarray:
    """Compute `exp(i radians)` in complex64, several times faster than `np.exp`."""
    phases = array_namespace(radians).empty(radians.shape, np.complex64)
    phases.real, phases.imag = np.cos(radians), np.sin(radians)
    return phases


def zoom_about_centre(
    array: np.ndarray, zoom: float, size: int, dimensions: int | None = None
) -> np.ndarray:
    """Zoom the last `dimensions` axes to `zoom` pixels to one, and crop or zero-pad to `size`.

    It is a Fourier resampling, so it keeps the level and all that both grids can hold.
    """
    array = np.asarray(array, np.float32)
    for _ in range(dimensions := dimensions or array.ndim):
        old, new = centred_axis(array.shape[-1]), centred_axis(size) / zoom
        cycles = np.arange(1, np.ceil(len(old) * min(zoom, 1) / 2))[:, None] / len(old)
        waves = [np.exp(2j * np.pi * cycles * positions) for positions in (old, new)]
        matrix = (1 + 2 * (waves[0].conj().T @ waves[1]).real) / len(old)
        matrix *= (new > old[0] - 0.5) & (new < old[-1] + 0.5)
        if zoom == 1:
            matrix = old[:, None] == new
        array = np.moveaxis(array @ matrix.astype(np.float32), -1, -dimensions)
    return np.ascontiguousarray(array)


def cosine_axis(size: int) -> np.ndarray:
    """The frequency of each coefficient of a cosine transform, in cycles per pixel."""
    return np.arange(size, dtype=np.float32) / (2 * size)


def fourier_resize(images: np.ndarray, size: int) -> np.ndarray:
    """Fourier-crop even squares (n, box, box) to (n, size, size), at the same level."""
    box = images.shape[-1]
    if size == box:
        return images
    fft, rows = fft_namespace(images), np.r_[: size // 2 + 1, 1 - size // 2 : 0]
    spectra = fft.fft(fft.rfft(images)[..., : size // 2 + 1], axis=-2)[..., rows, :]
    return fft.irfft2(spectra, (size, size)) * np.float32((size / box) ** 2)


def cosine_frequencies(shape: tuple[int, ...]) -> np.ndarray:
    """The frequency of each coefficient of `dctn`, in cycles per pixel."""
    ky, kx = map(cosine_axis, shape)
    return np.sqrt(ky[:, None] ** 2 + kx**2)


def blur(image: np.ndarray, sigma_px: float) -> np.ndarray:
    """Gaussian blur with mirrored edges, in a time that does not grow with `sigma_px`."""
    if sigma_px < 3:
        return scipy.ndimage.gaussian_filter(image, sigma_px)
    rows, columns = (_blurring_basis(size, sigma_px) for size in image.shape)
    return rows.T @ (rows @ image @ columns.T) @ columns


@lru_cache(32)
def _blurring_basis(size: int, sigma_px: float) -> np.ndarray:
    # A Gaussian leaves nothing above 1 / sigma, so a corner of the cosine transform is enough.
    order = np.arange(min(size, int(1.5 * size / sigma_px) + 2))
    basis = np.cos(np.pi * np.outer(order, np.arange(size) + 0.5) / size)
    basis /= np.linalg.norm(basis, axis=1, keepdims=True)
    weight = gaussian_transfer(order / (2 * size), sigma_px)[:, None]
    return (basis * np.sqrt(weight)).astype(np.float32)
