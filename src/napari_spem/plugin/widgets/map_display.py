"""What the widgets of the 3D steps share: a map's surface, its FSC and its views."""

from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFileDialog, QSlider, QWidget

from napari_spem.algorithms.assignment.assigner import Iteration
from napari_spem.algorithms.maps.display import surface
from napari_spem.data import Particles
from napari_spem.io.particles import write_rows_of_stacks
from napari_spem.jobs.whole_set import save_result
from napari_spem.kinds.inputs import MAP
from napari_spem.kinds.outputs import Output
from napari_spem.plugin.map_layers import MapLayers, layer_to_volume, map_layers
from napari_spem.plugin.tasks import Task
from napari_spem.plugin.widgets.form import compact_form
from napari_spem.plugin.widgets.layer_choice import LayerChoice
from napari_spem.plugin.widgets.plots import Plot
from napari_spem.plugin.widgets.thumbnails import Thumbnails
from napari_spem.plugin.widgets.whole_set import WholeSetWidget
from napari_spem.previews import figures
from napari_spem.previews.map_views import (
    MapView,
    view_of_iteration,
    view_of_result,
)
from napari_spem.steps.declaration import Step

MAP_PATTERNS = "*.mrc *.map *.map.gz *.mrc.gz"


class MapWidget(WholeSetWidget):
    def __init__(self, viewer: Any, step: Step, verb: str, layer_name: str) -> None:
        super().__init__(viewer, step, verb)
        self.symmetry, self._fresh = "C1", True
        self.map = MapLayers(self.viewer, layer_name)
        self.fsc, self.views, self.pairs = Plot(135), Plot(125), Thumbnails()
        self.views.setToolTip("Where the views come from. Dark regions are missing views.")
        self.pairs.setToolTip("Particles, above the projections that they were matched to.")
        self.contour, self._meshing = QSlider(Qt.Orientation.Horizontal), Task(self)
        self.contour.setRange(20, 250)
        self.contour.setValue(100)
        self.contour.setToolTip("The contour, from a fifth to 2.5 times the automatic level.")
        self.contour.valueChanged.connect(self._move_contour)
        self._contour_row = QWidget(visible=False)
        self._contour_row.setLayout(row := compact_form())
        row.addRow("Contour", self.contour)
        for widget in self._contour_row, self.fsc, self.views, self.pairs:
            self.displays.addWidget(widget)
        self.save = self.add_button("Save results…", self._save)
        self.save.hide()
        if given := step.takes(MAP):
            self.reference = LayerChoice(self.viewer, self._other_maps, "a reference map", False)
            self.add_input(given.name.capitalize(), self.reference, MAP_PATTERNS)

    def note_settings(self) -> None:
        self.symmetry = self.form.values().get("symmetry", "C1").upper()
        self._fresh = True

    def input_reader(self, names: Collection[str] | None = None) -> Callable[[], dict[str, Any]]:
        """Outside a workflow, the reference is a layer."""
        read, given = super().input_reader(names), self.step.takes(MAP)
        if given is None or self.bound is not None:
            return read
        reference = {given.name: layer_to_volume(self.reference.required())}
        return lambda: read() | reference

    def _other_maps(self, viewer: Any) -> list[Any]:
        return [it for it in map_layers(viewer) if it.name != self.map.name]

    def preview(self, run: Any, iteration: Iteration) -> MapView | None:
        if not iteration.state.assigned.any():
            return None
        return view_of_iteration(run.prepared, iteration, self.symmetry)

    def prepare(self, result: Any) -> tuple[Any, MapView]:
        return result, view_of_result(result, self.symmetry)

    def show_preview(self, preview: MapView) -> None:
        self.map.show(preview.volume, preview.mesh, self._fresh)
        self._shown = preview
        self._contour_row.show()
        if self.contour.value() != 100:
            self._move_contour()
        self.fsc.hide()
        if preview.curves:
            self.fsc.paint(figures.draw_fsc, preview.curves, preview.volume)
        if preview.views is not None and preview.pairs is not None:
            self.views.paint(figures.draw_views, preview.views)
            self.pairs.show_images(preview.pairs.reshape(-1, *preview.pairs.shape[2:]))
        self.status.setText(preview.note)
        self.result, self._fresh = None, False
        self.save.hide()

    def show_result(self, prepared: tuple[Any, MapView]) -> None:
        self.show_preview(prepared[1])
        self.result = prepared[0]
        self.save.show()

    def _move_contour(self) -> None:
        voxels, level = self._shown.volume.pixels, self._shown.contour * self.contour.value() / 100
        self._meshing.start(lambda _: surface(np.asarray(voxels), level), self.map.show_mesh)

    def _save(self) -> None:
        result = self.result
        if isinstance(result, Particles):
            name = QFileDialog.getSaveFileName(self, "Save", "particles.star", "STAR (*.star)")[0]
            write = partial(write_rows_of_stacks, particles=result)
        else:
            name = QFileDialog.getExistingDirectory(self, "Save to a folder")
            assert isinstance(self.step.output, Output)
            write = partial(save_result, self.step.output, result)
        if name:
            self.task.start(
                lambda _: write(Path(name)), lambda _: self.status.setText(f"Saved {name}")
            )
