"""A linear correction to the odds of each match, which a person's picks decide."""

import numpy as np
from scipy.special import expit

from napari_spem.algorithms.fourier import radius_grid
from napari_spem.algorithms.picking.network.survey import at_points, survey
from napari_spem.algorithms.picking.peaks import nearest_pixels
from napari_spem.algorithms.picking.templates.matching import MEASURES, Matches
from napari_spem.algorithms.picking.templates.patches import BOX_PX, patch_windows
from napari_spem.algorithms.picking.working_image import WorkingImage

_RING_EDGES_PX = [1.2, 2.5, 4, 6, 8, 10, 12, 15, 18]
_RINGS = np.digitize(radius_grid(BOX_PX), _RING_EDGES_PX).reshape(-1, 1) == range(
    len(_RING_EDGES_PX)
)
_RING_MEANS = (_RINGS / _RINGS.sum(0)).astype(np.float32)
# Some measures are the same throughout a micrograph, so one lesson says nothing of them.
_OWN_MEASURES = MEASURES.index("crowding")
INPUT_COUNT = 2 + _OWN_MEASURES + 32 + 2 * len(_RING_EDGES_PX)


def correction_inputs(image: WorkingImage, matches: Matches, odds: np.ndarray) -> np.ndarray:
    """Describe n matches by (n, INPUT_COUNT) numbers.

    They are 1, the untaught log odds, the measures, the network's features, and the mean and power
    of the image on rings.
    """
    seen = survey(image)
    patches = patch_windows(seen.whitened)[nearest_pixels(matches.xy)].reshape(-1, BOX_PX**2)
    columns = [
        np.ones_like(odds),
        odds,
        matches.measures[:, :_OWN_MEASURES],
        at_points(seen.features, matches.xy).T,
        patches @ _RING_MEANS,
        np.log1p(patches**2 @ _RING_MEANS),
    ]
    return np.column_stack(columns)


def fit_correction(inputs: np.ndarray, wanted: np.ndarray, stiffness: float) -> np.ndarray:
    """Logistic regression on (n, INPUT_COUNT), for the (n,) mask of the wanted matches.

    A ridge of that `stiffness` pulls the weights to zero, where nothing changes. The two that only
    move the threshold are held loosely.
    """
    mean, sigma = inputs.mean(0), inputs.std(0) + 0.05
    mean[0], sigma[0] = 0, 1
    standard = ((inputs - mean) / sigma).astype(float)
    ridge = np.r_[0.2, 0.5, np.full(INPUT_COUNT - 2, stiffness)]
    # From where all chances are a half, Newton's steps do not overshoot.
    weights = np.zeros(INPUT_COUNT)
    weights[:2] = -mean[1], -sigma[1]
    for _ in range(12):
        chance = expit(inputs[:, 1] + standard @ weights)
        curvature = (standard.T * (chance * (1 - chance))) @ standard + np.diag(ridge)
        weights -= np.linalg.solve(curvature, standard.T @ (chance - wanted) + ridge * weights)
    weights /= sigma
    weights[0] -= weights @ mean
    return weights.astype(np.float32)
