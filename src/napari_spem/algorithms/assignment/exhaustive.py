"""Searches of every direction, in-plane angle and shift on a coarse grid (eq. 31)."""

import numpy as np

from napari_spem.algorithms.alignment.correlator import Correlator, peak_angles
from napari_spem.algorithms.alignment.observations import Observations
from napari_spem.algorithms.assignment.candidates import Candidates, highest
from napari_spem.algorithms.assignment.directions import with_psi
from napari_spem.algorithms.assignment.spaces import ProjectionSpace
from napari_spem.algorithms.conventions import Poses

_SURVIVORS = (0.5, 0.15)  # of the poses, after each level of a coarse-to-fine search


def shifted_copies(
    space: ProjectionSpace, seen: Observations, origins_px: np.ndarray
) -> np.ndarray:
    """Samples (n, shifts, ...), centred for each of (n, shifts, 2) origins in source pixels."""
    frame = space.frame
    phases = frame.rings.shift_phases(origins_px.reshape(-1, 2) / frame.scale)
    return seen.samples[:, None] * phases.reshape(*origins_px.shape[:2], *phases.shape[1:])


def lengths(weights: np.ndarray, power: np.ndarray) -> np.ndarray:
    """Of projections as each image's CTF and noise leave them: (n, rings), (m, rings) -> (n, m)."""
    return np.sqrt(weights @ np.swapaxes(power, -1, -2) + np.float32(1e-30))


class ViewLibrary:
    """Projection matching (Penczek et al. 1994): one projection for each of (views, 2) directions.

    The 2D engine aligns each image to all of them.
    """

    def __init__(self, space: ProjectionSpace, views_deg: np.ndarray, step_deg: float) -> None:
        self._space, self._views_deg, rings = space, views_deg, space.frame.rings
        samples = space.sections(with_psi(views_deg, np.zeros(len(views_deg))))
        self._power = space.ring_power(samples)
        self._correlator = Correlator(rings, rings.samples_to_harmonics(samples))

    def search(self, seen: Observations, origins_px: np.ndarray, kept: int) -> Candidates:
        """The best pose in each of the `kept` best views, over (n, shifts, 2) origins."""
        count, shifts = origins_px.shape[:2]
        copies = shifted_copies(self._space, seen, origins_px)
        harmonics = self._space.frame.rings.samples_to_harmonics(copies)
        peaks = self._correlator.peaks(harmonics.reshape(-1, *copies.shape[2:]))
        peaks, images = peaks.reshape(count, shifts, -1), np.arange(count)[:, None]
        scores = peaks.max(1) / lengths(seen.weights, self._power)
        views = highest(scores, kept)
        shift = peaks[images, :, views].argmax(2)
        chosen = harmonics[images, shift].reshape(-1, *copies.shape[2:])
        psi_deg = peak_angles(self._correlator.curves(chosen, views.reshape(-1, 1))[:, 0])
        matrices = with_psi(self._views_deg[views.ravel()], psi_deg).reshape(count, -1, 3, 3)
        return Candidates(Poses(matrices, origins_px[images, shift]), scores[images, views])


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

    def search(self, seen: Observations, origins_px: np.ndarray, kept: int) -> Candidates:
        """The `kept` best poses, over (n, shifts, 2) origins."""
        copies = shifted_copies(self._space, seen, origins_px)
        found = [self._match(*each, kept) for each in zip(copies, seen.weights, strict=True)]
        poses, shifts, scores = map(np.array, zip(*found, strict=True))
        origins = np.take_along_axis(origins_px, shifts[:, :, None], 1)
        return Candidates(Poses(self._matrices[poses], origins), scores)

    def _match(self, copies: np.ndarray, weights: np.ndarray, kept: int) -> tuple[np.ndarray, ...]:
        parts = np.split(self._space.of_images(copies), self._cuts, 1)
        alive, products = np.arange(len(self._matrices)), parts[0] @ self._features[0].T
        for level, (_, rings) in enumerate(self._space.levels, 1):
            scores = products.max(0) / lengths(weights[:rings], self._power[alive, :rings])
            last = level == len(parts)
            best = highest(
                scores, kept if last else max(kept, int(_SURVIVORS[level - 1] * len(alive)))
            )
            alive, products = alive[best], products[:, best]
            if not last:
                products += parts[level] @ self._features[level][alive].T
        return alive, products.argmax(0), scores[best]
