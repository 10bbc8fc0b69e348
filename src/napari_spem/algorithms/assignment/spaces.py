"""The spaces in which particles are compared with projections.

Each turns both into real feature vectors whose dot product is the images' inner product.
"""

import numpy as np
import pywt

from napari_spem.algorithms.alignment.observations import PolarWorkspace
from napari_spem.algorithms.assignment.directions import Directions
from napari_spem.algorithms.reconstruction.projector import Projector


class ProjectionSpace:
    """The projections themselves, as Fourier samples on the workspace's rings."""

    def __init__(self, workspace: PolarWorkspace, projector: Projector) -> None:
        self.workspace, self._projector, rings = workspace, projector, workspace.rings
        # The cycles per box that make one cycle per working pixel.
        self._cycles = workspace.source.box_px / workspace.scale
        self._k = np.stack([rings.kx.ravel(), rings.ky.ravel()], 1) * self._cycles
        self._weights = np.sqrt(2 * rings.sample_area)
        # (end of a level's features, the rings that it holds), from coarse to fine
        self.levels = [(2 * rings.kx.size, len(rings.kx))]

    def sections(self, matrices: np.ndarray) -> np.ndarray:
        """The map's central sections at (n, 3, 3) rotations, as samples on the rings."""
        return self._projector.sections(matrices, self._k).reshape(
            -1, *self.workspace.rings.kx.shape
        )

    def ring_power(self, samples: np.ndarray) -> np.ndarray:
        """The (n, rings) power of samples, which sums to each image's squared length."""
        parts = samples.view(np.float32)
        return np.einsum("nra,nra->nr", parts, parts) * self._weights[:, 0] ** 2

    def of_images(self, samples: np.ndarray) -> np.ndarray:
        """The (n, features) of images that are given as samples."""
        return (samples * self._weights).view(np.float32).reshape(len(samples), -1)

    def of_poses(self, matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The (n, features) and `ring_power` of the projections at (n, 3, 3) rotations."""
        samples = self.sections(matrices)
        return self.of_images(samples), self.ring_power(samples)


class RadonSpace(ProjectionSpace):
    """Lines of the image's sinogram, and of the map's 3D Radon transform (eq. 32).

    The line at angle θ of a projection is the map's along the direction `Aᵀ (cos θ, sin θ, 0)`,
    so no projection is ever made (Radermacher 1994). Both sides carry the root of the ramp filter.
    """

    def __init__(self, workspace: PolarWorkspace, projector: Projector) -> None:
        super().__init__(workspace, projector)
        rings, count = workspace.rings, len(workspace.rings.frequencies)
        positions_px = (np.arange(2 * count) - count) * rings.box_px / (2 * count)
        waves = np.exp(2j * np.pi * np.outer(positions_px, rings.frequencies))
        waves = (waves * self._weights[:, 0] / count**0.5).astype(np.complex64)
        self._to_positions = waves.conj().view(np.float32).T
        self._in_plane = np.stack([rings.kx[0], rings.ky[0]], 1) / np.float32(rings.frequencies[0])
        self._directions = Directions(90 / rings.angle_count)
        along_x = np.outer(rings.frequencies, [self._cycles, 0])
        lines = projector.sections(self._directions.matrices[:, [2, 0, 1]], along_x)
        self._transform = lines.view(np.float32) @ self._to_positions  # (directions, positions)
        self._line_power = np.abs(lines * self._weights[:, 0]) ** 2

    def of_images(self, samples: np.ndarray) -> np.ndarray:
        lines = np.ascontiguousarray(samples.swapaxes(1, 2)).view(np.float32)
        return (lines @ self._to_positions).reshape(len(samples), -1)

    def of_poses(self, matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        lines = self._directions.nearest(self._in_plane @ matrices[:, :2])
        power = np.einsum("nlr->nr", self._line_power.take(lines, 0))
        return self._transform.take(lines, 0).reshape(len(matrices), -1), power


class WaveletSpace(ProjectionSpace):
    """Orthogonal wavelet coefficients, coarsest first (Sorzano et al. 2004)."""

    _WAVELET, _DEPTH = "db4", 2

    def __init__(self, workspace: PolarWorkspace, projector: Projector) -> None:
        super().__init__(workspace, projector)
        self._padding = -workspace.box_px % 2**self._DEPTH
        side, shrinks = workspace.box_px + self._padding, 2 ** np.arange(self._DEPTH, -1, -1)
        within = np.searchsorted(workspace.rings.frequencies, 0.5 / shrinks)
        # On images this small, a level is quicker as two matrix products.
        self._matrices = [
            np.hstack(pywt.dwt(np.eye(size, dtype="f4"), self._WAVELET, "periodization"))
            for size in side // shrinks[:0:-1]
        ]
        self.levels = list(zip(((side // shrinks) ** 2).tolist(), within.tolist(), strict=True))

    def of_images(self, samples: np.ndarray) -> np.ndarray:
        return self._decompose(self.workspace.rings.samples_to_images(samples))

    def of_poses(self, matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        zoom, origins = self._cycles / self._projector.grid.box_px, np.zeros((len(matrices), 2))
        images = self._projector.project(matrices, origins, self.workspace.box_px, zoom)
        features = self._decompose(images / np.float32(zoom**2))
        return features, self.ring_power(self.sections(matrices))

    def _decompose(self, images: np.ndarray) -> np.ndarray:
        coarse, parts = np.pad(images, [(0, 0), (0, self._padding), (0, self._padding)]), []
        for matrix in self._matrices:
            both, half = matrix.T @ coarse @ matrix, len(matrix) // 2
            coarse = both[:, :half, :half]
            parts += [both[:, half:], both[:, :half, half:]]
        return np.concatenate([it.reshape(len(images), -1) for it in [coarse, *parts[::-1]]], 1)
