"""The engine of every alignment: inner products of images with references at all angles."""

import numpy as np

from napari_spem.algorithms.alignment.rings import Rings
from napari_spem.algorithms.interpolation import parabola_offset

_IMAGES_PER_TILE, _REFERENCES_PER_TILE = 64, 96  # their products stay in the cache


class Correlator:
    """One matrix product over radius for each harmonic, and one more from harmonics to angles."""

    def __init__(self, rings: Rings, references: np.ndarray) -> None:
        """`references` are harmonics."""
        self.references = references
        tiles = np.array_split(references, -(-len(references) // _REFERENCES_PER_TILE))
        self._tiles = [_as_real_matrices(tile) for tile in tiles]
        turns = rings.rotation_phases(np.arange(rings.angle_count) * 360 / rings.angle_count)
        self.to_angles = np.ascontiguousarray(turns[:, 0].view(np.float32))  # (angles, 2 * orders)

    def peaks(self, harmonics: np.ndarray) -> np.ndarray:
        """(n, references): the highest inner product at any of the rings' angles."""
        angles, highest = len(self.to_angles), []
        for start in range(0, len(harmonics), _IMAGES_PER_TILE):
            images = harmonics[start : start + _IMAGES_PER_TILE].transpose(2, 0, 1)
            by_order = np.ascontiguousarray(images).view(np.float32)[:, None]
            products = ((by_order @ tile).reshape(angles, -1) for tile in self._tiles)
            maxima = [
                (self.to_angles @ each).max(0).reshape(images.shape[1], -1) for each in products
            ]
            highest.append(np.concatenate(maxima, 1))
        return np.concatenate(highest)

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


def _as_real_matrices(references: np.ndarray) -> np.ndarray:
    """(harmonic, part, 2 * ring, reference), for image * conj(reference)."""
    parts = np.stack([references, references * np.complex64(1j)]).view(np.float32)
    parts = parts.reshape(*parts.shape[:3], -1, 2).transpose(3, 0, 2, 4, 1)
    return parts.reshape(len(parts), 2, -1, len(references))
