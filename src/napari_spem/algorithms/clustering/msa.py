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
    """Align the particles at half the frame's size, whitened, and find `count` components."""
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
    """Of the pixels of (n, side, side) under the boolean mask `within`."""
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
