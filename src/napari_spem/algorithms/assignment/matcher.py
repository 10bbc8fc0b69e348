"""A coarse search of every allowed pose, then a fine one round the best few."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.special import softmax

from napari_spem.algorithms.alignment.search import shift_grid
from napari_spem.algorithms.alignment.source import ParticleSource
from napari_spem.algorithms.assignment.candidates import Candidates, Limits
from napari_spem.algorithms.assignment.continuous import ContinuousSearch, GaussNewtonLevel
from napari_spem.algorithms.assignment.directions import turn_grid
from napari_spem.algorithms.assignment.exhaustive import PoseLibrary, ViewLibrary
from napari_spem.algorithms.assignment.nearby import search_nearby
from napari_spem.algorithms.assignment.sampling import Sampling
from napari_spem.algorithms.assignment.spaces import ProjectionSpace, RadonSpace, WaveletSpace
from napari_spem.algorithms.conventions import Poses
from napari_spem.algorithms.reconstruction.projector import Projector
from napari_spem.runtime.cache import SharedCache
from napari_spem.runtime.device import CPU
from napari_spem.runtime.parallel import in_tasks, parallel_map
from napari_spem.runtime.progress import Progress, silent

Method = Literal["projection", "radon", "wavelet", "continuous"]
# (indices, their limits) -> their poses, the best first
PoseSearch = Callable[[np.ndarray, Limits], Candidates]
_SPACES = {"radon": RadonSpace, "wavelet": WaveletSpace}
_LOCATING_CYCLES = 6
_USUAL_SHIFT = 0.09  # of the diameter
_CUBE = 3**0.5  # the radius, in steps, that takes in a point's 26 neighbours
STARTS = 8
_PARTICLES_PER_TASK = 128
_WORTH_SENDING = 250  # particles, to other machines


@dataclass(frozen=True)
class OriginEstimate:
    """Rough origins of particles, so that only the shifts near them need be tried."""

    origins_px: Callable[[np.ndarray, Limits], np.ndarray]  # (indices, their limits) -> (n, 2)
    error_px: float


class Matcher:
    """A builder of pose searches, which keeps the particles' noise as the map changes."""

    def __init__(self, source: ParticleSource, group: np.ndarray) -> None:
        self._device, self._group, self._cache = source.device, group, SharedCache()
        # Only the search of every view repays the way to a GPU and back.
        self.source = replace(source, device=CPU)

    def sampling(self, cycles: float) -> Sampling:
        return self._cache.get(cycles, lambda: Sampling(self.source, cycles, self._group))

    def coarse(
        self,
        projector: Projector,
        cycles: float,
        method: Method = "projection",
        estimate: OriginEstimate | None = None,
    ) -> PoseSearch:
        """A search of every allowed pose, on the grid for `cycles` across the particle."""
        sampling = self.sampling(cycles)
        space = _SPACES.get(method, ProjectionSpace)(sampling.workspace, projector)
        cache = SharedCache()  # a search near given angles needs no library

        def library() -> PoseLibrary | ViewLibrary:
            if method in _SPACES:
                return PoseLibrary(space, sampling.views_deg, sampling.step_deg)
            return ViewLibrary(space, sampling.views_deg, self._device)

        def search(indices: np.ndarray, limits: Limits) -> Candidates:
            observations, present = sampling.workspace.observe(indices), limits.centres
            centres, shifts = present.origins_px, sampling.shifts_px(limits.shift_px)
            if limits.angle_deg is not None:
                turns = turn_grid(limits.angle_deg, sampling.step_deg)
                found = search_nearby(space, observations, present[:, None], turns, shifts, limits)
                return found.joined(present)
            if estimate and limits.shift_px > 1.2 * estimate.error_px:
                centres = limits.clip_origins(estimate.origins_px(indices, limits)[:, None])[:, 0]
                shifts = sampling.shifts_px(max(estimate.error_px, 1.1 * sampling.step_px))
            found = cache.get("library", library).search(observations, centres, shifts, STARTS)
            allowed = Poses(found.poses.matrices, limits.clip_origins(found.poses.origins_px))
            return Candidates(allowed, found.scores).best(STARTS)

        return search

    def locating(self, projector: Projector, method: Method = "projection") -> OriginEstimate:
        """Estimate origins by the posterior mean of a rougher search, at a tenth of the cost."""
        search = self.coarse(projector, _LOCATING_CYCLES, method)
        usual_px = _USUAL_SHIFT * self.source.diameter_px

        def origins_px(indices: np.ndarray, limits: Limits) -> np.ndarray:
            found = search(indices, limits)
            moves = found.poses.origins_px - limits.centres.origins_px[:, None]
            # Half the log likelihood, because so coarse a grid misses much of each peak.
            log_weights = found.scores**2 / 4 - (moves**2).sum(2) / (2 * usual_px**2)
            return (softmax(log_weights, 1)[:, :, None] * found.poses.origins_px).sum(1)

        return OriginEstimate(origins_px, usual_px)

    def finer_grids(
        self,
        projector: Projector,
        coarse: PoseSearch,
        cycles: float,
        method: Method,
        step_deg: float,
    ) -> PoseSearch:
        """A search that follows `coarse` with grids that halve down to `step_deg`."""
        first, fine = self.sampling(cycles), self.sampling(2 * cycles)
        space = _SPACES.get(method, ProjectionSpace)(fine.workspace, projector)
        halvings = max(1, int(np.ceil(np.log2(first.step_deg / step_deg))))

        def search(indices: np.ndarray, limits: Limits) -> Candidates:
            found, observations = coarse(indices, limits).best(3), fine.workspace.observe(indices)
            for share in 0.5 ** np.arange(1, halvings + 1):
                angle, shift = share * first.step_deg, share * first.step_px
                turns, shifts = turn_grid(_CUBE * angle, angle), shift_grid(_CUBE * shift, shift)
                nearby = search_nearby(space, observations, found.poses, turns, shifts, limits)
                found = nearby.best(1)
            return found

        return search

    def with_gauss_newton(
        self, projector: Projector, starts: PoseSearch, levels: list[GaussNewtonLevel]
    ) -> PoseSearch:
        """A search that refines each pose of `starts` by Gauss–Newton steps."""
        search = self._cache.get("continuous", lambda: ContinuousSearch(self.source))
        return lambda indices, limits: search.optimise(
            projector, indices, starts(indices, limits).poses, levels, limits
        )

    def run(
        self, search: PoseSearch, indices: np.ndarray, limits: Limits, progress: Progress = silent
    ) -> Candidates:
        """The best pose of each of those particles. `limits` are those of all the particles."""
        size = min(_PARTICLES_PER_TASK, len(self.source.blocks(indices)[0]))
        tasks = in_tasks(indices, size * self._device.batch)
        each = self._device.distributed_map if len(indices) >= _WORTH_SENDING else parallel_map
        best: list[Candidates] = []
        for found in each(lambda task: search(task, limits[task]), tasks):
            progress(len(best), len(tasks))
            best.append(Candidates(found.poses[:, 0], found.scores[:, 0]))
        matrices = np.concatenate([it.poses.matrices for it in best])
        origins_px = np.concatenate([it.poses.origins_px for it in best])
        return Candidates(Poses(matrices, origins_px), np.concatenate([it.scores for it in best]))


def levels_up_to(first: float, last: float) -> list[GaussNewtonLevel]:
    """The levels from many rough starts at `first` cycles per box to one pose at `last`."""
    return [
        GaussNewtonLevel(min(1.2 * first, last), 1, 4),
        GaussNewtonLevel(min(2 * first, last), 2, 1),
        GaussNewtonLevel(last, 3, 1),
    ]
