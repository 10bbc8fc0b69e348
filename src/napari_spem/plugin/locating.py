"""Showing a particle where it lies on its micrograph."""

from pathlib import Path
from typing import Any

import numpy as np

from napari_spem.data import Particles
from napari_spem.errors import InputError
from napari_spem.io.files import absolute
from napari_spem.io.locating import locate_one
from napari_spem.plugin.images import (
    DERIVED,
    layer_pixel_size,
    layer_to_micrograph,
    micrograph_layers,
    open_micrograph,
    placement_on,
)
from napari_spem.plugin.picks.layers import PickLayers
from napari_spem.tables import numbers, with_optics

_BOXES_ACROSS_SCREEN = 6


class Locator:
    """Opens micrographs as they are asked for, and closes each again unless it has been picked."""

    def __init__(self, viewer: Any) -> None:
        self._viewer = viewer
        self._opened: Any = None
        self.marker: Any = None

    def go_to(self, particles: Particles, index: int) -> None:
        row = with_optics(particles.table.iloc[[index]], particles.optics, particles.name)
        if "rlnMicrographName" not in row:
            raise InputError(f"{particles.name}: does not name the particles' micrographs")
        y, x, pixel_size = (
            numbers(row, label, particles.name)[0]
            for label in ("rlnCoordinateY", "rlnCoordinateX", "rlnImagePixelSize")
        )
        layer = self._micrograph(row.rlnMicrographName.iloc[0], Path(particles.name))
        # Coordinates are in the micrograph's pixels, however the particles were rescaled.
        own_size = numbers(
            row, "rlnMicrographPixelSize", particles.name, layer_pixel_size(layer) or pixel_size
        )
        box_px = particles.images.shape[-1] * pixel_size / (own_size[0] or pixel_size)

        for other in micrograph_layers(self._viewer):
            other.visible = other is layer
            if picks := PickLayers.of(self._viewer, other):
                picks.points.visible = picks.shapes.visible = other is layer
        self._mark(layer, np.array([y, x]), box_px)
        camera, across = self._viewer.scene.camera, _BOXES_ACROSS_SCREEN * box_px
        camera.center = layer.data_to_world((y, x))
        camera.zoom = min(self._viewer.canvas.size) / (across * abs(layer.scale[-1]))

    def _mark(self, layer: Any, yx: np.ndarray, box_px: float) -> None:
        layers = self._viewer.layers
        if self.marker in list(layers):
            layers.remove(self.marker)
        corners = yx + box_px / 2 * np.array([[-1, -1], [-1, 1], [1, 1], [1, -1]])
        sides = np.stack([corners, np.roll(corners, -1, 0) - corners], 1)
        look = {"vector_style": "line", "edge_color": "yellow", "edge_width": box_px / 40}
        self.marker = self._viewer.add_vectors(
            sides, name="particle", metadata={DERIVED: True}, **look, **placement_on(layer)
        )
        layers.selection.active = layer

    def _micrograph(self, name: str, table: Path) -> Any:
        path, layers = locate_one(name, table), self._viewer.layers
        for layer in reversed(micrograph_layers(self._viewer)):
            own = layer_to_micrograph(layer).metadata["rlnMicrographName"]
            if own == name or absolute(Path(own)) == absolute(path):
                return layer
        if not path.exists():
            raise InputError(f"{table}: cannot find the micrograph {name}")
        previous, self._opened = self._opened, open_micrograph(self._viewer, path)
        if previous in list(layers) and not PickLayers.of(self._viewer, previous):
            layers.remove(previous)
        return self._opened
