"""Learning from a person's picks, and checking that it helped."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.spatial import KDTree

from napari_spem.algorithms.picking.agreement import pair_points
from napari_spem.algorithms.picking.peaks import nearest_pixels
from napari_spem.algorithms.picking.templates import picker, scoring
from napari_spem.algorithms.picking.templates.bank import Bank
from napari_spem.algorithms.picking.templates.correction import correction_inputs, fit_correction
from napari_spem.algorithms.picking.templates.patches import DIAMETER_PX, away_from_edge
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


@dataclass(frozen=True)
class _Examples:
    """A model's matches within the lessons."""

    model: TemplateModel
    inputs: np.ndarray  # (n, INPUT_COUNT)
    wanted: np.ndarray  # (n,)
    pick_count: int  # of the lessons, matched or not

    def f1(self, picked: np.ndarray) -> float:
        return float(2 * (picked & self.wanted).sum() / (picked.sum() + self.pick_count))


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

    def examples_from(seeds_xy: list[np.ndarray]) -> _Examples | None:
        bank = picker.learn_bank(images, seeds_xy, seed)
        return bank and _examples(lessons, bank, list(map(len, seeds_xy)))

    untaught, retrained = parallel_map(examples_from, [own_xy, taught_xy])
    progress(3, 4)
    trials = [
        _corrected(it, stiffness)
        for it in (untaught, retrained)
        if it
        for stiffness in _STIFFNESSES
    ]
    if not trials:
        raise InputError("the picks lie on a blank image, or on nothing but junk")
    f1_after, model = max(trials, key=lambda trial: trial[0])
    if untaught is None:
        return Taught(model, 0.0, f1_after, True)
    f1_before = untaught.f1(untaught.inputs[:, 1] > untaught.model.cut)
    helps = f1_after > f1_before
    return Taught(model if helps else untaught.model, f1_before, f1_after, helps)


def _examples(lessons: list[Lesson], bank: Bank, counts: list[int]) -> _Examples | None:
    matches = picker.match_all([it.image for it in lessons], bank)
    if not (model := picker.fit_model(bank, matches, counts)):
        return None
    inputs, wanted = [], []
    for lesson, found in zip(lessons, matches, strict=True):
        hit = np.isin(np.arange(len(found.xy)), pair_points(found.xy, lesson.xy, _HIT_PX)[:, 0])
        rejected = KDTree(lesson.rejected_xy).query(found.xy)[0] < _HIT_PX
        known = hit | (~found.on_junk & (lesson.covers(found.xy) | rejected))
        odds = model.log_odds(lesson.image, found)
        inputs.append(correction_inputs(lesson.image, found, odds)[known])
        wanted.append(hit[known])
    count = sum(len(it.xy) for it in lessons)
    return _Examples(model, np.vstack(inputs), np.concatenate(wanted), count)


def _corrected(examples: _Examples, stiffness: float) -> tuple[float, TemplateModel]:
    """The cross-validated F1 of a correction, and the model with it."""
    inputs, wanted = examples.inputs, examples.wanted
    # Matches come by falling evidence, so each fold gets its share of good and bad ones.
    folds, held_out = np.arange(len(inputs)) % _FOLDS, inputs[:, 1].copy()
    for fold in np.unique(folds):
        held = folds == fold
        held_out[held] += inputs[held] @ fit_correction(inputs[~held], wanted[~held], stiffness)
    cut = scoring.best_cut(held_out, examples.pick_count)
    model = replace(examples.model, cut=cut, correction=fit_correction(inputs, wanted, stiffness))
    return examples.f1(held_out > cut), model
