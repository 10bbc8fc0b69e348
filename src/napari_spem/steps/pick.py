"""Find and outline particles."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from napari_spem.algorithms.picking import blob, border, paper
from napari_spem.algorithms.picking.candidates import Candidates
from napari_spem.algorithms.picking.templates import bank, patches, picker, scoring
from napari_spem.data import Edits, Junk, Micrograph, PickerModel, Picks, Stack
from napari_spem.errors import InputError
from napari_spem.kinds import inputs, micrograph_outputs
from napari_spem.runtime.progress import Progress, silent
from napari_spem.steps import diameter, junk, segment, suggestions
from napari_spem.steps.declaration import MICROGRAPHS, Input, Step
from napari_spem.steps.edits import CLEARANCE, with_edits, without_deleted
from napari_spem.steps.pick_parameters import EllipseLimits, PickParameters
from napari_spem.steps.references import CARRASCO
from napari_spem.steps.segment import Prepared
from napari_spem.steps.stage_cache import NO_CACHE, StageCache

MOST_TRAINING_MICROGRAPHS = 8
MOST_TEMPLATES = 100
_ENOUGH_TRAINING_AREA = 2500  # square diameters
_MODEL_DIAMETER_TOLERANCE = 0.1
_WORKING_DIAMETERS_PX = {
    "templates": patches.DIAMETER_PX,
    "border": border.WORKING_DIAMETER_PX,
    "blob": blob.WORKING_DIAMETER_PX,
}
# The options that each stage does not depend on.
_AFTER_MATCHING = ("threshold", *EllipseLimits.model_fields)
_AFTER_LEARNING = (*_AFTER_MATCHING, "junk_mask", "closed_rim", "variant", "divergence")
_AFTER_PREPARING = (*_AFTER_LEARNING, "shape", "seed")
THRESHOLDS = {"templates": scoring.THRESHOLD, "border": border.THRESHOLD, "blob": blob.THRESHOLD}


@dataclass(frozen=True)
class PickResult:
    candidates: Picks  # best first, including those below the threshold or on junk
    threshold: float
    prepared: Prepared
    stages: Candidates


@dataclass(frozen=True)
class Picker:
    """Parameters and what was learnt with them, ready for any number of micrographs."""

    parameters: PickParameters
    model: picker.TemplateModel | None = None
    has_own_templates: bool = False  # which were given, not learnt
    taught: PickerModel | None = None

    @property
    def remark(self) -> str | None:
        """Why nothing will be picked, or why a model changes nothing, if that is so."""
        if self.parameters.method == "templates" and self.model is None:
            cause = (
                "nothing of this size stands out from the noise; check the diameter and polarity"
            )
            return f"no picks: {cause}"
        if self.taught and not self.taught.helps:
            return "the model's lesson did not help, so it picks as the untaught picker does"
        return None

    @property
    def templates(self) -> Stack | None:
        if self.model is None:
            return None
        pixel_size = self.parameters.outlining.diameter / patches.DIAMETER_PX
        return Stack(self.model.bank.images, pixel_size, "templates")

    def run(self, prepared: Prepared, progress: Progress = silent) -> PickResult:
        found, threshold = self._candidates(prepared, progress)
        x, y = prepared.image.to_micrograph(found.xy).T
        columns = {"x": x, "y": y, "score": found.score} | prepared.ellipse_columns(found.ellipses)
        order = np.argsort(-found.score, kind="stable")
        ranked = {name: column[order] for name, column in columns.items()}
        if self.parameters.threshold is not None:
            threshold = self.parameters.threshold
        candidates = Picks.from_columns(ranked, prepared.pixel_size)
        if self.parameters.junk_mask:
            mask = junk.found_on(prepared.image, prepared.shape)
            candidates = replace(candidates, junk=Junk(mask))
        return PickResult(candidates, threshold, prepared, found)

    def _candidates(self, prepared: Prepared, progress: Progress) -> tuple[Candidates, float]:
        image, chosen = prepared.image, self.parameters
        if chosen.method == "blob":
            return blob.pick_blobs(image), blob.THRESHOLD
        if chosen.method == "border" and chosen.variant == "paper":
            found = paper.pick_as_printed(image, chosen.divergence, chosen.seed, progress)
            return found, paper.THRESHOLD
        if chosen.method == "border":
            found = border.pick_closed_borders(image, chosen.divergence, chosen.seed, progress)
            return found, border.THRESHOLD
        if self.model is None:
            return Candidates.none(), scoring.THRESHOLD
        return picker.pick_with_model(image, self.model, chosen.closed_rim), scoring.THRESHOLD


def prepare(
    micrograph: Micrograph, parameters: PickParameters, cache: StageCache = NO_CACHE
) -> Prepared:
    """Shrink a micrograph to the scale that the method works on."""
    diameter_px = _WORKING_DIAMETERS_PX[parameters.method]
    shrink = partial(segment.prepare, micrograph, parameters.outlining, diameter_px)
    return cache.get(("prepare", id(micrograph)), parameters, shrink, _AFTER_PREPARING)


def learn_from(
    micrographs: Iterable[Micrograph],
    parameters: PickParameters,
    templates: Stack | None = None,
    model: PickerModel | None = None,
    progress: Progress = silent,
    cache: StageCache = NO_CACHE,
) -> Picker:
    """`learn`, from those of the micrographs that the particle fits."""

    def usable() -> Iterator[Prepared]:
        for micrograph in micrographs:
            with suppress(InputError):  # it is reported when its turn to be picked comes
                yield prepare(micrograph, parameters, cache)

    return cache.get(
        "learn",
        parameters,
        lambda: learn(usable(), parameters, templates, model, progress),
        _AFTER_LEARNING,
    )


def run(
    micrograph: Micrograph,
    learnt: Picker,
    parameters: PickParameters,
    edits: Edits | None = None,
    cache: StageCache = NO_CACHE,
) -> Picks:
    """One micrograph's picks, with a person's `edits` applied."""
    unfiltered = replace(learnt, parameters=parameters.model_copy(update={"threshold": None}))
    found = cache.get(
        ("match", id(micrograph)),
        parameters,
        lambda: unfiltered.run(prepare(micrograph, parameters, cache)),
        _AFTER_MATCHING,
    )
    threshold = found.threshold if parameters.threshold is None else parameters.threshold
    picks, mask = found.candidates.above(threshold), found.candidates.junk
    picks = Picks.from_columns(picks.table[parameters.passes(picks.table)], picks.pixel_size)
    if edits and edits.picks is not None:
        clearance_px = CLEARANCE * parameters.outlining.diameter / found.prepared.pixel_size
        picks = without_deleted(with_edits(picks, edits.picks, clearance_px))
    if edits and edits.painted is not None:
        mask = mask or Junk.blank(found.prepared.shape)
        mask = mask.with_painting(edits.painted, micrograph.name)
    return junk.off_junk(picks, mask)


def learn(
    prepared: Iterable[Prepared],
    parameters: PickParameters,
    templates: Stack | None = None,
    model: PickerModel | None = None,
    progress: Progress = silent,
) -> Picker:
    """Take as many micrographs as the method needs, which may be none, and learn from them."""
    if model:
        _check_model(model, parameters, templates)
        return Picker(parameters, model.templates, True, model)
    if parameters.method != "templates":
        return Picker(parameters)
    own = None if templates is None else _fit_templates(templates, parameters.outlining.diameter)
    images, area = [], 0.0
    for each in prepared:
        progress(0, 1)
        if each.image.pixels.any():
            images.append(each.image)
            area += each.image.pixels.size / each.image.diameter_px**2
        if len(images) == MOST_TRAINING_MICROGRAPHS or area > _ENOUGH_TRAINING_AREA:
            break
    if not images:
        return Picker(parameters)
    if own is not None:
        return Picker(parameters, picker.calibrate_model(images, own, progress), True)
    return Picker(
        parameters, picker.learn_model(images, parameters.shape, parameters.seed, progress)
    )


def _check_model(model: PickerModel, parameters: PickParameters, templates: Stack | None) -> None:
    if parameters.method != "templates":
        raise InputError(f"{model.name}: a model is for the method templates alone")
    if templates is not None:
        raise InputError(f"{model.name}: a model has its own templates; give one or the other")
    if abs(parameters.outlining.diameter / model.diameter - 1) > _MODEL_DIAMETER_TOLERANCE:
        raise InputError(
            f"{model.name}: was taught with a diameter of {model.diameter:g} Å, "
            f"not {parameters.diameter:g}; use that, or teach it again"
        )


def _fit_templates(templates: Stack, diameter: float) -> np.ndarray:
    if templates.pixel_size is None:
        raise InputError(f"{templates.name}: the templates' header has no pixel size")
    if len(templates.pixels) > MOST_TEMPLATES:
        count = len(templates.pixels)
        raise InputError(
            f"{templates.name}: has {count:,} templates; the limit is {MOST_TEMPLATES}"
        )
    # Empty classes are blank images.
    images = [image for image in np.nan_to_num(np.asarray(templates.pixels)) if np.ptp(image)]
    if not images:
        raise InputError(f"{templates.name}: every template is blank")
    return bank.fit_to_box(np.stack(images), diameter / patches.DIAMETER_PX / templates.pixel_size)


def _learnt_templates(learnt: Picker) -> dict[str, Stack]:
    if learnt.templates is None or learnt.has_own_templates:
        return {}
    return {micrograph_outputs.TEMPLATES_FILE: learnt.templates}


STEP = Step(
    "pick",
    PickParameters,
    (
        replace(MICROGRAPHS, also=(inputs.DENOISED,), argument="micrographs"),
        Input(
            "templates",
            inputs.TEMPLATES,
            "A stack of centred, protein-bright templates, in place of learnt ones.",
            required=False,
            when="method=templates",
        ),
        Input(
            "model",
            inputs.MODEL,
            "A taught picker, as `spem train` writes it.",
            required=False,
            when="method=templates",
        ),
        Input("edits", inputs.EDITS, "A person's changes to picks and junk.", required=False),
    ),
    micrograph_outputs.PICKS_FILES,
    run,
    title="Pick",
    doing="Picking",
    heading="Picks",
    folder="picks",
    swept_first=("diameter", "threshold"),
    cheap=(*_AFTER_MATCHING, "junk_mask", "closed_rim"),
    estimates={"diameter": diameter.estimate},
    newer_defaults={"junk_mask": "a junk mask"},
    learn=learn_from,
    by_products=_learnt_templates,
    remark=lambda learnt: learnt.remark,
    reads_whole_row=False,
    suggests=suggestions.handed_on("diameter", "pixel_size", "polarity"),
    hands_on=suggestions.same_names("diameter", "pixel_size", "polarity"),
    doc=f"""
    Returns
    -------
    Picks
        Centres in pixels, scores, and ellipses in Å, the best first. A list of micrographs gives a
        list, picked with a diameter and templates learnt from them all. `junk.mask` is the junk.
    {CARRASCO}
    Examples
    --------
    >>> (made,) = spem.simulate_micrographs(count=1, size=768, pixel_size=5, snr=0.2)
    >>> picks = spem.pick(made.micrograph, diameter=350, method="border")
    >>> bool(spem.score(picks, made.truth, diameter=350).f1["all"] > 0.9)
    True
    """,
)
