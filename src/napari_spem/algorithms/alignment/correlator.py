"""The engine of every alignment: inner products of images with references at all angles."""

import numpy as np

from napari_spem.algorithms.alignment.rings import Rings
from napari_spem.algorithms.interpolation import parabola_offset

_IMAGES_PER_TILE, _REFERENCES_PER_TILE = 48, 64  # their products stay in the cache


class Correlator:
    """One matrix product over radius for each harmonic, and one more from harmonics to angles."""

    def __init__(self, rings: Rings, references: np.ndarray) -> None:
        """`references` are harmonics."""
        self.references = references
        tiles = np.array_split(references, -(-len(references) // _REFERENCES_PER_TILE))
        self._tiles = [_as_real_matrices(tile) for tile in tiles]
        turns = rings.rotation_phases(np.arange(rings.angle_count) * 360 / rings.angle_count)
        self.to_angles = np.ascontiguousarray(turns[:, 0].view(np.float32))  # (angles, 2 * orders)
        # (parity, cosine or sine, angles of the first quadrant, orders of that parity)
        quadrant = _by_parity(turns[: rings.angle_count // 4 + 1, 0])
        self._to_quadrant = np.stack([quadrant.real, quadrant.imag], 1).swapaxes(2, 3).copy()

    def peaks(self, harmonics: np.ndarray) -> np.ndarray:
        """(n, references): the highest inner product at any of the rings' angles."""
        highest = np.empty((len(harmonics), len(self.references)), np.float32)
        for start in range(0, len(harmonics), _IMAGES_PER_TILE):
            rows = slice(start, start + _IMAGES_PER_TILE)
            images = _by_parity(harmonics[rows]).view(np.float32)[:, None]
            np.concatenate([self._highest(images @ tile) for tile in self._tiles], 1, highest[rows])
        return highest

    def _highest(self, products: np.ndarray) -> np.ndarray:
        """(parity, part, order, n, m) -> (n, m).

        The curve at ±θ and π ± θ is the same four sums with other signs, which saves three
        quarters of the work.
        """
        sums = self._to_quadrant @ products.reshape(*products.shape[:3], -1)
        (even_cos, even_sin), (odd_cos, odd_sin) = sums
        forward = np.abs(odd_cos + odd_sin)
        forward += even_sin
        backward = np.abs(np.subtract(odd_cos, odd_sin, odd_cos), odd_cos)
        backward -= even_sin
        even_cos += np.maximum(forward, backward, out=forward)
        return even_cos.max(0).reshape(products.shape[3:])

    def curves(self, harmonics: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """(n, kept, angles) for (n, kept) references. It is cheaper than keeping every curve."""
        conjugates = harmonics.conj()
        products = np.stack([(self.references[rank] * conjugates).sum(1) for rank in chosen.T], 1)
        return products.conj().view(np.float32) @ self.to_angles.T


def peak_angles(curves: np.ndarray) -> np.ndarray:
    """(n, angles) -> (n,) psi in degrees, between the samples."""
    count, angles = curves.shape
    best = curves.argmax(1)
    around = curves[np.arange(count), (best + np.array([[-1], [0], [1]])) % angles]
    return (best + parabola_offset(*around)) * 360 / angles


def _by_parity(harmonics: np.ndarray) -> np.ndarray:
    """(..., orders) -> (2, orders / 2, ...), padded with zero to an even number of orders."""
    orders = np.moveaxis(harmonics, -1, 0)
    split = np.zeros((2, -(-len(orders) // 2), *orders.shape[1:]), np.complex64)
    split[0], split[1, : len(orders) // 2] = orders[::2], orders[1::2]
    return split


def _as_real_matrices(references: np.ndarray) -> np.ndarray:
    """(parity, part, order, 2 * ring, reference), for image * conj(reference)."""
    split = _by_parity(references)
    parts = np.stack([split, split * np.complex64(1j)], 1).view(np.float32)
    return np.ascontiguousarray(parts.swapaxes(3, 4))
