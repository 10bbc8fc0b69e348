"""The engine of every alignment: inner products of images with references at all angles."""

import numpy as np

from napari_spem.algorithms.alignment.rings import Rings
from napari_spem.algorithms.interpolation import parabola_offset
from napari_spem.runtime.device import array_namespace, device_of, to_device
from napari_spem.runtime.parallel import in_batches, parallel_map

_IMAGES_PER_TILE, _REFERENCES_PER_TILE = 96, 128  # their products stay in the last cache


class Correlator:
    """Inner products of images with (m, rings, harmonics) references at every angle.

    It takes one matrix product over radius for each harmonic, and one more from harmonics to
    angles. All that it takes and gives lies on the references' device.
    """

    def __init__(self, rings: Rings, references: np.ndarray) -> None:
        self.references, self._device = references, device_of(references)
        tiles = in_batches(references, _REFERENCES_PER_TILE * self._device.batch)
        self._tiles = list(parallel_map(_as_real_matrices, tiles))
        turns = rings.rotation_phases(np.arange(rings.angle_count) * 360 / rings.angle_count)[:, 0]
        self.to_angles = to_device(turns.view(np.float32), like=references)  # (angles, 2 * orders)
        # (parity, cosine or sine, angles of the first quadrant, orders of that parity)
        quadrant = _by_parity(turns[: rings.angle_count // 4 + 1])
        to_quadrant = np.stack([quadrant.real, quadrant.imag], 1).swapaxes(2, 3).copy()
        self._to_quadrant = to_device(to_quadrant, like=references)

    def peaks(self, harmonics: np.ndarray) -> np.ndarray:
        """The (n, m) highest inner products at any of the rings' angles."""
        rows = []
        for part in in_batches(harmonics, _IMAGES_PER_TILE * self._device.batch):
            images = _by_parity(part).view(np.float32)[:, None]
            rows.append(np.concatenate([self._highest(images @ tile) for tile in self._tiles], 1))
        return np.concatenate(rows)

    def _highest(self, products: np.ndarray) -> np.ndarray:
        """The (n, m) maxima over angles of (parity, part, order, n, m) products."""
        # Here, so that clustering, which shares a command's module, does not wait for numba.
        from napari_spem.algorithms.alignment.quadrants import highest_of_curves

        sums = self._to_quadrant @ products.reshape(*products.shape[:3], -1)
        return highest_of_curves(sums).reshape(products.shape[3:])

    def curves(self, harmonics: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """The (n, kept, angles) inner products with (n, kept) chosen references.

        Computing these again is cheaper than keeping every curve.
        """
        conjugates = harmonics.conj()
        products = np.stack([(self.references[rank] * conjugates).sum(1) for rank in chosen.T], 1)
        flat = products.conj().reshape(chosen.size, -1).view(np.float32)
        return (flat @ self.to_angles.T).reshape(*chosen.shape, -1)


def peak_angles(curves: np.ndarray) -> np.ndarray:
    """The (n,) psi in degrees at which (n, angles) curves peak, between the samples."""
    count, angles = curves.shape
    best = curves.argmax(1)
    around = curves[np.arange(count), (best + np.array([[-1], [0], [1]])) % angles]
    return (best + parabola_offset(*around)) * 360 / angles


def _by_parity(harmonics: np.ndarray) -> np.ndarray:
    """Split (..., orders) into (2, orders / 2, ...) even and odd orders, padded with zero."""
    orders = harmonics.transpose(-1, *range(harmonics.ndim - 1))
    odd_count = len(orders) // 2
    split = array_namespace(orders).empty(
        (2, len(orders) - odd_count, *orders.shape[1:]), np.complex64
    )
    split[0], split[1, :odd_count], split[1, odd_count:] = orders[::2], orders[1::2], 0
    return split


def _as_real_matrices(references: np.ndarray) -> np.ndarray:
    """Lay references out as (parity, part, order, 2 * ring, reference), for image * conj(them)."""
    split = _by_parity(references)
    parts = np.stack([split, split * np.complex64(1j)], 1).view(np.float32)
    return array_namespace(parts).ascontiguousarray(parts.swapaxes(3, 4))
