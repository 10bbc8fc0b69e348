"""Filters on the cosine transform, which mirrors an image's edges instead of wrapping them."""

import numpy as np
from scipy import fft

from napari_spem.algorithms.fourier import cosine_axis
from napari_spem.algorithms.resampling import UsualRange, about_median
from napari_spem.runtime.parallel import parallel_each, thread_count

_EDGE_WIDTH = 0.4  # of a pass band's raised-cosine edge, as a share of its frequency
_STRIP_ROWS = 64


def to_cosines(images: np.ndarray, usual: UsualRange, highest: float = 0.5) -> np.ndarray:
    """The float32 orthonormal cosine transform of (n, h, w), after `about_median`.

    Only its columns up to `highest` cycles per pixel are made.
    """
    columns = int(np.searchsorted(cosine_axis(images.shape[2]), highest))
    # Rows of 4096 would all fall on the same cache lines when a transform runs down the columns.
    cosines = np.empty((*images.shape[:2], columns + 16), np.float32)[..., :columns]

    def along_x(strip: tuple[slice, slice]) -> None:
        rows = fft.dct(about_median(images[strip], usual), norm="ortho", overwrite_x=True)
        cosines[strip] = rows[..., :columns]

    parallel_each(along_x, _strips(images.shape[1]))
    return fft.dct(cosines, axis=1, norm="ortho", overwrite_x=True, workers=thread_count())


def from_cosines(cosines: np.ndarray, usual: UsualRange, width: int) -> np.ndarray:
    """The inverse of `to_cosines`. The input is overwritten."""
    rows = fft.idct(cosines, axis=1, norm="ortho", overwrite_x=True, workers=thread_count())
    images = rows if rows.shape[2] == width else np.empty((*rows.shape[:2], width), np.float32)

    def along_x(strip: tuple[slice, slice]) -> None:
        about_zero = fft.idct(rows[strip], n=width, norm="ortho", overwrite_x=True)
        np.add(about_zero, np.float32(usual.median), out=images[strip])

    parallel_each(along_x, _strips(images.shape[1]))
    return images


def band_pass(images: np.ndarray, usual: UsualRange, low: float, high: float) -> np.ndarray:
    """Keep images' means and a band of their frequencies, with raised-cosine edges.

    Parameters
    ----------
    images : (n, h, w) ndarray
        The images to filter.
    usual : UsualRange
        Their median, and the grey levels beyond which a pixel is replaced by it.
    low, high : float
        The frequencies that are halved, in cycles per pixel. A `low` of 0 makes it a low-pass.

    Returns
    -------
    filtered : (n, h, w) ndarray of float32
        The filtered images.

    Examples
    --------
    >>> stripes = np.tile([4.0, 6, 6, 4], (1, 8, 2))
    >>> band_pass(stripes, UsualRange(0, 5, 10), 0, 0.1)[0, 0].round(3)
    array([5., 5., 5., 5., 5., 5., 5., 5.], dtype=float32)
    """
    cosines = to_cosines(images, usual, (1 + _EDGE_WIDTH / 2) * high)
    means, (height, width) = cosines[:, 0, 0].copy(), images.shape[1:]
    ky, kx = cosine_axis(height), cosine_axis(width)[: cosines.shape[2]]

    def weigh(strip: tuple[slice, slice]) -> None:
        k = np.sqrt(ky[strip[1], None] ** 2 + kx**2)
        cosines[strip] *= _below(k, high) * (1 - _below(k, low)) if low else _below(k, high)

    parallel_each(weigh, _strips(height))
    cosines[:, 0, 0] = means
    return from_cosines(cosines, usual, width)


def _strips(height: int) -> list[tuple[slice, slice]]:
    return [np.s_[:, top : top + _STRIP_ROWS] for top in range(0, height, _STRIP_ROWS)]


def _below(frequency: np.ndarray, cutoff: float) -> np.ndarray:
    across = np.clip((frequency / cutoff - 1) / _EDGE_WIDTH, -0.5, 0.5)
    return (1 - np.sin(np.float32(np.pi) * across)) / 2


def radial_power(cosines: np.ndarray, bins: int = 80) -> tuple[np.ndarray, np.ndarray]:
    """The radial mean power of (n, h, w) cosines, after its frequencies in cycles per pixel.

    The frequencies are evenly spaced in their log.
    """
    ky, kx = (cosine_axis(size) for size in cosines.shape[-2:])
    edges = np.geomspace(3 * max(ky[1], kx[1]), 0.5, bins + 1)
    sums, counts = np.zeros((2, bins + 2))
    for strip in _strips(len(ky)):
        k = np.sqrt(ky[strip[1], None] ** 2 + kx**2) + 1e-9
        place = np.log(k / edges[0]) / np.log(edges[1] / edges[0])
        ring = np.clip(place + 1, 0, bins + 1).astype(int)
        power = (cosines[strip] ** 2).mean(0)
        sums += np.bincount(ring.ravel(), power.ravel(), bins + 2)
        counts += np.bincount(ring.ravel(), minlength=bins + 2)
    filled = (sums > 0)[1:-1]
    return np.sqrt(edges[:-1] * edges[1:])[filled], sums[1:-1][filled] / counts[1:-1][filled]


def fit_power_law(frequencies: np.ndarray, power: np.ndarray) -> tuple[float, np.ndarray]:
    """The exponent of the straight line through the logs, and that line's power."""
    if len(power) < 2:
        return 0.0, power
    exponent, offset = np.polyfit(np.log(frequencies), np.log(power), 1)
    return float(exponent), np.exp(offset) * frequencies**exponent
