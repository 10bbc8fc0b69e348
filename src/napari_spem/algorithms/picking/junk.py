"""Where a micrograph holds film, frost, aggregates or filaments."""

import numpy as np
from scipy import ndimage

from napari_spem.algorithms.picking.network.inputs import CELL_PX, DIAMETER_PX
from napari_spem.algorithms.picking.network.survey import survey
from napari_spem.algorithms.picking.working_image import WorkingImage
from napari_spem.algorithms.resampling import resize

# A patch is junk if the network thinks so somewhere in it, and it reaches as far as any doubt.
_LIKELY, _DOUBTFUL = 0.6, 0.3


def find_junk(image: WorkingImage) -> np.ndarray:
    """Mask the junk of a working image, at any scale.

    Parameters
    ----------
    image : WorkingImage
        The micrograph. Its `diameter_px` says what is too large to be a particle.

    Returns
    -------
    junk : (h, w) bool ndarray
        True on the film round a hole, frost, aggregates, filaments and damaged borders. A
        continuous support is not junk.
    """
    return image.derived.get("junk", lambda: _find_junk(image))


def _find_junk(image: WorkingImage) -> np.ndarray:
    height, width = image.pixels.shape
    if not image.pixels.any():
        return np.zeros((height, width), bool)
    chance = survey(image.rescaled(DIAMETER_PX)).junk
    patches, _ = ndimage.label(chance > _DOUBTFUL)
    chance = chance * np.isin(patches, np.r_[0, patches[chance > _LIKELY]])
    cells = DIAMETER_PX / image.diameter_px / CELL_PX
    region = 0, 0, min(width * cells, chance.shape[1]), min(height * cells, chance.shape[0])
    return resize(chance, (height, width), "bilinear", region) > _DOUBTFUL
