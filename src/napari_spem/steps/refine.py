"""Refine a map and its particles' poses together, from a rough reference."""

from typing import Annotated

from napari_spem.algorithms.reconstruction.fourier_samples import FourierSamples
from napari_spem.algorithms.reconstruction.halves import reconstruct_halves
from napari_spem.algorithms.reconstruction.sections import Sections
from napari_spem.algorithms.reconstruction.symmetry import point_group
from napari_spem.algorithms.refinement.gold_standard import Refiner
from napari_spem.data import Particles, Volume
from napari_spem.kinds import outputs
from napari_spem.results import Reconstruction
from napari_spem.runtime.progress import Progress, silent
from napari_spem.steps.assign import (
    SEARCH_HANDS_ON,
    SEARCH_SUGGESTS,
    PoseSearchRun,
    SearchParameters,
    enough_for_a_map,
    reference_for,
)
from napari_spem.steps.declaration import MASK, PARTICLES, REFERENCE, Step
from napari_spem.steps.parameters import option
from napari_spem.steps.poses import HALF_LABEL, second_half
from napari_spem.steps.postprocess import BFactor, finish_maps, mask_on_grid, sharpen_again
from napari_spem.steps.references import SORZANO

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


class Refinement(PoseSearchRun[Reconstruction]):
    """A refinement of independent halves, whose map so far can be had at any time."""

    def __init__(
        self,
        particles: Particles,
        parameters: RefineParameters,
        reference: Volume,
        mask: Volume | None = None,
    ) -> None:
        self.prepared = prepared = parameters.open(enough_for_a_map(particles))
        start = parameters.initial_resolution or parameters.diameter / 6
        self._first_radius = max(prepared.source.box_px * prepared.pixel_size / start, 2)
        self._b_factor, self._mask = parameters.b_factor, mask
        if mask:  # so that a bad one is refused now, not after the last iteration
            mask_on_grid(mask, prepared.pixel_size, prepared.source.box_px)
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
        prepared = self.prepared
        shared = prepared.source.box_px * prepared.pixel_size / (self._first_radius + _FILTER_EDGE)
        particles = self.particles(**{HALF_LABEL: self._second + 1})
        sections = Sections(
            prepared.source, self.state.poses, FourierSamples(prepared.source.box_px)
        )
        maps = reconstruct_halves(sections, self._second, self._group, progress=progress)
        return finish_maps(particles, maps, prepared.pixel_size, self._mask, self._b_factor, shared)


STEP = Step(
    "refine",
    RefineParameters,
    (PARTICLES, REFERENCE, MASK),
    outputs.REFINED_MAPS,
    Refinement,
    title="Refine",
    doing="Refining",
    heading="Refined map",
    folder="refined",
    swept_first=("diameter",),
    cheap=("b_factor", "mask"),
    adjust=sharpen_again,
    suggests=SEARCH_SUGGESTS,
    hands_on=SEARCH_HANDS_ON,
    doc=f"""
    Returns
    -------
    Reconstruction
        The map and its halves, their FSC and resolution in Å, and the particles with their poses.
    {SORZANO}
    Examples
    --------
    >>> particles = spem.simulate_particles(specimen="asymmetric", count=60, box=24, snr=2)
    >>> truth = spem.simulate_map(specimen="asymmetric")
    >>> refined = spem.refine(particles, truth, diameter=260)
    >>> bool(spem.compare(refined.filtered, truth).correlation.iloc[0] > 0.9)
    True
    """,
)
