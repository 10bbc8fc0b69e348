"""The odds that a match is a particle, from how it compares with the data set's best matches.

A perceptron gives them. `scripts/train_scoring.py` trains it on simulated data sets.
"""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np
from scipy.special import expit, logit

from napari_spem.algorithms.picking import tuning
from napari_spem.algorithms.picking.templates.matching import MEASURES, Matches

THRESHOLD = 1.0
SCORE_PER_LOG_ODDS = 0.1
_OF_THE_RIM = [MEASURES.index(name) for name in ("weakest rim", "overrun")]
_PRIOR_MEMBERS = 3  # a template of few members takes most of its medians from them all


@dataclass(frozen=True)
class Typical:
    """What a data set's best matches measure."""

    by_template: np.ndarray  # (templates, MEASURES) medians
    spreads: np.ndarray  # (MEASURES,) about those
    overall: np.ndarray  # (MEASURES + 2,) medians, and the logs of their count and density


def find_typical(matches: list[Matches], counts: list[int], templates: int) -> Typical | None:
    """Summarise that many of each micrograph's best matches, or return None if there are none."""
    best = [np.flatnonzero(~it.on_junk)[:count] for it, count in zip(matches, counts, strict=True)]
    measures = np.concatenate([it.measures[at] for it, at in zip(matches, best, strict=True)])
    template = np.concatenate([it.template[at] for it, at in zip(matches, best, strict=True)])
    if not len(measures):
        return None
    median = np.median(measures, 0)
    members = (measures[template == index] for index in range(templates))
    by_template = np.array([np.median([*it, *[median] * _PRIOR_MEMBERS], 0) for it in members])
    spreads = np.median(np.abs(measures - by_template[template]), 0) + 0.03
    # The scoring never saw larger data sets than this, and more particles change nothing.
    amounts = min(len(measures), 200), len(measures) / sum(it.z_map.size for it in matches)
    return Typical(by_template, spreads, np.r_[median, np.log(amounts)].astype(np.float32))


def scoring_inputs(matches: Matches, typical: Typical, closed_rim: bool = True) -> np.ndarray:
    """The (n, 4 * MEASURES + 2) numbers that the perceptron is given."""
    measures, usual = matches.measures.copy(), typical.by_template[matches.template]
    if not closed_rim:
        measures[:, _OF_THE_RIM] = usual[:, _OF_THE_RIM]
    oddness = np.arcsinh((measures - usual) / typical.spreads / 3)
    of_data_set = np.tile(np.r_[np.log(typical.spreads), typical.overall], (len(measures), 1))
    return np.hstack([measures, oddness, of_data_set])


def log_odds(
    matches: Matches, typical: Typical, may_stack: np.ndarray, closed_rim: bool = True
) -> np.ndarray:
    """The (n,) log odds that each match is a particle. `may_stack` is the bank's."""
    values = scoring_inputs(matches, typical, closed_rim)
    rim, overrun = values[:, np.add(_OF_THE_RIM, len(MEASURES))].T
    *hidden, last = layers()
    for layer in hidden:
        values = np.maximum(values @ layer[:-1] + layer[-1], 0)
    stack = 3 * may_stack[matches.template] * np.maximum(overrun - rim - tuning.OPEN_RIM, 0)
    return values @ last[:-1, 0] + last[-1, 0] - tuning.OVERRUN_COST * (overrun + stack)


def default_cut(odds: np.ndarray) -> float:
    """The log odds at the threshold, which is lower where even a typical particle is doubtful."""
    typical = np.quantile(odds, 0.5, method="inverted_cdf", weights=expit(odds) + 1e-9)
    return float(min(typical - tuning.TOLERANCE, logit(tuning.ENOUGH_CHANCE)))


@cache
def layers() -> list[np.ndarray]:
    """Each layer's (inputs + 1, outputs) weights, of which the last row is its bias."""
    with (files(__package__) / "scoring.npz").open("rb") as file:
        return list(np.load(file).values())
