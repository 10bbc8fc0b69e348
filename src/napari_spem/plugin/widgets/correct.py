"""The CTF correction widget."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from qtpy.QtWidgets import QFileDialog

from napari_spem.errors import InputError
from napari_spem.jobs.execute import execute
from napari_spem.jobs.job import Report, job_for
from napari_spem.plugin.images import image_to_layer, layer_to_micrograph
from napari_spem.plugin.widgets.step import StepWidget
from napari_spem.steps import correct
from napari_spem.steps.correct import CorrectParameters, correct_micrograph


class CorrectWidget(StepWidget):
    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer, correct.STEP, "Correct", leave_out=["seed"])
        self.micrograph = self.add_micrograph_input()
        tooltip = "Correct all the particles or micrographs of a STAR file, into a folder"
        self.add_button("Correct a STAR file…", self._correct_file, tooltip)

    def run(self, parameters: CorrectParameters) -> None:
        layer = self.micrograph.required()
        micrograph, name = layer_to_micrograph(layer), f"{layer.name} {parameters.method}"

        def work(_: object) -> Any:
            return image_to_layer(replace(correct_micrograph(micrograph, parameters), name=name))

        self.task.start(work, partial(self.add_image, over=layer))

    def _correct_file(self) -> None:
        # The pixel size typed is that of the layer, and a STAR file has its own.
        parameters = self.form.parameters().model_copy(update={"pixel_size": None})
        star, _ = QFileDialog.getOpenFileName(self, "Particles or micrographs", "", "STAR (*.star)")
        out = star and QFileDialog.getExistingDirectory(self, "A folder for the corrected images")

        def show(report: Report) -> None:
            if report.failures:
                raise InputError(f"{len(report.failures)} failed, first {report.failures[0]}")
            self.status.setText(f"The corrected images and their STAR file are in {out}")

        if out:
            job = job_for(correct.STEP, parameters, {"micrographs": [Path(star)]}, Path(out))
            self.task.start(partial(execute, job), show)
