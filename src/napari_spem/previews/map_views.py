"""A 3D step's result, or its latest iteration, reduced to what is shown of it."""

from dataclasses import dataclass, field, replace

import numpy as np

from napari_spem.algorithms.assignment.assigner import Iteration
from napari_spem.algorithms.conventions import Poses
from napari_spem.algorithms.fourier import zoom_about_centre
from napari_spem.algorithms.maps import display
from napari_spem.algorithms.reconstruction.symmetry import point_group
from napari_spem.data import Particles, Volume
from napari_spem.results import FSC_LABELS, InitialModel, Reconstruction, SharpenedMap
from napari_spem.steps.poses import given_poses
from napari_spem.steps.stacks import PreparedParticles

PAIRS = 5
_SMOOTH_PX, _PROJECTED_PX = 96, 64


@dataclass(frozen=True)
class MapView:
    volume: Volume
    contour: float
    mesh: display.Mesh
    views: np.ndarray | None = None  # from `view_counts`, where there are particles
    pairs: np.ndarray | None = None  # from `matched_pairs`
    curves: dict[str, np.ndarray] = field(default_factory=dict)  # FSCs, a value for each shell
    note: str = ""


def view_of_iteration(prepared: PreparedParticles, iteration: Iteration, symmetry: str) -> MapView:
    state, volume, box = iteration.state, iteration.volume, prepared.source.box_px
    size = max(len(volume), min(box, _SMOOTH_PX))
    shown = Volume(
        zoom_about_centre(volume, size / len(volume), size), prepared.pixel_size * box / size
    )
    view = _view(prepared, state.poses, np.flatnonzero(state.assigned), shown, symmetry)
    curves = {} if iteration.fsc is None else {"masked": iteration.fsc}
    return replace(view, curves=curves, note=iteration.note)


def view_of_result(result: SharpenedMap | InitialModel, symmetry: str) -> MapView:
    if isinstance(result, Reconstruction | InitialModel):
        view = view_of_particles(result.particles, result.filtered, symmetry)
    else:
        view = _view_of_map(result.filtered)
    if isinstance(result, SharpenedMap):
        curves = {it: result.fsc[FSC_LABELS[it]].to_numpy() for it in ("corrected", "unmasked")}
        view = replace(view, curves=curves)
    return replace(view, note=result.summary[0].upper() + result.summary[1:])


def view_of_particles(particles: Particles, volume: Volume, symmetry: str) -> MapView:
    """`volume` is on the particles' grid."""
    prepared = PreparedParticles(particles, None, None)
    return _view(prepared, given_poses(prepared, True), np.arange(len(particles)), volume, symmetry)


def _view(
    prepared: PreparedParticles, poses: Poses, rows: np.ndarray, volume: Volume, symmetry: str
) -> MapView:
    voxels, shown = np.array(volume.pixels), rows[:: max(1, len(rows) // PAIRS)][:PAIRS]
    size = min(len(voxels), _PROJECTED_PX)
    small = zoom_about_centre(voxels, size / len(voxels), size)
    return replace(
        _view_of_map(replace(volume, pixels=voxels)),
        views=display.view_counts(poses.matrices[rows], point_group(symmetry)),
        pairs=display.matched_pairs(prepared.source, poses, shown, small),
        note=f"{len(rows):,} particles have poses",
    )


def _view_of_map(volume: Volume) -> MapView:
    voxels = np.asarray(volume.pixels)
    voxels = voxels if voxels.flags.writeable else voxels.copy()  # not a file that may be replaced
    level = display.contour_level(voxels)
    return MapView(replace(volume, pixels=voxels), level, display.surface(voxels, level))


def views_of(particles: Particles, symmetry: str) -> np.ndarray:
    """How many of the particles look from each direction, as `view_counts` gives it."""
    poses = given_poses(PreparedParticles(particles, None, None), True)
    return display.view_counts(poses.matrices, point_group(symmetry))
