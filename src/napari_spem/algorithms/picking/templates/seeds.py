"""First guesses at particles, from which templates are learnt."""

import numpy as np

from napari_spem.algorithms.fourier import blur
from napari_spem.algorithms.picking import blob, border
from napari_spem.algorithms.picking.junk import find_junk
from napari_spem.algorithms.picking.network.centres import likely_centres
from napari_spem.algorithms.picking.peaks import local_maxima, nearest_pixels, thin
from napari_spem.algorithms.picking.templates.patches import DIAMETER_PX, away_from_edge
from napari_spem.algorithms.picking.working_image import WorkingImage

_CLOSED_ENOUGH = 0.82


def network_seeds(image: WorkingImage) -> np.ndarray:
    """The (n, 2) likeliest centres off the junk, as many as the network expects there are."""
    xy, chance = likely_centres(image)
    return _usable(image, xy[: round(float(np.minimum(chance, 1).sum()))])


def solid_seeds(image: WorkingImage) -> np.ndarray:
    """The (n, 2) peaks of the blob picker."""
    xy, height = local_maxima(blob.blob_response(image.pixels, DIAMETER_PX), blob.THRESHOLD)
    return _usable(image, xy[thin(xy, height, 0.6 * DIAMETER_PX)])


def hollow_seeds(image: WorkingImage) -> np.ndarray:
    """The (n, 2) centres of closed borders, on a wall map of two differences of Gaussians.

    For seeds, that is as good as the factorisation.
    """
    bands = (
        blur(image.pixels, fine * DIAMETER_PX) - blur(image.pixels, coarse * DIAMETER_PX)
        for fine, coarse in ((0.04, 0.16), (0.08, 0.3))
    )
    walls = border.in_threshold_units(np.sum([np.maximum(band, 0) for band in bands], 0))
    depth = border.cavity_depth(border.wall_mask(walls, DIAMETER_PX), DIAMETER_PX)
    centres = border.cavity_centres(depth, DIAMETER_PX)
    xy, closure, _ = border.close_borders(walls, centres, DIAMETER_PX)
    return _usable(image, xy[closure > _CLOSED_ENOUGH])


def _usable(image: WorkingImage, xy: np.ndarray) -> np.ndarray:
    xy = xy[away_from_edge(xy, image.pixels.shape, 0.5)]
    return xy[~find_junk(image)[nearest_pixels(xy)]]
