"""Particles as the algorithms see them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

_PIXELS_PER_BLOCK = 2**18


def no_ctf(indices: np.ndarray, kx: np.ndarray, ky: np.ndarray) -> np.ndarray:
    return np.ones((len(indices), *kx.shape), np.float32)


@dataclass(frozen=True)
class ParticleSource:
    """Images that are read a block at a time, so a stack need not fit in memory."""

    read: Callable[[np.ndarray], np.ndarray]  # indices -> (n, box, box), zero at the edge
    # (indices, 2D kx and ky in cycles per pixel) -> (n, *kx.shape)
    transfer: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
    count: int
    box_px: int
    diameter_px: float

    def blocks(self, indices: np.ndarray) -> list[np.ndarray]:
        size = max(4, _PIXELS_PER_BLOCK // self.box_px**2)
        return [indices[start : start + size] for start in range(0, len(indices), size)]

    def sample(self, count: int) -> np.ndarray:
        """At most that many indices, spread evenly."""
        return np.unique(np.linspace(0, self.count - 1, count).astype(int))
