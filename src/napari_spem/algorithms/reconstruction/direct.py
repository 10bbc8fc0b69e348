"""Reconstruction in one or two passes: Fourier inversion and weighted back-projection."""

from dataclasses import replace

import numpy as np

from napari_spem.algorithms.reconstruction.backprojector import BackProjector, Terms
from napari_spem.algorithms.reconstruction.projector import Projector
from napari_spem.algorithms.reconstruction.sections import Block, Sections
from napari_spem.runtime.progress import Progress, part_of

# Cells below this share of their shell's mean weight are damped, so that they add little noise.
_DAMPING = np.float32(0.2)


def reciprocal(weights: np.ndarray, shell_means: np.ndarray, _: np.ndarray) -> np.ndarray:
    return 1 / np.hypot(weights, _DAMPING * shell_means)


def sum_sections(sections: Sections, indices: np.ndarray, progress: Progress) -> BackProjector:
    """Σ CTF × image and Σ CTF² in each cell."""
    sums = BackProjector(sections.disc)
    sums.add(sections.terms(indices, progress=progress))
    return sums


def invert(sums: BackProjector, group: np.ndarray) -> np.ndarray:
    return sums.with_symmetry(group).volume(reciprocal)


def fourier_inversion(
    sections: Sections, indices: np.ndarray, group: np.ndarray, progress: Progress
) -> np.ndarray:
    """Each cell is the weighted mean of the samples near it."""
    return invert(sum_sections(sections, indices, progress), group)


def weighted_back_projection(
    sections: Sections, indices: np.ndarray, group: np.ndarray, progress: Progress
) -> np.ndarray:
    """Each image is filtered for its overlap with all the others, then smeared through the map.

    This is the weighting for arbitrary geometry of Radermacher (1988) and Harauz and van Heel
    (1986), with CTF² as each section's share.
    """
    coverage = sum_sections(sections, indices, part_of(progress, 0, 0.4)).with_symmetry(group)
    overlap = Projector(coverage.grid, coverage.weights(lambda *cell: 1 / reciprocal(*cell)))
    del coverage

    def weigh(block: Block) -> Terms:
        terms = block.least_squares()
        crowding = overlap.sections(block.matrices, sections.disc.k).real
        return replace(terms, values=terms.values / np.maximum(crowding, np.float32(1e-12)))

    sums = BackProjector(sections.disc)
    sums.add(sections.terms(indices, weigh, part_of(progress, 0.4, 1)))
    return sums.with_symmetry(group).volume()
