"""Keep the particles of the classes that a person has not rejected."""

from typing import Annotated

import numpy as np

from napari_spem.data import Particles
from napari_spem.errors import InputError
from napari_spem.kinds import outputs
from napari_spem.results import Selection
from napari_spem.steps.declaration import PARTICLES, Step
from napari_spem.steps.parameters import Parameters, option
from napari_spem.tables import numbers


class KeepClassesParameters(Parameters):
    rejected: Annotated[tuple[int, ...], option("Rejected", "Class numbers, from 1.")] = ()


def run(particles: Particles, parameters: KeepClassesParameters) -> Selection:
    labels = numbers(particles.table, "rlnClassNumber", particles.name)
    kept = np.isin(labels, parameters.rejected, invert=True)
    if not kept.any():
        raise InputError(f"{particles.name}: every class is rejected")
    return Selection(particles, kept)


# A run does this after each step that gives classes, so it is not in the catalogue.
STEP = Step("keep_classes", KeepClassesParameters, (PARTICLES,), outputs.KEPT, run, title="Keep")
