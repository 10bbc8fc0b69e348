"""The widget that outlines imported or hand-placed picks."""

from typing import Any

from napari_spem.data import Picks
from napari_spem.plugin.images import layer_to_micrograph
from napari_spem.plugin.picks.files import points_layers, points_to_picks
from napari_spem.plugin.picks.layers import PickLayers
from napari_spem.plugin.picks.recovery import keep_edits_on_micrograph
from napari_spem.plugin.picks.table import PickTable
from napari_spem.plugin.widgets.layer_choice import LayerChoice
from napari_spem.plugin.widgets.picks_panel import PicksPanel
from napari_spem.plugin.widgets.step import TABLE_PATTERNS, StepWidget
from napari_spem.steps import segment
from napari_spem.steps.segment import SegmentParameters


class SegmentWidget(StepWidget):
    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer, segment.STEP, "Outline", leave_out=["seed"])
        self.micrograph = self.add_micrograph_input()
        self.points = LayerChoice(self.viewer, points_layers, "or draw some points")
        self.add_input("Picks", self.points, TABLE_PATTERNS)
        self.panel = PicksPanel(self, self.micrograph)
        self.displays.addWidget(self.panel)

    def run(self, parameters: SegmentParameters) -> None:
        image, points = self.micrograph.required(), self.points.required()
        micrograph, ours = layer_to_micrograph(image), PickLayers.of(self.viewer, points)
        given = ours.table.picks if ours else points_to_picks(points, image)
        ids = ours.table.shown.index if ours else None

        def show(outlined: Picks) -> None:
            if picks := ours:
                picks.table.set_outlines(outlined, ids, undoable=True)
            else:
                picks = self._take_over(points, outlined, image, parameters.diameter)
            picks.lay_on(image, parameters)
            picks.add_to(self.viewer)

        self.start_on(image, lambda _: segment.run(micrograph, given, parameters), show)

    def _take_over(self, points: Any, outlined: Picks, image: Any, diameter: float) -> PickLayers:
        """Someone chose these points, so picking later must not replace them."""
        assert outlined.pixel_size
        picks, points.visible = PickLayers(PickTable.all_by_hand(outlined), points.name), False
        part = points.name if PickLayers.of(self.viewer, image) else ""
        keep_edits_on_micrograph(picks, image, diameter / outlined.pixel_size, part)
        return picks
