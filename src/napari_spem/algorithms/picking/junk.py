"""Where a micrograph holds film, frost, aggregates or filaments."""

import numpy as np
from scipy import ndimage

from napari_spem.algorithms.picking import tuning
from napari_spem.algorithms.picking.network.inputs import CELLS_PER_DIAMETER, DIAMETER_PX
from napari_spem.algorithms.picking.network.survey import survey
from napari_spem.algorithms.picking.working_image import WorkingImage
from napari_spem.algorithms.resampling import resize

_FILM_DEPTH = 2  # diameters from the nearest ice
_LEAST_SIDE_CELLS = 4 * CELLS_PER_DIAMETER**2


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
    patches, _ = ndimage.label(chance > tuning.JUNK_DOUBTFUL)
    junk = np.isin(patches, patches[chance > tuning.JUNK_LIKELY])
    junk |= _beyond_edges(junk, chance)
    # What is this wide is film. Dirt gathers along its edge, and a box there would take some in.
    film = ndimage.distance_transform_edt(junk) > _FILM_DEPTH * CELLS_PER_DIAMETER
    if film.any():
        reach = (_FILM_DEPTH + tuning.FILM_MARGIN) * CELLS_PER_DIAMETER
        junk |= ndimage.distance_transform_edt(~film) < reach
    cells = CELLS_PER_DIAMETER / image.diameter_px
    region = 0, 0, min(width * cells, junk.shape[1]), min(height * cells, junk.shape[0])
    return resize(junk, (height, width), "bilinear", region) > 0.5


def _beyond_edges(junk: np.ndarray, chance: np.ndarray) -> np.ndarray:
    """Film whose edge alone is certain: where junk parts the field, the more suspect sides."""
    sides, _ = ndimage.label(~junk)
    areas = np.bincount(sides.ravel())
    suspicion = np.bincount(sides.ravel(), chance.ravel()) / np.maximum(areas, 1)
    large = areas > _LEAST_SIDE_CELLS
    return (large & (suspicion > suspicion[large].min(initial=1) + tuning.FILM_EXCESS))[sides]
