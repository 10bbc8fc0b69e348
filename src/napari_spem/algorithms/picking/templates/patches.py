"""The box that templates and the patches compared with them share."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from napari_spem.algorithms.alignment.rings import Rings
from napari_spem.algorithms.fourier import soft_disc
from napari_spem.algorithms.picking.network.inputs import DIAMETER_PX

BOX_PX = 36
MASK = soft_disc(BOX_PX, 0.65 * DIAMETER_PX, 0.75 * DIAMETER_PX)


@cache
def box_rings() -> Rings:
    return Rings(BOX_PX)


def patch_windows(image: np.ndarray) -> np.ndarray:
    """A view whose [y, x] is the (box, box) patch centred on that pixel, zero past the edge."""
    return sliding_window_view(np.pad(image, (BOX_PX // 2, BOX_PX // 2 - 1)), (BOX_PX, BOX_PX))


def normalise(patches: np.ndarray) -> np.ndarray:
    """Mask (n, box, box) patches, and give each zero sum and unit length."""
    masked = (patches - (patches * MASK).sum((1, 2), keepdims=True) / MASK.sum()) * MASK
    return masked / np.sqrt((masked**2).sum((1, 2), keepdims=True) + np.float32(1e-20))


def away_from_edge(xy: np.ndarray, shape: tuple[int, ...], diameters: float) -> np.ndarray:
    """The (n,) mask of the points more than that many diameters inside an image."""
    margin = diameters * DIAMETER_PX
    return ((xy > margin) & (xy < np.array(shape[::-1]) - 1 - margin)).all(1)
