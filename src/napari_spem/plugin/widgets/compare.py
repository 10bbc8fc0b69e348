"""The widget that measures the open maps against a known one."""

from typing import Any

import pandas as pd

from napari_spem.errors import InputError
from napari_spem.plugin.map_layers import layer_to_volume, map_layers
from napari_spem.plugin.widgets.labels import FiguresTable
from napari_spem.plugin.widgets.layer_choice import LayerChoice
from napari_spem.plugin.widgets.map_display import MAP_PATTERNS
from napari_spem.plugin.widgets.step import StepWidget
from napari_spem.steps import compare


class CompareWidget(StepWidget):
    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer, compare.CompareParameters, "Compare the other maps")
        self.truth = LayerChoice(self.viewer, map_layers, "the known map", follow=False)
        self.add_input("Truth", self.truth, MAP_PATTERNS)
        self.form.set_hint("pixel_size", "from each map")
        self.table = FiguresTable()
        self.displays.addWidget(self.table)

    def run(self, parameters: compare.CompareParameters) -> None:
        truth = self.truth.required()
        maps = [layer_to_volume(it) for it in map_layers(self.viewer) if it is not truth]
        if not maps:
            raise InputError("open a map to compare with the known one")
        known = layer_to_volume(truth)
        self.task.start(lambda _: compare.run(maps, known, parameters), self._show)

    def _show(self, merits: pd.DataFrame) -> None:
        self.table.show_figures(merits.rename(columns=compare.HEADINGS).rename_axis(None).T)
