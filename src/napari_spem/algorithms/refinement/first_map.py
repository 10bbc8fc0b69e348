"""A first map from random poses, by stochastic expectation–maximisation from several starts.

Each particle's pose is drawn from its posterior. Taking the best one instead builds noise into the
map, and most starts then never leave it.
"""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass

import numpy as np

from napari_spem.algorithms.alignment.source import ParticleSource
from napari_spem.algorithms.assignment.assigner import Assigner, Assignment, Iteration
from napari_spem.algorithms.assignment.candidates import Candidates, Limits
from napari_spem.algorithms.assignment.matcher import (
    STARTS,
    Matcher,
    OriginEstimate,
    PoseSearch,
    levels_up_to,
)
from napari_spem.algorithms.conventions import Poses, euler_to_matrices, random_angles
from napari_spem.algorithms.maps.shells import Shells
from napari_spem.algorithms.reconstruction.backprojector import BackProjector
from napari_spem.algorithms.reconstruction.direct import invert, sum_sections
from napari_spem.algorithms.reconstruction.fourier_samples import FourierSamples
from napari_spem.algorithms.reconstruction.projector import Projector
from napari_spem.algorithms.reconstruction.sections import Sections
from napari_spem.algorithms.reconstruction.symmetry import angles_between
from napari_spem.algorithms.refinement.folds import random_folds, reassign_in_folds
from napari_spem.algorithms.refinement.mask import particle_mask
from napari_spem.runtime.progress import Progress, part_of, silent

SEARCH_CYCLES, FINAL_CYCLES = 7, 11  # across the particle
_SAMPLE, _FOLDS = 1400, 6
_DRAWS, _POLISHES = 45, 3  # iterations of one start
_COMPARED = 200  # particles
_AGREEMENT = 0.6


@dataclass
class State(Assignment):
    """The progress of a search for a first map.

    Its poses are those of the present start, and in the end those against the best map.
    """

    best_volume: np.ndarray
    best_score: float
    solutions: np.ndarray  # (finished starts, sample, 3, 3) their poses
    start: int = 0
    number: int = 0  # of iterations within the start
    confirmed: bool = False
    searching: bool = True


