"""Two halves of the particles, each refined against its own map (Scheres and Chen 2012)."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from enum import IntEnum
from functools import partial

import numpy as np

from napari_spem.algorithms.alignment.source import ParticleSource
from napari_spem.algorithms.assignment.assigner import Assignment, Iteration
from napari_spem.algorithms.assignment.candidates import Candidates, Limits
from napari_spem.algorithms.assignment.continuous import GaussNewtonLevel
from napari_spem.algorithms.assignment.matcher import (
    Matcher,
    OriginEstimate,
    PoseSearch,
    levels_up_to,
)
from napari_spem.algorithms.assignment.sampling import coarse_cycles
from napari_spem.algorithms.conventions import Poses
from napari_spem.algorithms.maps.resolution import GOLD_STANDARD
from napari_spem.algorithms.maps.shells import Shells, crossing
from napari_spem.algorithms.reconstruction.backprojector import BackProjector
from napari_spem.algorithms.reconstruction.direct import invert, sum_sections
from napari_spem.algorithms.reconstruction.fourier_samples import FourierSamples
from napari_spem.algorithms.reconstruction.projector import Projector
from napari_spem.algorithms.reconstruction.sections import Sections
from napari_spem.algorithms.reconstruction.symmetry import angles_between
from napari_spem.algorithms.refinement.folds import random_folds, reassign_in_folds
from napari_spem.algorithms.refinement.mask import particle_mask
from napari_spem.runtime.progress import Progress, part_of, silent

_FOLDS = 4
_SAMPLE = 6000
_MOST_ITERATIONS = 12  # of one phase
_JUMP_DEG = 10
_DOUBTFUL = 0.85  # of the upper quartile of the scores


class Phase(IntEnum):
    ROUGH = 0  # a sample of the particles, searched everywhere
    THOROUGH = 1  # all of them, and those that fit badly on a finer grid
    LOCAL = 2  # all of them, from where they lie
    FINISHED = 3


_LEAST_GAIN = {Phase.ROUGH: 0.03, Phase.THOROUGH: np.inf, Phase.LOCAL: 0.004}


@dataclass
class State(Assignment):
    """All that an iteration needs of the last, so that a run can be saved and resumed."""

    radius: float  # cycles per box that the maps reach
    history: np.ndarray  # the mean score after each iteration of this phase
    phase: int = Phase.ROUGH
    number: int = 0


class Refiner:
    """Refine poses and map in turn, on two independent halves of the particles [1]_.

    Run `iterate` from `first_state`, or from a saved state. Each iteration gives the poses, a map
    to look at and, after the first, the FSC of the halves.

    Parameters
    ----------
    source : ParticleSource
        The n particles and their CTFs.
    reference : (box, box, box) ndarray
        The first map, on the particles' grid.
    first_radius : float
        The frequency to which it is low-pass filtered, in cycles per box.
    group : (g, 3, 3) ndarray
        The point group's rotations.
    second_half : (n,) ndarray of bool
        True for the particles of the second half.
    limits : Limits
        How far each particle may shift and turn from its present pose.
    seed : int, optional
        Seed of the random draws.

    References
    ----------
    .. [1] S. H. W. Scheres and S. Chen, "Prevention of overfitting in cryo-EM structure
           determination", Nature Methods 9:853–854, 2012.
    """

    def __init__(
        self,
        source: ParticleSource,
        reference: np.ndarray,
        first_radius: float,
        group: np.ndarray,
        second_half: np.ndarray,
        limits: Limits,
        seed: int = 0,
    ) -> None:
        self._source, self._reference, self._first_radius = source, reference, first_radius
        self._group, self._second_half, self._limits, self._seed = group, second_half, limits, seed
        self._matcher = Matcher(source, group)
        self._sample = np.sort(np.random.default_rng(seed).permutation(source.count)[:_SAMPLE])

    def first_state(self) -> State:
        given = vars(Assignment.before(self._limits.centres))
        return State(**given, radius=self._first_radius, history=np.empty(0))

    def iterate(self, state: State, progress: Progress = silent) -> Iterator[Iteration]:
        """Resume from `state`, and yield a new one after each iteration until it has finished."""
        while state.phase != Phase.FINISHED:
            before, state = state, deepcopy(state)
            start, stop = (_share_done(state.phase, len(state.history) + it) for it in (0, 1))
            step = self._iterate_once if state.number else self._start
            volume, fsc = step(state, part_of(progress, start, stop))
            self._decide(state)
            known, note = before.assigned, f"Iteration {state.number}"
            moves = angles_between(before.matrices[known], state.matrices[known], self._group)
            if moves.size:
                note += f": {np.mean(moves > _JUMP_DEG):.0%} changed view"
            yield Iteration(state, volume, fsc, note)

    def _start(self, state: State, progress: Progress) -> tuple[np.ndarray, None]:
        box, shells = self._source.box_px, Shells(self._source.box_px)
        volume = shells.filtered(self._reference, shells.low_pass(self._first_radius))
        volume *= particle_mask(self._source, box)
        self._assign(state, Projector.of(volume), self._sample, progress)
        return volume, None

    def _iterate_once(self, state: State, progress: Progress) -> tuple[np.ndarray, np.ndarray]:
        fourier_samples = FourierSamples(
            self._source.box_px, np.ceil(min(2 * state.radius, state.radius + 20))
        )
        sections = Sections(self._source, state.poses, fourier_samples)
        assigned, rng = state.assigned, np.random.default_rng([self._seed, state.number])
        halves = ~self._second_half, self._second_half
        sums = [
            sum_sections(sections, np.flatnonzero(half & assigned), part_of(progress, 0, 0))
            for half in halves
        ]
        shells, mask = Shells(box := sums[0].grid.box_px), particle_mask(self._source, box)
        first, second = (invert(each, self._group) * mask for each in sums)
        fsc = shells.correlation(first, second)
        state.radius = max(crossing(fsc, GOLD_STANDARD), 4)
        # A half map's Wiener filter is its FSC.
        gains = np.maximum(fsc, GOLD_STANDARD) * shells.low_pass(state.radius + 1)

        def assign(others: BackProjector, fold: np.ndarray, share: Progress) -> None:
            reference = shells.filtered(invert(others, self._group), gains) * mask
            self._assign(state, Projector.of(reference), fold, share)

        for number, (half, own) in enumerate(zip(halves, sums, strict=True)):
            share = part_of(progress, number / 2, (number + 1) / 2)
            if state.phase != Phase.ROUGH and len(rest := np.flatnonzero(half & ~assigned)):
                assign(own, rest, part_of(share, 0, 0.5))
                own.add(sections.terms(rest))
                share = part_of(share, 0.5, 1)
            folds = random_folds(np.flatnonzero(half & state.assigned), _FOLDS, rng)
            reassign_in_folds(sections, own, folds, assign, share)
        return shells.filtered(first + second, gains**0.5) / 2, fsc

    def _assign(
        self, state: State, projector: Projector, indices: np.ndarray, progress: Progress
    ) -> None:
        matcher, poses = self._matcher, state.poses
        last, usual = state.radius + 2, coarse_cycles(self._group)
        resolved = last * self._source.diameter_px / self._source.box_px

        def everywhere(affordable: float, estimate: OriginEstimate | None = None) -> PoseSearch:
            cycles = round(max(min(affordable, resolved), 6))
            coarse = matcher.coarse(projector, cycles, estimate=estimate)
            return matcher.with_gauss_newton(
                projector,
                lambda rows, limits: coarse(rows, limits).joined(poses[rows]),
                levels_up_to(matcher.sampling(cycles).radius, last),
            )

        scores = state.scores[indices]
        if np.isnan(scores).all():
            searches = [(indices, everywhere(usual, matcher.locating(projector)))]
        elif state.phase == Phase.ROUGH:
            present = OriginEstimate(lambda rows, _: state.origins_px[rows], 0)
            searches = [(indices, everywhere(usual, present))]
        else:
            doubtful = (state.phase == Phase.THOROUGH) & (
                scores < _DOUBTFUL * np.percentile(scores, 75)
            )
            nearby = matcher.with_gauss_newton(
                projector, partial(_present, poses), [GaussNewtonLevel(last, 3, 1)]
            )
            searches = [(indices[~doubtful], nearby)]
            searches += [(indices[doubtful], everywhere(1.1 * usual))] if doubtful.any() else []
        for rows, search in searches:
            state.update(matcher, search, rows, self._limits, progress)

    def _decide(self, state: State) -> None:
        state.number += 1
        state.history = history = np.append(state.history, np.nanmean(state.scores))
        least_gain = _LEAST_GAIN[Phase(state.phase)]
        converged = len(history) > 1 and history[-1] < (1 + least_gain) * history[-2]
        if converged or np.isinf(least_gain) or len(history) == _MOST_ITERATIONS:
            state.phase, state.history = state.phase + 1, history[-1:]


def _present(poses: Poses, indices: np.ndarray, _: Limits) -> Candidates:
    return Candidates(poses[indices, None], np.zeros((len(indices), 1)))


def _share_done(phase: int, iterations: int) -> float:
    """The share of the run that is done.

    A phase's length is not known ahead, so each iteration does a share of what is left.
    """
    start, stop = (0, 0.55, 0.8, 1)[phase : phase + 2]
    return stop - (stop - start) * 0.7**iterations
