"""Refine a map and its particles' poses together, from a rough reference or from none."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from napari_spem.algorithms.maps.shells import Shells
from napari_spem.algorithms.reconstruction.direct import fourier_inversion
from napari_spem.algorithms.reconstruction.fourier_samples import FourierSamples
from napari_spem.algorithms.reconstruction.halves import reconstruct_halves
from napari_spem.algorithms.reconstruction.sections import Sections
from napari_spem.algorithms.reconstruction.symmetry import point_group
from napari_spem.algorithms.refinement.first_map import FINAL_CYCLES, FirstMap
from napari_spem.algorithms.refinement.gold_standard import Refiner
from napari_spem.data import Particles, Volume
from napari_spem.errors import InputError
from napari_spem.runtime.progress import Progress, silent
from napari_spem.steps.assign import Assigning, SearchParameters, reference_for
from napari_spem.steps.maps import BFactor, Reconstruction, finish_maps, mask_for
from napari_spem.steps.parameters import option
from napari_spem.steps.poses import HALF_LABEL, second_half

_FEWEST_PARTICLES = 40
_FILTER_EDGE = 1.5  # shells that the reference's low-pass reaches beyond its radius


class RefineParameters(SearchParameters):
    initial_resolution: Annotated[
        float | None,
        option(
            "Start at (Å)",
            "The reference is blurred to this, in Å; a sixth of the diameter if unset.",
            gt=0,
            le=1e4,
        ),
    ] = None
    b_factor: BFactor = None


class InitialModelParameters(SearchParameters):
    starts: Annotated[
        int,
        option("Starts", "At most this many random starts; the best is kept.", ge=1, le=100),
    ] = 8


@dataclass(frozen=True)
class InitialModel:
    """Its hand is arbitrary, and so is its orientation, but for the symmetry's axes."""

    particles: Particles
    map: Volume
    filtered: Volume  # at the resolution that was used
    confirmed: bool | None  # whether two starts found it; None if that is not on record

    @property
    def summary(self) -> str:
        if self.confirmed is None:
            return "its hand is arbitrary"
        if self.confirmed:
            return "two starts agree on this map; its hand is arbitrary"
        return "no two starts agreed, so look at the map and try more (--starts)"


class Refinement(Assigning[Reconstruction]):
    def __init__(
        self,
        particles: Particles,
        parameters: RefineParameters,
        reference: Volume,
        mask: Volume | None = None,
    ) -> None:
        self.prepared = prepared = parameters.open(_enough(particles))
        start = parameters.initial_resolution or parameters.diameter / 6
        self._first_radius = max(prepared.source.box_px * prepared.pixel_size / start, 2)
        self._b_factor, self._mask = parameters.b_factor, mask_for(prepared, mask) if mask else None
        self._group = point_group(parameters.symmetry)
        self._second = second_half(particles, parameters.seed)
        super().__init__(
            Refiner(
                prepared.source,
                reference_for(prepared, reference, parameters.symmetry),
                self._first_radius,
                self._group,
                self._second,
                parameters.limits(prepared),
                parameters.seed,
            )
        )

    def result(self, progress: Progress = silent) -> Reconstruction:
        prepared, shared = self.prepared, self._first_radius + _FILTER_EDGE
        particles = self.particles(**{HALF_LABEL: self._second + 1})
        sections = Sections(
            prepared.source, self.state.poses, FourierSamples(prepared.source.box_px)
        )
        maps = reconstruct_halves(sections, self._second, self._group, progress=progress)
        return finish_maps(particles, maps, prepared.pixel_size, self._mask, self._b_factor, shared)


class InitialModelSearch(Assigning[InitialModel]):
    def __init__(self, particles: Particles, parameters: InitialModelParameters) -> None:
        self.prepared = prepared = parameters.open(_enough(particles))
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


def _enough(particles: Particles) -> Particles:
    if len(particles) < _FEWEST_PARTICLES:
        raise InputError(f"{particles.name}: {len(particles)} particles are too few for a map")
    return particles
