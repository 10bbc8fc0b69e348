"""Random molecules, as clouds of beads: globules, lobes, shells, barrels and symmetric clusters."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from napari_spem.algorithms.conventions import euler_to_matrices, random_angles
from napari_spem.algorithms.picking.contours import RAY_DIRECTIONS, path_points, radii_within
from napari_spem.algorithms.picking.ellipses import Ellipses, fit_ellipses
from napari_spem.algorithms.simulate.grids.chance import log_uniform

_OUTLINE_BEADS = 300


@dataclass(frozen=True)
class Molecule:
    beads: np.ndarray  # (n, 3) in random order, about their centre; the longest dimension is 1
    tilts_deg: tuple[float, ...] = ()  # the views that it prefers, if any
    stacks: bool = False  # whether it also forms longer stacks along z

    def draw_poses(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """The (count, 2, 3) projections of its axes onto the image's."""
        angles = random_angles(count, rng)
        if self.tilts_deg:
            shares = rng.dirichlet(np.full(len(self.tilts_deg), 2.0))
            angles[:, 1] = rng.choice(self.tilts_deg, count, p=shares)
            angles[:, 1] += rng.normal(0, rng.uniform(2, 15), count)
        return euler_to_matrices(angles)[:, :2].astype(np.float32)

    def outlines(self, poses: np.ndarray) -> Ellipses:
        """The ellipse of each pose's convex hull, about the origin."""
        reach = (RAY_DIRECTIONS[::2] @ poses @ self.beads[:_OUTLINE_BEADS].T).max(2)
        return fit_ellipses(path_points(radii_within(RAY_DIRECTIONS[::2], reach)))


def random_molecule(rng: np.random.Generator) -> Molecule:
    """One of the usual architectures. The fewer its beads, the more inner detail it shows."""
    count = int(log_uniform(rng, 400, 2500))
    build = [_globule, _lobes, _shell, _barrel, _cluster, _in_micelle][
        rng.choice(6, p=[0.2, 0.2, 0.12, 0.2, 0.2, 0.08])
    ]
    beads = rng.permutation(build(count, rng))
    beads -= beads.mean(0)
    directions = Rotation.random(60, rng).apply([0, 0, 1])
    beads /= np.ptp(beads[:_OUTLINE_BEADS] @ directions.T, axis=0).max()
    tilts_deg: tuple[float, ...] = ()
    if rng.random() < (0.8 if build is _barrel else 0.35):
        tilts_deg = [(0, 90), (0, 90), (0, 90), (90,), (0,), (rng.uniform(0, 90),)][rng.integers(6)]
    return Molecule(beads.astype(np.float32), tilts_deg, build is _barrel)


def _ball(count: int, rng: np.random.Generator, hollow: float = 0.0) -> np.ndarray:
    """Points spread evenly between the radii `hollow` and 1."""
    directions = rng.standard_normal((count, 3))
    radii = rng.uniform(hollow**3, 1, (count, 1)) ** (1 / 3)
    return directions * radii / np.linalg.norm(directions, axis=1, keepdims=True)


