"""Sample data, simulated on the spot."""

from dataclasses import replace
from typing import Any

from napari_spem.data import Image, Stack
from napari_spem.plugin.images import image_to_layer, show_scale_bar
from napari_spem.steps.simulate import SimulateParameters, Simulator


def klh_micrograph() -> list[Any]:
    return _show(Simulator(SimulateParameters()).micrograph(0).micrograph, "simulated KLH")


def asymmetric_micrograph() -> list[Any]:
    simulator = Simulator(SimulateParameters(specimen="asymmetric"))
    return _show(simulator.micrograph(0).micrograph, "simulated asymmetric particle")


def klh_particles() -> list[Any]:
    particles = Simulator(SimulateParameters(kind="particles", count=500, snr=0.3)).particles()
    return _show(Stack(particles.images, particles.pixel_size), "simulated KLH particles")


def klh_map() -> list[Any]:
    return _show(Simulator(SimulateParameters()).phantom, "KLH phantom")


def _show(image: Image, name: str) -> list[Any]:
    show_scale_bar()
    return [image_to_layer(replace(image, name=name))]
