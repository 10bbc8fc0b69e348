"""Multi-reference alignment from no reference (Sorzano et al., eqs. 12 and 17).

Particles are dealt into groups, and each group is compared with the averages of the others. An
image that met its own noise in a reference would stay where it is, and no view would emerge.
"""

from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from functools import partial

import numpy as np

from napari_spem.algorithms.alignment.averages import (
    centres_of_mass,
    make_references,
    sum_by_label,
    to_images,
)
from napari_spem.algorithms.alignment.observations import Observations, PolarWorkspace
from napari_spem.algorithms.alignment.reference_frame import to_image_frame
from napari_spem.algorithms.alignment.search import Expectation, Search, shift_grid
from napari_spem.algorithms.alignment.source import ParticleSource
from napari_spem.algorithms.alignment.splitting import pairs_to_split, upper_half
from napari_spem.runtime.device import to_device
from napari_spem.runtime.parallel import parallel_map, repeatable
from napari_spem.runtime.progress import Progress, part_of, silent

GROUPS = 4
_IMAGES_PER_TASK = 192
_SPLIT_EVERY = 2
_PATIENCE = 6  # iterations
_WIDEST_USUAL_PX = 5.5
_QUIET_ENDING = 3  # iterations after the last split


@dataclass(frozen=True)
class SchedulePhase:
    """The resolution, shift grid and length of one phase of a classification."""

    max_frequency: float  # cycles per working pixel
    step_px: float  # between shifts
    most_iterations: int
    finds_views: bool  # on a sample of the particles, refilling classes
    local: bool = False  # near each particle's last shift
    # Faint references grow much faster under best matches, exaggerated contrast and some noise.
    greedy: bool = False


SCHEDULE = (
    SchedulePhase(0.22, 1.9, 24, finds_views=True, greedy=True),
    SchedulePhase(0.3, 1.45, 24, finds_views=True),
    SchedulePhase(0.3, 1.45, 1, finds_views=False),
    SchedulePhase(0.45, 0.7, 2, finds_views=False, local=True),
)


@dataclass
class State:
    """All that an iteration needs of the last, so that a run can be saved and resumed."""

    labels: np.ndarray  # (n,) from 0; -1 for a particle not yet classified
    psi_deg: np.ndarray
    origin_px: np.ndarray  # (n, 2) in the source's pixels
    sums: np.ndarray  # (groups, classes, rings, harmonics); empty at the start of a phase
    weights: np.ndarray  # (groups, classes, rings)
    likelihoods: np.ndarray  # mean log likelihood ratio of each iteration of this phase
    shift_variance: float  # of the Gaussian prior, in working pixels²
    phase: int = 0
    last_split: int = -_QUIET_ENDING

    @property
    def finished(self) -> bool:
        return self.phase == len(SCHEDULE)


@dataclass(frozen=True)
class Iteration:
    state: State
    references: np.ndarray  # (classes, working box, working box), to look at


@dataclass(frozen=True)
class _Shifts:
    centres_px: np.ndarray  # (n, 2) in the source's pixels, about which each particle is searched
    px: np.ndarray  # (shifts, 2)
    log_prior: np.ndarray


@dataclass(frozen=True)
class _Comparison:
    """The expectation step for some particles, and the CTF² that each class gains by it."""

    workspace: PolarWorkspace
    search: Search
    power: np.ndarray  # (classes, rings) of the references
    shifts: _Shifts
    observe: Callable[[np.ndarray], Observations]
    # A reference's length does not change with its pose, so its best inner product is also its
    # best correlation index.
    best_only: bool

    def __call__(self, indices: np.ndarray) -> tuple[Expectation, np.ndarray]:
        observations, rings = self.observe(indices), self.workspace.rings
        centres_px = self.shifts.centres_px[indices] / self.workspace.scale
        priors = observations.weights @ self.power.T / -2, self.shifts.log_prior

        def expect(samples: np.ndarray) -> Expectation:
            if centres_px.any():
                samples = samples * rings.shift_phases(to_device(centres_px, like=samples))
            harmonics = rings.samples_to_harmonics(samples)
            return self.search.expect(harmonics, *priors, best_only=self.best_only)

        step = self.workspace.device.run(expect, observations.samples)
        return step, step.memberships.T @ observations.weights


