"""The projector's adjoint: sections summed into a Fourier grid, beside their weights."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import islice, pairwise

import numpy as np

from napari_spem.algorithms.reconstruction import kernels
from napari_spem.algorithms.reconstruction.fourier_samples import FourierSamples
from napari_spem.algorithms.reconstruction.grid import Grid
from napari_spem.runtime.parallel import parallel_each, thread_count

_BAND_CELLS = 8  # over twice a cell's diagonal, so bands that are not neighbours share no cell
_BLOCKS_PER_BATCH = 8
_CELLS_PER_SLAB = 2**17
# (weights, the mean weight of each cell's shell, each cell's cycles per box) -> factors on the sums
Scaling = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Terms:
    """The samples that n sections add to a grid, and their weights."""

    matrices: np.ndarray  # (n, 3, 3)
    values: np.ndarray  # (n, samples) complex64
    weights: np.ndarray  # (n, samples) float32


class BackProjector:
    """Sums of sections, for a cube that just holds their samples and is as wide in Å."""

    def __init__(self, fourier_samples: FourierSamples) -> None:
        self.fourier_samples = fourier_samples
        self.grid = Grid(min(fourier_samples.box_px, 2 * int(np.ceil(fourier_samples.radius))))
        self._cells = np.zeros((*self.grid.shape, 3), np.float32)
        self._sample_weights = np.zeros(len(fourier_samples))
        self._k = np.ascontiguousarray(fourier_samples.k.T * self.grid.cells_per_cycle)
        rings = np.ceil(_BAND_CELLS / self.grid.cells_per_cycle)
        edges = np.arange(0, fourier_samples.radius + rings, rings)
        starts = [fourier_samples.count_below(edge) for edge in edges]
        self._bands = list(pairwise(starts))
        self._interpolated_twice = 0.0  # the share of the sums that symmetry has resampled

    def add(self, blocks: Iterable[Terms]) -> None:
        """Add sections to the sums.

        Threads take a band of radii each, so the sums do not depend on how many there are.
        """
        blocks = iter(blocks)
        while batch := list(islice(blocks, _BLOCKS_PER_BATCH)):
            for terms in batch:
                self._sample_weights += terms.weights.sum(0)
            for bands in self._bands[::-2], self._bands[-2::-2]:
                parallel_each(partial(self._add_band, batch), bands)

    def merge(self, other: "BackProjector") -> None:
        self._cells += other._cells
        self._sample_weights += other._sample_weights

    def with_symmetry(self, group: np.ndarray) -> "BackProjector":
        """The sums as if each section had been added under all (g, 3, 3) rotations.

        Nothing more should be added to them.
        """
        if len(group) == 1:
            return self
        result, cells = BackProjector(self.fourier_samples), self._cells
        origin_plane = cells[:, :, 0].copy()
        cells[:, :, 0] = _folded(origin_plane)
        turn = partial(
            kernels.add_turned, cells.ravel(), self.grid.side, group.astype("f4"), result._cells
        )
        parallel_each(turn, range(self.grid.side))
        cells[:, :, 0] = origin_plane
        result._cells[:, :, 0] /= 2
        result._sample_weights = self._sample_weights * len(group)
        result._interpolated_twice = np.mean(np.abs(group - group.round()).max((1, 2)) > 1e-4)
        return result

    def volume(self, scaling: Scaling | None = None) -> np.ndarray:
        """Make a (box, box, box) map from the sums, each multiplied by its factor.

        With none it is the adjoint of the projector, over the number of padded voxels.
        """
        spectrum = self._map_cells(
            lambda cells, *rest: (
                (cells[..., 0] + np.complex64(1j) * cells[..., 1])
                * (scaling(cells[..., 2], *rest) if scaling else 1)
            )
        )
        volume = self.grid.to_volume(spectrum)
        if self._interpolated_twice:
            volume /= 1 + np.float32(self._interpolated_twice) * (self.grid.taper - 1)
        return volume * np.float32((self.grid.box_px / self.fourier_samples.box_px) ** 3)

    def weights(self, change: Scaling) -> np.ndarray:
        """A function of each cell's weight, as a spectrum that a `Projector` can read."""
        return self._map_cells(lambda cells, *rest: change(cells[..., 2], *rest))

    def _add_band(self, batch: list[Terms], band: tuple[int, int]) -> None:
        cells, side = self._cells.ravel(), self.grid.side
        for terms in batch:
            matrices = np.ascontiguousarray(terms.matrices, np.float32)
            values, weights = terms.values, terms.weights
            kernels.insert(
                cells, side, matrices, self._k, values, weights, max(band[0], 1), band[1]
            )
            if band[0] == 0:  # the origin is its own conjugate, and folding will double it
                cells[0] += values[:, 0].real.sum() / 2
                cells[2] += weights[:, 0].sum() / 2

    def _map_cells(self, function: Scaling) -> np.ndarray:
        grid, cells = self.grid, self._cells
        # A ring of samples is spread over a spherical shell of cells.
        per_sample = self.fourier_samples.shell_means(self._sample_weights)
        shells = np.arange(len(per_sample))
        means = per_sample / (2 * np.maximum(shells, 1) * float(grid.cells_per_cycle) ** 3)
        means = np.maximum(means, 1e-6 * means.max() + 1e-20).astype(np.float32)
        edges = {column: _folded(cells[:, :, column]) for column in (0, -1)}
        result = np.empty(grid.shape, np.complex64)
        step = max(1, min(_CELLS_PER_SLAB // cells[0, ..., 0].size, grid.side // thread_count()))

        def fill(start: int) -> None:
            planes = slice(start, start + step)
            slab, radii = cells[planes].copy(), grid.radii(planes)
            for column, edge in edges.items():
                slab[:, :, column] = edge[planes]
            own = means.take((radii + np.float32(0.5)).astype(np.int32), mode="clip")
            result[planes] = function(slab, own, radii)

        parallel_each(fill, range(0, grid.side, step))
        return result


def _folded(plane: np.ndarray) -> np.ndarray:
    """A plane that holds its own conjugates, with what the other half of each section gives it."""
    return plane + np.roll(plane[::-1, ::-1], 1, (0, 1)) * np.array([1, -1, 1], np.float32)
