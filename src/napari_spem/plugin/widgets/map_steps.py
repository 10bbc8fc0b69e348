"""The widgets that find poses and make maps."""

from typing import Any

from napari_spem.data import Particles, Volume
from napari_spem.plugin.widgets.map_display import MapWidget
from napari_spem.previews.map_views import MapView, view_of_particles
from napari_spem.steps import assign, initial_model, postprocess, reconstruct, refine
from napari_spem.steps.poses import on_grid


class InitialModelWidget(MapWidget):
    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer, initial_model.STEP, "Find a map", "first map")


class RefineWidget(MapWidget):
    cancel_text = "Stop here"

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer, refine.STEP, "Refine", "refined map")


class ReconstructWidget(MapWidget):
    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer, reconstruct.STEP, "Reconstruct", "map")


class PostprocessWidget(MapWidget):
    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer, postprocess.STEP, "Sharpen", "sharpened map")


class AssignWidget(MapWidget):
    """Its result is only particles, so it shows the reference that they were matched to."""

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer, assign.STEP, "Assign", "matched map")

    def note_settings(self) -> None:
        super().note_settings()
        self._read_reference = self.input_reader(["reference"])

    def prepare(self, result: Particles) -> tuple[Particles, MapView]:
        size, reference = result.pixel_size, self._read_reference()["reference"]
        matched = Volume(on_grid(reference, size, result.images.shape[-1]), size)
        return result, view_of_particles(result, matched, self.symmetry)
