"""A linear correction to the odds of each match, which a person's picks decide."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from napari_spem.algorithms.fourier import radius_grid
from napari_spem.algorithms.picking.network.survey import at_points, survey
from napari_spem.algorithms.picking.peaks import nearest_pixels
from napari_spem.algorithms.picking.templates.matching import OWN_MEASURES, Matches
from napari_spem.algorithms.picking.templates.patches import BOX_PX, patch_windows
from napari_spem.algorithms.picking.working_image import WorkingImage

_RING_EDGES_PX = [0.5, 1.5, 2.5, 4, 6, 8, 10, 12, 15, 18]
_RINGS = np.digitize(radius_grid(BOX_PX), _RING_EDGES_PX).reshape(-1, 1) == range(
    len(_RING_EDGES_PX)
)
_RING_MEANS = (_RINGS / _RINGS.sum(0)).astype(np.float32)
INPUT_COUNT = 2 + OWN_MEASURES + 32 + 2 * len(_RING_EDGES_PX)


@dataclass(frozen=True)
class Correction:
    """What a lesson changed.

    The untaught odds also say whether a whole micrograph holds particles. As far as they were blind
    to the lesson's, that is set aside: `levelling` moves each micrograph's mean towards `level`.
    """

    weights: np.ndarray  # (INPUT_COUNT,)
    most_lift: float  # in log odds; no match gains more than the lesson's own picks needed
    level: float  # the mean corrected log odds off the junk, in the lesson
    levelling: float  # from 0 to 1

    def apply(self, image: WorkingImage, matches: Matches, odds: np.ndarray) -> np.ndarray:
        """The (n,) corrected log odds."""
        change = correction_inputs(image, matches, odds) @ self.weights
        odds = odds + np.minimum(change, self.most_lift)
        if matches.on_junk.all():
            return odds
        return odds + self.levelling * (self.level - odds[~matches.on_junk].mean())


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
        matches.measures[:, :OWN_MEASURES],
        at_points(seen.features, matches.xy).T,
        patches @ _RING_MEANS,
        np.log1p(patches**2 @ _RING_MEANS),
    ]
    return np.column_stack(columns)


def fit_weights(inputs: np.ndarray, wanted: np.ndarray, stiffness: float) -> np.ndarray:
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


def best_cut(odds: np.ndarray, particle_count: int) -> float:
    """The log odds above which the expected F1 is about highest, if (n,) `odds` are true."""
    cuts = np.linspace(-5, 5, 201)
    picked = odds > cuts[:, None]
    expected_f1 = 2 * picked @ expit(odds) / (picked.sum(1) + particle_count)
    # The middle of a plateau is safer than its highest point, when the next micrograph differs.
    return float(cuts[expected_f1 >= 0.99 * expected_f1.max()].mean())