def _domains(
    centres: np.ndarray, radii: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Balls of equal density."""
    which = rng.choice(len(centres), count, p=radii**3 / (radii**3).sum())
    return centres[which] + radii[which, None] * _ball(count, rng)


def _symmetrised(unit: np.ndarray, group: str) -> np.ndarray:
    return (unit @ Rotation.create_group(group).as_matrix()).reshape(-1, 3)


def _globule(count: int, rng: np.random.Generator) -> np.ndarray:
    axes = np.sort(rng.uniform(0.3, 1, 3) ** 0.7)
    if rng.random() < 0.3:
        return _ball(count, rng) * axes
    lumps = int(log_uniform(rng, 10, 120))
    radii = rng.uniform(0.7, 1.3, lumps) * axes.mean() / lumps ** (1 / 3)
    return _domains(_ball(lumps, rng) * axes, radii, count, rng)


def _lobes(count: int, rng: np.random.Generator) -> np.ndarray:
    """Domains that each touch an earlier one."""
    radii = rng.uniform(0.4, 1, rng.integers(2, 9))
    centres = np.zeros((len(radii), 3))
    stretch = np.array([1, 1, rng.uniform(1, 2.5)])
    for index in range(1, len(radii)):
        parent, away = rng.integers(index), rng.standard_normal(3) * stretch
        distance = (radii[parent] + radii[index]) * rng.uniform(0.6, 1)
        centres[index] = centres[parent] + distance * away / np.linalg.norm(away)
    return _domains(centres, radii, count, rng)


def _shell(count: int, rng: np.random.Generator) -> np.ndarray:
    group = str(rng.choice(["C1", "T", "O", "I"]))
    unit = _ball(count // len(Rotation.create_group(group)), rng, rng.uniform(0.5, 0.9))
    cargo = _ball(int(count * rng.uniform(0, 0.5) * (rng.random() < 0.3)), rng)
    return np.vstack([_symmetrised(unit, group), cargo * rng.uniform(0.3, 0.7)])


def _barrel(count: int, rng: np.random.Generator) -> np.ndarray:
    """Rings of subunits along z, whose ends may narrow."""
    order, tiers = int(rng.integers(3, 13)), rng.choice([1, 2, 2, 3, 4, 4, 4, 6, 6])
    height = log_uniform(rng, 0.7, 1.7) * 2 * min(1, tiers / 2.5)
    inner, count = rng.uniform(0.25, 0.82), count // order
    tier = rng.integers(tiers, size=count)
    z = (tier + 0.5 + rng.uniform(-0.5, 0.5, count) * rng.uniform(0.45, 1)) * height / tiers
    at_end = (tier % max(tiers - 1, 1) == 0) & (rng.random() < 0.5)
    radius = np.sqrt(rng.uniform(np.where(at_end, inner * rng.uniform(0, 0.8), inner) ** 2, 1))
    turn = (rng.random(count) * rng.uniform(0.55, 1) + tier * rng.random()) * 2 * np.pi / order
    unit = np.stack([radius * np.cos(turn), radius * np.sin(turn), z], 1)
    return _symmetrised(unit, f"C{order}")


def _cluster(count: int, rng: np.random.Generator) -> np.ndarray:
    group = str(rng.choice(["C2", "C3", "C4", "C5", "C6", "D2", "D2", "D2", "D3", "D4", "D7"]))
    unit = _lobes(count // len(Rotation.create_group(group)), rng)
    unit = Rotation.random(None, rng).apply(unit - unit.mean(0))
    return _symmetrised(unit + _ball(1, rng, 0.9) * unit.std() * rng.uniform(1, 2.5), group)


def _in_micelle(count: int, rng: np.random.Generator) -> np.ndarray:
    """A cluster with a belt of detergent."""
    protein = _cluster(count * 2 // 3, rng)
    belt = _ball(count // 3, rng, rng.uniform(0.3, 0.85)) * [1, 1, rng.uniform(0.35, 0.6)]
    radius = np.hypot(*protein.T[:2]).max() * rng.uniform(0.8, 1.3)
    return np.vstack(
        [protein - protein.mean(0), (belt + np.array([0, 0, rng.random() / 2])) * radius]
    )


def render(beads_xy: np.ndarray, weights: np.ndarray, size_px: int) -> np.ndarray:
    """Share (..., 2) beads, with weights that broadcast to (...), among (size, size) pixels."""
    x, y = (np.clip(beads_xy[..., axis] + 2, 0, size_px + 2).ravel() for axis in (0, 1))
    weights = np.broadcast_to(weights, beads_xy.shape[:-1]).ravel()
    left, top, side = np.floor(x), np.floor(y), size_px + 4
    corner = (top * side + left).astype(np.intp)
    image = np.zeros(side * side)
    for row, along_y in ((0, weights * (1 + top - y)), (side, weights * (y - top))):
        right = along_y * (x - left)
        image += np.bincount(corner + row, along_y - right, side * side)
        image += np.bincount(corner + row + 1, right, side * side)
    return image.reshape(side, side)[2:-2, 2:-2].astype(np.float32)
