"""Bringing images into their references' frames, and adding them up there."""

import numpy as np
from scipy import sparse

from napari_spem.algorithms.alignment.rings import Rings
from napari_spem.runtime.device import CPU, array_namespace, device_of, to_device


def to_image_frame(offsets_xy: np.ndarray, psi_deg: np.ndarray) -> np.ndarray:
    """Turn (n, 2) offsets from the references' frames into those of images at (n,) psi."""
    turned = offsets_xy @ [1, 1j] * np.exp(-1j * np.radians(psi_deg))
    return np.stack([turned.real, turned.imag], 1)


def undo_poses(
    rings: Rings, samples: np.ndarray, psi_deg: np.ndarray, origin_px: np.ndarray
) -> np.ndarray:
    """Turn ring samples into harmonics of the same images in their references' frames."""
    centred = rings.samples_to_harmonics(samples * rings.shift_phases(origin_px))
    return centred * rings.rotation_phases(-psi_deg)


def sum_rows(rows: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """Sum (n, ...) float32 or complex64 rows by their labels, into (count, ...)."""
    if device_of(rows) is CPU:
        ones, starts = np.ones(len(labels), np.float32), np.arange(len(labels) + 1)
        members = sparse.csc_array((ones, labels, starts), shape=(count, len(labels)))
    else:  # a GPU multiplies by the zeros sooner than it sets up a sparse matrix
        classes = array_namespace(rows).arange(count)[:, None]
        members = (classes == to_device(labels, like=rows)).astype("f4")
    sums = members @ rows.reshape(len(labels), -1).view(np.float32)
    return sums.view(rows.dtype).reshape(count, *rows.shape[1:])
