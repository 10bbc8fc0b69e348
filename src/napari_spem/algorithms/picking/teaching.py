"""Learning from a person's picks, and checking that it helped."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.spatial import KDTree

from napari_spem.algorithms.picking.agreement import pair_points
from napari_spem.algorithms.picking.network.survey import survey
from napari_spem.algorithms.picking.peaks import nearest_pixels
from napari_spem.algorithms.picking.templates import picker
from napari_spem.algorithms.picking.templates.bank import Bank
from napari_spem.algorithms.picking.templates.correction import (
    Correction,
    best_cut,
    correction_inputs,
    fit_weights,
)
from napari_spem.algorithms.picking.templates.patches import (
    DIAMETER_PX,
    away_from_edge,
    box_rings,
    normalise,
    patch_windows,
)
from napari_spem.algorithms.picking.templates.picker import TemplateModel
from napari_spem.algorithms.picking.templates.seeds import network_seeds
from napari_spem.algorithms.picking.working_image import WorkingImage
from napari_spem.errors import InputError
from napari_spem.runtime.parallel import parallel_map, repeatable
from napari_spem.runtime.progress import Progress, silent

FEWEST_PICKS = 5
MOST_LESSONS = 8
_HIT_PX = DIAMETER_PX / 4
_FOLDS = 6
_HOME_ADVANTAGE = 0.3  # log odds; templates fit the particles that they were averaged from best
_LUCKY_PICKS = 3.5
_LEAST_F1 = 0.3  # picks at random reach 0.2 on a crowded micrograph
_TELLS_APART_F1 = 2 / 3
_STIFFNESSES = (1000, 100, 20)


@dataclass(frozen=True)
class Lesson:
    """Every wanted particle in a micrograph, or in a region of it, in working pixels."""

    image: WorkingImage
    xy: np.ndarray  # (n, 2)
    region: np.ndarray | None = None  # (h, w) mask
    rejected_xy: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))

    def covers(self, xy: np.ndarray) -> np.ndarray:
        """The (n,) mask of the points in the region. People skip particles that the edge cuts."""
        inside = away_from_edge(xy, self.image.pixels.shape, 0.5)
        if self.region is not None:
            inside[inside] = self.region[nearest_pixels(xy[inside])]
        return inside


@dataclass(frozen=True)
class Taught:
    model: TemplateModel
    f1_before: float  # the untaught picker's agreement with the lesson
    f1_after: float  # the taught one's, on parts that its correction was not fitted to
    helps: bool  # or else `model` is the untaught one
    kept_share: float  # the model's picks within the lessons, over the untaught picker's


@dataclass(frozen=True)
class _Trial:
    """How a model does on the lessons."""

    model: TemplateModel
    picks: int
    hits: int
    pick_count: int  # of the lessons

    @property
    def f1(self) -> float:
        return 2 * self.hits / (self.picks + self.pick_count)

    def beats(self, other: "_Trial") -> bool:
        """Whether it agrees better with the lessons, by more than luck with a few picks.

        Picking less agrees better with any lesson that is only a few of the particles. So a model
        that finds nothing new must be able to tell which of the old are wanted.
        """
        mended = (self.f1 - other.f1) * (self.picks + self.pick_count)
        return mended > _LUCKY_PICKS and (self.hits > other.hits or self.f1 > _TELLS_APART_F1)


@dataclass(frozen=True)
class _Examples:
    """A model's matches within the lessons."""

    model: TemplateModel
    inputs: np.ndarray  # (n, INPUT_COUNT)
    wanted: np.ndarray  # (n,)
    pick_count: int  # of the lessons, matched or not
    clear: np.ndarray  # (m, INPUT_COUNT) of the whole micrographs, off the junk

    def trial(self, model: TemplateModel, odds: np.ndarray) -> _Trial:
        picked = odds > model.cut
        picks, hits = int(picked.sum()), int(self.wanted[picked].sum())
        return _Trial(model, picks, hits, self.pick_count)


