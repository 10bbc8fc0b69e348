"""The difference-of-Gaussians picker, for solid particles."""

import numpy as np

from napari_spem.algorithms.fourier import blur
from napari_spem.algorithms.picking.candidates import Candidates
from napari_spem.algorithms.picking.outline import outline_particles
from napari_spem.algorithms.picking.peaks import local_maxima, thin
from napari_spem.algorithms.picking.working_image import WorkingImage
from napari_spem.algorithms.statistics import robust_sigma, subsample

WORKING_DIAMETER_PX = 20
THRESHOLD = 1.9


def pick_blobs(image: WorkingImage) -> Candidates:
    """Peaks of a band-pass at the particle's size, scored in its robust standard deviations."""
    response = blob_response(image.pixels, image.diameter_px)
    xy, height = local_maxima(response, 0.5)
    kept = thin(xy, height, 0.5 * image.diameter_px)
    outlines = outline_particles(image, xy[kept])
    return Candidates(
        xy[kept],
        height[kept],
        outlines.ellipses,
        {"difference of Gaussians": response},
        {"outlines": outlines.polygons_xy},
    )


def blob_response(pixels: np.ndarray, diameter_px: float) -> np.ndarray:
    """(h, w) difference of Gaussians, in robust standard deviations."""
    response = blur(pixels, 0.17 * diameter_px) - blur(pixels, 0.4 * diameter_px)
    return response / np.float32(robust_sigma(subsample(response)) or 1)
