"""The CTF estimation widget."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFileDialog, QLabel

from napari_spem.data import Micrograph
from napari_spem.errors import InputError
from napari_spem.io.star import write_rows
from napari_spem.plugin.images import layer_to_micrograph, micrograph_layers, remember
from napari_spem.plugin.widgets.plots import Plot
from napari_spem.plugin.widgets.step import StepWidget
from napari_spem.plugin.widgets.thumbnails import to_pixmap
from napari_spem.previews import figures
from napari_spem.steps import ctf
from napari_spem.steps.ctf import CtfEstimate, CtfParameters

_PICTURE_PX = 240


class CtfWidget(StepWidget):
    """The estimate stays with the layer, for correction and extraction to use."""

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer, ctf.STEP, "Estimate CTF", leave_out=["seed"])
        self.micrograph = self.add_micrograph_input()
        self.picture, self.profile = QLabel(), Plot()
        self.picture.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.picture.setToolTip("The spectrum, with the model at top left. The rings should join.")
        for widget in self.picture, self.profile:
            self.displays.addWidget(widget)
        self.save = self.add_button(
            "Save STAR…", self._save, "The CTF of every open micrograph that has one"
        )
        self.micrograph.currentIndexChanged.connect(self._clear)

    def run(self, parameters: CtfParameters) -> None:
        layer = self.micrograph.required()
        self._clear()
        self.start_on(
            layer,
            partial(_estimate, layer_to_micrograph(layer), parameters),
            partial(self._show, layer),
        )

    def _clear(self) -> None:
        self.picture.clear()
        self.profile.hide()
        self.status.clear()

    def _show(self, layer: Any, outcome: tuple[CtfEstimate, np.ndarray]) -> None:
        estimate, picture = outcome
        found, fit = estimate.ctf, estimate.fit
        remember(layer, {"rlnPhaseShift": 0.0} | estimate.metadata)
        defoci = f"{found.defocus_u / 1e4:.3f} and {found.defocus_v / 1e4:.3f} µm"
        shift = f", phase shift {found.phase_shift_deg:.0f}°" if found.phase_shift_deg else ""
        lines = [
            f"Defocus {defoci} at {found.angle_deg:.0f}°{shift}",
            f"Rings to {fit.resolution:.1f} Å, score {fit.score:.2f}, B {found.b_factor:.0f} Å²",
        ]
        if ctf.is_faint(estimate.metadata):
            lines.append("The rings are faint, so look at the fit.")
        self.status.setText("\n".join(lines))
        self.picture.setPixmap(to_pixmap(picture, _PICTURE_PX))
        self.profile.paint(figures.draw_rings, estimate)

    def _save(self) -> None:
        known = [layer_to_micrograph(layer).metadata for layer in micrograph_layers(self.viewer)]
        rows = pd.DataFrame([row for row in reversed(known) if "rlnDefocusU" in row])
        if rows.empty:
            raise InputError("no open micrograph has a CTF yet")
        path, _ = QFileDialog.getSaveFileName(
            self, "Save CTFs", "micrographs.star", "STAR (*.star)"
        )
        if path:
            # A denoised or corrected layer has its original's name.
            rows = rows.drop_duplicates("rlnMicrographName").dropna(axis=1, how="all")
            write_rows(Path(path), "micrographs", rows)
            self.status.setText(f"Saved the CTF of {len(rows)} micrographs to {path}")


def _estimate(
    micrograph: Micrograph, parameters: CtfParameters, _: object
) -> tuple[CtfEstimate, np.ndarray]:
    estimate = ctf.run(micrograph, parameters)
    return estimate, estimate.picture(2 * _PICTURE_PX)
