"""Block ART and SIRT on Kaiser–Bessel blobs (Marabini et al. 1998)."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import ndimage, special

from napari_spem.algorithms.fourier import radius_grid
from napari_spem.algorithms.reconstruction.backprojector import BackProjector, Terms
from napari_spem.algorithms.reconstruction.projector import Projector
from napari_spem.algorithms.reconstruction.sections import Block, Sections
from napari_spem.runtime.progress import Progress, part_of

_BLOB_RADIUS_PX, _BLOB_ORDER, _BLOB_TAPER = 2, 2, 10.4


def blob() -> np.ndarray:
    """The (3, 3, 3) basis function at the voxels that it reaches, with unit sum."""
    height = np.sqrt(1 - (radius_grid(3, 3) / _BLOB_RADIUS_PX) ** 2)
    values = height**_BLOB_ORDER * special.iv(_BLOB_ORDER, _BLOB_TAPER * height)
    return (values / values.sum()).astype(np.float32)


@dataclass(frozen=True)
class Algebraic:
    """Reconstruct a map by block ART or SIRT, on Kaiser–Bessel blobs [1]_.

    An instance is called as `fourier_inversion` is, and returns the (box, box, box) map.

    Parameters
    ----------
    blocks : int
        The number of random blocks of images, after each of which the map is corrected. One block
        is SIRT.
    iterations : int
        The number of passes over the images.
    relaxation : float
        The share of each correction that is applied, between 0 and 2.
    positive : bool, optional
        Keep the blobs' coefficients from going below zero.
    support : (box, box, box) ndarray of bool, optional
        True where a blob may stand.
    seed : int, optional
        Seed of the random draws.

    References
    ----------
    .. [1] R. Marabini, G. T. Herman and J. M. Carazo, "3D reconstruction in electron microscopy
           using ART with smooth spherically symmetric volume elements (blobs)", Ultramicroscopy
           72:53–65, 1998.
    """

    blocks: int
    iterations: int
    relaxation: float
    positive: bool = False
    support: np.ndarray | None = None  # (box, box, box), true where a blob may stand
    seed: int = 0

    def __call__(
        self, sections: Sections, indices: np.ndarray, group: np.ndarray, progress: Progress
    ) -> np.ndarray:
        box, rng = sections.fourier_samples.box_px, np.random.default_rng(self.seed)
        smooth = partial(ndimage.convolve, weights=blob(), mode="constant")
        blocks = np.array_split(rng.permutation(indices), min(self.blocks, len(indices)))
        coefficients, steps = np.zeros((box,) * 3, np.float32), self.iterations * len(blocks)
        for step, block in enumerate(blocks * self.iterations):
            residuals = partial(
                _residuals, Projector.of(smooth(coefficients)), sections.fourier_samples.k
            )
            sums, share = (
                BackProjector(sections.fourier_samples),
                part_of(progress, step / steps, 1),
            )
            sums.add(
                sections.terms(np.sort(block), residuals, part_of(share, 0, 1 / (steps - step)))
            )
            # Dividing by the block's weights, and undoing the taper's boost, keeps every gain
            # below 1, so any relaxation below 2 is stable however the views are spread.
            correction = sums.with_symmetry(group).volume(_column_scaling) * sums.grid.taper**2
            coefficients += np.float32(self.relaxation) * smooth(correction)
            if self.positive:
                np.maximum(coefficients, 0, out=coefficients)
            if self.support is not None:
                coefficients *= self.support
        return smooth(coefficients)


def _residuals(projector: Projector, k: np.ndarray, block: Block) -> Terms:
    predicted = block.ctf * projector.sections(block.matrices, k)
    return replace(block, values=block.values - predicted).least_squares()


def _column_scaling(weights: np.ndarray, shell_means: np.ndarray, _: np.ndarray) -> np.ndarray:
    return 1 / np.maximum(weights, shell_means)
