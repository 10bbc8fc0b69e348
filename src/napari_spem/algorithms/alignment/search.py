"""Scoring every image against every reference at every shift and in-plane angle."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from napari_spem.algorithms.alignment.rings import Rings
from napari_spem.algorithms.interpolation import parabola_offset

_SCORES_PER_BLOCK = 2**17  # keeps a block's products in the cache


@dataclass(frozen=True)
class Poses:
    """Each image's best match, in RELION's convention: the particle sits at centre - origin."""

    reference: np.ndarray  # (n,) index
    psi_deg: np.ndarray  # (n,)
    origin_px: np.ndarray  # (n, 2) as (x, y)
    score: np.ndarray  # (n,)


@dataclass(frozen=True)
class Expectation:
    """One expectation step of multi-reference maximum likelihood (Sorzano et al., eq. 17)."""

    sums: np.ndarray  # harmonics (references, ...): the images, unposed and weighted by posterior
    counts: np.ndarray  # (references,) summed posteriors
    poses: Poses


def shift_grid(radius_px: float, step_px: float = 1.0) -> np.ndarray:
    """(shifts, 2): the points of a square lattice that lie within `radius_px` of zero."""
    reach = int(radius_px / step_px)
    lattice = (np.indices((2 * reach + 1,) * 2).reshape(2, -1).T - reach) * step_px
    return lattice[np.hypot(*lattice.T) <= radius_px].astype(np.float32)


class Search:
    """Inner products with `references` (harmonics) over `origins_px` and the rings' angles."""

    def __init__(self, rings: Rings, references: np.ndarray, origins_px: np.ndarray) -> None:
        self._rings, self._origins_px = rings, origins_px
        self._shape = (len(origins_px), len(references), rings.angle_count)
        self._unshift = rings.shift_phases(origins_px)
        # Real matrices, (harmonic, part, 2 * ring, reference), for image * conj(reference).
        parts = np.stack([references, references * np.complex64(1j)]).transpose(3, 0, 1, 2)
        self._references = np.ascontiguousarray(parts).view(np.float32).swapaxes(2, 3).copy()
        turns = rings.rotation_phases(np.arange(rings.angle_count) * 360 / rings.angle_count)
        self._harmonics_to_angles = np.ascontiguousarray(turns[:, 0].view(np.float32).T)

    def expect(self, samples: np.ndarray, log_prior: np.ndarray) -> Expectation:
        """Weigh each pose by `exp(inner product + log_prior)`, with a prior (origins, references).

        For a likelihood, divide the references by the noise variance, and take half of each one's
        inner product with its undivided self from `log_prior`.
        """
        orders, _, ring_parts, reference_count = self._references.shape
        sums = np.zeros((orders, 2, reference_count, ring_parts), np.float32)
        counts, poses = np.zeros(reference_count), []
        for shifted, scores in self._score_blocks(samples):
            scores += log_prior[:, :, None].astype(np.float32)
            poses.append(self._best(scores))
            scores -= poses[-1].score[:, None, None, None]
            # The floor keeps the weights clear of subnormal numbers, which are slow.
            weights = np.exp(np.maximum(scores, -30, out=scores), out=scores)
            weights /= weights.sum((1, 2, 3), keepdims=True)
            by_order = self._harmonics_to_angles @ weights.reshape(-1, self._shape[2]).T
            by_order = by_order.reshape(orders, 2, -1, reference_count)
            sums += by_order.swapaxes(2, 3) @ shifted
            counts += by_order[0, 0].sum(0)
        cosine, sine = sums.view(np.complex64).transpose(1, 2, 3, 0)
        columns = zip(*(vars(block).values() for block in poses), strict=True)
        return Expectation(
            cosine - np.complex64(1j) * sine, counts, Poses(*map(np.concatenate, columns))
        )

    def _score_blocks(self, samples: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Shifted images (harmonic, 1, n * origins, 2 * ring), and scores (n, *self._shape)."""
        block = max(1, _SCORES_PER_BLOCK // int(np.prod(self._shape)))
        for start in range(0, len(samples), block):
            unshifted = samples[start : start + block, None] * self._unshift
            harmonics = self._rings.samples_to_harmonics(unshifted).reshape(-1, *samples.shape[1:])
            shifted = np.ascontiguousarray(harmonics.transpose(2, 0, 1)).view(np.float32)[:, None]
            products = (shifted @ self._references).reshape(self._shape[2], -1)
            yield shifted, (products.T @ self._harmonics_to_angles).reshape(-1, *self._shape)

    def _best(self, scores: np.ndarray) -> Poses:
        best = scores.reshape(len(scores), -1).argmax(1)
        origin, reference, angle = np.unravel_index(best, self._shape)
        neighbours = (angle + np.array([[-1], [0], [1]])) % self._shape[2]
        around = scores[np.arange(len(scores)), origin, reference, neighbours]
        psi_deg = (angle + parabola_offset(*around)) * 360 / self._shape[2]
        return Poses(reference, psi_deg, self._origins_px[origin], around[1])


def undo_poses(rings: Rings, samples: np.ndarray, poses: Poses) -> np.ndarray:
    """Samples -> harmonics of the same images in their references' frames."""
    centred = rings.samples_to_harmonics(samples * rings.shift_phases(poses.origin_px))
    return centred * rings.rotation_phases(-poses.psi_deg)
