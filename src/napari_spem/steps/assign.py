"""Find each particle's pose against a map."""

from typing import Annotated

import numpy as np

from napari_spem.algorithms.assignment.assigner import Assigner, Assignment
from napari_spem.algorithms.assignment.candidates import Limits
from napari_spem.algorithms.assignment.matcher import Method
from napari_spem.algorithms.maps.shells import Shells
from napari_spem.algorithms.progress import Progress, silent
from napari_spem.algorithms.reconstruction.symmetry import point_group
from napari_spem.algorithms.refinement.mask import particle_mask
from napari_spem.data import Particles, Volume
from napari_spem.errors import InputError
from napari_spem.steps.iterating import Iterating
from napari_spem.steps.parameters import option
from napari_spem.steps.poses import Symmetry, given_poses, on_grid, open_for_3d, with_poses
from napari_spem.steps.stacks import Posed, StackParameters

SCORE_LABEL = "spemMatchScore"


class SearchParameters(StackParameters):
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

    def limits(self, posed: Posed, angle_deg: float | None = None) -> Limits:
        shift = self.diameter / 5 if self.max_shift is None else self.max_shift
        if shift > self.diameter / 2:
            raise InputError(f"a shift of {shift:g} Å is more than half the diameter")
        return Limits(
            given_poses(posed, angle_deg is not None), shift / posed.pixel_size, angle_deg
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


class AssignRun(Iterating[Particles]):
    def __init__(
        self, particles: Particles, parameters: AssignParameters, reference: Volume
    ) -> None:
        self.posed = posed = open_for_3d(particles, parameters.pixel_size, parameters.diameter)
        limits, box = parameters.limits(posed, parameters.max_angle), posed.source.box_px
        volume, radius = reference_for(posed, reference), box / 2
        if parameters.resolution:
            radius, shells = max(box * posed.pixel_size / parameters.resolution, 2), Shells(box)
            volume = shells.filtered(volume, shells.low_pass(radius))
        self.volume = volume * particle_mask(posed.source, box)
        group, how = point_group(parameters.symmetry), (parameters.method, parameters.step)
        super().__init__(Assigner(posed.source, self.volume, radius + 2, group, limits, *how))

    def result(self, progress: Progress = silent) -> Particles:
        return assigned_particles(self.posed, self.state)


def reference_for(posed: Posed, reference: Volume) -> np.ndarray:
    """On the particles' grid, with its solvent at zero."""
    level = np.median(np.asarray(reference.pixels[0], np.float32))
    levelled = Volume(np.asarray(reference.pixels) - level, reference.pixel_size, reference.name)
    return on_grid(levelled, posed.pixel_size, posed.source.box_px)


def assigned_particles(posed: Posed, state: Assignment, **columns: np.ndarray) -> Particles:
    if not state.assigned.all():
        raise InputError("stopped before every particle had a pose")
    return with_poses(posed, state.poses, **{SCORE_LABEL: state.scores.round(3)}, **columns)
