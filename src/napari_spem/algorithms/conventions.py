"""RELION's angles. docs/files.md states every convention."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation


@dataclass(frozen=True)
class Poses:
    """The orientations and origins of particles. Both may have further leading axes."""

    matrices: np.ndarray  # (n, 3, 3) from the map's (x, y, z) to the image's
    origins_px: np.ndarray  # (n, 2) as (x, y); the particle sits at centre - origin

    def __getitem__(self, index: Any) -> "Poses":
        return Poses(self.matrices[index], self.origins_px[index])

    def __setitem__(self, index: Any, poses: "Poses") -> None:
        self.matrices[index], self.origins_px[index] = poses.matrices, poses.origins_px


def euler_to_matrices(angles_deg: np.ndarray) -> np.ndarray:
    """Turn (n, 3) rot, tilt and psi into (n, 3, 3) rotations of the map's axes to the image's."""
    return Rotation.from_euler("ZYZ", angles_deg, degrees=True).inv().as_matrix()


def matrices_to_euler(matrices: np.ndarray) -> np.ndarray:
    """The inverse of `euler_to_matrices`."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # at tilt 0 only rot + psi counts, and any split will do
        return Rotation.from_matrix(matrices).inv().as_euler("ZYZ", degrees=True)


def random_angles(count: int, rng: np.random.Generator) -> np.ndarray:
    """Draw (count, 3) rot, tilt and psi in degrees, uniformly over all rotations."""
    rot, psi = rng.uniform(-180, 180, (2, count))
    return np.stack([rot, np.degrees(np.arccos(rng.uniform(-1, 1, count))), psi], 1)
