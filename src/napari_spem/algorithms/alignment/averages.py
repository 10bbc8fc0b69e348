"""References and class averages, made from weighted sums on rings."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import ndimage

from napari_spem.algorithms.alignment.observations import Observations, PolarWorkspace
from napari_spem.algorithms.alignment.reference_frame import sum_rows
from napari_spem.algorithms.alignment.rings import Rings
from napari_spem.algorithms.fourier import centred_axis, gaussian_transfer
from napari_spem.runtime.device import to_device
from napari_spem.runtime.parallel import in_batches, parallel_each, parallel_map
from napari_spem.runtime.progress import Progress, silent

_CLASSES_PER_BLOCK = 10
_RESOLVED = 0.5  # ring correlation; not 0.143, because both halves were aligned together


@dataclass(frozen=True)
class ClassAverages:
    """The average, size and resolution of each of k classes."""

    images: np.ndarray  # (k, box, box), CTF-corrected, unmasked, blank for an empty class
    counts: np.ndarray
    resolution_px: np.ndarray  # (k,) period where the halves stop agreeing; NaN if they never do


def make_references(
    workspace: PolarWorkspace, sums: np.ndarray, weights: np.ndarray, least_gain: float = 0
) -> np.ndarray:
    """Make (k, rings, harmonics) references from each class's sums and (k, rings) weights.

    They are masked averages, with each ring scaled by the share of it that is not noise.
    """
    masked = _masked(workspace, _divide(sums, weights))
    power = ndimage.uniform_filter1d(
        (np.abs(masked) ** 2).sum(2) * weights / workspace.freedom, 3, 1
    )
    return masked * np.maximum(1 - 1 / np.maximum(power, 1e-9), least_gain)[:, :, None]


def sum_by_label(
    harmonics: np.ndarray, observations: Observations, labels: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Sum by label: (count, rings, harmonics) of the images, and (count, rings) of weights."""
    return sum_rows(harmonics, labels, count), sum_rows(observations.weights, labels, count)


def average_classes(
    workspace: PolarWorkspace,
    labels: np.ndarray,
    psi_deg: np.ndarray,
    origin_px: np.ndarray,
    class_count: int,
    progress: Progress = silent,
) -> ClassAverages:
    """Average the aligned particles of each class, a block at a time.

    Parameters
    ----------
    workspace : PolarWorkspace
        The n particles, at the scale of the averages.
    labels : (n,) ndarray of int
        Each particle's class, from 0, or -1 for none.
    psi_deg : (n,) ndarray
        In-plane angles, in degrees.
    origin_px : (n, 2) ndarray
        Origins as (x, y), in the source's pixels.
    class_count : int
        The number of classes, empty ones included.
    progress : callable, optional
        Called with `(done, total)`. It cancels by raising.

    Returns
    -------
    averages : ClassAverages
        Wiener-filtered images, with the resolution at which each class's halves agree.
    """

    def add(indices: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        observations = workspace.observe(indices)
        halves, own = np.unique(2 * labels[indices] + indices % 2, return_inverse=True)
        aligned = workspace.align_to_reference(observations, psi_deg[indices], origin_px[indices])
        return halves, *sum_by_label(aligned, observations, own, len(halves))

    sums = np.zeros((2 * class_count, *workspace.rings.kx.shape), np.complex64)
    weights = np.zeros(sums.shape[:2], np.float32)
    blocks = workspace.blocks(np.flatnonzero(labels >= 0))
    for done, (halves, block_sums, block_weights) in enumerate(parallel_map(add, blocks)):
        progress(done, len(blocks))
        sums[halves] += block_sums
        weights[halves] += block_weights

    side = workspace.source.box_px
    images = np.zeros((class_count, side, side), np.float32)
    resolution_px = np.empty(class_count)

    def finish(classes: np.ndarray) -> None:
        rows = slice(2 * classes[0], 2 * classes[-1] + 2)
        found, resolution_px[classes] = _join_halves(workspace, sums[rows], weights[rows])
        images[classes, : workspace.box_px, : workspace.box_px] = found

    parallel_each(finish, workspace.blocks(np.arange(class_count)))
    counts = np.bincount(labels[labels >= 0], minlength=class_count)
    return ClassAverages(images, counts, resolution_px * workspace.scale)


def _join_halves(
    workspace: PolarWorkspace, sums: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Join each class's two halves into a (box, box) image, and a resolution in pixels."""
    halves = _masked(workspace, _divide(sums, weights))
    first, second = halves[::2], halves[1::2]
    power = (np.abs(first) ** 2).sum(2) * (np.abs(second) ** 2).sum(2)
    agreement = (first * second.conj()).real.sum(2) / np.sqrt(power + 1e-30)
    agreement = ndimage.uniform_filter1d(agreement, 3, axis=1)
    reach = workspace.rings.frequencies[np.cumsum(agreement - _RESOLVED, 1).argmax(1)]
    resolution_px = np.where((agreement > _RESOLVED).any(1), 1 / reach, np.nan)
    # The Wiener filter for the two halves together.
    gain = np.maximum(2 * agreement.clip(0) / (1 + agreement.clip(0)), 0.05)[:, :, None]
    whole = _divide(sums[::2] + sums[1::2], weights[::2] + weights[1::2]) * gain
    return to_images(workspace, whole), resolution_px


def centres_of_mass(
    rings: Rings, references: np.ndarray, blur_px: float, within: np.ndarray
) -> np.ndarray:
    """The (k, 2) centres, as (x, y), of the references' positive density under a mask."""
    smooth = gaussian_transfer(rings.frequencies, blur_px).astype(np.float32)[:, None]
    mass = (np.maximum(rings.harmonics_to_images(references * smooth), 0) + 1e-12) * within
    moments = np.stack([mass.sum(1), mass.sum(2)], 1) @ centred_axis(rings.box_px)
    return moments / mass.sum((1, 2))[:, None]


def to_images(workspace: PolarWorkspace, harmonics: np.ndarray) -> np.ndarray:
    """Turn harmonics into (k, box, box) images, on all cores or the GPU."""
    return _in_blocks(workspace, workspace.rings.harmonics_to_images, harmonics)


def _masked(workspace: PolarWorkspace, harmonics: np.ndarray) -> np.ndarray:
    def mask(some: np.ndarray) -> np.ndarray:
        images = workspace.rings.harmonics_to_images(some)
        return workspace.rings.images_to_harmonics(images * to_device(workspace.mask, like=images))

    return _in_blocks(workspace, mask, harmonics)


def _in_blocks(
    workspace: PolarWorkspace, function: Callable[[np.ndarray], np.ndarray], harmonics: np.ndarray
) -> np.ndarray:
    blocks = in_batches(harmonics, _CLASSES_PER_BLOCK * workspace.device.batch)
    return np.concatenate(list(parallel_map(partial(workspace.device.run, function), blocks)))


def _divide(sums: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Divide sums by weights. A small constant keeps the CTF's zeros from amplifying noise."""
    return sums / (weights + 1e-3 * weights.max(1, keepdims=True) + np.float32(1e-20))[:, :, None]
