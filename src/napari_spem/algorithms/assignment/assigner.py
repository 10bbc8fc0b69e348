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
    matrices: np.ndarray
    origins_px: np.ndarray
    scores: np.ndarray  # (n,) NaN for a particle not yet assigned

    @classmethod
    def before(cls, poses: Poses) -> "Assignment":
        given = deepcopy(poses)
        return cls(given.matrices, given.origins_px, np.full(len(given.matrices), np.nan))

    @property
    def poses(self) -> Poses:
        """Changing them changes this."""
        return Poses(self.matrices, self.origins_px)

    @property
    def assigned(self) -> np.ndarray:
        return np.isfinite(self.scores)

    def update(
        self,
        matcher: Matcher,
        stage: PoseSearch,
        rows: np.ndarray,
        limits: Limits,
        progress: Progress,
    ) -> None:
        if len(rows):
            found = matcher.run(stage, rows, limits, progress)
            self.poses[rows], self.scores[rows] = found.poses, found.scores


@dataclass(frozen=True)
class Iteration:
    state: Assignment  # from which the run can carry on
    # To look at: as wide in Å as the particles' box, and often in fewer voxels.
    volume: np.ndarray
    fsc: np.ndarray | None = None
    note: str = ""


@dataclass(frozen=True)
class Assigner:
    """`reference` is on the particles' grid, and holds nothing beyond `radius` cycles per box."""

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
        stage = self._stage(matcher, Projector.of(self.reference))
        while len(rows := np.flatnonzero(~state.assigned)[:_PARTICLES_PER_PART]):
            state, done = deepcopy(state), int(state.assigned.sum())
            share = part_of(progress, done / count, (done + len(rows)) / count)
            state.update(matcher, stage, rows, self.limits, share)
            yield Iteration(state, self.reference, note=f"{done + len(rows):,} of {count:,}")

    def _stage(self, matcher: Matcher, projector: Projector) -> PoseSearch:
        # There is no second chance here, so the grid is finer than in refinement.
        cycles = round(1.2 * coarse_cycles(self.group))
        guess = matcher.locating(projector, self.method) if self.limits.angle_deg is None else None
        coarse = matcher.coarse(projector, cycles, self.method, guess)
        if self.method != "continuous":
            return matcher.finer_grids(projector, coarse, cycles, self.method, self.step_deg)
        levels = levels_up_to(matcher.sampling(cycles).radius, self.radius)
        return matcher.with_gauss_newton(projector, coarse, levels)