class Classifier:
    """Sort particles into aligned classes from no reference, by maximum likelihood.

    One class is the alignment of [1]_, and several are its multi-reference form [2]_. With several,
    the first phase takes only each image's best pose. Run `iterate` from `first_state`, or from a
    saved state.

    Parameters
    ----------
    source : ParticleSource
        The n particles and their CTFs.
    classes : int
        The number of classes.
    centres_px : (n, 2) ndarray
        The origins about which shifts are searched, as (x, y) in the source's pixels.
    likelihood : bool, optional
        If false, each image takes its best correlation index (eq. 12 of [3]_), and shifts have no
        prior.
    seed : int, optional
        Seed of the random draws.

    References
    ----------
    .. [1] F. J. Sigworth, "A maximum-likelihood approach to single-particle image refinement",
           Journal of Structural Biology 122:328–339, 1998.
    .. [2] S. H. W. Scheres et al., "Maximum-likelihood multi-reference refinement for electron
           microscopy images", Journal of Molecular Biology 348:139–149, 2005.
    .. [3] C. O. S. Sorzano, R. Marabini, A. Pascual-Montano, S. H. W. Scheres and J. M. Carazo,
           "Optimization problems in electron microscopy of single particles", Annals of Operations
           Research 148:133–165, 2006.
    """

    def __init__(
        self,
        source: ParticleSource,
        classes: int,
        centres_px: np.ndarray,
        likelihood: bool = True,
        seed: int = 0,
    ) -> None:
        self._source, self._classes, self._centres_px = source, classes, centres_px
        self._likelihood, self._seed = likelihood, seed
        order = np.random.default_rng(seed).permutation(source.count)
        self._sample = np.sort(order[: max(3000, 100 * classes)])
        self._group = np.argsort(order) % GROUPS

    def first_state(self) -> State:
        """A state with random classes at random angles."""
        rng, count = np.random.default_rng([self._seed, 1]), self._source.count
        labels, nothing = np.full(count, -1), np.empty(0)
        labels[self._sample] = rng.permutation(len(self._sample)) % self._classes
        poses = rng.uniform(0, 360, count), self._centres_px.copy()
        return State(labels, *poses, nothing, nothing, nothing, shift_variance=4.0)

    def iterate(self, state: State, progress: Progress = silent) -> Iterator[Iteration]:
        """Resume from `state`, and yield a new one after each iteration until it has finished."""
        while not state.finished:
            phase = SCHEDULE[state.phase]
            workspace, number = PolarWorkspace(self._source, phase.max_frequency), state.phase
            indices = self._sample if phase.finds_views else np.arange(self._source.count)
            # The sample stays in memory; all the particles may not fit.
            resident = workspace.observe(self._sample)
            while state.phase == number:
                state = deepcopy(state)
                share = (number + len(state.likelihoods) / phase.most_iterations) / len(SCHEDULE)
                report = part_of(progress, share, share)
                # Outside the pool too, or the last digits would depend on the BLAS threads.
                with repeatable():
                    if not state.sums.size:
                        self._sum_sample(state, workspace, resident, report)
                    self._iterate_once(state, workspace, indices, resident, report)
                    references = make_references(workspace, state.sums.sum(0), state.weights.sum(0))
                    self._decide(state, phase, workspace, resident, references)
                yield Iteration(state, to_images(workspace, references))

    def _iterate_once(
        self,
        state: State,
        workspace: PolarWorkspace,
        indices: np.ndarray,
        resident: Observations,
        progress: Progress,
    ) -> None:
        phase = SCHEDULE[state.phase]
        rng = np.random.default_rng([self._seed, state.phase, len(state.likelihoods)])
        likelihood = squared_shift = 0.0
        for group in range(GROUPS):
            others = np.arange(GROUPS) != group
            sums, weights = state.sums[others].sum(0), state.weights[others].sum(0)
            references = make_references(workspace, sums, weights, 0.15 * phase.greedy)
            references *= 1.3 if phase.greedy else 1
            shifts = self._shifts(state, phase, rng)
            compare = _Comparison(
                workspace,
                workspace.device.run(
                    partial(Search, workspace.rings, shifts_px=shifts.px), references
                ),
                (np.abs(references) ** 2).sum(2),
                shifts,
                self._observer(workspace, resident, len(indices)),
                best_only=not self._likelihood or (phase.greedy and self._classes > 1),
            )
            members = indices[self._group[indices] == group]
            tasks = workspace.device.tasks(members, _IMAGES_PER_TASK)
            state.sums[group], state.weights[group] = 0, 0
            # The sample is in this machine's memory.
            run = parallel_map if phase.finds_views else workspace.device.distributed_map
            for task, (step, weights) in zip(tasks, run(compare, tasks), strict=True):
                progress(0, 1)
                state.labels[task], state.psi_deg[task] = step.poses.reference, step.poses.psi_deg
                state.origin_px[task] = (
                    shifts.centres_px[task] + step.poses.origin_px * workspace.scale
                )
                state.sums[group] += step.sums
                state.weights[group] += weights
                likelihood += float(step.poses.score.sum())
                squared_shift += step.squared_shift_px
        state.likelihoods = np.append(state.likelihoods, likelihood / len(indices))
        if self._likelihood and shifts.centres_px is self._centres_px:
            # The grid cuts off the prior's tails, which would shrink it a little each time.
            state.shift_variance = float(np.clip(1.1 * squared_shift / len(indices) / 2, 1.5, 7))

    def _observer(
        self, workspace: PolarWorkspace, resident: Observations, count: int
    ) -> Callable[[np.ndarray], Observations]:
        if count > len(self._sample):
            return workspace.observe
        return lambda indices: resident[np.searchsorted(self._sample, indices)]

    def _shifts(self, state: State, phase: SchedulePhase, rng: np.random.Generator) -> _Shifts:
        radius_px = (2.3 if phase.greedy else 3.0) * state.shift_variance**0.5
        # Badly centred picks would make every iteration slow, so most then look only nearby.
        nearby = (
            radius_px > _WIDEST_USUAL_PX and phase.finds_views and len(state.likelihoods) % 4 > 0
        )
        if phase.local or nearby:
            px = shift_grid((1 if phase.local else 1.8) * phase.step_px, phase.step_px)
            return _Shifts(state.origin_px.copy(), px, np.zeros(len(px), np.float32))
        px = shift_grid(max(radius_px, 2 * phase.step_px), phase.step_px)
        # A grid that moves lets each particle try the shifts between its points.
        px += (rng.uniform(-0.5, 0.5, 2) * phase.step_px * phase.finds_views).astype(np.float32)
        precision = np.float32(self._likelihood / state.shift_variance)
        return _Shifts(self._centres_px, px, (px**2).sum(1) * precision / -2)

    def _decide(
        self,
        state: State,
        phase: SchedulePhase,
        workspace: PolarWorkspace,
        resident: Observations,
        references: np.ndarray,
    ) -> None:
        """Split classes, go on, or end the phase."""
        history, done = state.likelihoods, len(state.likelihoods)
        counts = np.bincount(state.labels[self._sample], minlength=self._classes)
        # Real views are not equally common, so splitting stops once it no longer pays.
        stale = done > _PATIENCE and history[-4:].max() < 1.003 * history[:-_PATIENCE].max()
        may_split = (
            phase.finds_views and not stale and done <= phase.most_iterations - _QUIET_ENDING
        )
        pairs = pairs_to_split(counts) if may_split else []
        if pairs and done % _SPLIT_EVERY == 0:
            self._split(state, workspace, resident, pairs)
            state.last_split = done
        converged = done > 3 and history[-1] - history[-4:-1].mean() < 0.01 * abs(history[-1])
        if done == phase.most_iterations or (
            converged and not pairs and done >= state.last_split + _QUIET_ENDING
        ):
            state.phase += 1
            state.last_split, state.likelihoods = -_QUIET_ENDING, np.empty(0)
            if state.finished:
                centres = centres_of_mass(
                    workspace.rings, references, 0.08 * workspace.radius_px, workspace.mask
                )
                state.origin_px -= (
                    to_image_frame(centres[state.labels], state.psi_deg) * workspace.scale
                )
            elif SCHEDULE[state.phase].max_frequency != phase.max_frequency:
                state.sums = np.empty(0)

    def _split(
        self,
        state: State,
        workspace: PolarWorkspace,
        resident: Observations,
        pairs: list[tuple[int, int]],
    ) -> None:
        def halve(pair: tuple[int, int]) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
            rows = np.flatnonzero(state.labels[self._sample] == pair[1])
            members, observations = self._sample[rows], resident[rows]
            aligned = workspace.align_to_reference(
                observations, state.psi_deg[members], state.origin_px[members]
            )
            upper = upper_half(workspace, aligned, observations)
            return (
                members,
                upper,
                *sum_by_label(aligned, observations, 2 * self._group[members] + upper, 2 * GROUPS),
            )

        for pair, (members, upper, sums, weights) in zip(
            pairs, list(parallel_map(halve, pairs)), strict=True
        ):
            state.labels[members] = np.take(pair, upper.astype(int))
            state.sums[:, pair] = sums.reshape(GROUPS, 2, *sums.shape[1:])
            state.weights[:, pair] = weights.reshape(GROUPS, 2, -1)

    def _sum_sample(
        self, state: State, workspace: PolarWorkspace, resident: Observations, progress: Progress
    ) -> None:
        """Start a phase's sums from the sample's best poses."""

        def add(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            members, observations = self._sample[rows], resident[rows]
            aligned = workspace.align_to_reference(
                observations, state.psi_deg[members], state.origin_px[members]
            )
            cells = self._group[members] * self._classes + state.labels[members]
            return sum_by_label(aligned, observations, cells, GROUPS * self._classes)

        progress(0, 1)
        blocks = np.array_split(np.arange(len(self._sample)), 8)
        sums, weights = (np.sum(part, 0) for part in zip(*parallel_map(add, blocks), strict=True))
        state.sums = sums.reshape(GROUPS, self._classes, *sums.shape[1:])
        state.weights = weights.reshape(GROUPS, self._classes, -1)
