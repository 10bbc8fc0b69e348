"""A map, and the two that its independent halves of the particles give."""

from dataclasses import dataclass

import numpy as np

from napari_spem.algorithms.reconstruction.data_refinement import Method
from napari_spem.algorithms.reconstruction.direct import fourier_inversion, invert, sum_sections
from napari_spem.algorithms.reconstruction.grid import Grid
from napari_spem.algorithms.reconstruction.sections import Sections
from napari_spem.runtime.progress import Progress, part_of, silent

# Two grids of sums, a third for symmetry, and a spectrum with its transform's scratch.
_BYTES_PER_CELL = 3 * 12 + 2 * 8
_BYTES_PER_VOXEL = 40


@dataclass(frozen=True)
class Maps:
    """The (box, box, box) maps of all the particles and of each half."""

    whole: np.ndarray
    halves: tuple[np.ndarray, np.ndarray]


def bytes_needed(box_px: int) -> int:
    """The peak memory of any step that makes maps, whatever the number of particles."""
    return int(np.prod(Grid(box_px).shape)) * _BYTES_PER_CELL + box_px**3 * _BYTES_PER_VOXEL


def reconstruct_halves(
    sections: Sections,
    second_half: np.ndarray,
    group: np.ndarray,
    method: Method = fourier_inversion,
    progress: Progress = silent,
) -> Maps:
    """Reconstruct a map from all the particles, and one from each half of them.

    Parameters
    ----------
    sections : Sections
        The particles, with their poses and CTFs.
    second_half : (n,) ndarray of bool
        True for the particles of the second half.
    group : (g, 3, 3) ndarray
        The point group's rotations.
    method : callable, optional
        `fourier_inversion`, `weighted_back_projection`, an `Algebraic` or a `DataRefinement`.
    progress : callable, optional
        Called with `(done, total)`. It cancels by raising.

    Returns
    -------
    maps : Maps
        The three maps, unmasked and unfiltered.
    """
    one, two = np.flatnonzero(~second_half), np.flatnonzero(second_half)
    if method is not fourier_inversion:
        return Maps(
            method(sections, np.arange(len(second_half)), group, part_of(progress, 0, 0.5)),
            (
                method(sections, one, group, part_of(progress, 0.5, 0.75)),
                method(sections, two, group, part_of(progress, 0.75, 1)),
            ),
        )
    first = sum_sections(sections, one, part_of(progress, 0, 0.5))
    second = sum_sections(sections, two, part_of(progress, 0.5, 1))
    halves = invert(first, group), invert(second, group)
    first.merge(second)
    del second
    return Maps(invert(first, group), halves)
