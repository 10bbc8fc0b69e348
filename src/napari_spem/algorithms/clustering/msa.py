"""Multivariate statistical analysis: the principal components of aligned images."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from napari_spem.algorithms.alignment.observations import PolarWorkspace
from napari_spem.algorithms.fourier import fourier_resize
from napari_spem.runtime.parallel import parallel_map
from napari_spem.runtime.progress import Progress, silent

MAX_FREQUENCY = 0.25  # cycles per working pixel; finer detail is nearly all noise in one image


@dataclass(frozen=True)
class Components:
    """The principal components of aligned particles, and each particle's place in them."""

    images: np.ndarray  # (n, side, side) small aligned particles
    eigenimages: np.ndarray  # (components, side, side)
    coordinates: np.ndarray  # (n, components)
    shares: np.ndarray  # (components,) of the variance


def analyse(
    workspace: PolarWorkspace,
    psi_deg: np.ndarray,
    origin_px: np.ndarray,
    count: int,
    progress: Progress = silent,
) -> Components:
    """Find the principal components of aligned, whitened particles [1]_.

    The images are taken at half the workspace's size, under its mask.

    Parameters
    ----------
    workspace : PolarWorkspace
        The n particles, out to `MAX_FREQUENCY`.
    psi_deg : (n,) ndarray
        In-plane angles, in degrees.
    origin_px : (n, 2) ndarray
        Origins as (x, y), in the source's pixels.
    count : int
        The number of components.
    progress : callable, optional
        Called with `(done, total)`. It cancels by raising.

    Returns
    -------
    components : Components
        The eigenimages, strongest first, and the particles' (n, count) coordinates.

    References
    ----------
    .. [1] M. van Heel and J. Frank, "Use of multivariate statistics in analysing the images of
           biological macromolecules", Ultramicroscopy 6:187–194, 1981.
    """
    side, whiten = workspace.box_px // 4 * 2, np.sqrt(workspace.noise)[:, None]

    def align(indices: np.ndarray) -> np.ndarray:
        aligned = workspace.align_to_reference(
            workspace.observe(indices), psi_deg[indices], origin_px[indices]
        )
        return fourier_resize(workspace.rings.harmonics_to_images(aligned * whiten), side)

    images = np.empty((workspace.source.count, side, side), np.float32)
    blocks = workspace.source.blocks(np.arange(len(images)))
    for indices, aligned in zip(blocks, parallel_map(align, blocks), strict=True):
        progress(indices[0], len(images))
        images[indices] = aligned
    return principal_components(images, fourier_resize(workspace.mask[None], side)[0] > 0.5, count)


def principal_components(images: np.ndarray, within: np.ndarray, count: int) -> Components:
    """Find `count` principal components of (n, side, side), under the boolean mask `within`."""
    pixels = images[:, within]
    pixels -= pixels.mean(0)
    scatter, size = pixels.T @ pixels, pixels.shape[1]
    variances, vectors = linalg.eigh(scatter, subset_by_index=(max(size - count, 0), size - 1))
    vectors = vectors[:, ::-1] * np.where(vectors[:, ::-1].sum(0) < 0, -1, 1).astype(np.float32)
    eigenimages = np.zeros((vectors.shape[1], *within.shape), np.float32)
    eigenimages[:, within] = vectors.T
    return Components(
        images, eigenimages, pixels @ vectors, variances[::-1] / (scatter.trace() or 1)
    )
