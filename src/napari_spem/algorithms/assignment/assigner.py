"""Every particle against one map, a part at a time."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass

import numpy as np

from napari_spem.algorithms.alignment.source import ParticleSource
from napari_spem.algorithms.assignment.candidates import Limits
from napari_spem.algorithms.assignment.matcher import Matcher, Method, PoseSearch, levels_up_to
from napari_spem.algorithms.assignment.sampling import coarse_cycles
from napari_spem.algorithms.conventions import Poses
from napari_spem.algorithms.reconstruction.projector import Projector
from napari_spem.runtime.progress import Progress, part_of, silent

_PARTICLES_PER_PART = 4000


@dataclass
class Assignment:
    """The (n, 3, 3) rotations, (n, 2) origins and (n,) scores found so far."""

    matrices: np.ndarray
    origins_px: np.ndarray
    scores: np.ndarray  # (n,) NaN for a particle not yet assigned

    @classmethod
    def before(cls, poses: Poses) -> "Assignment":
        given = deepcopy(poses)
        return cls(given.matrices, given.origins_px, np.full(len(given.matrices), np.nan))

    @property
    def poses(self) -> Poses:
        """The poses, as a view: changing them changes the assignment."""
        return Poses(self.matrices, self.origins_px)

    @property
    def assigned(self) -> np.ndarray:
        return np.isfinite(self.scores)

    def update(
        self,
        matcher: Matcher,
        search: PoseSearch,
        rows: np.ndarray,
        limits: Limits,
        progress: Progress,
    ) -> None:
        if len(rows):
            found = matcher.run(search, rows, limits, progress)
            self.poses[rows], self.scores[rows] = found.poses, found.scores


@dataclass(frozen=True)
class Iteration:
    state: Assignment  # from which the run can resume
    # To look at: as wide in Å as the particles' box, and often in fewer voxels.
    volume: np.ndarray
    fsc: np.ndarray | None = None
    note: str = ""


@dataclass(frozen=True)
class Assigner:
    """Find the pose at which each particle best matches a map.

    Every method begins with a coarse grid. Run `iterate` from `first_state`, or from a saved state;
    each iteration assigns more of the particles.

    Parameters
    ----------
    source : ParticleSource
        The n particles and their CTFs.
    reference : (box, box, box) ndarray
        The map, on the particles' grid.
    radius : float
        The frequency beyond which the map holds nothing, in cycles per box.
    group : (g, 3, 3) ndarray
        The point group's rotations.
    limits : Limits
        How far each particle may shift and turn from its present pose.
    method : {"continuous", "projection", "radon", "wavelet"}, optional
        Gauss–Newton steps on central sections [1]_; or finer grids that compare projections [2]_,
        Radon transforms [3]_ or wavelet coefficients [4]_.
    step_deg : float, optional
        The largest angular step that the finest grid may have, in degrees. "continuous" does not
        use it.

    References
    ----------
    .. [1] S. Jonić et al., "Spline-based image-to-volume registration for three-dimensional
           electron microscopy", Ultramicroscopy 103:303–317, 2005.
    .. [2] P. A. Penczek, R. A. Grassucci and J. Frank, "The ribosome at improved resolution: new
           techniques for merging and orientation refinement in 3D cryo-electron microscopy of
           biological particles", Ultramicroscopy 53:251–270, 1994.
    .. [3] M. Radermacher, "Three-dimensional reconstruction from random projections: orientational
           alignment via Radon transforms", Ultramicroscopy 53:121–136, 1994.
    .. [4] C. O. S. Sorzano et al., "A multiresolution approach to orientation assignment in 3D
           electron microscopy of single particles", Journal of Structural Biology 146:381–392,
           2004.
    """

    source: ParticleSource
    reference: np.ndarray
    radius: float
    group: np.ndarray
    limits: Limits
    method: Method = "continuous"
    step_deg: float = 2.0

    def first_state(self) -> Assignment:
        return Assignment.before(self.limits.centres)

    def iterate(self, state: Assignment, progress: Progress = silent) -> Iterator[Iteration]:
        matcher, count = Matcher(self.source, self.group), self.source.count
        search = self._pose_search(matcher, Projector.of(self.reference))
        while len(rows := np.flatnonzero(~state.assigned)[:_PARTICLES_PER_PART]):
            state, done = deepcopy(state), int(state.assigned.sum())
            share = part_of(progress, done / count, (done + len(rows)) / count)
            state.update(matcher, search, rows, self.limits, share)
            yield Iteration(state, self.reference, note=f"{done + len(rows):,} of {count:,}")

    def _pose_search(self, matcher: Matcher, projector: Projector) -> PoseSearch:
        # There is no second chance here, so the grid is finer than in refinement.
        cycles = round(1.2 * coarse_cycles(self.group))
        everywhere = self.limits.angle_deg is None
        estimate = matcher.locating(projector, self.method) if everywhere else None
        coarse = matcher.coarse(projector, cycles, self.method, estimate)
        if self.method != "continuous":
            return matcher.finer_grids(projector, coarse, cycles, self.method, self.step_deg)
        levels = levels_up_to(matcher.sampling(cycles).radius, self.radius)
        return matcher.with_gauss_newton(projector, coarse, levels)
