"""From weighted sums on rings to references and class averages."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from napari_spem.algorithms.alignment.observations import Frame, Observations
from napari_spem.algorithms.alignment.rings import Rings
from napari_spem.algorithms.fourier import centred_axis, gaussian_transfer
from napari_spem.algorithms.parallel import parallel_map
from napari_spem.algorithms.progress import Progress, silent

_CLASSES_PER_BLOCK = 5
_RESOLVED = 0.5  # ring correlation; not 0.143, because both halves were aligned together


@dataclass(frozen=True)
class ClassAverages:
    images: np.ndarray  # (k, box, box), CTF-corrected, unmasked, blank for an empty class
    counts: np.ndarray
    resolution_px: np.ndarray  # (k,) period where the halves stop agreeing; NaN if they never do


def make_references(
    frame: Frame, sums: np.ndarray, weights: np.ndarray, least_gain: float = 0
) -> np.ndarray:
    """Harmonics of masked averages, each ring scaled by the share of it that is not noise."""
    rings = frame.rings

    def mask(averages: np.ndarray) -> np.ndarray:
        return rings.images_to_harmonics(rings.harmonics_to_images(averages) * frame.mask)

    blocks = np.array_split(_divide(sums, weights), -(-len(sums) // _CLASSES_PER_BLOCK))
    masked = np.concatenate(list(parallel_map(mask, blocks)))
    power = ndimage.uniform_filter1d((np.abs(masked) ** 2).sum(2) * weights / frame.freedom, 3, 1)
    return masked * np.maximum(1 - 1 / np.maximum(power, 1e-9), least_gain)[:, :, None]


def sum_by_label(
    harmonics: np.ndarray, seen: Observations, labels: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Sums (count, rings, harmonics) and weights (count, rings). A negative label joins none."""
    members = (labels == np.arange(count)[:, None]).astype(np.float32)
    flat = np.ascontiguousarray(harmonics, np.complex64).reshape(len(labels), -1).view(np.float32)
    return (members @ flat).view(np.complex64).reshape(
        count, *harmonics.shape[1:]
    ), members @ seen.weights


def average_classes(
    frame: Frame,
    labels: np.ndarray,
    psi_deg: np.ndarray,
    origin_px: np.ndarray,
    class_count: int,
    progress: Progress = silent,
) -> ClassAverages:
    """Stream through the particles, whose origins are in the source's pixels."""

    def add(indices: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        seen = frame.observe(indices)
        halves, own = np.unique(2 * labels[indices] + indices % 2, return_inverse=True)
        unposed = frame.unpose(seen, psi_deg[indices], origin_px[indices])
        return halves, *sum_by_label(unposed, seen, own, len(halves))

    sums = np.zeros((2 * class_count, *frame.rings.kx.shape), np.complex64)
    weights = np.zeros(sums.shape[:2], np.float32)
    blocks = frame.source.blocks(np.flatnonzero(labels >= 0))
    for done, (halves, block_sums, block_weights) in enumerate(parallel_map(add, blocks)):
        progress(done, len(blocks))
        sums[halves] += block_sums
        weights[halves] += block_weights

    rings, side = frame.rings, frame.source.box_px
    images, resolution = (
        np.zeros((class_count, side, side), np.float32),
        np.full(class_count, np.nan),
    )
    for k in range(class_count):
        own = slice(2 * k, 2 * k + 2)
        halves = rings.harmonics_to_images(_divide(sums[own], weights[own]))
        first, second = rings.images_to_harmonics(halves * frame.mask)
        power = (np.abs(first) ** 2).sum(1) * (np.abs(second) ** 2).sum(1)
        agreement = ndimage.uniform_filter1d(
            (first * second.conj()).real.sum(1) / np.sqrt(power + 1e-30), 3
        )
        if (agreement > _RESOLVED).any():
            resolution[k] = 1 / rings.frequencies[np.cumsum(agreement - _RESOLVED).argmax()]
        # The Wiener filter for the two halves together.
        gain = np.maximum(2 * agreement.clip(0) / (1 + agreement.clip(0)), 0.05)[:, None]
        whole = _divide(sums[own].sum(0)[None], weights[own].sum(0)[None]) * gain
        images[k, : frame.box_px, : frame.box_px] = rings.harmonics_to_images(whole)[0]
    counts = np.bincount(labels[labels >= 0], minlength=class_count)
    return ClassAverages(images, counts, resolution * frame.scale)


def centres_of_mass(
    rings: Rings, references: np.ndarray, blur_px: float, within: np.ndarray
) -> np.ndarray:
    """(k, 2) as (x, y), of the positive density under the mask `within`."""
    smooth = gaussian_transfer(rings.frequencies, blur_px).astype(np.float32)[:, None]
    mass = (np.maximum(rings.harmonics_to_images(references * smooth), 0) + 1e-12) * within
    moments = np.stack([mass.sum(1), mass.sum(2)], 1) @ centred_axis(rings.box_px)
    return moments / mass.sum((1, 2))[:, None]


def _divide(sums: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The small constant keeps the CTF's zeros from amplifying noise."""
    return sums / (weights + 1e-3 * weights.max(1, keepdims=True) + np.float32(1e-20))[:, :, None]
