"""Refilling classes that have all but emptied, by splitting those that hold several views."""

import numpy as np

from napari_spem.algorithms.alignment.observations import Observations, PolarWorkspace
from napari_spem.algorithms.fourier import gaussian_transfer

_TOO_SMALL, _LARGE = 0.7, 1.25  # times the mean class
_MOST_MEMBERS = 600  # that decide a split's direction


def pairs_to_split(counts: np.ndarray) -> list[tuple[int, int]]:
    """Pair each small class with a large one whose half it will take, the neediest first."""
    order = np.argsort(counts, kind="stable").tolist()
    return [
        (small, large)
        for small, large in zip(order, reversed(order), strict=True)
        if counts[small] < _TOO_SMALL * counts.mean()
        and counts[large] > max(_LARGE * counts.mean(), 3)
    ]


def upper_half(
    workspace: PolarWorkspace, aligned: np.ndarray, observations: Observations
) -> np.ndarray:
    """The (n,) mask of half a class, along the first principal component of its residuals."""
    residuals = aligned - observations.weights[:, :, None] * (
        aligned.sum(0) / (observations.weights.sum(0)[:, None] + 1e-20)
    )
    scale = gaussian_transfer(workspace.rings.frequencies, 0.8) * np.sqrt(workspace.noise)
    residuals *= scale.astype(np.float32)[:, None]
    images = workspace.device.run(workspace.rings.harmonics_to_images, residuals)
    flat = (images * workspace.mask).reshape(len(images), -1)
    some = flat[:_MOST_MEMBERS]
    along = flat @ (np.linalg.eigh(some @ some.T)[1][:, -1] @ some)
    return along > np.median(along)
