"""Projections as central sections of a map's Fourier transform."""

import numpy as np

from napari_spem.algorithms.reconstruction import kernels
from napari_spem.algorithms.reconstruction.fourier_samples import FourierSamples
from napari_spem.algorithms.reconstruction.grid import Grid


class Projector:
    """A projector of a (z, y, x) cube.

    `matrices` are (n, 3, 3) rotations, and `k` is (samples, 2) in cycles per box.
    """

    def __init__(self, grid: Grid, spectrum: np.ndarray) -> None:
        self.grid = grid
        self._cells = np.ascontiguousarray(spectrum, np.complex64).view(np.float32).ravel()

    @classmethod
    def of(cls, volume: np.ndarray) -> "Projector":
        grid = Grid(len(volume))
        return cls(grid, grid.to_spectrum(volume))

    def sections(self, matrices: np.ndarray, k: np.ndarray) -> np.ndarray:
        """The complex (n, samples) central sections at those rotations."""
        return kernels.extract(*self._arguments(matrices, k)).view(np.complex64)

    def sections_with_slopes(
        self, matrices: np.ndarray, k: np.ndarray, gains: np.ndarray, out: np.ndarray
    ) -> None:
        """Fill the first six rows of complex (n, rows, samples), as `extract_with_slopes` says."""
        gains = np.ascontiguousarray(gains, np.float32)
        kernels.extract_with_slopes(*self._arguments(matrices, k), gains, out.view(np.float32))

    def project(
        self, matrices: np.ndarray, origins_px: np.ndarray, box_px: int, zoom: float = 1.0
    ) -> np.ndarray:
        """Sum the map along the beam into (n, box, box), with `zoom` pixels to one voxel."""
        fourier_samples = FourierSamples(box_px)
        samples = self.sections(matrices, fourier_samples.k * (zoom * self.grid.box_px / box_px))
        return fourier_samples.samples_to_images(samples, origins_px) * np.float32(zoom**2)

    def _arguments(
        self, matrices: np.ndarray, k: np.ndarray
    ) -> tuple[np.ndarray, int, np.ndarray, np.ndarray]:
        cells = np.ascontiguousarray(k.T * self.grid.cells_per_cycle, np.float32)
        return self._cells, self.grid.side, np.ascontiguousarray(matrices, np.float32), cells
