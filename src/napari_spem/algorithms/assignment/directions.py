"""Even grids of directions and of small turns."""

import numpy as np
from scipy.spatial.transform import Rotation

from napari_spem.algorithms.conventions import euler_to_matrices


class Directions:
    """Circles of latitude `step_deg` apart, with points as far apart along each."""

    def __init__(self, step_deg: float) -> None:
        self._step = np.radians(step_deg)
        circles = max(2, round(180 / step_deg))
        tilts = (np.arange(circles) + 0.5) * 180 / circles
        self._counts = np.ceil(2 * circles * np.sin(np.radians(tilts))).astype(int)
        self._starts = np.cumsum(self._counts) - self._counts
        rots = [(np.arange(count) + 0.5) * 360 / count - 180 for count in self._counts]
        self.angles_deg = np.stack([np.concatenate(rots), np.repeat(tilts, self._counts)], 1)
        self.matrices = with_psi(self.angles_deg, np.zeros(len(self.angles_deg)))

    def nearest(self, axes: np.ndarray) -> np.ndarray:
        """The (...) indices of the points whose patches hold (..., 3) unit vectors."""
        circles = len(self._counts)
        tilt = np.arccos(axes[..., 2].clip(-1, 1)) / np.pi
        circle = np.minimum((tilt * circles).astype(int), circles - 1)
        rot, counts = np.arctan2(axes[..., 1], axes[..., 0]) / (2 * np.pi), self._counts[circle]
        return self._starts[circle] + ((rot + 0.5) * counts).astype(int) % counts

    def unique_under(self, group: np.ndarray) -> np.ndarray:
        """The (views, 2) rot and tilt that cover one asymmetric unit of the point group."""
        # The unit is what lies nearer to one point than to that point's mates.
        mates = group @ np.array([0.36, 0.11, 0.9265])
        nearness = self.matrices[:, 2] @ mates.T
        apart = np.linalg.norm(mates - mates[0], axis=1)
        return self.angles_deg[(nearness[:, :1] + 0.3 * self._step * apart >= nearness).all(1)]


def with_psi(views_deg: np.ndarray, psi_deg: np.ndarray) -> np.ndarray:
    """Make float32 (n, 3, 3) rotations from (n, 2) rot and tilt, and (n,) psi."""
    return euler_to_matrices(np.c_[views_deg, psi_deg]).astype(np.float32)


def turn_grid(radius_deg: float, step_deg: float) -> np.ndarray:
    """A cubic lattice of (turns, 3, 3) rotations by at most `radius_deg`."""
    reach = int(radius_deg / step_deg + 1e-6)
    vectors = (np.indices((2 * reach + 1,) * 3).reshape(3, -1).T - reach) * step_deg
    within = np.linalg.norm(vectors, axis=1) <= radius_deg * 1.001
    return Rotation.from_rotvec(vectors[within], degrees=True).as_matrix().astype(np.float32)
