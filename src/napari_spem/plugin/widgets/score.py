"""The widget that compares two Points layers."""

from typing import Any

import pandas as pd

from napari_spem.plugin.images import micrograph_beneath
from napari_spem.plugin.picks.files import points_layers, points_to_picks
from napari_spem.plugin.widgets.labels import FiguresTable
from napari_spem.plugin.widgets.layer_choice import LayerChoice
from napari_spem.plugin.widgets.step import TABLE_PATTERNS, StepWidget
from napari_spem.steps import score
from napari_spem.steps.score import ScoreParameters


class ScoreWidget(StepWidget):
    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer, ScoreParameters, "Score")
        self.picks = LayerChoice(self.viewer, points_layers, "some picks")
        self.reference = LayerChoice(self.viewer, points_layers, "reference picks", follow=False)
        self.add_input("Picks", self.picks, TABLE_PATTERNS)
        self.add_input("Reference", self.reference, TABLE_PATTERNS)
        self.table = FiguresTable()
        self.displays.addWidget(self.table)

    def run(self, parameters: ScoreParameters) -> None:
        image = micrograph_beneath(self.viewer)
        found, true = (points_to_picks(it.required(), image) for it in (self.picks, self.reference))
        self.task.start(lambda _: score.run([(found, true)], parameters), self._show)

    def _show(self, scores: pd.DataFrame) -> None:
        self.table.show_figures(score.with_headings(scores).T)
