"""The picking widget."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from qtpy.QtWidgets import QComboBox

from napari_spem.data import Junk, Micrograph
from napari_spem.io.sources import Source
from napari_spem.plugin.images import layer_pixel_size, layer_to_micrograph, micrograph_layers
from napari_spem.plugin.messages import as_sentence
from napari_spem.plugin.picks.layers import PickLayers
from napari_spem.plugin.picks.overlays import remove_circle, show_circle
from napari_spem.plugin.picks.recovery import keep_edits_on_micrograph, keep_painting
from napari_spem.plugin.picks.stages import stage_layer, stage_names
from napari_spem.plugin.picks.table import PickTable
from napari_spem.plugin.widgets.picks_panel import PicksPanel
from napari_spem.plugin.widgets.step import StepWidget
from napari_spem.plugin.widgets.teaching import TeachingPanel
from napari_spem.plugin.widgets.thumbnails import Thumbnails
from napari_spem.runtime.progress import Progress, part_of
from napari_spem.steps import pick
from napari_spem.steps.computing import estimate
from napari_spem.steps.edits import CLEARANCE
from napari_spem.steps.pick import Picker, PickResult
from napari_spem.steps.pick_parameters import PickParameters

# (the micrographs at hand, progress) -> the parameters, with a diameter
Settler = Callable[[Sequence[Micrograph], Progress], PickParameters]
_SETTLING_SHARE = 0.1  # of the progress bar


def open_picker(viewer: Any) -> "PickWidget":
    dock, picker = viewer.window.add_plugin_dock_widget(
        "napari-spem", "Pick particles", tabify=True
    )
    dock.raise_()
    return picker


class PickWidget(StepWidget):
    # In a workflow: the run's micrographs, and what estimates the diameter from all of them.
    sources: Callable[[], Sequence[Source]] | None = None
    run_settler: Callable[[PickParameters], Settler] | None = None

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer, pick.STEP, "Pick")
        self.micrograph = self.add_micrograph_input()
        self.teaching, self.panel = TeachingPanel(self), PicksPanel(self, self.micrograph)
        self.templates, self.stages = Thumbnails(), QComboBox()
        self.templates.setToolTip(
            "The templates that were matched. Each should look like your particle."
        )
        self.stages.setToolTip("Add one of the picker's intermediate results as a layer.")
        self.stages.activated.connect(self._show_stage)
        self._last: tuple[PickResult, Any] | None = None
        for widget in self.teaching, self.panel, self.templates, self.stages:
            self.displays.addWidget(widget)
        self.templates.hide()
        self.stages.hide()
        self.show_diameter(None)
        self.form.set_hint("model", "untaught")
        self.panel.threshold.moved.connect(lambda it: self.form.set_values(threshold=round(it, 4)))
        self.panel.axes.limited.connect(lambda values: self.form.set_values(**values))
        for name in "method", "variant":  # each has scores of its own
            self.form.fields[name].changed.connect(lambda: self.form.set_values(threshold=None))
        self.micrograph.currentIndexChanged.connect(self.stages.hide)
        self.teaching.changed.connect(self._pick_all_again)

    def usual_value(self, name: str) -> float | None:
        threshold = pick.THRESHOLDS[self.form.fields["method"].value]
        usual = {"threshold": threshold, "diameter": self.estimated}
        return super().usual_value(name) or usual.get(name)

    def adopt(self, values: dict[str, Any]) -> None:
        super().adopt(values)
        self.start()

    def run(self, parameters: PickParameters) -> None:
        self._run_on([self.micrograph.required()], parameters)

    def settler(self, parameters: PickParameters) -> Settler:
        """Look at the window now; the result fills in a missing diameter, on any thread."""
        if self.run_settler and parameters.diameter is None:
            return self.run_settler(parameters)
        read = self.input_reader(["model"])

        def settle(micrographs: Sequence[Micrograph], progress: Progress) -> PickParameters:
            found = estimate(
                pick.STEP, lambda: micrographs, parameters, **read(), progress=progress
            )
            return parameters.model_copy(update=found)

        return settle

    def show_diameter(self, estimated: float | None) -> None:
        """Show, in its field and as a circle, the diameter in Å that a blank one came to."""
        self.estimated, layer = estimated, self.micrograph.layer
        self.form.set_hint("diameter", f"{estimated:g}, estimated" if estimated else "estimated")
        remove_circle(self.viewer)
        if estimated and layer is not None:
            picks = PickLayers.of(self.viewer, layer)
            if pixel_size := (picks and picks.table.pixel_size) or layer_pixel_size(layer):
                xy = picks.table.picks.xy if picks else np.empty((0, 2))
                show_circle(self.viewer, layer, xy, estimated, estimated / pixel_size)

    def _pick_all_again(self) -> None:
        """The chosen micrograph, and every other open one that was picked."""
        chosen, others = self.micrograph.layer, []
        for layer in micrograph_layers(self.viewer):
            picks = PickLayers.of(self.viewer, layer)
            if layer is not chosen and picks and picks.table.junk:
                others.append(layer)
        self.status.clear()
        with self.reporting():
            if chosen is not None:
                self._run_on([chosen, *others], self.form.parameters())

    def _run_on(self, layers: list[Any], parameters: PickParameters) -> None:
        micrographs = [layer_to_micrograph(layer) for layer in layers]

        def show(outcomes: list[tuple[Picker, PickResult]]) -> None:
            for layer, (picker, result) in [*zip(layers, outcomes, strict=True)][::-1]:
                if layer in self.viewer.layers:
                    self._show(layer, picker, result)
            self.status.setText(as_sentence(picker.remark) if picker.remark else "")
            self.show_diameter(None if parameters.diameter else picker.parameters.diameter)

        job = partial(_pick, micrographs, self.settler(parameters), self.input_reader())
        self.start_on(layers[0], job, show)

    def _show(self, layer: Any, picker: Picker, result: PickResult) -> None:
        outlining, junk = picker.parameters.outlining, result.candidates.junk
        candidates = replace(result.candidates, junk=junk or Junk.blank(result.prepared.shape))
        diameter_px = outlining.diameter / result.prepared.pixel_size
        picks = PickLayers.of(self.viewer, layer)
        had_junk = picks and picks.table.junk
        if picks:
            picks.table.replace_candidates(candidates, result.threshold, CLEARANCE * diameter_px)
        else:
            picks = PickLayers(PickTable(candidates, result.threshold), layer.name)
            keep_edits_on_micrograph(picks, layer, diameter_px)
        if not had_junk:
            keep_painting(picks, layer)
        picks.table.limits = picker.parameters.limits
        picks.lay_on(layer, outlining)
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
                lowest = min(layers.index(layer) for layer in picks.all_layers if layer in layers)
                layers.move(len(layers) - 1, lowest)
        self.stages.setCurrentIndex(0)


def _pick(
    micrographs: list[Micrograph], settle: Settler, read: Callable[[], Any], progress: Progress
) -> list[tuple[Picker, PickResult]]:
    """Pick each micrograph on its own."""
    given, outcomes = read(), []
    parameters = settle(micrographs, part_of(progress, 0, _SETTLING_SHARE))
    learning = 0.85 if parameters.method == "templates" else 0.0
    ends = np.linspace(_SETTLING_SHARE, 1, len(micrographs) + 1)
    for micrograph, start, stop in zip(micrographs, ends, ends[1:], strict=False):
        own, prepared = part_of(progress, start, stop), pick.prepare(micrograph, parameters)
        picker = pick.learn([prepared], parameters, **given, progress=part_of(own, 0, learning))
        outcomes.append((picker, picker.run(prepared, part_of(own, learning, 1))))
    return outcomes
