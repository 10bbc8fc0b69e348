"""RELION's angles. docs/files.md states every convention."""

import numpy as np
from scipy.spatial.transform import Rotation


def euler_to_matrices(angles_deg: np.ndarray) -> np.ndarray:
    """(n, 3) as rot, tilt, psi -> (n, 3, 3) from the map's (x, y, z) to the image's."""
    return Rotation.from_euler("ZYZ", angles_deg, degrees=True).inv().as_matrix()


def random_angles(count: int, rng: np.random.Generator) -> np.ndarray:
    """(count, 3) rot, tilt and psi in degrees, uniform over all rotations."""
    rot, psi = rng.uniform(-180, 180, (2, count))
    return np.stack([rot, np.degrees(np.arccos(rng.uniform(-1, 1, count))), psi], 1)
