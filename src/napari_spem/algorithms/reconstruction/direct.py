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
    """Sum CTF × image and CTF² into each cell of a Fourier grid."""
    sums = BackProjector(sections.fourier_samples)
    sums.add(sections.terms(indices, progress=progress))
    return sums


def invert(sums: BackProjector, group: np.ndarray) -> np.ndarray:
    """Divide the sums by their weights, under the point group, into a (box, box, box) map."""
    return sums.with_symmetry(group).volume(reciprocal)


def fourier_inversion(
    sections: Sections, indices: np.ndarray, group: np.ndarray, progress: Progress
) -> np.ndarray:
    """Reconstruct a map by direct Fourier inversion.

    Each cell of an oversampled transform is the mean of the samples near it, weighted by CTF².

    Parameters
    ----------
    sections : Sections
        The particles, with their poses and CTFs.
    indices : (n,) ndarray of int
        The particles to use.
    group : (g, 3, 3) ndarray
        The point group's rotations.
    progress : callable
        Called with `(done, total)`. It cancels by raising.

    Returns
    -------
    volume : (box, box, box) ndarray
        The map, as (z, y, x).

    Examples
    --------
    >>> from napari_spem.algorithms.alignment.source import ParticleSource, no_ctf
    >>> from napari_spem.algorithms.conventions import Poses, euler_to_matrices, random_angles
    >>> from napari_spem.algorithms.reconstruction.fourier_samples import FourierSamples
    >>> from napari_spem.algorithms.simulate import phantoms
    >>> from napari_spem.runtime.progress import silent
    >>> truth = phantoms.beads_to_volume(phantoms.asymmetric_beads(), 32, 10)
    >>> angles_deg = random_angles(200, np.random.default_rng(0))
    >>> poses = Poses(euler_to_matrices(angles_deg), np.zeros((200, 2)))
    >>> images = Projector.of(truth).project(poses.matrices, poses.origins_px, 32)
    >>> source = ParticleSource(images.__getitem__, no_ctf, count=200, box_px=32, diameter_px=26)
    >>> sections = Sections(source, poses, FourierSamples(32))
    >>> volume = fourier_inversion(sections, np.arange(200), np.eye(3)[None], silent)
    >>> print(np.corrcoef(volume.ravel(), truth.ravel())[0, 1] > 0.99)
    True
    """
    return invert(sum_sections(sections, indices, progress), group)


def weighted_back_projection(
    sections: Sections, indices: np.ndarray, group: np.ndarray, progress: Progress
) -> np.ndarray:
    """Reconstruct a map by weighted back-projection.

    Each image is filtered for its overlap with all the others, then smeared through the map. This
    is the weighting for arbitrary geometry of [1]_, with CTF² as each section's share.

    Parameters
    ----------
    sections : Sections
        The particles, with their poses and CTFs.
    indices : (n,) ndarray of int
        The particles to use.
    group : (g, 3, 3) ndarray
        The point group's rotations.
    progress : callable
        Called with `(done, total)`. It cancels by raising.

    Returns
    -------
    volume : (box, box, box) ndarray
        The map, as (z, y, x).

    References
    ----------
    .. [1] G. Harauz and M. van Heel, "Exact filters for general geometry three dimensional
           reconstruction", Optik 73:146–156, 1986.
    """
    coverage = sum_sections(sections, indices, part_of(progress, 0, 0.4)).with_symmetry(group)
    overlap = Projector(coverage.grid, coverage.weights(lambda *cell: 1 / reciprocal(*cell)))
    del coverage

    def weigh(block: Block) -> Terms:
        terms = block.least_squares()
        crowding = overlap.sections(block.matrices, sections.fourier_samples.k).real
        return replace(terms, values=terms.values / np.maximum(crowding, np.float32(1e-12)))

    sums = BackProjector(sections.fourier_samples)
    sums.add(sections.terms(indices, weigh, part_of(progress, 0.4, 1)))
    return sums.with_symmetry(group).volume()
