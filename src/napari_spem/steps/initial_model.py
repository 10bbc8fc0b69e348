"""Find a first map from particles alone."""

from typing import Annotated

import numpy as np

from napari_spem.algorithms.maps.shells import Shells
from napari_spem.algorithms.reconstruction.direct import fourier_inversion
from napari_spem.algorithms.reconstruction.fourier_samples import FourierSamples
from napari_spem.algorithms.reconstruction.sections import Sections
from napari_spem.algorithms.reconstruction.symmetry import point_group
from napari_spem.algorithms.refinement.first_map import FINAL_CYCLES, FirstMap
from napari_spem.data import Particles, Volume
from napari_spem.kinds import outputs
from napari_spem.results import InitialModel
from napari_spem.runtime.progress import Progress, silent
from napari_spem.steps.assign import (
    SEARCH_HANDS_ON,
    SEARCH_SUGGESTS,
    PoseSearchRun,
    SearchParameters,
    enough_for_a_map,
)
from napari_spem.steps.declaration import PARTICLES, Step
from napari_spem.steps.parameters import option


class InitialModelParameters(SearchParameters):
    starts: Annotated[
        int,
        option("Starts", "At most this many random starts; the best is kept.", ge=1, le=100),
    ] = 8


class InitialModelSearch(PoseSearchRun[InitialModel]):
    """Random starts, until two agree."""

    def __init__(self, particles: Particles, parameters: InitialModelParameters) -> None:
        self.prepared = prepared = parameters.open(enough_for_a_map(particles))
        self._group, limits = point_group(parameters.symmetry), parameters.limits(prepared)
        super().__init__(
            FirstMap(prepared.source, self._group, limits, parameters.starts, parameters.seed)
        )

    @property
    def has_result(self) -> bool:
        return super().has_result and not self.state.searching

    def result(self, progress: Progress = silent) -> InitialModel:
        source, pixel_size = self.prepared.source, self.prepared.pixel_size
        particles, shells = self.particles(), Shells(source.box_px)
        sections = Sections(source, self.state.poses, FourierSamples(source.box_px))
        volume = fourier_inversion(sections, np.arange(source.count), self._group, progress)
        gains = shells.low_pass(FINAL_CYCLES * source.box_px / source.diameter_px)
        return InitialModel(
            particles,
            Volume(volume, pixel_size, "map"),
            Volume(shells.filtered(volume, gains), pixel_size, "filtered"),
            bool(self.state.confirmed),
        )


STEP = Step(
    "initial_model",
    InitialModelParameters,
    (PARTICLES,),
    outputs.FIRST_MAP,
    InitialModelSearch,
    title="First map",
    doing="Searching for a map",
    heading="First map",
    folder="first_map",
    swept_first=("diameter",),
    suggests=SEARCH_SUGGESTS,
    hands_on=SEARCH_HANDS_ON,
    doc="""
    Returns
    -------
    InitialModel
        A map of either hand, the particles with their poses, and whether two starts found it.

    Examples
    --------
    >>> particles = spem.simulate_particles(specimen="asymmetric", count=60, box=24, snr=2)
    >>> spem.initial_model(particles, diameter=260, starts=1).map.pixels.shape
    (24, 24, 24)
    """,
)
