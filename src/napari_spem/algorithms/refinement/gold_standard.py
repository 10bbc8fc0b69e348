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
from napari_spem.algorithms.assignment.matcher import Guess, Matcher, PoseSearch, levels_up_to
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
    """All that an iteration needs of the last, so a run can be saved and carried on."""

    radius: float  # cycles per box that the maps reach
    history: np.ndarray  # the mean score after each iteration of this phase
    phase: int = Phase.ROUGH
    number: int = 0


class Refiner:
    """`reference` is on the particles' grid; only its first `first_radius` shells are used."""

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
        """Carry on from `state`, yielding a new one after each iteration until it has finished."""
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
        disc = FourierSamples(
            self._source.box_px, np.ceil(min(2 * state.radius, state.radius + 20))
        )
        sections = Sections(self._source, state.poses, disc)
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

        def everywhere(affordable: float, guess: Guess | None = None) -> PoseSearch:
            cycles = round(max(min(affordable, resolved), 6))
            coarse = matcher.coarse(projector, cycles, guess=guess)
            return matcher.with_gauss_newton(
                projector,
                lambda rows, limits: coarse(rows, limits).joined(poses[rows]),
                levels_up_to(matcher.sampling(cycles).radius, last),
            )

        scores = state.scores[indices]
        if np.isnan(scores).all():
            jobs = [(indices, everywhere(usual, matcher.locating(projector)))]
        elif state.phase == Phase.ROUGH:
            jobs = [(indices, everywhere(usual, Guess(lambda rows, _: state.origins_px[rows], 0)))]
        else:
            doubtful = (state.phase == Phase.THOROUGH) & (
                scores < _DOUBTFUL * np.percentile(scores, 75)
            )
            nearby = matcher.with_gauss_newton(
                projector, partial(_present, poses), [GaussNewtonLevel(last, 3, 1)]
            )
            jobs = [(indices[~doubtful], nearby)]
            jobs += [(indices[doubtful], everywhere(1.1 * usual))] if doubtful.any() else []
        for rows, stage in jobs:
            state.update(matcher, stage, rows, self._limits, progress)

    def _decide(self, state: State) -> None:
        state.number += 1
        state.history = history = np.append(state.history, np.nanmean(state.scores))
        least_gain = _LEAST_GAIN[Phase(state.phase)]
        level = len(history) > 1 and history[-1] < (1 + least_gain) * history[-2]
        if level or np.isinf(least_gain) or len(history) == _MOST_ITERATIONS:
            state.phase, state.history = state.phase + 1, history[-1:]


def _present(poses: Poses, indices: np.ndarray, _: Limits) -> Candidates:
    return Candidates(poses[indices, None], np.zeros((len(indices), 1)))


def _share_done(phase: int, iterations: int) -> float:
    """No one knows how many iterations a phase will take, so each does a share of what is left."""
    start, stop = (0, 0.55, 0.8, 1)[phase : phase + 2]
    return stop - (stop - start) * 0.7**iterations
