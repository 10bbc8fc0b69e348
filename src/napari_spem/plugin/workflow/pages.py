"""Each step's own widget as a page of the workflow, and what one passes on to the next."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.fft import next_fast_len

from napari_spem.errors import InputError
from napari_spem.plugin.widgets.classify2d import Classify2dWidget
from napari_spem.plugin.widgets.ctf import CtfWidget
from napari_spem.plugin.widgets.extract import ExtractWidget
from napari_spem.plugin.widgets.maps import InitialModelWidget, RefineWidget
from napari_spem.plugin.widgets.pick import PickWidget
from napari_spem.workflow.folder import RunFolder
from napari_spem.workflow.recipe import Recipe

PAGES = {
    "ctf": ("CTF", CtfWidget),
    "pick": ("Pick", PickWidget),
    "extract": ("Extract", ExtractWidget),
    "classify2d": ("Classify", Classify2dWidget),
    "initial_model": ("First map", InitialModelWidget),
    "refine": ("Refine", RefineWidget),
}
_BOX_PER_DIAMETER, _MASK_PER_DIAMETER, _USUAL_BOX_PX = 1.5, 1.2, 96
_PARTICLES_PER_CLASS, _MOST_CLASSES = 100, 50


def suggestions(
    run: RunFolder, step: str, pixel_size: float | None, picks: float
) -> dict[str, Any]:
    """Values for a step that the recipe lacks, from the steps that it has."""
    shared = {"symmetry", "polarity"}
    if step in ("pick", "extract"):  # the particles have a pixel size of their own
        shared.add("pixel_size")
    known: dict[str, Any] = {}
    for name, parameters in run.recipe.steps.items():
        known |= parameters.model_dump(include=shared, exclude_none=True)
        # Extraction's diameter is a background's, so it is neither given nor taken.
        if "extract" not in (step, name) and (diameter := getattr(parameters, "diameter", None)):
            known["diameter"] = round(_MASK_PER_DIAMETER * diameter) if name == "pick" else diameter
    size, picking = known.get("pixel_size", pixel_size), run.recipe.steps.get("pick")
    if step == "extract" and picking and size:
        box = 2 * next_fast_len(int(_BOX_PER_DIAMETER * picking.diameter / size / 2) + 1, real=True)
        known["box"] = box
        if box > _USUAL_BOX_PX:
            known["rescale"] = _USUAL_BOX_PX
    return known | {"classes": int(np.clip(picks // _PARTICLES_PER_CLASS, 2, _MOST_CLASSES))}


def with_maps_of(recipe: Recipe, refine: RefineWidget, first: InitialModelWidget) -> Recipe:
    """With the reference and mask that the refinement's page shows."""
    layer, reference = refine.reference.layer, recipe.reference
    if layer is not None and layer is first.map.image:
        reference = None
    elif layer is not None:
        if not layer.source.path:
            raise InputError(
                f"{layer.name}: a recipe's reference must be a file; save it and open that"
            )
        reference = Path(layer.source.path)
    return replace(recipe, reference=reference, mask=refine.mask.value)
