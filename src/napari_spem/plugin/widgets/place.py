"""The widget that flips and scales another program's picks until they sit on the particles."""

from pathlib import Path
from typing import Any

from magicgui.widgets import FileEdit

from napari_spem.data import Picks
from napari_spem.errors import InputError
from napari_spem.io.picks import read_picks
from napari_spem.plugin.images import path_of_layer
from napari_spem.plugin.picks.layers import PickLayers
from napari_spem.plugin.picks.recovery import SAME_PLACE_PX, keep_edits_of_file
from napari_spem.plugin.picks.table import PickTable
from napari_spem.plugin.widgets.picks_panel import PicksPanel
from napari_spem.plugin.widgets.step import TABLE_PATTERNS, StepWidget
from napari_spem.steps import place


class PlaceWidget(StepWidget):
    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer, place.PlaceParameters, "Import")
        self.micrograph = self.add_micrograph_input()
        self.file = FileEdit(filter=TABLE_PATTERNS)
        self.inputs.addRow("Picks", self.file.native)
        self.panel = PicksPanel(self, self.micrograph)
        self.displays.addWidget(self.panel)
        self.form.more.hide()
        self._shown: tuple[Picks, Any, PickLayers] | None = None  # as read, and where
        self.form.changed.connect(self._follow_form)

    def run(self, parameters: place.PlaceParameters) -> None:
        layer, path = self.micrograph.required(), Path(self.file.value)
        if not self.file.line_edit.value.strip():
            raise InputError("choose a picks file first")

        def show(given: Picks) -> None:
            picks = PickLayers(PickTable(given), path.stem)
            picks.lay_on(layer)
            picks.add_to(self.viewer)
            self._shown = given, layer, picks
            self._follow_form()
            keep_edits_of_file(picks, path, f"imported onto {layer.name}")

        own = path_of_layer(layer)
        self.start_on(layer, lambda _: read_picks(path, own), show)

    def _follow_form(self) -> None:
        if self._shown is None:
            return
        given, layer, picks = self._shown
        try:
            moved = place.run(given, self.form.parameters(), layer.data.shape[:2])
        except InputError as error:
            self.status.setText(str(error))
            return
        picks.table.replace_candidates(moved, picks.table.threshold, SAME_PLACE_PX)
        picks.lay_on(layer)
        outside = ((moved.xy < 0) | (moved.xy >= layer.data.shape[1::-1])).any(1).sum()
        self.status.setText(f"{outside:,} picks lie outside the micrograph" if outside else "")
