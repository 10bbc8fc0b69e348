"""Poses off any grid, by Gauss–Newton steps on central sections (Jonić et al. 2005)."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from napari_spem.algorithms.alignment.source import ParticleSource
from napari_spem.algorithms.assignment.candidates import Candidates, Limits
from napari_spem.algorithms.conventions import Poses
from napari_spem.algorithms.fourier import unit_phases
from napari_spem.algorithms.reconstruction.fourier_samples import FourierSamples
from napari_spem.algorithms.reconstruction.projector import Projector
from napari_spem.runtime.parallel import parallel_map

_NOISE_SAMPLE = 600
_SAMPLES_PER_BATCH = 48_000  # their slopes stay in the cache
_DAMPING = 0.02
_LONGEST_STEP = 0.35  # in periods of the highest frequency, at the particle's edge


@dataclass(frozen=True)
class GaussNewtonLevel:
    """Steps at one resolution, after which only the best poses go on."""

    radius: float  # cycles per box
    steps: int
    kept: int


@dataclass(frozen=True)
class _Whitened:
    values: np.ndarray  # (n, samples)
    ctf: np.ndarray


class ContinuousSearch:
    """A local search of three angles and two shifts, for the best whitened correlation."""

    def __init__(self, source: ParticleSource) -> None:
        self._source, self._fourier_samples = source, FourierSamples(source.box_px)
        sample = source.sample(_NOISE_SAMPLE)
        powers = parallel_map(lambda it: (abs(self._read(it)) ** 2).sum(0), source.blocks(sample))
        noise = self._fourier_samples.shell_means(np.sum(list(powers), 0) / len(sample))
        self._whitening = np.sqrt(2 / np.maximum(noise, 1e-3 * noise.max())).astype(np.float32)
        self._whitening[0] = 0  # the mean says nothing of the pose

    def optimise(
        self,
        projector: Projector,
        indices: np.ndarray,
        poses: Poses,
        levels: list[GaussNewtonLevel],
        limits: Limits,
    ) -> Candidates:
        """Refine each of the (n, starts) poses of those particles, a level at a time."""
        fourier_samples = self._fourier_samples
        count = fourier_samples.count_below(max(level.radius for level in levels))
        whitening = self._whitening[fourier_samples.shells[:count]]
        ctf = self._source.ctf(indices, *fourier_samples.frequencies[..., :count])[:, 0]
        block = _Whitened(self._read(indices)[:, :count] * whitening, ctf * whitening)
        for level in levels:
            found = self._optimise_level(projector, block, poses, level, limits).best(level.kept)
            poses = found.poses
        return found

    def _read(self, indices: np.ndarray) -> np.ndarray:
        """Read (n, samples) out to Nyquist, with each image at unit variance."""
        images = self._source.read(indices)
        values = self._fourier_samples.images_to_samples(images, np.zeros((1, 2)))
        parts = values.view(np.float32)
        return values / np.sqrt(np.einsum("ns,ns->n", parts, parts) / values.shape[1])[:, None]

    def _optimise_level(
        self,
        projector: Projector,
        block: _Whitened,
        start: Poses,
        level: GaussNewtonLevel,
        limits: Limits,
    ) -> Candidates:
        best = Poses(start.matrices.astype(np.float32), start.origins_px.astype(np.float32))
        scores, steps = self._evaluate(projector, block, best, level.radius)
        for _ in range(level.steps):
            turns = Rotation.from_rotvec(steps[..., :3].reshape(-1, 3)).as_matrix()
            turns = turns.astype(np.float32).reshape(best.matrices.shape)
            # Refusing the whole step for its shift would stop the angles from improving too.
            origins_px = limits.clip_origins(best.origins_px + steps[..., 3:]).astype(np.float32)
            trial = Poses(best.matrices @ turns.swapaxes(2, 3), origins_px)
            tried, further = self._evaluate(projector, block, trial, level.radius)
            better = limits.allow_matrices(trial.matrices) & (tried > scores)
            best[better], scores[better] = trial[better], tried[better]
            steps = np.where(better[..., None], further, steps * np.float32(0.4))
        return Candidates(best, scores)

    def _evaluate(
        self, projector: Projector, block: _Whitened, poses: Poses, radius: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Score (n, m) poses, and propose (n, m, 5) steps: a turn in radians, then a shift."""
        shape, box = poses.matrices.shape[:2], self._source.box_px
        k = self._fourier_samples.k[: self._fourier_samples.count_below(radius)]
        matrices, origins = poses.matrices.reshape(-1, 3, 3), poses.origins_px.reshape(-1, 2)
        rows, size = np.repeat(np.arange(shape[0]), shape[1]), -(-_SAMPLES_PER_BATCH // len(k))
        terms, normal = np.empty((size, 7, len(k)), np.complex64), np.empty((len(rows), 6, 7))
        ramps = k.T * np.float32(-2 * np.pi / box)
        for start in range(0, len(rows), size):
            batch = slice(start, start + size)
            own, part = (rows[batch], slice(len(k))), terms[: len(rows[batch])]
            projector.sections_with_slopes(matrices[batch], k, block.ctf[own], part)
            np.multiply(block.values[own], unit_phases(origins[batch] @ ramps), out=part[:, 6])
            real = part.view(np.float32)
            normal[batch] = real[:, :6] @ real.swapaxes(1, 2)

        gram, products = normal[:, :, :6], normal[:, :, 6]
        length = np.sqrt(gram[:, 0, 0]) + 1e-30
        scores = products[:, 0] / length
        scale = np.maximum(scores, 1) / length
        residual = products - scale[:, None] * gram[:, 0]
        diagonal = np.einsum("nii->ni", gram)
        # A round particle's angles would be left open, so each is damped by their mean.
        diagonal[:, 1:4] += _DAMPING * diagonal[:, 1:4].mean(1, keepdims=True)
        diagonal += 1e-6 * diagonal.max(1, keepdims=True) + 1e-30
        steps = np.linalg.solve(gram, residual[:, :, None])[:, 1:, 0] / scale[:, None]
        steps[:, 3:] *= box * projector.grid.cells_per_cycle / (2 * np.pi)
        reach_px = np.linalg.norm(steps * ([self._source.diameter_px / 2] * 3 + [1, 1]), axis=1)
        steps /= np.maximum(1, reach_px / (_LONGEST_STEP * box / radius))[:, None]
        return scores.reshape(shape), steps.astype(np.float32).reshape(*shape, 5)
