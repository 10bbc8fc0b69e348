"""Learning a model from a few micrographs, and picking any micrograph with it."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from napari_spem.algorithms.picking import tuning
from napari_spem.algorithms.picking.candidates import Candidates
from napari_spem.algorithms.picking.ellipses import Ellipses
from napari_spem.algorithms.picking.network.survey import Survey, survey
from napari_spem.algorithms.picking.templates import scoring
from napari_spem.algorithms.picking.templates.bank import Bank
from napari_spem.algorithms.picking.templates.correction import Correction
from napari_spem.algorithms.picking.templates.matching import MEASURES, Matches, match_templates
from napari_spem.algorithms.picking.templates.seeds import hollow_seeds, network_seeds, solid_seeds
from napari_spem.algorithms.picking.templates.training import train_templates
from napari_spem.algorithms.picking.working_image import WorkingImage
from napari_spem.runtime.parallel import parallel_map, repeatable
from napari_spem.runtime.progress import Progress, part_of, silent

Shape = Literal["auto", "hollow", "solid"]

FEWEST_SEEDS = 3
_LOG_AXES = [MEASURES.index("log major"), MEASURES.index("log minor")]
_SEEDS = {"auto": network_seeds, "hollow": hollow_seeds, "solid": solid_seeds}


@dataclass(frozen=True)
class TemplateModel:
    """Templates, what the particles that match them measure, and what a person has taught."""

    bank: Bank
    typical: scoring.Typical
    cut: float  # the log odds at the threshold
    correction: Correction | None = None
    # Templates that were given say which views are wanted, so a match must also look like one.
    least_correlation: float | None = None

    def log_odds(
        self, image: WorkingImage, matches: Matches, closed_rim: bool = True
    ) -> np.ndarray:
        """The (n,) log odds that each match is a particle."""
        odds = scoring.log_odds(matches, self.typical, self.bank.may_stack, closed_rim)
        return self.correction.apply(image, matches, odds) if self.correction else odds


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
    if bank is None:
        return None
    matches = match_all(images, bank, part_of(progress, 0.8, 1))
    return _if_it_finds_any(fit_model(bank, matches, list(map(len, seeds_xy))), matches)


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
    counts = list(map(len, parallel_map(network_seeds, images)))
    matches = match_all(images, bank, progress)
    if not (model := _if_it_finds_any(fit_model(bank, matches, counts), matches)):
        return None
    correlations = np.sort(np.concatenate([it["correlation"][~it.on_junk] for it in matches]))
    best = np.median(correlations[-max(FEWEST_SEEDS, sum(counts) // 4) :])
    return replace(model, least_correlation=tuning.LIKENESS * float(best))


@repeatable()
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
    if model.least_correlation:
        score = np.minimum(score, matches["correlation"] / model.least_correlation)
    return Candidates(matches.xy, score, _ellipses(seen, matches, model), stages)


def learn_bank(
    images: list[WorkingImage], seeds_xy: list[np.ndarray], seed: int, progress: Progress = silent
) -> Bank | None:
    """Templates from each image's (n, 2) seeds, or None if they are too few or only noise."""
    if sum(map(len, seeds_xy)) < FEWEST_SEEDS:
        return None
    whitened = [survey(image).whitened for image in images]
    templates, shares = train_templates(whitened, seeds_xy, np.random.default_rng(seed), progress)
    return Bank(templates, shares) if templates.any((1, 2)).all() else None


def match_all(images: list[WorkingImage], bank: Bank, progress: Progress = silent) -> list[Matches]:
    matches = []
    for each in parallel_map(lambda image: match_templates(image, bank), images):
        matches.append(each)
        progress(len(matches), len(images))
    return matches


def fit_model(bank: Bank, matches: list[Matches], counts: list[int]) -> TemplateModel | None:
    """The model for a bank's matches in micrographs that hold about `counts` particles."""
    typical = scoring.find_typical(matches, counts, len(bank.images))
    if typical is None:
        return None
    return TemplateModel(bank, typical, scoring.default_cut(_odds(matches, typical, bank)))


def _if_it_finds_any(model: TemplateModel | None, matches: list[Matches]) -> TemplateModel | None:
    """The model, if a few matches are likelier to be particles than not."""
    if model and (_odds(matches, model.typical, model.bank) > 0).sum() >= max(
        FEWEST_SEEDS, len(matches)
    ):
        return model
    return None


def _odds(matches: list[Matches], typical: scoring.Typical, bank: Bank) -> np.ndarray:
    return np.concatenate(
        [scoring.log_odds(it, typical, bank.may_stack)[~it.on_junk] for it in matches]
    )


def _ellipses(seen: Survey, matches: Matches, model: TemplateModel) -> Ellipses:
    """The network's outline of each particle.

    A hollow one has few, sharp views. Their templates give its shape, and the network its size.
    """
    if not model.bank.hollow or len(model.bank.images) == 1:
        return seen.ellipses(matches.xy)
    posed = model.bank.ellipses[matches.template]
    log_sizes = (matches.measures - model.typical.by_template[matches.template])[:, _LOG_AXES]
    axes_px = posed.axes_px * np.exp(log_sizes.mean(1, keepdims=True))
    return Ellipses(matches.xy, axes_px, (posed.angle_deg - matches.psi_deg) % 180)
