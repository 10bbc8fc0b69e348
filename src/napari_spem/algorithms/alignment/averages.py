"""From weighted sums on rings to references and class averages."""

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
    images: np.ndarray  # (k, box, box), CTF-corrected, unmasked, blank for an empty class
    counts: np.ndarray
    resolution_px: np.ndarray  # (k,) period where the halves stop agreeing; NaN if they never do


def make_references(
    workspace: PolarWorkspace, sums: np.ndarray, weights: np.ndarray, least_gain: float = 0
) -> np.ndarray:
    """Harmonics of masked averages, each ring scaled by the share of it that is not noise."""
    masked = _masked(workspace, _divide(sums, weights))
    power = ndimage.uniform_filter1d(
        (np.abs(masked) ** 2).sum(2) * weights / workspace.freedom, 3, 1
    )
    return masked * np.maximum(1 - 1 / np.maximum(power, 1e-9), least_gain)[:, :, None]


def sum_by_label(
    harmonics: np.ndarray, seen: Observations, labels: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Sums (count, rings, harmonics) and weights (count, rings)."""
    return sum_rows(harmonics, labels, count), sum_rows(seen.weights, labels, count)


def average_classes(
    workspace: PolarWorkspace,
    labels: np.ndarray,
    psi_deg: np.ndarray,
    origin_px: np.ndarray,
    class_count: int,
    progress: Progress = silent,
) -> ClassAverages:
    """Stream through the particles, whose origins are in the source's pixels."""

    def add(indices: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        seen = workspace.observe(indices)
        halves, own = np.unique(2 * labels[indices] + indices % 2, return_inverse=True)
        aligned = workspace.align_to_reference(seen, psi_deg[indices], origin_px[indices])
        return halves, *sum_by_label(aligned, seen, own, len(halves))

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
    """Each class's two halves in turn -> its filtered image, and its resolution in pixels."""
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
    """(k, 2) as (x, y), of the positive density under the mask `within`."""
    smooth = gaussian_transfer(rings.frequencies, blur_px).astype(np.float32)[:, None]
    mass = (np.maximum(rings.harmonics_to_images(references * smooth), 0) + 1e-12) * within
    moments = np.stack([mass.sum(1), mass.sum(2)], 1) @ centred_axis(rings.box_px)
    return moments / mass.sum((1, 2))[:, None]


def to_images(workspace: PolarWorkspace, harmonics: np.ndarray) -> np.ndarray:
    """(k, box, box), on all cores or the GPU."""
    return _in_blocks(workspace, workspace.rings.harmonics_to_images, harmonics)


def _masked(workspace: PolarWorkspace, harmonics: np.ndarray) -> np.ndarray:
    def mask(some: np.ndarray) -> np.ndarray:
        images = workspace.rings.harmonics_to_images(some)
        return workspace.rings.images_to_harmonics(images * to_device(workspace.mask, images))

    return _in_blocks(workspace, mask, harmonics)


def _in_blocks(
    workspace: PolarWorkspace, function: Callable[[np.ndarray], np.ndarray], harmonics: np.ndarray
) -> np.ndarray:
    blocks = in_batches(harmonics, _CLASSES_PER_BLOCK * workspace.device.batch)
    return np.concatenate(list(parallel_map(partial(workspace.device.run, function), blocks)))


def _divide(sums: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The small constant keeps the CTF's zeros from amplifying noise."""
    return sums / (weights + 1e-3 * weights.max(1, keepdims=True) + np.float32(1e-20))[:, :, None]
