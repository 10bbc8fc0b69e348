"""A filtered copy of the part of an image that is on screen."""

from typing import Any

import numpy as np

from napari_spem.plugin.images import DERIVED, placement_on

_MARGIN_PX = 64  # beyond the screen, so that the filter's own edge does not show


def visible_part(viewer: Any, layer: Any) -> tuple[tuple[int, ...], tuple[slice, slice]]:
    """The index of the image that shows if the layer is a stack, and its rows and columns."""
    camera = viewer.scene.camera
    half = np.divide(viewer.canvas.size, 2 * camera.zoom)
    others = viewer.dims.point[:-2]
    signs = (-1, -1), (-1, 1), (1, -1), (1, 1)
    corners = [(*others, *(camera.center[-2:] + half * it)) for it in signs]
    seen = np.array([layer.world_to_data(corner) for corner in corners])
    shape = np.array(layer.data.shape[: layer.ndim])
    latest_start = np.maximum(shape[-2:] - _MARGIN_PX, 0)
    first = np.clip(seen.min(0)[-2:] - _MARGIN_PX, 0, latest_start).astype(int)
    last = np.maximum(seen.max(0)[-2:] + _MARGIN_PX, first + _MARGIN_PX).astype(int)
    index = np.clip(np.rint(seen[0, :-2]), 0, shape[:-2] - 1).astype(int)
    return tuple(index.tolist()), (slice(first[0], last[0]), slice(first[1], last[1]))


class Preview:
    """One layer just above its source, which leaves the selection and the camera alone."""

    def __init__(self, viewer: Any) -> None:
        self._viewer = viewer
        self.layer: Any = None

    def show(
        self, layer_data: tuple[Any, dict[str, Any], str], source: Any, region: tuple[slice, ...]
    ) -> None:
        data, options, _ = layer_data
        placement = placement_on(source) if source.ndim == 2 else _plane_of(source)
        offset = placement["scale"] * [part.start for part in region]
        placement["translate"] = placement["translate"] + source.rotate[-2:, -2:] @ offset
        layers, selected = self._viewer.layers, set(self._viewer.layers.selection)
        self.remove()
        self.layer = self._viewer.add_image(
            data, **(options | placement | {"metadata": {DERIVED: True}})
        )
        layers.move(layers.index(self.layer), layers.index(source) + 1)
        layers.selection = {layer for layer in selected if layer in layers}

    def remove(self) -> None:
        if self.layer is not None and self.layer in self._viewer.layers:
            self._viewer.layers.remove(self.layer)
        self.layer = None


def _plane_of(stack: Any) -> dict[str, Any]:
    return {"scale": stack.scale[-2:], "translate": stack.translate[-2:], "units": stack.units[-2:]}
