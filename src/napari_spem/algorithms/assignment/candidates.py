"""The few poses that a particle may still have, and the limits on them."""

from dataclasses import dataclass

import numpy as np

from napari_spem.algorithms.conventions import Poses


@dataclass(frozen=True)
class Candidates:
    """The poses that each particle may still have, with their scores."""

    poses: Poses  # (n, kept, ...), with origins in the source's pixels
    # (n, kept) inner product with the projection of unit length, in standard deviations of noise.
    # No grey scale enters it, and half its square is the log likelihood at the best scale.
    scores: np.ndarray

    def best(self, kept: int) -> "Candidates":
        """Keep each particle's `kept` best, the highest first."""
        order = np.argsort(-self.scores, 1, kind="stable")[:, :kept]
        index = np.arange(len(order))[:, None], order
        return Candidates(self.poses[index], self.scores[index])

    def joined(self, poses: Poses) -> "Candidates":
        """Add one pose for each particle, from (n, ...), with no score yet."""
        matrices = np.concatenate([self.poses.matrices, poses.matrices[:, None]], 1)
        origins_px = np.concatenate([self.poses.origins_px, poses.origins_px[:, None]], 1)
        return Candidates(Poses(matrices, origins_px), np.pad(self.scores, [(0, 0), (0, 1)]))


@dataclass(frozen=True)
class Limits:
    """The largest shift and turn of each particle from its pose in `centres`."""

    centres: Poses
    shift_px: float
    angle_deg: float | None = None  # None for any

    def __getitem__(self, index: np.ndarray | slice) -> "Limits":
        return Limits(self.centres[index], self.shift_px, self.angle_deg)

    def allow_origins(self, origins_px: np.ndarray) -> np.ndarray:
        """The (n, m) mask of the (n, m, 2) origins that are allowed."""
        moves = origins_px - self.centres.origins_px[:, None]
        return np.hypot(moves[..., 0], moves[..., 1]) <= self.shift_px + 1e-3

    def clip_origins(self, origins_px: np.ndarray) -> np.ndarray:
        """Move (n, m, 2) origins to the nearest that are allowed."""
        moves = origins_px - self.centres.origins_px[:, None]
        lengths = np.linalg.norm(moves, axis=2, keepdims=True) + 1e-9
        return origins_px - moves * np.maximum(1 - self.shift_px / lengths, 0)

    def allow_matrices(self, matrices: np.ndarray) -> np.ndarray:
        """The (n, m) mask of the (n, m, 3, 3) rotations that are allowed."""
        if self.angle_deg is None:
            return np.ones(matrices.shape[:2], bool)
        traces = np.einsum("nmij,nij->nm", matrices, self.centres.matrices)
        return traces >= 1 + 2 * np.cos(np.radians(self.angle_deg)) - 1e-5
