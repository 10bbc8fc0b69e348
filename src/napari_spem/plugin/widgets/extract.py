"""The extraction widget."""

from functools import partial
from typing import Any

from qtpy.QtWidgets import QFileDialog

from napari_spem.data import Particles
from napari_spem.errors import InputError
from napari_spem.io.particles import write_particles
from napari_spem.plugin.images import layer_to_micrograph
from napari_spem.plugin.picks.files import points_layers, points_to_picks
from napari_spem.plugin.picks.layers import PickLayers
from napari_spem.plugin.widgets.gallery import Gallery
from napari_spem.plugin.widgets.layer_choice import LayerChoice
from napari_spem.plugin.widgets.step import TABLE_PATTERNS, StepWidget
from napari_spem.steps import extract
from napari_spem.steps.extract import ExtractParameters


class ExtractWidget(StepWidget):
    swept_first = ("box",)

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer, ExtractParameters, "Extract", leave_out=["seed"])
        self.micrograph = self.add_micrograph_input()
        self.points = LayerChoice(self.viewer, points_layers, "or pick some particles")
        self.add_input("Picks", self.points, TABLE_PATTERNS)
        self.form.set_hint("rescale", "the same")
        self.gallery = Gallery(napari_viewer, can_open=False)
        self.displays.addWidget(self.gallery)
        self.save = self.add_button(
            "Save particles…", self._save, "A STAR file, and a stack beside it"
        )
        self.gallery.hide()
        self.save.hide()
        self.micrograph.currentIndexChanged.connect(self._follow_micrograph)
        self._follow_micrograph()

    def run(self, parameters: ExtractParameters) -> None:
        image, points = self.micrograph.required(), self.points.required()
        micrograph, picks = layer_to_micrograph(image), points_to_picks(points, image)
        ours = PickLayers.of(self.viewer, points)
        if ours and ours.micrograph is not None:
            source = layer_to_micrograph(ours.micrograph)
            if source.metadata["rlnMicrographName"] != micrograph.metadata["rlnMicrographName"]:
                raise InputError(f"{points.name}: these lie on {source.name}, not on {image.name}")
        self.task.start(
            lambda _: extract.run(micrograph, picks, parameters), partial(self._show, len(picks))
        )

    def _follow_micrograph(self) -> None:
        if picks := PickLayers.of(self.viewer, self.micrograph.layer):
            self.points.choose(picks.points)

    def _show(self, pick_count: int, particles: Particles) -> None:
        skipped = pick_count - len(particles)
        notes = [f"{len(particles):,} particles"]
        notes += [f"{skipped:,} picks were too near the edge"] * bool(skipped)
        notes += ["the micrograph has no CTF"] * ("rlnDefocusU" not in particles.table)
        self.status.setText("; ".join(notes))
        self.gallery.show_particles(particles)
        self.gallery.show()
        self.save.show()

    def _save(self) -> None:
        path, _ = QFileDialog.getSaveFileName(
            self, "Save particles", "particles.star", "STAR (*.star)"
        )
        if path:
            particles = self.gallery.model.particles
            self.task.start(
                lambda _: write_particles(path, particles),
                lambda _: self.status.setText(f"Saved {path}"),
            )
