"""CTF correction for reconstructions that know no CTF (Sorzano et al. 2004)."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from napari_spem.algorithms.reconstruction.projector import Projector
from napari_spem.algorithms.reconstruction.sections import Block, Sections
from napari_spem.runtime.progress import Progress, part_of

# (sections, the indices to use, (g, 3, 3) point group, progress) -> (box, box, box)
Method = Callable[[Sections, np.ndarray, np.ndarray, Progress], np.ndarray]


def flip_phases(block: Block) -> Block:
    """Multiply a block by the sign of its CTF, and from then on take the CTF as 1."""
    signs = np.copysign(np.float32(1), block.ctf)
    return ignore_ctf(replace(block, values=block.values * signs))


def ignore_ctf(block: Block) -> Block:
    """Take a block's CTF as 1."""
    return replace(block, ctf=np.ones_like(block.ctf))


@dataclass(frozen=True)
class DataRefinement:
    """Correct the CTF round any reconstruction method, by iterative data refinement [1]_.

    Each round replaces the images by μ measured + (1 - μ CTF) projections of the last map. It
    starts from the phase-flipped images, and its fixed point is the map with no CTF. An instance is
    called as `fourier_inversion` is.

    Parameters
    ----------
    method : callable
        The reconstruction that each round runs.
    iterations : int
        The number of rounds after the first map.
    relaxation : float
        μ, between 0 and 2.

    References
    ----------
    .. [1] C. O. S. Sorzano, R. Marabini, G. T. Herman, Y. Censor and J. M. Carazo, "Transfer
           function restoration in 3D electron microscopy via iterative data refinement", Physics in
           Medicine and Biology 49:509–522, 2004.
    """

    method: Method
    iterations: int
    relaxation: float  # μ

    def __call__(
        self, sections: Sections, indices: np.ndarray, group: np.ndarray, progress: Progress
    ) -> np.ndarray:
        change: Callable[[Block], Block] = flip_phases
        for done in range(rounds := self.iterations + 1):
            share = part_of(progress, done / rounds, (done + 1) / rounds)
            volume = self.method(replace(sections, change=change), indices, group, share)
            change = partial(self._refine, Projector.of(volume), sections.fourier_samples.k)
        return volume

    def _refine(self, projector: Projector, k: np.ndarray, block: Block) -> Block:
        ideal, flipped = projector.sections(block.matrices, k), flip_phases(block)
        misfit = flipped.values - np.abs(block.ctf) * ideal
        return replace(flipped, values=ideal + np.float32(self.relaxation) * misfit)
