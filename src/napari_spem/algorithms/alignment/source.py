"""Particles as the algorithms see them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from napari_spem.runtime.device import CPU, Device, array_namespace

_PIXELS_PER_BLOCK = 2**19


def no_ctf(indices: np.ndarray, kx: np.ndarray, ky: np.ndarray) -> np.ndarray:
    return array_namespace(kx).ones((len(indices), *kx.shape), np.float32)


@dataclass(frozen=True)
class ParticleSource:
    """Images that are read a block at a time, so a stack need not fit in memory."""

    read: Callable[[np.ndarray], np.ndarray]  # indices -> (n, box, box), zero at the edge
    # (indices, 2D kx and ky in cycles per pixel) -> (n, *kx.shape), where kx lies
    ctf: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
    count: int
    box_px: int
    diameter_px: float
    device: Device = CPU  # that searches them

    def blocks(self, indices: np.ndarray, batch: int = 1) -> list[np.ndarray]:
        """Split (n,) indices into blocks, each `batch` times what fits a core's cache."""
        size = batch * max(4, _PIXELS_PER_BLOCK // self.box_px**2)
        return [indices[start : start + size] for start in range(0, len(indices), size)]

    def sample(self, count: int) -> np.ndarray:
        """Choose at most `count` indices, evenly spaced."""
        return np.unique(np.linspace(0, self.count - 1, count).astype(int))
