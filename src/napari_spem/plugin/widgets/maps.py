"""The widgets of the 3D steps."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from magicgui.widgets import FileEdit
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFileDialog, QSlider, QWidget

from napari_spem.algorithms.assignment.assigner import Iteration
from napari_spem.algorithms.maps.display import surface
from napari_spem.data import Particles, Volume
from napari_spem.io.particles import read_particles
from napari_spem.jobs.job import table_writer
from napari_spem.jobs.maps import read_mask, save_result
from napari_spem.plugin.map_layers import MapLayers, layer_to_volume, map_layers
from napari_spem.plugin.tasks import Task
from napari_spem.plugin.widgets.form import compact_form
from napari_spem.plugin.widgets.layer_choice import LayerChoice
from napari_spem.plugin.widgets.particles import ParticlesWidget
from napari_spem.plugin.widgets.plots import Plot
from napari_spem.plugin.widgets.thumbnails import Thumbnails
from napari_spem.previews import figures
from napari_spem.previews.map_views import (
    MapView,
    view_of_iteration,
    view_of_particles,
    view_of_result,
)
from napari_spem.steps import reconstruct
from napari_spem.steps.assign import AssignParameters, PoseAssignment
from napari_spem.steps.parameters import Parameters
from napari_spem.steps.refine import (
    InitialModelParameters,
    InitialModelSearch,
    Refinement,
    RefineParameters,
)

MAP_PATTERNS = "*.mrc *.map *.map.gz *.mrc.gz"


class MapWidget(ParticlesWidget):
    def __init__(self, viewer: Any, model: type[Parameters], verb: str, layer_name: str) -> None:
        super().__init__(viewer, model, verb)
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

    def note_settings(self) -> None:
        self.symmetry = self.form.fields["symmetry"].value.strip().upper() or "C1"
        self._fresh = True

    def add_reference(self) -> LayerChoice:
        def others(viewer: Any) -> list[Any]:
            return [it for it in map_layers(viewer) if it.name != self.map.name]

        choice = LayerChoice(self.viewer, others, "a reference map", follow=False)
        self.add_input("Reference", choice, MAP_PATTERNS)
        return choice

    def add_mask(self) -> FileEdit:
        field = FileEdit(filter=MAP_PATTERNS, nullable=True, tooltip="A soft mask from 0 to 1")
        field.line_edit.native.setPlaceholderText("automatic")
        self.form.further.addRow("Mask", field.native)
        return field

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
            write = table_writer(result)
        else:
            name = QFileDialog.getExistingDirectory(self, "Save to a folder")
            write = partial(save_result, result)
        if name:
            self.task.start(
                lambda _: write(Path(name)), lambda _: self.status.setText(f"Saved {name}")
            )


class InitialModelWidget(MapWidget):
    swept_first = ("diameter",)

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer, InitialModelParameters, "Find a map", "first map")

    def run(self, parameters: InitialModelParameters) -> None:
        self.iterate(partial(InitialModelSearch, parameters=parameters))


class RefineWidget(MapWidget):
    swept_first = ("diameter",)
    cancel_text = "Stop here"

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer, RefineParameters, "Refine", "refined map")
        self.reference, self.mask = self.add_reference(), self.add_mask()

    def run(self, parameters: RefineParameters) -> None:
        reference, mask = layer_to_volume(self.reference.required()), read_mask(self.mask.value)
        self.iterate(partial(Refinement, parameters=parameters, reference=reference, mask=mask))


class AssignWidget(MapWidget):
    swept_first = ("method",)

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer, AssignParameters, "Assign", "matched map")
        self.reference = self.add_reference()

    def run(self, parameters: AssignParameters) -> None:
        reference = layer_to_volume(self.reference.required())
        self.iterate(partial(PoseAssignment, parameters=parameters, reference=reference))

    def preview(self, run: PoseAssignment, iteration: Iteration) -> MapView | None:
        self._matched = Volume(iteration.volume, run.prepared.pixel_size)
        return super().preview(run, iteration)

    def prepare(self, result: Particles) -> tuple[Particles, MapView]:
        return result, view_of_particles(result, self._matched, self.symmetry)


class ReconstructWidget(MapWidget):
    swept_first = ("method",)

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer, reconstruct.ReconstructParameters, "Reconstruct", "map")
        self.mask = self.add_mask()

    def run(self, parameters: reconstruct.ReconstructParameters) -> None:
        path, mask = self.path, read_mask(self.mask.value)
        self.follow(
            lambda progress, _: reconstruct.run(read_particles(path), parameters, mask, progress)
        )