@repeatable()
def teach(lessons: list[Lesson], seed: int = 0, progress: Progress = silent) -> Taught:
    """Fit the default picker to a person's picks.

    It tries the data's own templates and ones averaged from the picks, fits a logistic regression
    to the matches of each, and keeps the best by cross-validation.

    Parameters
    ----------
    lessons : list of Lesson
        With at least `FEWEST_PICKS` picks between them. Only the first `MOST_LESSONS` are used.
    seed : int, optional
        Seed of the random draws.
    progress : callable, optional
        Called with `(done, total)`. It cancels by raising.

    Returns
    -------
    taught : Taught
        The model, and its agreement with the lessons before and after.
    """
    lessons = [replace(it, xy=it.xy[it.covers(it.xy)]) for it in lessons[:MOST_LESSONS]]
    if (count := sum(len(it.xy) for it in lessons)) < FEWEST_PICKS:
        raise InputError(f"learning needs at least {FEWEST_PICKS} picks, and there are {count}")
    images = [it.image for it in lessons]
    own_xy = list(parallel_map(network_seeds, images))
    taught_xy = [
        np.vstack([it.xy, xy[~it.covers(xy)]]) for it, xy in zip(lessons, own_xy, strict=True)
    ]
    progress(1, 4)

    def examples_from(seeds_xy: list[np.ndarray], is_round: bool) -> _Examples | None:
        bank = (
            _round_bank(images, seeds_xy) if is_round else picker.learn_bank(images, seeds_xy, seed)
        )
        return _examples(lessons, bank, list(map(len, seeds_xy))) if bank else None

    sources = [(own_xy, False), (taught_xy, False), (taught_xy, True)]
    untaught, *others = parallel_map(lambda source: examples_from(*source), sources)
    progress(3, 4)
    before = untaught.trial(untaught.model, untaught.inputs[:, 1]) if untaught else None
    # From the least change to the greatest.
    trials = [
        _corrected(examples, stiffness, before.hits if before else 0)
        for examples in filter(None, [untaught, *others])
        for stiffness in _STIFFNESSES
    ]
    best = max((it.f1 for it in trials), default=0.0)
    # If the untaught picker finds them all, they are only too few.
    if best < _LEAST_F1 and not (before and before.hits > count / 2):
        raise InputError(
            "nothing stands out at the picks; check that they are this micrograph's and not "
            "flipped, and check the diameter and polarity"
        )
    doubt = np.sqrt(best * (1 - best) / count) / 2
    useful = [it for it in trials if it.f1 >= best - doubt and (not before or it.beats(before))]
    if before and not useful:
        return Taught(before.model, before.f1, best, helps=False, kept_share=1.0)
    after, (f1_before, picks_before) = useful[0], (before.f1, before.picks) if before else (0.0, 0)
    return Taught(after.model, f1_before, after.f1, True, after.picks / max(picks_before, 1))


def _round_bank(images: list[WorkingImage], seeds_xy: list[np.ndarray]) -> Bank:
    """The seeds' rotational average: the best template for particles too faint to align."""
    patches = [
        normalise(patch_windows(survey(image).whitened)[nearest_pixels(xy)])
        for image, xy in zip(images, seeds_xy, strict=True)
    ]
    harmonics = box_rings().images_to_harmonics(np.concatenate(patches).mean(0, keepdims=True))
    harmonics[:, :, 1:] = 0
    return Bank(normalise(box_rings().harmonics_to_images(harmonics)), np.ones(1))


def _examples(lessons: list[Lesson], bank: Bank, counts: list[int]) -> _Examples | None:
    matches = picker.match_all([it.image for it in lessons], bank)
    if not (model := picker.fit_model(bank, matches, counts)):
        return None
    inputs, wanted, clear = [], [], []
    for lesson, found in zip(lessons, matches, strict=True):
        hit = np.isin(np.arange(len(found.xy)), pair_points(found.xy, lesson.xy, _HIT_PX)[:, 0])
        rejected = KDTree(lesson.rejected_xy).query(found.xy)[0] < _HIT_PX
        known = hit | (~found.on_junk & (lesson.covers(found.xy) | rejected))
        rows = correction_inputs(lesson.image, found, model.log_odds(lesson.image, found))
        inputs.append(rows[known])
        wanted.append(hit[known])
        clear.append(rows[~found.on_junk])
    if not np.concatenate(wanted).any():
        return None
    count = sum(len(it.xy) for it in lessons)
    return _Examples(model, np.vstack(inputs), np.concatenate(wanted), count, np.vstack(clear))


def _corrected(examples: _Examples, stiffness: float, seen: int) -> _Trial:
    """Fit a correction, and try it by cross-validation.

    `seen` is how many of the lessons' picks the untaught picker found.
    """
    inputs, wanted = examples.inputs, examples.wanted
    # Matches come by falling evidence, so each fold gets its share of good and bad ones.
    folds, held_out = np.arange(len(inputs)) % _FOLDS, inputs[:, 1].copy()
    for fold in np.unique(folds):
        held = folds == fold
        held_out[held] += inputs[held] @ fit_weights(inputs[~held], wanted[~held], stiffness)
    cut = best_cut(held_out, examples.pick_count)
    weights = fit_weights(inputs, wanted, stiffness)
    most_lift = 1 + max(0.0, cut - float(np.percentile(inputs[wanted, 1], 5)))
    level = np.mean(examples.clear[:, 1] + np.minimum(examples.clear @ weights, most_lift))
    blindness = max(0.0, 1 - seen / max(int(wanted[held_out > cut].sum()), 1))
    correction = Correction(weights, most_lift, float(level), blindness)
    trial = examples.trial(replace(examples.model, cut=cut, correction=correction), held_out)
    return replace(trial, model=replace(trial.model, cut=cut - _HOME_ADVANTAGE))
