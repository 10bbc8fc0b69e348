"""One map of how much speaks for a particle at each place."""

import numpy as np
from scipy import ndimage

from napari_spem.algorithms.fourier import blur
from napari_spem.algorithms.picking.network.inputs import DIAMETER_PX
from napari_spem.algorithms.picking.network.survey import Survey
from napari_spem.algorithms.statistics import robust_sigma, subsample

LEAST_CHANCE = 0.01  # the network is never more certain than this that a place is empty


def evidence_map(
    seen: Survey, junk: np.ndarray, z_map: np.ndarray, texture: np.ndarray
) -> np.ndarray:
    """The (h, w) sum of the templates' fit, fine detail, and half the network's log chance.

    Detail counts as far as this micrograph's particles have it.
    """
    fit = z_map / np.sqrt(np.maximum(blur(seen.whitened**2, DIAMETER_PX / 3), 0.1))
    at_particles = (seen.centres[::2, ::2] ** 2 * ~junk[::2, ::2]) ** 2 + 1e-12
    usual_fit, usual_texture = (
        np.average(it[::2, ::2], weights=at_particles) for it in (fit, texture)
    )
    total = fit + max(usual_texture, 0) / max(usual_fit, 1) * texture
    # A faint particle's likelihood has several small peaks, whose sum marks its centre better.
    likelihood = np.exp(np.clip(total, -20, 60)) * np.sqrt(seen.centres + LEAST_CHANCE)
    return np.log(ndimage.gaussian_filter(likelihood, DIAMETER_PX / 7, truncate=3))


def texture_map(whitened: np.ndarray) -> np.ndarray:
    """The (h, w) power of fine detail, in sigmas above the micrograph's usual, up to 2.

    Detail that differs from view to view is in no template, but still marks a particle.
    """
    power = blur((whitened - blur(whitened, DIAMETER_PX / 20)) ** 2, DIAMETER_PX / 5)
    usual = subsample(power, 4000)
    return np.minimum((power - np.median(usual)) / (robust_sigma(usual) or np.inf), 2)
