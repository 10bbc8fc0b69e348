"""Particles with poses, read as central sections of the map that they show."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from napari_spem.algorithms.alignment.source import ParticleSource
from napari_spem.algorithms.conventions import Poses
from napari_spem.algorithms.parallel import parallel_map
from napari_spem.algorithms.progress import Progress, silent
from napari_spem.algorithms.reconstruction.backprojector import Terms
from napari_spem.algorithms.reconstruction.disc import Disc


@dataclass(frozen=True)
class Block:
    """`values` is `transfer` times the sections at `matrices`, plus noise."""

    matrices: np.ndarray  # (n, 3, 3)
    values: np.ndarray  # (n, samples)
    transfer: np.ndarray  # (n, samples)

    def least_squares(self) -> Terms:
        return Terms(self.matrices, self.values * self.transfer, self.transfer**2)


@dataclass(frozen=True)
class Sections:
    source: ParticleSource
    poses: Poses
    disc: Disc
    change: Callable[[Block], Block] | None = None  # applied to each block as it is read

    def read(self, indices: np.ndarray) -> Block:
        poses = self.poses[indices]
        values = self.disc.images_to_samples(self.source.read(indices), poses.origins_px)
        transfer = self.source.transfer(indices, *self.disc.frequencies)[:, 0]
        block = Block(poses.matrices, values, transfer)
        return self.change(block) if self.change else block

    def terms(
        self,
        indices: np.ndarray,
        make: Callable[[Block], Terms] = Block.least_squares,
        progress: Progress = silent,
    ) -> Iterator[Terms]:
        """A block at a time, so memory does not grow with the number of particles."""
        blocks = self.source.blocks(indices)
        for done, terms in enumerate(parallel_map(lambda it: make(self.read(it)), blocks)):
            progress(done, len(blocks))
            yield terms
