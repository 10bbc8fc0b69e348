"""First guesses at particles, from which templates are learnt."""

import numpy as np

from napari_spem.algorithms.fourier import blur
from napari_spem.algorithms.picking import blob, border
from napari_spem.algorithms.picking.peaks import local_maxima, thin
from napari_spem.algorithms.picking.templates.patches import DIAMETER_PX, away_from_edge

_CLOSED_ENOUGH = 0.82


def solid_seeds(pixels: np.ndarray) -> np.ndarray:
    """The (n, 2) peaks of the blob picker."""
    xy, height = local_maxima(blob.blob_response(pixels, DIAMETER_PX), blob.THRESHOLD)
    xy = xy[thin(xy, height, 0.6 * DIAMETER_PX)]
    return xy[away_from_edge(xy, pixels.shape, 0.6)]


def hollow_seeds(pixels: np.ndarray) -> np.ndarray:
    """The (n, 2) centres of closed borders, on a wall map of two differences of Gaussians.

    For seeds, that is as good as the factorisation.
    """
    bands = (
        blur(pixels, fine * DIAMETER_PX) - blur(pixels, coarse * DIAMETER_PX)
        for fine, coarse in ((0.04, 0.16), (0.08, 0.3))
    )
    walls = border.in_threshold_units(np.sum([np.maximum(band, 0) for band in bands], 0))
    depth = border.cavity_depth(border.wall_mask(walls, DIAMETER_PX), DIAMETER_PX)
    centres = border.cavity_centres(depth, DIAMETER_PX)
    xy, closure, _ = border.close_borders(walls, centres, DIAMETER_PX)
    return xy[(closure > _CLOSED_ENOUGH) & away_from_edge(xy, pixels.shape, 0.6)]
