"""Specimens built from Gaussian beads. Positions are (x, y, z) in Å about the centre."""

import numpy as np

from napari_spem.algorithms.fourier import centred_axis

BEAD_SIGMA = 15.0  # Å
_TIER_SPACING = 62.0


def barrel_beads(decamers: int = 2) -> np.ndarray:
    """The (n, 3) beads of a hollow cylinder along z, like KLH, whose didecamer is 2."""
    heights = (np.arange(3 * decamers) - (3 * decamers - 1) / 2) * _TIER_SPACING
    rings = [_ring(20, 143, z, twist=tier / 2) for tier, z in enumerate(heights)]
    for end in heights[0], heights[-1]:
        rings += [_ring(10, 82, end, twist=0), _ring(10, 92, end - np.sign(end) * 40, twist=0.5)]
    return np.concatenate(rings)


def asymmetric_beads() -> np.ndarray:
    """The (n, 3) beads of a solid, lobed particle about 230 Å long, with a hand and no symmetry."""
    turn = np.linspace(0, 1, 14)
    angle = 1.5 * np.pi * turn
    arm = np.stack([75 * np.cos(angle), 60 * np.sin(angle), 150 * turn - 75], 1)
    lobes = [
        _ring(7, 30, -35, twist=0) + np.array([25, -10, 0]),
        _ring(5, 22, -5, twist=0.3) + np.array([10, 0, 0]),
        _ring(6, 28, 25, twist=0)[:, [2, 0, 1]] + np.array([-45, -20, 20]),
        _ring(4, 16, 60, twist=0) + np.array([30, 35, 0]),
        np.linspace([20, -20, -40], [85, -65, -50], 4),
    ]
    beads = np.concatenate([arm, *lobes])
    return beads - beads.mean(0)


def beads_to_volume(beads: np.ndarray, box_px: int, voxel_size: float) -> np.ndarray:
    """Render (n, 3) beads as a (z, y, x) map, with a density of 1 at a lone bead's centre."""
    x, y, z = _profiles(beads, box_px, voxel_size)
    return np.tensordot(z, y[:, :, None] * x[:, None], (0, 0))


def beads_to_projection(beads: np.ndarray, box_px: int, pixel_size: float) -> np.ndarray:
    """Render (n, 3) beads as (y, x): the exact integral along z of that density, in Å."""
    x, y, _ = _profiles(beads, box_px, pixel_size)
    return y.T @ x * np.float32(np.sqrt(2 * np.pi) * BEAD_SIGMA)


def _profiles(beads: np.ndarray, box_px: int, pixel_size: float) -> np.ndarray:
    distance = centred_axis(box_px) * pixel_size - beads.T[:, :, None]
    # The cap keeps the tails clear of subnormal numbers, which are slow.
    return np.exp(-np.minimum(distance**2 / (2 * BEAD_SIGMA**2), 25)).astype(np.float32)


def _ring(count: int, radius: float, z: float, twist: float) -> np.ndarray:
    angle = (np.arange(count) + twist) * 2 * np.pi / count
    return np.stack([radius * np.cos(angle), radius * np.sin(angle), np.full(count, z)], 1)
