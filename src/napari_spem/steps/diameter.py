"""The diameter to pick with, when a person gives none."""

from collections.abc import Iterable, Iterator

import numpy as np

from napari_spem.algorithms.picking.diameter import estimate_diameter
from napari_spem.data import Micrograph, PickerModel
from napari_spem.errors import InputError
from napari_spem.runtime.progress import Progress, silent
from napari_spem.steps.parameters import known_pixel_size
from napari_spem.steps.pick_parameters import PickParameters

NO_CLEAR_PARTICLE = "no clear particle to measure; check the polarity, or give its size in Å"


def estimate(
    micrographs: Iterable[Micrograph],
    parameters: PickParameters,
    model: PickerModel | None = None,
    progress: Progress = silent,
) -> float:
    """The diameter in Å that the model was taught with, or else that of the particles in view."""
    if model:
        return model.diameter
    faults: list[InputError] = []
    measured: list[str] = []

    def usable() -> Iterator[tuple[np.ndarray, float]]:
        for micrograph in micrographs:
            try:
                pixel_size = known_pixel_size(micrograph, parameters.pixel_size)
                pixels = np.asarray(micrograph.pixels)
            except InputError as error:
                faults.append(error)
                continue
            measured.append(micrograph.name)
            yield pixels, pixel_size

    diameter = estimate_diameter(usable(), parameters.polarity == "dark", progress)
    if diameter is not None:
        return float(round(diameter))
    if faults and not measured:
        raise faults[0]
    raise InputError(f"{NO_CLEAR_PARTICLE} (--diameter)")