class FirstMap:
    """Find a first map from random poses, by stochastic expectation–maximisation.

    It starts afresh until two starts agree, then assigns every particle against the best map. Run
    `iterate` from `first_state`, or from a saved state.

    Parameters
    ----------
    source : ParticleSource
        The n particles and their CTFs.
    group : (g, 3, 3) ndarray
        The point group's rotations.
    limits : Limits
        How far each particle may shift from its present origin.
    starts : int
        The most starts to make.
    seed : int, optional
        Seed of the random draws.
    """

    def __init__(
        self, source: ParticleSource, group: np.ndarray, limits: Limits, starts: int, seed: int = 0
    ) -> None:
        self._source, self._group, self._limits = source, group, limits
        self._starts, self._seed, self._matcher = starts, seed, Matcher(source, group)
        self._sample = np.sort(np.random.default_rng(seed).permutation(source.count)[:_SAMPLE])

    def first_state(self) -> State:
        given = vars(Assignment.before(self._limits.centres))
        none = np.empty((0, len(self._sample), 3, 3))
        return State(**given, best_volume=np.empty(0), best_score=-np.inf, solutions=none)

    def iterate(self, state: State, progress: Progress = silent) -> Iterator[Iteration]:
        """Resume from `state`, and yield a new one after each iteration until it has finished."""
        while state.searching:
            state = deepcopy(state)
            # It usually takes two or three starts.
            share = 0.8 * (1 - 0.6 ** (state.start + state.number / (_DRAWS + _POLISHES)))
            volume = self._iterate_once(state, part_of(progress, share, share))
            note = f"Start {state.start + 1}, iteration {state.number}"
            if state.number == _DRAWS + _POLISHES:
                self._end_start(state, volume)
            yield Iteration(state, volume, note=note)
        radius = self._radius(FINAL_CYCLES)
        final = Assigner(self._source, state.best_volume, radius, self._group, self._limits)
        yield from final.iterate(state, part_of(progress, 0.8, 1))

    def _iterate_once(self, state: State, progress: Progress) -> np.ndarray:
        sample, rng = self._sample, np.random.default_rng([self._seed, state.start, state.number])
        if not state.number:
            state.poses[sample] = self._limits.centres[sample]
            state.matrices[sample] = euler_to_matrices(random_angles(len(sample), rng))
        drawing = state.number < _DRAWS
        radius = self._radius(SEARCH_CYCLES if drawing else FINAL_CYCLES)
        sections = Sections(
            self._source, state.poses, FourierSamples(self._source.box_px, np.ceil(radius + 2))
        )
        sums = sum_sections(sections, sample, progress)
        shells, mask = Shells(box := sums.grid.box_px), particle_mask(self._source, box)
        gumbel_noise = rng.gumbel(size=(len(sample), STARTS))

        def reference(sums: BackProjector) -> np.ndarray:
            volume = shells.filtered(invert(sums, self._group), shells.low_pass(radius)) * mask
            # Some particles emerge sooner with positivity and some without, so starts take turns.
            return volume.clip(0) if drawing and state.start % 2 else volume

        def assign(others: BackProjector, fold: np.ndarray, share: Progress) -> None:
            projector = Projector.of(reference(others))
            search = (
                self._drawing(projector, state.poses, gumbel_noise)
                if drawing
                else self._best(projector, state.poses)
            )
            state.update(self._matcher, search, fold, self._limits, share)

        reassign_in_folds(sections, sums, random_folds(sample, _FOLDS, rng), assign, progress)
        state.number += 1
        return reference(sums)

    def _drawing(self, projector: Projector, poses: Poses, gumbel_noise: np.ndarray) -> PoseSearch:
        def halfway(rows: np.ndarray, limits: Limits) -> np.ndarray:
            return (poses.origins_px[rows] + limits.centres.origins_px) / 2  # keeps the map centred

        search = self._matcher.coarse(projector, SEARCH_CYCLES, estimate=OriginEstimate(halfway, 0))

        def draw(rows: np.ndarray, limits: Limits) -> Candidates:
            found = search(rows, limits)
            # The highest log likelihood after Gumbel noise is a draw from the posterior.
            own = gumbel_noise[np.searchsorted(self._sample, rows), : found.scores.shape[1]]
            return Candidates(found.poses, found.scores * abs(found.scores) / 2 + own).best(1)

        return draw

    def _best(self, projector: Projector, poses: Poses) -> PoseSearch:
        cycles = SEARCH_CYCLES + 2
        estimate = OriginEstimate(lambda rows, _: poses.origins_px[rows], 0)
        levels = levels_up_to(self._radius(cycles), self._radius(FINAL_CYCLES))
        return self._matcher.with_gauss_newton(
            projector, self._matcher.coarse(projector, cycles, estimate=estimate), levels
        )

    def _end_start(self, state: State, volume: np.ndarray) -> None:
        scores, matrices = state.scores[self._sample], state.matrices[self._sample]
        clearest = np.argsort(scores)[-_COMPARED:]
        # The angles between particles depend on neither the map's orientation nor its hand.
        own, *others = (self._pair_angles(it[clearest]) for it in (matrices, *state.solutions))
        agrees = any(np.corrcoef(own, other)[0, 1] > _AGREEMENT for other in others)
        if best := scores.mean() > state.best_score:
            state.best_volume, state.best_score = volume, float(scores.mean())
        state.confirmed = bool(agrees and (best or scores.mean() > 0.99 * state.best_score))
        state.solutions = np.concatenate([state.solutions, matrices[None]])
        state.start, state.number, state.scores[:] = state.start + 1, 0, np.nan
        state.searching = not state.confirmed and state.start < self._starts

    def _pair_angles(self, matrices: np.ndarray) -> np.ndarray:
        first, second = np.triu_indices(len(matrices), 1)
        return angles_between(matrices[first], matrices[second], self._group)

    def _radius(self, cycles: float) -> float:
        return min(cycles / self._source.diameter_px, 0.5) * self._source.box_px
