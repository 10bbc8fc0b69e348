"""Showing which particles are kept, on the open micrographs that they came from."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from napari_spem.data import Particles
from napari_spem.io.files import absolute, locate
from napari_spem.plugin.images import DERIVED, layer_to_micrograph, micrograph_layers, placement_on
from napari_spem.tables import numbers

KEPT, REJECTED = (0.0, 0.62, 0.45, 1.0), (0.84, 0.37, 0.0, 1.0)
_RING_PX = 20  # on screen


class SelectionMarks:
    """A ring round each particle: one layer for each micrograph."""

    def __init__(self, viewer: Any) -> None:
        self._viewer = viewer
        self.layers: dict[Any, Any] = {}
        self.enabled = True

    def remove(self) -> None:
        for marks in [it for it in self._viewer.layers if it in self.layers.values()]:
            self._viewer.layers.remove(marks)

    def show(self, particles: Particles, kept: np.ndarray) -> None:
        table, layers = particles.table, self._viewer.layers
        if not self.enabled:
            self.remove()
            return
        if not {"rlnMicrographName", "rlnCoordinateX", "rlnCoordinateY"} <= set(table):
            return
        which, names = pd.factorize(table.rlnMicrographName)
        for image in micrograph_layers(self._viewer):
            own = Path(layer_to_micrograph(image).metadata["rlnMicrographName"])
            same = [
                index
                for index, name in enumerate(names)
                if name.endswith(own.name)
                and absolute(locate(name, Path(particles.name))) == absolute(own)
            ]
            rows = np.isin(which, same)
            if not rows.any():
                continue
            yx = np.stack(
                [numbers(table[rows], f"rlnCoordinate{axis}", particles.name) for axis in "YX"], 1
            )
            if self.layers.get(image) not in list(layers):
                look = {
                    "face_color": "transparent",
                    "border_width": 0.15,
                    "size": 500,  # so the upper limit holds at any zoom
                    "canvas_size_limits": (2, _RING_PX),
                }
                name, selected = f"{image.name} kept", set(layers.selection)
                self.layers[image] = self._viewer.add_points(
                    name=name, metadata={DERIVED: True}, **look, **placement_on(image)
                )
                layers.selection = selected
            marks = self.layers[image]
            marks.data, marks.editable, marks.visible = yx, False, image.visible
            marks.border_color = np.where(kept[rows, None], KEPT, REJECTED)
