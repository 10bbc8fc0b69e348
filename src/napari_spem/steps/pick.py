"""Find and outline particles."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Literal

import numpy as np

from napari_spem.algorithms.picking import blob, border, paper
from napari_spem.algorithms.picking.candidates import Candidates
from napari_spem.algorithms.picking.factorisation import Divergence
from napari_spem.algorithms.picking.templates import bank, patches, picker, scoring
from napari_spem.data import Micrograph, Picks, Stack
from napari_spem.errors import InputError
from napari_spem.kinds import inputs, micrograph_outputs
from napari_spem.runtime.progress import Progress, silent
from napari_spem.steps import segment, suggestions
from napari_spem.steps.declaration import MICROGRAPHS, Input, Step
from napari_spem.steps.edits import CLEARANCE, with_edits, without_deleted
from napari_spem.steps.parameters import option
from napari_spem.steps.references import CARRASCO
from napari_spem.steps.segment import Prepared, SegmentParameters
from napari_spem.steps.stage_cache import NO_CACHE, StageCache

MOST_TRAINING_MICROGRAPHS = 8
MOST_TEMPLATES = 100
_ENOUGH_TRAINING_AREA = 2500  # square diameters
_WORKING_DIAMETERS_PX = {
    "templates": patches.DIAMETER_PX,
    "border": border.WORKING_DIAMETER_PX,
    "blob": blob.WORKING_DIAMETER_PX,
}
# The options that each stage does not depend on.
_AFTER_MATCHING = ("threshold",)
_AFTER_LEARNING = (*_AFTER_MATCHING, "closed_rim", "variant", "divergence")
_AFTER_PREPARING = (*_AFTER_LEARNING, "shape", "seed")
THRESHOLDS = {"templates": scoring.THRESHOLD, "border": border.THRESHOLD, "blob": blob.THRESHOLD}


class PickParameters(SegmentParameters):
    method: Annotated[
        Literal["templates", "border", "blob"],
        option(
            "Method",
            "templates learns from the images; border finds hollow particles; blob is quickest.",
            basic=True,
        ),
    ] = "templates"
    threshold: Annotated[
        float | None, option("Threshold", "The lowest score kept, in place of the method's own.")
    ] = None
    shape: Annotated[
        picker.Shape,
        option(
            "Learn from",
            "Learn from closed borders (hollow), from blobs (solid), or from the better.",
            when="method=templates",
        ),
    ] = "auto"
    closed_rim: Annotated[
        bool,
        option(
            "Whole rims only",
            "Score down matches that lack part of their rim, such as pieces of longer stacks.",
            when="method=templates",
        ),
    ] = True
    variant: Annotated[
        Literal["robust", "paper"],
        option("Variant", "paper follows the printed steps, for comparison.", when="method=border"),
    ] = "robust"
    divergence: Annotated[
        Divergence,
        option(
            "Divergence", "What the non-negative factorisation minimises.", when="method=border"
        ),
    ] = "frobenius"


@dataclass(frozen=True)
class PickResult:
    candidates: Picks  # best first, including those below the threshold
    threshold: float
    prepared: Prepared
    stages: Candidates

    @property
    def picks(self) -> Picks:
        return self.candidates.above(self.threshold)


@dataclass(frozen=True)
class Picker:
    """Parameters and what was learnt with them, ready for any number of micrographs."""

    parameters: PickParameters
    model: picker.TemplateModel | None = None
    has_own_templates: bool = False  # which were given, not learnt

    @property
    def remark(self) -> str | None:
        """Why nothing will be picked, if that is so."""
        if self.parameters.method == "templates" and self.model is None:
            return "nothing of this size stands out from the noise; check the diameter and polarity"
        return None

    @property
    def templates(self) -> Stack | None:
        if self.model is None:
            return None
        pixel_size = self.parameters.diameter / patches.DIAMETER_PX
        return Stack(self.model.bank.images, pixel_size, "templates")

    def run(self, prepared: Prepared, progress: Progress = silent) -> PickResult:
        found, threshold = self._candidates(prepared, progress)
        x, y = prepared.image.to_micrograph(found.xy).T
        columns = {"x": x, "y": y, "score": found.score} | prepared.ellipse_columns(found.ellipses)
        order = np.argsort(-found.score, kind="stable")
        ranked = {name: column[order] for name, column in columns.items()}
        if self.parameters.threshold is not None:
            threshold = self.parameters.threshold
        return PickResult(
            Picks.from_columns(ranked, prepared.pixel_size), threshold, prepared, found
        )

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
    shrink = partial(segment.prepare, micrograph, parameters, diameter_px)
    return cache.get(("prepare", id(micrograph)), parameters, shrink, _AFTER_PREPARING)


def learn_from(
    micrographs: Iterable[Micrograph],
    parameters: PickParameters,
    templates: Stack | None = None,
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
        lambda: learn(usable(), parameters, templates, progress),
        _AFTER_LEARNING,
    )


def run(
    micrograph: Micrograph,
    learnt: Picker,
    parameters: PickParameters,
    edits: Picks | None = None,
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
    picks = found.candidates.above(threshold)
    if edits is None:
        return picks
    clearance_px = CLEARANCE * parameters.diameter / found.prepared.pixel_size
    return without_deleted(with_edits(picks, edits, clearance_px))


def learn(
    prepared: Iterable[Prepared],
    parameters: PickParameters,
    templates: Stack | None = None,
    progress: Progress = silent,
) -> Picker:
    """Take as many micrographs as the method needs, which may be none, and learn from them."""
    if parameters.method != "templates":
        return Picker(parameters)
    own = None if templates is None else _fit_templates(templates, parameters.diameter)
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
        Input("edits", inputs.EDITS, "A person's changes to earlier picks.", required=False),
    ),
    micrograph_outputs.PICKS_FILES,
    run,
    title="Pick",
    doing="Picking",
    heading="Picks",
    folder="picks",
    swept_first=("diameter", "threshold"),
    cheap=("threshold", "closed_rim"),
    learn=learn_from,
    by_products=_learnt_templates,
    remark=lambda learnt: learnt.remark and f"no picks: {learnt.remark}",
    reads_whole_row=False,
    suggests=suggestions.handed_on("diameter", "pixel_size", "polarity"),
    hands_on=suggestions.same_names("diameter", "pixel_size", "polarity"),
    doc=f"""
    Returns
    -------
    Picks
        Centres in pixels, scores, and ellipses in Å, the best first. A list of micrographs gives a
        list, picked with templates learnt from them all.
    {CARRASCO}
    Examples
    --------
    >>> (made,) = spem.simulate_micrographs(count=1, size=768, pixel_size=5, snr=0.2)
    >>> picks = spem.pick(made.micrograph, diameter=350, method="border")
    >>> bool(spem.score(picks, made.truth, diameter=350).f1["all"] > 0.9)
    True
    """,
)
