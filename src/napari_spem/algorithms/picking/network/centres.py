"""The particles that the network sees by itself."""

import numpy as np

from napari_spem.algorithms.picking import tuning
from napari_spem.algorithms.picking.junk import find_junk
from napari_spem.algorithms.picking.network.inputs import DIAMETER_PX
from napari_spem.algorithms.picking.network.survey import survey
from napari_spem.algorithms.picking.peaks import local_maxima, nearest_pixels, thin
from napari_spem.algorithms.picking.working_image import WorkingImage


def likely_centres(image: WorkingImage) -> tuple[np.ndarray, np.ndarray]:
    """The (n, 2) centres off the junk, likeliest first, and roughly each one's (n,) chance."""
    xy, chance = local_maxima(survey(image).centres, 0.03)
    kept = thin(xy, chance, tuning.SPACING * DIAMETER_PX)
    kept = kept[~find_junk(image)[nearest_pixels(xy[kept])]]
    return xy[kept], chance[kept]
