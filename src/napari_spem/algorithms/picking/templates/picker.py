"""Learning a model from a few micrographs, and picking any micrograph with it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from napari_spem.algorithms.picking.candidates import Candidates
from napari_spem.algorithms.picking.ellipses import Ellipses
from napari_spem.algorithms.picking.network.survey import Survey, survey
from napari_spem.algorithms.picking.templates import scoring
from napari_spem.algorithms.picking.templates.bank import Bank
from napari_spem.algorithms.picking.templates.correction import correction_inputs
from napari_spem.algorithms.picking.templates.matching import Matches, match_templates
from napari_spem.algorithms.picking.templates.seeds import hollow_seeds, network_seeds, solid_seeds
from napari_spem.algorithms.picking.templates.training import train_templates
from napari_spem.algorithms.picking.working_image import WorkingImage
from napari_spem.runtime.parallel import parallel_map, repeatable
from napari_spem.runtime.progress import Progress, part_of, silent

Shape = Literal["auto", "hollow", "solid"]

FEWEST_SEEDS = 3
_SEEDS = {"auto": network_seeds, "hollow": hollow_seeds, "solid": solid_seeds}


@dataclass(frozen=True)
class TemplateModel:
    """Templates, what the particles that match them measure, and what a person has taught."""

    bank: Bank
    typical: scoring.Typical
    cut: float  # the log odds at the threshold
    correction: np.ndarray | None = None  # the weights of `correction_inputs`

    def log_odds(
        self, image: WorkingImage, matches: Matches, closed_rim: bool = True
    ) -> np.ndarray:
        """The (n,) log odds that each match is a particle."""
        odds = scoring.log_odds(scoring.scoring_inputs(matches, self.typical, closed_rim))
        if self.correction is None:
            return odds
        return odds + correction_inputs(image, matches, odds) @ self.correction


@repeatable()
def learn_model(
    images: list[WorkingImage], shape: Shape = "auto", seed: int = 0, progress: Progress = silent
) -> TemplateModel | None:
    """Learn templates and their threshold from a few micrographs, with no reference.

    Maximum likelihood aligns and averages the seeds.

    Parameters
    ----------
    images : list of WorkingImage
        The micrographs, scaled so that a particle spans `patches.DIAMETER_PX`.
    shape : {"auto", "hollow", "solid"}, optional
        The seeds: the network's centres, closed borders, or blobs.
    seed : int, optional
        Seed of the random draws.
    progress : callable, optional
        Called with `(done, total)`. It cancels by raising.

    Returns
    -------
    model : TemplateModel or None
        None if nothing stands out from the noise.
    """
    seeds_xy = list(parallel_map(_SEEDS[shape], images))
    bank = learn_bank(images, seeds_xy, seed, part_of(progress, 0.2, 0.8))
    return bank and _tried(images, bank, list(map(len, seeds_xy)), part_of(progress, 0.8, 1))


@repeatable()
def calibrate_model(
    images: list[WorkingImage], templates: np.ndarray, progress: Progress = silent
) -> TemplateModel | None:
    """Find the threshold for given templates on a few micrographs.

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
    return _tried(images, bank, list(map(len, parallel_map(network_seeds, images))), progress)


def pick_with_model(
    image: WorkingImage, model: TemplateModel, closed_rim: bool = True
) -> Candidates:
    """Pick a micrograph by matching templates at every angle.

    Parameters
    ----------
    image : WorkingImage
        The micrograph, scaled so that a particle spans `patches.DIAMETER_PX`.
    model : TemplateModel
        From `learn_model`, `calibrate_model` or `teaching.teach`.
    closed_rim : bool, optional
        Count it against a match that its rim is broken, or that it runs on as a longer stack does.

    Returns
    -------
    candidates : Candidates
        Every match, also those on junk, in working pixels. Those that score above
        `scoring.THRESHOLD` are likely particles.
    """
    if not image.pixels.any():
        return Candidates.none()
    seen, matches = survey(image), match_templates(image, model.bank)
    margin = model.log_odds(image, matches, closed_rim) - model.cut
    stages = {
        "whitened": seen.whitened,
        "likely centres": seen.centres,
        "template match": matches.z_map,
    }
    score = scoring.THRESHOLD + scoring.SCORE_PER_LOG_ODDS * margin
    return Candidates(matches.xy, score, _ellipses(seen, matches, model), stages)


def learn_bank(
    images: list[WorkingImage], seeds_xy: list[np.ndarray], seed: int, progress: Progress = silent
) -> Bank | None:
    """Templates from each image's (n, 2) seeds, or None if there are too few."""
    if sum(map(len, seeds_xy)) < FEWEST_SEEDS:
        return None
    whitened = [survey(image).whitened for image in images]
    return Bank(*train_templates(whitened, seeds_xy, np.random.default_rng(seed), progress))


def match_all(images: list[WorkingImage], bank: Bank, progress: Progress = silent) -> list[Matches]:
    matches = []
    for each in parallel_map(lambda image: match_templates(image, bank), images):
        matches.append(each)
        progress(len(matches), len(images))
    return matches


def fit_model(bank: Bank, matches: list[Matches], counts: list[int]) -> TemplateModel | None:
    """The model for a bank's matches in micrographs that hold about `counts` particles."""
    typical = scoring.find_typical(matches, counts, len(bank.images))
    return typical and TemplateModel(bank, typical, scoring.best_cut(_odds(matches, typical)))


def _tried(
    images: list[WorkingImage], bank: Bank, counts: list[int], progress: Progress
) -> TemplateModel | None:
    """`fit_model`, if that finds some matches which are likelier to be particles than not."""
    matches = match_all(images, bank, progress)
    model = fit_model(bank, matches, counts)
    if model and (_odds(matches, model.typical) > 0).sum() >= max(FEWEST_SEEDS, len(images)):
        return model
    return None


def _odds(matches: list[Matches], typical: scoring.Typical) -> np.ndarray:
    return np.concatenate(
        [scoring.log_odds(scoring.scoring_inputs(it, typical))[~it.on_junk] for it in matches]
    )


def _ellipses(seen: Survey, matches: Matches, model: TemplateModel) -> Ellipses:
    """Each particle's own. A hollow one has few views, whose templates give the better shape."""
    if not model.bank.hollow:
        return seen.ellipses(matches.xy)
    posed = model.bank.ellipses[matches.template]
    return Ellipses(matches.xy, posed.axes_px, (posed.angle_deg - matches.psi_deg) % 180)
