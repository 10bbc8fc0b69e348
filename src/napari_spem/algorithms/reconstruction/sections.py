"""Particles with poses, read as central sections of the map that they show."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from napari_spem.algorithms.alignment.source import ParticleSource
from napari_spem.algorithms.conventions import Poses
from napari_spem.algorithms.reconstruction.backprojector import Terms
from napari_spem.algorithms.reconstruction.fourier_samples import FourierSamples
from napari_spem.runtime.parallel import parallel_map
from napari_spem.runtime.progress import Progress, silent


@dataclass(frozen=True)
class Block:
    """Some particles' samples: `values` is `ctf` times the sections at `matrices`, plus noise."""

    matrices: np.ndarray  # (n, 3, 3)
    values: np.ndarray  # (n, samples)
    ctf: np.ndarray  # (n, samples)

    def least_squares(self) -> Terms:
        return Terms(self.matrices, self.values * self.ctf, self.ctf**2)


@dataclass(frozen=True)
class Sections:
    """Particles with poses, read at the Fourier samples `disc`."""

    source: ParticleSource
    poses: Poses
    fourier_samples: FourierSamples
    change: Callable[[Block], Block] | None = None  # applied to each block as it is read

    def read(self, indices: np.ndarray) -> Block:
        poses = self.poses[indices]
        values = self.fourier_samples.images_to_samples(self.source.read(indices), poses.origins_px)
        ctf = self.source.ctf(indices, *self.fourier_samples.frequencies)[:, 0]
        block = Block(poses.matrices, values, ctf)
        return self.change(block) if self.change else block

    def terms(
        self,
        indices: np.ndarray,
        make: Callable[[Block], Terms] = Block.least_squares,
        progress: Progress = silent,
    ) -> Iterator[Terms]:
        """Yield terms a block at a time, so that memory does not grow with the particles."""
        blocks = self.source.blocks(indices)
        for done, terms in enumerate(parallel_map(lambda it: make(self.read(it)), blocks)):
            progress(done, len(blocks))
            yield terms
