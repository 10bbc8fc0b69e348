"""The extraction widget."""

from functools import partial
from pathlib import Path
from typing import Any

from qtpy.QtWidgets import QFileDialog

from napari_spem.data import Particles
from napari_spem.errors import InputError
from napari_spem.io.particles import write_particles
from napari_spem.plugin.images import layer_to_micrograph
from napari_spem.plugin.picks.files import points_layers, points_to_picks
from napari_spem.plugin.picks.layers import PickLayers
from napari_spem.plugin.recent import latest_particles
from napari_spem.plugin.widgets.gallery import Gallery
from napari_spem.plugin.widgets.layer_choice import LayerChoice
from napari_spem.plugin.widgets.step import TABLE_PATTERNS, StepWidget
from napari_spem.steps import extract
from napari_spem.steps.extract import ExtractParameters


class ExtractWidget(StepWidget):
    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer, extract.STEP, "Extract", leave_out=["seed"])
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
        self._source: tuple[Any, Any] | None = None  # the layer, and the data that it then had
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
        show = partial(self._show, image, len(picks))
        self.start_on(image, lambda _: extract.run(micrograph, picks, parameters), show)

    def _follow_micrograph(self) -> None:
        # Once the browser has moved on, a click on these would cover its micrograph with theirs.
        if self._source and self._source[0].data is not self._source[1]:
            self._source = None
            self.status.clear()
            self.gallery.hide()
            self.save.hide()
        if picks := PickLayers.of(self.viewer, self.micrograph.layer):
            self.points.choose(picks.points)

    def _show(self, image: Any, pick_count: int, particles: Particles) -> None:
        self._source = image, image.data
        skipped = pick_count - len(particles)
        notes = [f"{len(particles):,} particles"]
        notes += [f"{skipped:,} too near the edge"] * bool(skipped)
        notes += ["the micrograph has no CTF"] * ("rlnDefocusU" not in particles.table)
        self.status.setText("; ".join(notes))
        self.gallery.show_particles(particles)
        self.gallery.show()
        self.save.show()

    def _save(self) -> None:
        path, _ = QFileDialog.getSaveFileName(
            self, "Save particles", "particles.star", "STAR (*.star)"
        )
        particles = self.gallery.model.particles

        def saved(_: object) -> None:
            latest_particles[self.viewer] = Path(path)
            self.status.setText(f"Saved {path}")

        if path:
            self.task.start(lambda _: write_particles(path, particles), saved)
