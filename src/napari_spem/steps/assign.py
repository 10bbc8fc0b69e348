"""Find each particle's pose against a map."""

from typing import Annotated

import numpy as np

from napari_spem.algorithms.assignment.assigner import Assigner
from napari_spem.algorithms.assignment.candidates import Limits
from napari_spem.algorithms.assignment.matcher import Method
from napari_spem.algorithms.fourier import zoom_about_centre
from napari_spem.algorithms.maps.shells import Shells
from napari_spem.algorithms.reconstruction.projector import Projector
from napari_spem.algorithms.reconstruction.symmetry import point_group, symmetry_of
from napari_spem.algorithms.refinement.mask import particle_mask
from napari_spem.data import Particles, Volume
from napari_spem.errors import InputError
from napari_spem.kinds import outputs
from napari_spem.results import SCORE_LABEL
from napari_spem.runtime.progress import Progress, silent
from napari_spem.steps import suggestions
from napari_spem.steps.declaration import PARTICLES, REFERENCE, Step
from napari_spem.steps.iterating import IterativeRun, Result
from napari_spem.steps.parameters import option
from napari_spem.steps.poses import Symmetry, given_poses, on_grid, open_for_3d, with_poses
from napari_spem.steps.references import SORZANO
from napari_spem.steps.stacks import AligningParameters, PreparedParticles

_CHECKED_PX, _LEAST_SYMMETRY = 48, 0.6
_FEWEST_PARTICLES_FOR_A_MAP = 40
# What the steps that search for poses take from earlier ones, and hand on.
SEARCH_SUGGESTS = {"diameter": suggestions.mask_diameter} | suggestions.handed_on("symmetry")
SEARCH_HANDS_ON = {"diameter": "mask_diameter", "symmetry": "symmetry"}


class SearchParameters(AligningParameters):
    symmetry: Symmetry = "C1"
    max_shift: Annotated[
        float | None,
        option(
            "Largest shift (Å)",
            "How far a particle may move from its origin, in Å; a fifth of the diameter if unset.",
            ge=0,
            le=1e4,
        ),
    ] = None

    def open(self, particles: Particles) -> PreparedParticles:
        return open_for_3d(particles, self.pixel_size, self.diameter, self.gpu)

    def limits(self, prepared: PreparedParticles, angle_deg: float | None = None) -> Limits:
        shift = self.diameter / 5 if self.max_shift is None else self.max_shift
        if shift > self.diameter / 2:
            raise InputError(f"a shift of {shift:g} Å is more than half the diameter")
        return Limits(
            given_poses(prepared, angle_deg is not None), shift / prepared.pixel_size, angle_deg
        )


class AssignParameters(SearchParameters):
    method: Annotated[
        Method,
        option(
            "Method",
            "continuous climbs to the exact best pose. The others search grids, comparing "
            "projections, Radon transforms or wavelets.",
            basic=True,
        ),
    ] = "continuous"
    max_angle: Annotated[
        float | None,
        option(
            "Largest turn (°)",
            "How far a particle may turn from its present pose, in degrees; any if unset.",
            ge=0,
            le=180,
        ),
    ] = None
    step: Annotated[
        float,
        option(
            "Angular step (°)",
            "Of the finest grid, in degrees.",
            when="method=projection|radon|wavelet",
            ge=0.1,
            le=10,
        ),
    ] = 2.0
    resolution: Annotated[
        float | None,
        option("Resolution (Å)", "Finer detail of the map is not used, in Å.", gt=0, le=1e4),
    ] = None


class PoseSearchRun(IterativeRun[Result]):
    """A run whose state is an `Assignment`."""

    prepared: PreparedParticles

    @property
    def has_result(self) -> bool:
        return bool(self.state.assigned.all())

    def particles(self, **columns: np.ndarray) -> Particles:
        scores = {SCORE_LABEL: self.state.scores.round(3)}
        return with_poses(self.prepared, self.state.poses, **scores, **columns)


class PoseAssignment(PoseSearchRun[Particles]):
    """One search of every particle against a map."""

    def __init__(
        self, particles: Particles, parameters: AssignParameters, reference: Volume
    ) -> None:
        self.prepared = prepared = parameters.open(particles)
        limits, box = parameters.limits(prepared, parameters.max_angle), prepared.source.box_px
        volume, radius = reference_for(prepared, reference, parameters.symmetry), box / 2
        if parameters.resolution:
            radius, shells = max(box * prepared.pixel_size / parameters.resolution, 2), Shells(box)
            volume = shells.filtered(volume, shells.low_pass(radius))
        volume *= particle_mask(prepared.source, box)
        group, how = point_group(parameters.symmetry), (parameters.method, parameters.step)
        super().__init__(Assigner(prepared.source, volume, radius + 2, group, limits, *how))

    def result(self, progress: Progress = silent) -> Particles:
        return self.particles()


def reference_for(prepared: PreparedParticles, reference: Volume, symmetry: str) -> np.ndarray:
    """On the particles' grid, with its solvent at zero."""
    source, group = prepared.source, point_group(symmetry)
    solvent = float(np.median(np.asarray(reference.pixels[0], np.float32)))
    volume = on_grid(reference, prepared.pixel_size, source.box_px, solvent)
    if len(group) > 1:
        size = min(source.box_px, _CHECKED_PX)
        small = zoom_about_centre(volume, size / source.box_px, size) * particle_mask(source, size)
        if symmetry_of(Projector.of(small), group, size / 4) < _LEAST_SYMMETRY:
            raise InputError(
                f"{reference.name}: does not have {symmetry} symmetry about RELION's axes; "
                f"align it, or make a first map with --symmetry {symmetry}"
            )
    return volume


def enough_for_a_map(particles: Particles) -> Particles:
    if len(particles) < _FEWEST_PARTICLES_FOR_A_MAP:
        raise InputError(f"{particles.name}: {len(particles)} particles are too few for a map")
    return particles


STEP = Step(
    "assign",
    AssignParameters,
    (PARTICLES, REFERENCE),
    outputs.POSES,
    PoseAssignment,
    title="Assign",
    doing="Assigning",
    heading="Assigned poses",
    folder="assigned",
    swept_first=("method",),
    suggests=SEARCH_SUGGESTS,
    hands_on=SEARCH_HANDS_ON,
    doc=f"""
    Returns
    -------
    Particles
        With the angles, in degrees, and origins, in Å, at which each best matches `reference`.
    {SORZANO}
    Examples
    --------
    >>> particles = spem.simulate_particles(specimen="asymmetric", count=60, box=24, snr=2)
    >>> truth = spem.simulate_map(specimen="asymmetric")
    >>> posed = spem.assign(particles, truth, diameter=260)
    >>> bool((posed.table.rlnAngleTilt - particles.table.rlnAngleTilt).abs().median() < 5)
    True
    """,
)
