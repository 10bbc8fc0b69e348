"""Learning a model from a few micrographs, and picking any micrograph with it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from napari_spem.algorithms.picking.candidates import Candidates
from napari_spem.algorithms.picking.ellipses import Ellipses
from napari_spem.algorithms.picking.templates.bank import Bank
from napari_spem.algorithms.picking.templates.matching import Matches, match_templates
from napari_spem.algorithms.picking.templates.scoring import (
    THRESHOLD,
    Typical,
    find_typical,
    score_matches,
)
from napari_spem.algorithms.picking.templates.seeds import hollow_seeds, solid_seeds
from napari_spem.algorithms.picking.templates.training import train_templates
from napari_spem.algorithms.picking.templates.whitening import whiten
from napari_spem.algorithms.picking.working_image import WorkingImage
from napari_spem.runtime.parallel import parallel_map, repeatable
from napari_spem.runtime.progress import Progress, part_of, silent

Shape = Literal["auto", "hollow", "solid"]

_MOST_TEMPLATES = 5
_FEWEST_SEEDS = 3


@dataclass(frozen=True)
class TemplateModel:
    """Templates, and what the particles that match them typically measure."""

    bank: Bank
    typical: Typical


@dataclass(frozen=True)
class _TestedBank:
    """A model, and what it picks on the micrographs that it came from."""

    model: TemplateModel
    picks_xy: list[np.ndarray]
    correlations: np.ndarray


@repeatable()
def learn_model(
    images: list[WorkingImage], shape: Shape = "auto", seed: int = 0, progress: Progress = silent
) -> TemplateModel | None:
    """Learn templates and thresholds from a few micrographs, with no reference.

    Blobs and closed borders seed the templates, which maximum likelihood then aligns and averages.

    Parameters
    ----------
    images : list of WorkingImage
        The micrographs, scaled so that a particle spans `patches.DIAMETER_PX`.
    shape : {"auto", "hollow", "solid"}, optional
        The kind of seeds to try; "auto" tries both.
    seed : int, optional
        Seed of the random draws.
    progress : callable, optional
        Called with `(done, total)`. It cancels by raising.

    Returns
    -------
    model : TemplateModel or None
        None if nothing stands out from the noise.
    """
    rng = np.random.default_rng(seed)
    whitened = list(parallel_map(whiten, images))

    def train_and_test(
        seeds_xy: list[np.ndarray], rounds: int, start: float, stop: float
    ) -> _TestedBank | None:
        if _count(seeds_xy) < _FEWEST_SEEDS:
            return None
        middle = (start + stop) / 2
        templates = train_templates(
            whitened, seeds_xy, _MOST_TEMPLATES, rounds, rng, part_of(progress, start, middle)
        )
        return _try_bank(whitened, Bank(*templates), part_of(progress, middle, stop))

    pixels = [image.pixels for image in images]
    solid = list(parallel_map(solid_seeds, pixels)) if shape != "hollow" else []
    hollow = list(parallel_map(hollow_seeds, pixels)) if shape != "solid" else []
    # Among solid particles a few gaps always look closed.
    if _count(hollow) < 0.05 * _count(solid):
        hollow = []
    first = _better(train_and_test(hollow, 4, 0.1, 0.35), train_and_test(solid, 4, 0.35, 0.6))
    if first is None:
        return None
    # Its picks are better seeds: centred, one to a particle, and without junk.
    return (train_and_test(first.picks_xy, 6, 0.6, 1) or first).model


@repeatable()
def calibrate_model(
    images: list[WorkingImage], templates: np.ndarray, progress: Progress = silent
) -> TemplateModel | None:
    """Find the thresholds for given templates on a few micrographs.

    Parameters
    ----------
    images : list of WorkingImage
        The micrographs, scaled so that a particle spans `patches.DIAMETER_PX`.
    templates : (k, box, box) ndarray
        Templates from `fit_to_box`.
    progress : callable, optional
        Called with `(done, total)`. It cancels by raising.

    Returns
    -------
    model : TemplateModel or None
        None if the templates match nothing.
    """
    bank = Bank(templates, np.full(len(templates), 1 / len(templates)))
    tested = _try_bank(list(parallel_map(whiten, images)), bank, progress)
    return tested.model if tested else None


def pick_with_model(
    image: WorkingImage, model: TemplateModel, closed_rim: bool = True
) -> Candidates:
    """Pick a micrograph by matching templates at every angle.

    Each match takes the ellipse of its template, which is far less noisy than its own.

    Parameters
    ----------
    image : WorkingImage
        The micrograph, scaled so that a particle spans `patches.DIAMETER_PX`.
    model : TemplateModel
        From `learn_model` or `calibrate_model`.
    closed_rim : bool, optional
        Lower the score of a match whose rim is broken, or that runs on as a longer stack does.

    Returns
    -------
    candidates : Candidates
        Every match, in working pixels. Those that score above `THRESHOLD` are likely particles.
    """
    whitened = whiten(image)
    matches = match_templates(whitened, model.bank)
    score = score_matches(matches, model.bank, model.typical, closed_rim)
    stages = {"whitened": whitened, "template match": matches.z_map}
    return Candidates(matches.xy, score, _posed_ellipses(matches, model.bank), stages)


def _count(seeds_xy: list[np.ndarray]) -> int:
    return sum(map(len, seeds_xy))


def _try_bank(whitened: list[np.ndarray], bank: Bank, progress: Progress) -> _TestedBank | None:
    matches = []
    for each in parallel_map(lambda image: match_templates(image, bank), whitened):
        matches.append(each)
        progress(len(matches), len(whitened))
    typical = find_typical(matches, bank)
    if typical is None:
        return None
    picked = [(each, score_matches(each, bank, typical, True) >= THRESHOLD) for each in matches]
    correlations = np.concatenate([each.correlation[kept] for each, kept in picked])
    if not len(correlations):
        return None
    picks_xy = [each.xy[kept] for each, kept in picked]
    return _TestedBank(TemplateModel(bank, typical), picks_xy, correlations)


def _better(hollow: _TestedBank | None, solid: _TestedBank | None) -> _TestedBank | None:
    """Choose between two banks: closed borders win unless they explain far less.

    Blobs also seed frost and filaments.
    """
    if hollow is None or solid is None:
        return hollow or solid
    explained = (hollow.correlations**2).sum() / (solid.correlations**2).sum()
    return hollow if explained >= 0.6 and hollow.model.bank.hollow else solid


def _posed_ellipses(matches: Matches, bank: Bank) -> Ellipses:
    angle_deg = (bank.ellipses.angle_deg[matches.template] - matches.psi_deg) % 180
    return Ellipses(matches.xy, bank.ellipses.axes_px[matches.template], angle_deg)
