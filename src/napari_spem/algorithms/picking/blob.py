"""The difference-of-Gaussians picker, for solid particles."""

import numpy as np

from napari_spem.algorithms.fourier import blur
from napari_spem.algorithms.picking.candidates import Candidates
from napari_spem.algorithms.picking.network.inputs import DIAMETER_PX
from napari_spem.algorithms.picking.network.survey import survey
from napari_spem.algorithms.picking.peaks import local_maxima, thin
from napari_spem.algorithms.picking.working_image import WorkingImage
from napari_spem.algorithms.statistics import robust_sigma, subsample

WORKING_DIAMETER_PX = DIAMETER_PX  # the network's, which outlines them
THRESHOLD = 1.9


def pick_blobs(image: WorkingImage) -> Candidates:
    """Pick the peaks of a difference of Gaussians at the particle's size.

    Parameters
    ----------
    image : WorkingImage
        The micrograph, scaled so that a particle spans `WORKING_DIAMETER_PX`.

    Returns
    -------
    candidates : Candidates
        Every peak, best first, in working pixels. Scores are in robust standard deviations, and
        those above `THRESHOLD` are likely particles.

    Examples
    --------
    >>> pixels = np.random.default_rng(0).normal(0, 0.1, (100, 100)).astype(np.float32)
    >>> pixels[23:38, 53:68] += 1
    >>> pick_blobs(WorkingImage(pixels, WORKING_DIAMETER_PX, scale=1)).xy[0].round()
    array([60., 30.])
    """
    response = blob_response(image.pixels, image.diameter_px)
    xy, height = local_maxima(response, 0.5)
    kept = thin(xy, height, 0.5 * image.diameter_px)
    ellipses = survey(image).ellipses(xy[kept])
    return Candidates(xy[kept], height[kept], ellipses, {"difference of Gaussians": response})


def blob_response(pixels: np.ndarray, diameter_px: float) -> np.ndarray:
    """The (h, w) difference of Gaussians, in robust standard deviations."""
    response = blur(pixels, 0.17 * diameter_px) - blur(pixels, 0.4 * diameter_px)
    return response / np.float32(robust_sigma(subsample(response)) or 1)
