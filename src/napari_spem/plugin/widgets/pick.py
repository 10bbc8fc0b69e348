"""The picking widget."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from qtpy.QtWidgets import QComboBox

from napari_spem.data import Micrograph
from napari_spem.plugin.images import layer_to_micrograph
from napari_spem.plugin.picks.layers import PickLayers
from napari_spem.plugin.picks.recovery import keep_edits_on_micrograph
from napari_spem.plugin.picks.stages import stage_layer, stage_names
from napari_spem.plugin.picks.table import PickTable
from napari_spem.plugin.widgets.picks_panel import PicksPanel
from napari_spem.plugin.widgets.step import StepWidget
from napari_spem.plugin.widgets.thumbnails import Thumbnails
from napari_spem.runtime.progress import Progress, part_of
from napari_spem.steps import pick
from napari_spem.steps.edits import CLEARANCE
from napari_spem.steps.pick import Picker, PickParameters, PickResult


class PickWidget(StepWidget):
    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer, pick.STEP, "Pick")
        self.micrograph = self.add_micrograph_input()
        self.panel = PicksPanel(self, self.micrograph)
        self.templates, self.stages = Thumbnails(), QComboBox()
        self.templates.setToolTip(
            "The templates that were matched. Each should look like your particle."
        )
        self.stages.setToolTip("Add one of the picker's intermediate results as a layer.")
        self.stages.activated.connect(self._show_stage)
        self._last: tuple[PickResult, Any] | None = None
        for widget in self.panel, self.templates, self.stages:
            self.displays.addWidget(widget)
        self.templates.hide()
        self.stages.hide()
        self.panel.threshold.moved.connect(lambda it: self.form.set_values(threshold=round(it, 4)))
        for name in "method", "variant":  # each has scores of its own
            self.form.fields[name].changed.connect(lambda: self.form.set_values(threshold=None))
        self.micrograph.currentIndexChanged.connect(self.stages.hide)

    def usual_value(self, name: str) -> float | None:
        usual = pick.THRESHOLDS[self.form.fields["method"].value] if name == "threshold" else None
        return super().usual_value(name) or usual

    def adopt(self, values: dict[str, Any]) -> None:
        super().adopt(values)
        self.start()

    def run(self, parameters: PickParameters) -> None:
        layer = self.micrograph.required()
        self.start_on(
            layer,
            partial(_pick, layer_to_micrograph(layer), parameters, self.input_reader()),
            partial(self._show, layer),
        )

    def _show(self, layer: Any, outcome: tuple[Picker, PickResult]) -> None:
        picker, result = outcome
        if picker.remark:
            self.status.setText(f"No picks: {picker.remark}.")
            return
        if layer not in self.viewer.layers:
            return
        diameter_px = picker.parameters.diameter / result.prepared.pixel_size
        if picks := PickLayers.of(self.viewer, layer):
            clearance_px = CLEARANCE * diameter_px
            picks.table.replace_candidates(result.candidates, result.threshold, clearance_px)
        else:
            picks = PickLayers(PickTable(result.candidates, result.threshold), layer.name)
            keep_edits_on_micrograph(picks, layer, diameter_px)
        picks.lay_on(layer, picker.parameters)
        picks.add_to(self.viewer)
        self.templates.show_images(
            np.asarray(picker.templates.pixels) if picker.templates else None
        )
        self._last = result, layer
        self.stages.clear()
        self.stages.addItems(["Show a stage…", *stage_names(result)])
        self.stages.show()

    def _show_stage(self, index: int) -> None:
        if index and self._last and self._last[1] in self.viewer.layers:
            result, micrograph = self._last
            data, options, kind = stage_layer(result, self.stages.itemText(index), micrograph)
            layers = self.viewer.layers
            if options["name"] in layers:
                layers.remove(options["name"])
            getattr(self.viewer, f"add_{kind}")(data, **options)
            if picks := PickLayers.of(self.viewer, micrograph):
                lowest = min(layers.index(layer) for layer in picks.layers if layer in layers)
                layers.move(len(layers) - 1, lowest)
        self.stages.setCurrentIndex(0)


def _pick(
    micrograph: Micrograph, parameters: PickParameters, read: Callable[[], Any], progress: Progress
) -> tuple[Picker, PickResult]:
    own = read().get("templates")
    learning = 0.85 if parameters.method == "templates" else 0.0
    prepared = pick.prepare(micrograph, parameters)
    picker = pick.learn([prepared], parameters, own, part_of(progress, 0, learning))
    return picker, picker.run(prepared, part_of(progress, learning, 1))
