"""Showing which particles are kept, on the open micrographs that they came from."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from napari_spem.data import Particles
from napari_spem.io.files import absolute, locate
from napari_spem.plugin.images import DERIVED, layer_to_micrograph, micrograph_layers, placement_on
from napari_spem.tables import numbers

KEPT, REJECTED = (0.0, 0.62, 0.45, 1.0), (0.84, 0.37, 0.0, 1.0)
_RINGS = {
    "face_color": "transparent",
    "border_width": 0.15,
    "canvas_size_limits": (2, 20),
    "size": 500,  # so the upper limit holds at any zoom
}


class SelectionMarks:
    """A ring round each particle: one layer for each micrograph."""

    def __init__(self, viewer: Any) -> None:
        self._viewer = viewer
        self._layers: dict[Any, Any] = {}
        self.enabled = True

    def remove(self) -> None:
        for marks in [it for it in self._viewer.layers if it in self._layers.values()]:
            self._viewer.layers.remove(marks)

    def show(self, particles: Particles, kept: np.ndarray) -> None:
        table = particles.table
        if not self.enabled:
            self.remove()
            return
        if not {"rlnMicrographName", "rlnCoordinateX", "rlnCoordinateY"} <= set(table):
            return
        which, names = pd.factorize(table.rlnMicrographName)
        for image in micrograph_layers(self._viewer):
            rows = np.isin(which, _naming(image, names, Path(particles.name)))
            if not rows.any():
                continue
            y, x = (numbers(table[rows], f"rlnCoordinate{it}", particles.name) for it in "YX")
            marks = self._layer_on(image)
            marks.data, marks.editable, marks.visible = np.c_[y, x], False, image.visible
            marks.border_color = np.where(kept[rows, None], KEPT, REJECTED)

    def _layer_on(self, image: Any) -> Any:
        layers = self._viewer.layers
        if self._layers.get(image) not in list(layers):
            selected = set(layers.selection)
            self._layers[image] = self._viewer.add_points(
                name=f"{image.name} kept", metadata={DERIVED: True}, **_RINGS, **placement_on(image)
            )
            layers.selection = selected
        return self._layers[image]


def _naming(image: Any, names: Iterable[str], table: Path) -> list[int]:
    """Which of the names in that table are of this layer's file."""
    own = Path(layer_to_micrograph(image).metadata["rlnMicrographName"])
    return [
        index
        for index, name in enumerate(names)
        if name.endswith(own.name) and absolute(locate(name, table)) == absolute(own)
    ]
