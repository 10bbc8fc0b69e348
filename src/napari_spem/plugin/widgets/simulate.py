"""The simulation widget."""

from functools import partial
from typing import Any

from napari_spem.data import Picks, Stack
from napari_spem.jobs.simulation import make_simulator
from napari_spem.plugin.images import image_to_layer, show_scale_bar
from napari_spem.plugin.picks.layers import PickLayers
from napari_spem.plugin.picks.table import PickTable
from napari_spem.plugin.widgets.step import StepWidget
from napari_spem.runtime.progress import Progress
from napari_spem.steps.simulate import SimulateParameters


class SimulateWidget(StepWidget):
    """Shows one micrograph with its truth, or a stack of particles."""

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer, SimulateParameters, "Simulate", leave_out=["count"])

    def run(self, parameters: SimulateParameters) -> None:
        self.task.start(partial(_simulate, parameters), self._show)

    def _show(self, made: tuple[Any, Picks | None]) -> None:
        (data, options, _), truth = made
        image = self.viewer.add_image(data, **options)
        show_scale_bar(self.viewer)
        if truth is not None:
            # Not laid on the image, or picking it would take the truth's place.
            PickLayers(PickTable(truth), f"{image.name} true").add_to(self.viewer)


def _simulate(parameters: SimulateParameters, progress: Progress) -> tuple[Any, Picks | None]:
    simulator = make_simulator(parameters)
    if parameters.kind == "particles":
        images = simulator.particles(progress).images
        return image_to_layer(Stack(images, simulator.pixel_size, "simulated particles")), None
    made = simulator.micrograph(0)
    return image_to_layer(made.micrograph), made.truth
