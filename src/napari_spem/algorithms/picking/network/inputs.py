"""What the network is shown of a micrograph, in training as in use."""

import numpy as np

from napari_spem.algorithms.fourier import blur
from napari_spem.algorithms.resampling import bin_mean
from napari_spem.algorithms.statistics import robust_sigma, subsample

DIAMETER_PX = 24  # of a particle in the working image; 32 is slower and no better
CELL_PX = 4  # the network works on cells of this many pixels
CENTRE_SIGMA_PX = 2.2  # of the Gaussian that it draws at each centre
CELLS_PER_DIAMETER = DIAMETER_PX / CELL_PX


def network_inputs(pixels: np.ndarray, whitened: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The detail (1, h, w) and the overview (3, h / 4, w / 4), padded to multiples of 16 pixels.

    The overview has what whitening hides: contrast, thickness and graininess. The last two are
    relative to the clearest ice in view, which tells film however far away its edge is.
    """
    padding = [(0, -size % (4 * CELL_PX)) for size in pixels.shape]
    pixels, whitened = (np.pad(image, padding, "symmetric") for image in (pixels, whitened))
    cells = bin_mean(pixels, CELL_PX)
    background = blur(cells, CELLS_PER_DIAMETER)
    contrast = cells - background
    sigma = max(robust_sigma(subsample(contrast, 4000)), 0.02 * float(contrast.std()), 1e-12)
    power = blur(bin_mean(np.minimum(whitened**2, 9), CELL_PX), CELLS_PER_DIAMETER / 2)
    # A blank border or a saturated patch is not ice.
    ice = power > 0.25 * np.median(power) - 1e-6
    thinnest, quietest = (np.percentile(it[ice], 15) for it in (background, power))
    overview = [
        np.arcsinh(contrast / sigma),
        np.arcsinh((cells - thinnest) / (3 * sigma)),
        2 * np.log(np.maximum(power / (quietest + 1e-6), 0.1)),
    ]
    return whitened[None], np.array(overview, np.float32)
