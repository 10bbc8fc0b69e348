"""One score for each match, on which 1 is the threshold that the data set itself suggests."""

from dataclasses import dataclass

import numpy as np

from napari_spem.algorithms.picking.templates.bank import Bank
from napari_spem.algorithms.picking.templates.matching import Matches
from napari_spem.algorithms.statistics import robust_sigma

THRESHOLD = 1.0
_LOWEST_Z_THRESHOLD = 2.6
_NOISE_SHARE = 0.22  # of the picks, by a bound that crowding makes generous
_CERTAIN_NOISE_SHARE = 0.02  # to believe that there are particles at all
_SHARE_OF_TYPICAL_CORRELATION = 0.66
_SMALLEST_CLASS = 3


@dataclass(frozen=True)
class Limit:
    """The upper end of a measure among real particles."""

    edge: float
    sigma: float

    @classmethod
    def of(cls, values: np.ndarray, least_sigma: float) -> "Limit":
        sigma = max(robust_sigma(values), least_sigma)
        return cls(float(np.median(values)) + 2.5 * sigma, sigma)

    def factor(self, values: np.ndarray) -> np.ndarray:
        """A factor on the score: 1 up to the edge, and a half two sigmas beyond it."""
        return 1 / (1 + np.maximum(values - self.edge, 0) / (2 * self.sigma))


_OVERRUN = Limit(edge=0.45, sigma=0.05)


@dataclass(frozen=True)
class Typical:
    """The typical measures of a data set's particles."""

    z: float
    texture: float
    correlation: np.ndarray  # (templates,)
    clutter: Limit
    straightness: Limit
    rim_gap: Limit


def find_typical(matches: list[Matches], bank: Bank) -> Typical | None:
    """Measure the matches that stand clear of the noise, or return None if too few do."""
    certain = [each.z > _z_threshold(each.z, each, bank, _CERTAIN_NOISE_SHARE) for each in matches]
    if sum(each.sum() for each in certain) < max(_SMALLEST_CLASS, len(matches) / 2):
        return None
    clear = [each.z > _z_threshold(each.z, each, bank) for each in matches]

    def gather(name: str) -> np.ndarray:
        return np.concatenate(
            [getattr(each, name)[at] for each, at in zip(matches, clear, strict=True)]
        )

    correlation, template = gather("correlation"), gather("template")
    # Where contrast is high, scraps of junk outnumber particles, but they correlate far less.
    good = correlation >= 0.6 * np.sort(correlation)[-max(_SMALLEST_CLASS, len(correlation) // 20)]
    overall = np.median(correlation[good])
    members = [correlation[good & (template == index)] for index in range(len(bank.images))]
    by_class = [np.median(each) if len(each) >= _SMALLEST_CLASS else overall for each in members]
    return Typical(
        z=float(np.median(gather("z")[good])),
        texture=max(0.0, float(np.median(gather("texture")[good]))),
        # The floor stops a class of junk from setting its own low bar.
        correlation=np.maximum(by_class, 0.9 * overall),
        clutter=Limit.of(gather("clutter")[good], 0.25),
        straightness=Limit.of(gather("straightness")[good], 0.08),
        rim_gap=Limit.of(gather("rim_gap")[good], 3.0),
    )


def score_matches(matches: Matches, bank: Bank, typical: Typical, closed_rim: bool) -> np.ndarray:
    """Score (n,) matches by the lesser of their margins over noise and over junk.

    Anything unusual about a match cuts its score.
    """
    texture = np.minimum(matches.texture, typical.texture + 1)
    z = (typical.z * matches.z + typical.texture * texture) / np.hypot(typical.z, typical.texture)
    likeness = matches.correlation / typical.correlation[matches.template]
    # Contrast varies with defocus and ice, so the bar follows this micrograph's own particles.
    alike = likeness[likeness > 0.5]
    bar = _SHARE_OF_TYPICAL_CORRELATION * np.clip(
        np.median(alike) if len(alike) > 9 else 1, 0.75, 1
    )
    score = np.minimum(z / _z_threshold(z, matches, bank), likeness / bar)
    score *= typical.clutter.factor(matches.clutter)
    score *= typical.straightness.factor(matches.straightness)
    if closed_rim:
        score *= _OVERRUN.factor(matches.overrun)
        score *= typical.rim_gap.factor(matches.rim_gap) if bank.hollow else 1
    return score


def _z_threshold(z: np.ndarray, matches: Matches, bank: Bank, share: float = _NOISE_SHARE) -> float:
    """The lowest z above which Gaussian noise would give a small share of the peaks.

    The count of noise peaks is the expected Euler characteristic (Worsley et al. 1992, J Cereb
    Blood Flow Metab 12:900), over the area that the better peaks leave free.
    """
    levels = np.arange(_LOWEST_Z_THRESHOLD, 8, 0.02)
    found = len(z) - np.searchsorted(np.sort(z), levels)
    free = np.exp(-found * np.pi * bank.spacing_px**2 / matches.z_map.size)
    expected = free * matches.resels * levels * np.exp(-(levels**2) / 2) / (2 * np.pi) ** 1.5
    return float(levels[np.argmax(expected <= share * np.maximum(found - 1, 0.2))])
