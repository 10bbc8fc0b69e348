"""Templates from seeds, by multi-reference maximum likelihood on the alignment engine."""

import numpy as np
from scipy import ndimage

from napari_spem.algorithms.alignment.averages import centres_of_mass
from napari_spem.algorithms.alignment.reference_frame import to_image_frame
from napari_spem.algorithms.alignment.search import Matches, Search, shift_grid
from napari_spem.algorithms.clustering.cmeans import cmeans
from napari_spem.algorithms.fourier import gaussian_transfer, soft_disc
from napari_spem.algorithms.picking import tuning
from napari_spem.algorithms.picking.peaks import nearest_pixels
from napari_spem.algorithms.picking.templates.patches import (
    BOX_PX,
    DIAMETER_PX,
    MASK,
    box_rings,
    normalise,
    patch_windows,
)
from napari_spem.runtime.progress import Progress, silent

_SEEDS_PER_CLASS = 4
_ORIGINS_PX = shift_grid(2.2, 1.1)
# Seeds are nearly centred, so a class must not wander off to take in a neighbour.
_SHIFT_PRIOR = -(_ORIGINS_PX**2).sum(1) / (2 * 1.1**2)
_KEPT_CELLS = 16
_WITHIN_PARTICLE = soft_disc(BOX_PX, 0.5 * DIAMETER_PX, 0.62 * DIAMETER_PX)


def train_templates(
    whitened: list[np.ndarray],
    seeds_xy: list[np.ndarray],
    rng: np.random.Generator,
    progress: Progress = silent,
) -> tuple[np.ndarray, np.ndarray]:
    """Centred class averages (k, box, box) of each image's seeds, and each one's share (k,)."""
    rings = box_rings()
    seeds = _Seeds(whitened, seeds_xy, rng)
    samples = seeds.samples()
    harmonics = rings.samples_to_harmonics(samples)
    power = (np.abs(harmonics) ** 2).mean(0)
    noise = power.sum(1) / (2 * np.pi * rings.frequencies / BOX_PX * (MASK**2).sum())
    noise = (noise + 1e-12).astype(np.float32)[:, None]

    classes = int(np.clip(len(samples) // _SEEDS_PER_CLASS, 1, tuning.MOST_TEMPLATES))
    references, counts = _first_references(harmonics, classes, rng)
    for done in range(tuning.ROUNDS):
        progress(done, tuning.ROUNDS)
        class_prior = np.log(counts) - (np.abs(references) ** 2 / noise).sum((1, 2)) / 2
        whitened_seeds = rings.samples_to_harmonics(samples) / noise
        step = Search(rings, references, _ORIGINS_PX).expect(
            whitened_seeds, class_prior, _SHIFT_PRIOR, _KEPT_CELLS
        )
        counts = step.memberships.sum(0)
        references = _shrunk_averages(step.sums * noise, counts, power)
        if done == tuning.ROUNDS - 2:
            centres = centres_of_mass(rings, references, 1.0, _WITHIN_PARTICLE)
            moved = rings.harmonics_to_samples(references) * rings.shift_phases(-centres)
            references = rings.samples_to_harmonics(moved)
            seeds.follow(centres, step.poses)
            samples = seeds.samples()
        # A small class is mostly noise, and nothing of it may be left.
        kept = (counts >= max(1.5, 0.03 * len(samples))) & references.any((1, 2))
        kept[counts.argmax()] = True
        references, counts = references[kept], counts[kept]
    images = normalise(rings.harmonics_to_images(references))
    order = np.argsort(-counts)
    return images[order], counts[order] / counts[order].sum()


class _Seeds:
    """A sample of the seeds of several images, which can move."""

    def __init__(
        self, whitened: list[np.ndarray], seeds_xy: list[np.ndarray], rng: np.random.Generator
    ) -> None:
        source = np.repeat(np.arange(len(whitened)), [len(xy) for xy in seeds_xy])
        chosen = np.sort(rng.permutation(len(source))[: tuning.MOST_SEEDS])
        self._windows = [patch_windows(image) for image in whitened]
        self._source, self._xy = source[chosen], np.concatenate(seeds_xy)[chosen]
        self._last_xy = np.array([image.shape[::-1] for image in whitened])[self._source] - 1

    def samples(self) -> np.ndarray:
        """Ring samples of each seed's patch, at unit length so that no contaminant dominates."""
        patches = [
            windows[nearest_pixels(self._xy[self._source == index])]
            for index, windows in enumerate(self._windows)
        ]
        samples = box_rings().images_to_samples(normalise(np.concatenate(patches)))
        return samples * box_rings().shift_phases(np.rint(self._xy) - self._xy)

    def follow(self, centres_xy: np.ndarray, poses: Matches) -> None:
        """Move each seed to where its class's (k, 2) centre lies in its own frame."""
        move = to_image_frame(centres_xy[poses.reference], poses.psi_deg)
        self._xy = np.clip(self._xy + move, 0, self._last_xy)


def _first_references(
    harmonics: np.ndarray, classes: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Cluster on what rotation leaves alone; start from each cluster's most central member."""
    features = np.concatenate([harmonics[:, :, :1].real, np.abs(harmonics[:, :, 1:7])], 2)
    features = features.reshape(len(features), -1)
    centres, labels = cmeans(features, classes, rng)
    used = np.unique(labels)
    central = [((features - centres[label]) ** 2).sum(1).argmin() for label in used]
    # A single image is mostly noise, so its detail is damped and only breaks the symmetry.
    damping = gaussian_transfer(box_rings().frequencies, 0.08 * DIAMETER_PX)
    references = harmonics[central] * damping.astype(np.float32)[:, None]
    references[:, :, 0] = [harmonics[labels == label, :, 0].mean(0) for label in used]
    return references, np.bincount(labels)[used]


def _shrunk_averages(sums: np.ndarray, counts: np.ndarray, power: np.ndarray) -> np.ndarray:
    """Class averages, less each harmonic that averaging that many random images would match."""
    members = np.maximum(counts, 1e-3).astype(np.float32)[:, None, None]
    averages = sums / members
    found = ndimage.uniform_filter1d(np.abs(averages) ** 2, 3, axis=1)
    by_chance = ndimage.uniform_filter1d(power, 3, axis=0) / np.maximum(members, 3)
    return averages * np.maximum(1 - 2 * by_chance / np.maximum(found, 1e-20), 0)
