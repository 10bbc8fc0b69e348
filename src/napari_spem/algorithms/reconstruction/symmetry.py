"""Point groups, with their axes where RELION puts them."""

import re
from functools import cache

import numpy as np
from scipy.spatial.transform import Rotation

from napari_spem.algorithms.reconstruction.fourier_samples import FourierSamples
from napari_spem.algorithms.reconstruction.projector import Projector

HIGHEST_ORDER = 99
_SECTIONS_COMPARED = 200
KNOWN_GROUPS = f"Cn and Dn up to {HIGHEST_ORDER}, T, O, I, and I1 to I4"
_GOLDEN = (1 + 5**0.5) / 2
_X, _Z = (1, 0, 0), (0, 0, 1)
# Generators as (order, axis).
_POLYHEDRAL: dict[str, list[tuple[int, tuple[float, ...]]]] = {
    "T": [(3, _Z), (2, (0, 2**0.5, 1))],
    "O": [(4, _Z), (3, (1, 1, 1))],
    "I": [(2, _Z), (5, (1, 0, _GOLDEN)), (3, (0, 1, _GOLDEN**2))],
    "I1": [(2, _X), (5, (_GOLDEN, 0, 1)), (3, (_GOLDEN**2, 1, 0))],
    "I3": [(5, _Z), (2, (-1, 0, _GOLDEN)), (5, (-2, 0, 1))],
    "I4": [(5, _Z), (2, (1, 0, _GOLDEN)), (5, (2, 0, 1))],
}
_POLYHEDRAL["I2"] = _POLYHEDRAL["I"]


@cache
def point_group(name: str) -> np.ndarray:
    """The (order, 3, 3) rotations of (x, y, z) in a named group, the identity first.

    It raises `ValueError` if there is no such group.

    Examples
    --------
    >>> point_group("D7").shape
    (14, 3, 3)
    """
    generators: list[tuple[int, tuple[float, ...]]]
    if axial := re.fullmatch(r"([CD])([1-9]\d?)", name):
        generators = [(int(axial[2]), _Z), (2 if axial[1] == "D" else 1, _X)]
    elif name in _POLYHEDRAL:
        generators = _POLYHEDRAL[name]
    else:
        raise ValueError(f"there is no symmetry {name!r}; the groups are {KNOWN_GROUPS}")
    turns = [
        2 * np.pi / order * np.divide(axis, np.linalg.norm(axis)) for order, axis in generators
    ]
    group = [np.eye(3)]
    for element in group:  # it grows until it is closed
        for product in Rotation.from_rotvec(turns).as_matrix() @ element:
            if np.abs(np.array(group) - product).max((1, 2)).min() > 1e-6:
                group.append(product)
    return np.array(group)


def symmetry_of(projector: Projector, group: np.ndarray, radius: float) -> float:
    """The correlation of a map's sections, out to `radius`, with their symmetry mates.

    What every section shares does not count, so a map on other axes scores near 0, however round.
    """
    rng, k = np.random.default_rng(0), FourierSamples(projector.grid.box_px, radius).k
    matrices = Rotation.random(_SECTIONS_COMPARED, rng).as_matrix()
    mates = matrices @ group[1 + rng.integers(len(group) - 1, size=len(matrices))]
    first, second = (projector.sections(each, k) for each in (matrices, mates))
    shared = (first.mean(0) + second.mean(0)) / 2
    spread = np.linalg.norm(first - shared) ** 2 + np.linalg.norm(second - shared) ** 2
    return float(
        1 - np.linalg.norm(first - second) ** 2 / (spread + 1e-4 * np.vdot(first, first).real)
    )


def angles_between(first: np.ndarray, second: np.ndarray, group: np.ndarray) -> np.ndarray:
    """The degrees from each of (n, 3, 3) poses to the nearest symmetry mate of the other."""
    relative = (np.swapaxes(first, -1, -2) @ second).reshape(*first.shape[:-2], 9)
    traces = (relative @ group.reshape(-1, 9).T.astype(relative.dtype)).max(-1)
    return np.degrees(np.arccos(np.clip((traces - 1) / 2, -1, 1)))
