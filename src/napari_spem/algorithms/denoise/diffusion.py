"""Perona–Malik anisotropic diffusion."""

import numpy as np

from napari_spem.runtime.compiled import kernel
from napari_spem.runtime.parallel import parallel_each
from napari_spem.runtime.progress import Progress, silent

TIME_STEP = 0.2  # the explicit four-neighbour scheme is stable up to 0.25
_STRIP_ROWS = 256
_STEPS_PER_PASS = 32


def perona_malik(
    image: np.ndarray, steps: int, edge_contrast: float, progress: Progress = silent
) -> np.ndarray:
    """Smooth an image except across its edges, by anisotropic diffusion [1]_.

    The flux between neighbours that differ by d is `d * exp(-(d / edge_contrast)²)`, and none
    crosses the image's border.

    Parameters
    ----------
    image : (h, w) ndarray
        The image to smooth.
    steps : int
        The number of time steps, each of `TIME_STEP`.
    edge_contrast : float
        The difference, in grey levels, above which little flows.
    progress : callable, optional
        Called with `(done, total)`. It cancels by raising.

    Returns
    -------
    smooth : (h, w) ndarray of float32
        The diffused image.

    References
    ----------
    .. [1] P. Perona and J. Malik, "Scale-space and edge detection using anisotropic diffusion",
           IEEE Transactions on Pattern Analysis and Machine Intelligence 12:629–639, 1990.

    Examples
    --------
    >>> perona_malik(np.array([[0, 0.2, 9, 9.2]]), 50, edge_contrast=1).round(1)
    array([[0.1, 0.1, 9.1, 9.1]], dtype=float32)
    """
    for done in range(0, steps, _STEPS_PER_PASS):
        progress(done, steps)
        image = _pass(image, min(_STEPS_PER_PASS, steps - done), edge_contrast)
    return np.asarray(image, np.float32)


def _pass(image: np.ndarray, steps: int, edge_contrast: float) -> np.ndarray:
    """Diffuse (h, w) by a few steps, in strips that stay in the cache.

    A step reaches one row further, so strips with that margin diffuse apart.
    """
    result = np.empty(image.shape, np.float32)

    def diffuse(top: int) -> None:
        first = max(top - steps, 0)
        strip = np.array(image[first : top + _STRIP_ROWS + steps], np.float32, order="C")
        fluxes = np.zeros((3, image.shape[1] + 1), np.float32)
        _diffuse(strip, steps, np.float32(1 / edge_contrast), fluxes)
        result[top : top + _STRIP_ROWS] = strip[top - first :][:_STRIP_ROWS]

    parallel_each(diffuse, range(0, len(image), _STRIP_ROWS))
    return result


@kernel(fastmath=True)
def _fluxes(source: np.ndarray, sink: np.ndarray, scale: np.float32, out: np.ndarray) -> None:
    for at in range(len(source)):
        difference = source[at] - sink[at]
        # exp(-x) as the 16th power of a polynomial, good to 1e-5; libm's does not vectorise.
        t = min((difference * scale) ** 2, np.float32(16)) * np.float32(1 / 16)
        root = np.float32(1) - t * (
            np.float32(1)
            - t * (np.float32(1 / 2) - t * (np.float32(1 / 6) - t * np.float32(1 / 24)))
        )
        root *= root
        root *= root
        root *= root
        out[at] = np.float32(TIME_STEP) * difference * root * root


@kernel(fastmath=True)
def _diffuse(image: np.ndarray, steps: int, scale: np.float32, fluxes: np.ndarray) -> None:
    height, width = image.shape
    from_right = fluxes[2]  # its two ends stay zero
    for _ in range(steps):
        for y in range(height):
            row, to_above, from_below = image[y], fluxes[y % 2], fluxes[1 - y % 2]
            if y == 0:
                _fluxes(row, row, scale, to_above)
            _fluxes(image[min(y + 1, height - 1)], row, scale, from_below)
            _fluxes(row[1:], row, scale, from_right[1:])
            for x in range(width):
                row[x] += from_below[x] - to_above[x] + from_right[x + 1] - from_right[x]
