"""Find and outline particles."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import numpy as np

from napari_spem.algorithms.picking import blob, border, paper
from napari_spem.algorithms.picking.candidates import Candidates
from napari_spem.algorithms.picking.factorisation import Divergence
from napari_spem.algorithms.picking.templates import bank, patches, picker, scoring
from napari_spem.data import Micrograph, Picks, Stack
from napari_spem.errors import InputError
from napari_spem.runtime.progress import Progress, silent
from napari_spem.steps import segment
from napari_spem.steps.parameters import option
from napari_spem.steps.segment import Prepared, SegmentParameters

MOST_TRAINING_MICROGRAPHS = 8
MOST_TEMPLATES = 100
_ENOUGH_TRAINING_AREA = 2500  # square diameters
_WORKING_DIAMETERS_PX = {
    "templates": patches.DIAMETER_PX,
    "border": border.WORKING_DIAMETER_PX,
    "blob": blob.WORKING_DIAMETER_PX,
}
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
    templates: Annotated[
        Path | None,
        option(
            "Own templates",
            "A stack of centred, protein-bright templates, in place of learnt ones.",
            when="method=templates",
        ),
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

    def pick(self, micrograph: Micrograph) -> Picks:
        return self.run(prepare(micrograph, self.parameters)).picks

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


def prepare(micrograph: Micrograph, parameters: PickParameters) -> Prepared:
    return segment.prepare(micrograph, parameters, _WORKING_DIAMETERS_PX[parameters.method])


def training_order(count: int) -> list[int]:
    """Indices whose every beginning is spread over the data set, whose ice and defocus drift."""
    golden_ratio = (5**0.5 - 1) / 2
    return np.argsort(np.arange(count) * golden_ratio % 1).tolist()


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
        return Picker(parameters, picker.calibrate_model(images, own, progress))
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
