"""The odds that a match is a particle, from how it compares with the data set's best matches.

A perceptron gives them. `scripts/train_scoring.py` trains it on simulated data sets.
"""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np
from scipy.special import expit

from napari_spem.algorithms.picking.templates.matching import MEASURES, Matches

THRESHOLD = 1.0
SCORE_PER_LOG_ODDS = 0.1
_OF_THE_RIM = [MEASURES.index(name) for name in ("weakest rim", "overrun")]
_PRIOR_MEMBERS = 3  # a template of few members takes most of its medians from them all


@dataclass(frozen=True)
class Typical:
    """What a data set's best matches measure."""

    overall: np.ndarray  # (2 * MEASURES + 2,) medians, spreads, and the logs of count and density
    by_template: np.ndarray  # (templates, MEASURES) medians


def find_typical(matches: list[Matches], counts: list[int], templates: int) -> Typical | None:
    """Summarise that many of each micrograph's best matches, or return None if there are none."""
    best = [np.flatnonzero(~it.on_junk)[:count] for it, count in zip(matches, counts, strict=True)]
    measures = np.concatenate([it.measures[at] for it, at in zip(matches, best, strict=True)])
    template = np.concatenate([it.template[at] for it, at in zip(matches, best, strict=True)])
    if not len(measures):
        return None
    low, median, high = np.percentile(measures, [20, 50, 80], 0)
    by_template = [
        np.median(np.vstack([measures[template == index], *[median] * _PRIOR_MEMBERS]), 0)
        for index in range(templates)
    ]
    # The scoring never saw larger data sets than this, and more particles change nothing.
    amounts = min(len(measures), 200), len(measures) / sum(it.z_map.size for it in matches)
    overall = np.r_[median, high - low, np.log(amounts)]
    return Typical(overall.astype(np.float32), np.array(by_template, np.float32))


def scoring_inputs(matches: Matches, typical: Typical, closed_rim: bool = True) -> np.ndarray:
    """The (n, 4 * MEASURES + 2) numbers that the perceptron is given."""
    measures, usual = matches.measures.copy(), typical.by_template[matches.template]
    if not closed_rim:
        measures[:, _OF_THE_RIM] = usual[:, _OF_THE_RIM]
    overall = np.broadcast_to(typical.overall, (len(measures), len(typical.overall)))
    return np.hstack([measures, measures - usual, overall])


def log_odds(inputs: np.ndarray) -> np.ndarray:
    """The (n,) log odds of a particle, for the rows of `scoring_inputs`."""
    *hidden, last = layers()
    for layer in hidden:
        inputs = np.maximum(inputs @ layer[:-1] + layer[-1], 0)
    return inputs @ last[:-1, 0] + last[-1, 0]


def best_cut(odds: np.ndarray, particle_count: int = 0) -> float:
    """The log odds above which picks have the highest expected F1, if the (n,) odds are true.

    Without `particle_count`, every particle is taken to be among the matches.
    """
    chance = np.sort(expit(odds))[::-1]
    expected_f1 = (
        2 * np.cumsum(chance) / (np.arange(1, len(chance) + 1) + (particle_count or chance.sum()))
    )
    # A pick raises F1 exactly when its chance is over half of that F1 (Lipton et al. 2014).
    least = max(float(expected_f1.max(initial=0)) / 2, 1e-3)
    return float(np.log(least / (1 - least)))


@cache
def layers() -> list[np.ndarray]:
    """Each layer's (inputs + 1, outputs) weights, of which the last row is its bias."""
    with (files(__package__) / "scoring.npz").open("rb") as file:
        return list(np.load(file).values())
