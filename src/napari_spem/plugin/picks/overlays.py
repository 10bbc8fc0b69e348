"""What lies over a micrograph while it is picked: the diameter's circle, and a lesson's region."""

from dataclasses import replace
from typing import Any

import numpy as np

from napari_spem.data import BinnedMask
from napari_spem.plugin.images import DERIVED, full_pixels, placement_on

_CIRCLE, _REGION = "spem_circle", "spem_region_of"  # in the layers' metadata
_COLOUR = "#00ff66"  # unlike any pick or the junk


def show_circle(
    viewer: Any, micrograph: Any, xy: np.ndarray, diameter: float, size_px: float
) -> None:
    """Draw a circle of `diameter` Å round the most central of (n, 2) picks, if there are any."""
    remove_circle(viewer)
    middle = np.divide(full_pixels(micrograph).shape[:2], 2)
    yx = min(xy[:, ::-1], key=lambda it: np.hypot(*(it - middle)), default=middle)
    active = viewer.layers.selection.active
    circle = viewer.add_points(
        [yx],
        name=f"diameter {diameter:g} Å",
        size=size_px,
        face_color="transparent",
        border_color=_COLOUR,
        border_width=0.07,
        metadata={DERIVED: True, _CIRCLE: True},
        **placement_on(micrograph),
    )
    circle.editable = False
    viewer.layers.selection.active = active


def remove_circle(viewer: Any) -> None:
    for layer in [it for it in viewer.layers if _CIRCLE in it.metadata]:
        viewer.layers.remove(layer)


def begin_region(viewer: Any, micrograph: Any) -> None:
    """Select the micrograph's region layer, with the tool that draws a rectangle."""
    if (layer := _region_layer(viewer, micrograph)) is None:
        layer = viewer.add_shapes(
            ndim=2,
            name="lesson region",
            face_color="transparent",
            edge_color=_COLOUR,
            edge_width=1.5,
            metadata={DERIVED: True, _REGION: micrograph.unique_id},
            **placement_on(micrograph, _blank(micrograph).binning),
        )
    viewer.layers.selection.active = layer
    layer.mode = "add_rectangle"


def drawn_region(viewer: Any, micrograph: Any) -> BinnedMask | None:
    """All that the shapes of the micrograph's region layer cover; None if there are none."""
    layer, blank = _region_layer(viewer, micrograph), _blank(micrograph)
    if layer is None or not layer.nshapes:
        return None
    return replace(blank, pixels=layer.to_labels(blank.pixels.shape) > 0)


def _region_layer(viewer: Any, micrograph: Any) -> Any:
    own = (it for it in viewer.layers if it.metadata.get(_REGION) == micrograph.unique_id)
    return next(own, None)


def _blank(micrograph: Any) -> BinnedMask:
    return BinnedMask.blank(full_pixels(micrograph).shape[:2])
