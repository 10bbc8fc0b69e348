"""Searches of every direction, in-plane angle and shift on a coarse grid (eq. 31)."""

from functools import partial

import numpy as np

from napari_spem.algorithms.alignment.correlator import Correlator, peak_angles
from napari_spem.algorithms.alignment.observations import Observations, PolarWorkspace
from napari_spem.algorithms.alignment.search import highest
from napari_spem.algorithms.assignment.candidates import Candidates
from napari_spem.algorithms.assignment.directions import with_psi
from napari_spem.algorithms.assignment.spaces import ProjectionSpace
from napari_spem.algorithms.conventions import Poses
from napari_spem.runtime.device import Device, array_namespace, to_device
from napari_spem.runtime.parallel import in_batches

_SAMPLES_PER_BATCH = 2**19  # of shifted images, which then stay in the cache
_COPIES_PER_BATCH = 128
_SURVIVORS = (0.5, 0.15)  # of the poses, after each level of a coarse-to-fine search


def shifted_copies(
    workspace: PolarWorkspace, samples: np.ndarray, centres_px: np.ndarray, shifts_px: np.ndarray
) -> np.ndarray:
    """Centre samples for (n, 2) origins plus (shifts, 2) in source pixels: (n, shifts, ...)."""
    own, shared = (
        workspace.rings.shift_phases(to_device(px / workspace.scale, like=samples))
        for px in (centres_px, shifts_px)
    )
    return (samples * own)[:, None] * shared


def lengths(weights: np.ndarray, power: np.ndarray) -> np.ndarray:
    """The (n, m) lengths of projections under each image's CTF and noise.

    `weights` are the images' (n, rings), and `power` the projections' (m, rings).
    """
    return np.sqrt(weights @ np.swapaxes(power, -1, -2) + np.float32(1e-30))


class ViewLibrary:
    """Projection matching (Penczek et al. 1994): one projection for each of (views, 2) directions.

    The 2D engine aligns each image to all of them.
    """

    def __init__(self, space: ProjectionSpace, views_deg: np.ndarray, device: Device) -> None:
        self._workspace, self._views_deg, self._device = space.workspace, views_deg, device
        samples = space.sections(with_psi(views_deg, np.zeros(len(views_deg))))
        self._power, rings = space.ring_power(samples), space.workspace.rings
        self._correlator = device.run(
            lambda samples: Correlator(rings, rings.samples_to_harmonics(samples)), samples
        )

    def search(
        self, observations: Observations, centres_px: np.ndarray, shifts_px: np.ndarray, kept: int
    ) -> Candidates:
        """The best pose in each of the `kept` best views, over (n, 2) origins plus (shifts, 2)."""
        room = _SAMPLES_PER_BATCH * self._device.batch**2  # as a tile of the correlator grows
        size = -(-room // (len(shifts_px) * observations.samples[0].size))
        parts = [
            self._device.run(
                partial(self._match, centres_px[rows], shifts_px, kept),
                observations.samples[rows],
                lengths(observations.weights[rows], self._power),
            )
            for rows in in_batches(np.arange(len(centres_px)), size)
        ]
        views, shifts, curves, scores = map(np.concatenate, zip(*parts, strict=True))
        matrices = with_psi(self._views_deg[views.ravel()], peak_angles(curves))
        poses = Poses(matrices.reshape(*views.shape, 3, 3), centres_px[:, None] + shifts_px[shifts])
        return Candidates(poses, scores)

    def _match(
        self,
        centres_px: np.ndarray,
        shifts_px: np.ndarray,
        kept: int,
        samples: np.ndarray,
        view_lengths: np.ndarray,
    ) -> tuple[np.ndarray, ...]:
        """Find (n, kept) views, shifts and scores, and their (n * kept, angles) curves."""
        copies = shifted_copies(self._workspace, samples, centres_px, shifts_px)
        harmonics = self._workspace.rings.samples_to_harmonics(copies)
        peaks = self._correlator.peaks(harmonics.reshape(-1, *samples.shape[1:]))
        peaks = peaks.reshape(*copies.shape[:2], -1)
        scores = peaks.max(1) / view_lengths
        views = highest(scores, kept)
        images = array_namespace(samples).arange(len(samples))[:, None]
        shifts = np.take_along_axis(peaks, views[:, None], 2).argmax(1)
        chosen = harmonics[images, shifts].reshape(-1, *samples.shape[1:])
        curves = self._correlator.curves(chosen, views.reshape(-1, 1))[:, 0]
        return views, shifts, curves, scores[images, views]


class PoseLibrary:
    """Features of every view at every in-plane angle, compared a level at a time.

    Only the poses that match well at one level of the space go on to the next.
    """

    def __init__(self, space: ProjectionSpace, views_deg: np.ndarray, step_deg: float) -> None:
        self._space = space
        psi_deg = np.linspace(0, 360, round(360 / step_deg), endpoint=False)
        views, psi = np.repeat(views_deg, len(psi_deg), 0), np.tile(psi_deg, len(views_deg))
        self._matrices = with_psi(views, psi)
        features, self._power = space.of_poses(self._matrices)
        self._cuts = [end for end, _ in space.levels[:-1]]
        self._features = [part.copy() for part in np.split(features, self._cuts, 1)]

    def search(
        self, observations: Observations, centres_px: np.ndarray, shifts_px: np.ndarray, kept: int
    ) -> Candidates:
        """The `kept` best poses, over (n, 2) origins plus (shifts, 2)."""
        found = []
        # Several particles at a time, or each would fetch the whole library from memory.
        for rows in in_batches(np.arange(len(centres_px)), -(-_COPIES_PER_BATCH // len(shifts_px))):
            own = observations[rows]
            copies = shifted_copies(self._space.workspace, own.samples, centres_px[rows], shifts_px)
            features = self._space.of_images(copies.reshape(-1, *copies.shape[2:]))
            first = features[:, : self._features[0].shape[1]] @ self._features[0].T
            each = np.split(features, len(rows)), np.split(first, len(rows)), own.weights
            found += [self._match(*particle, kept) for particle in zip(*each, strict=True)]
        poses, shifts, scores = map(np.array, zip(*found, strict=True))
        origins = centres_px[:, None] + shifts_px[shifts]
        return Candidates(Poses(self._matrices[poses], origins), scores)

    def _match(
        self, features: np.ndarray, products: np.ndarray, weights: np.ndarray, kept: int
    ) -> tuple[np.ndarray, ...]:
        """Find one particle's best poses, shifts and scores, from coarse levels to fine.

        `features` are (shifts, features), and `products` the first level's (shifts, poses).
        """
        parts, alive = np.split(features, self._cuts, 1), np.arange(len(self._matrices))
        for level, (_, rings) in enumerate(self._space.levels, 1):
            scores = products.max(0) / lengths(weights[:rings], self._power[alive, :rings])
            last = level == len(parts)
            count = kept if last else max(kept, int(_SURVIVORS[level - 1] * len(alive)))
            best = np.argpartition(-scores, min(count, len(scores)) - 1)[:count]
            alive, products = alive[best], products[:, best]
            if not last:
                products += parts[level] @ self._features[level][alive].T
        return alive, products.argmax(0), scores[best]
