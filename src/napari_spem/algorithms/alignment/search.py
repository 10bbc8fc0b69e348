"""Scoring every image against every reference at every shift and in-plane angle."""

from dataclasses import dataclass

import numpy as np

from napari_spem.algorithms.alignment.correlator import Correlator, peak_angles
from napari_spem.algorithms.alignment.reference_frame import sum_rows, to_image_frame
from napari_spem.algorithms.alignment.rings import Rings
from napari_spem.runtime.device import array_namespace, device_of, to_device, to_host
from napari_spem.runtime.parallel import in_batches, parallel_map

_CELLS_PER_TASK = 192
_TERMS_PER_SUM = 512


@dataclass(frozen=True)
class Matches:
    """Each image's best match, in RELION's convention: the particle sits at centre - origin."""

    reference: np.ndarray  # (n,) index
    psi_deg: np.ndarray  # (n,)
    origin_px: np.ndarray  # (n, 2) as (x, y)
    score: np.ndarray  # (n,) log likelihood, over all the poses that were kept


@dataclass(frozen=True)
class Expectation:
    """One expectation step of multi-reference maximum likelihood (Sorzano et al., eq. 17)."""

    sums: np.ndarray  # harmonics (references, ...): the images, aligned and weighted by posterior
    memberships: np.ndarray  # (n, references) posteriors
    squared_shift_px: float  # summed over images and weighted by posterior
    poses: Matches


def shift_grid(radius_px: float, step_px: float = 1.0) -> np.ndarray:
    """The (shifts, 2) points of a hexagonal lattice that lie within `radius_px` of zero."""
    reach = int(1.2 * radius_px / step_px) + 1
    steps = np.indices((2 * reach + 1,) * 2).reshape(2, -1).T - reach
    lattice = step_px * steps @ np.array([[1, 0], [0.5, 0.75**0.5]])
    return lattice[np.hypot(*lattice.T) <= radius_px * 1.001].astype(np.float32)


class Search:
    """Inner products with `references` (harmonics) over `shifts_px` and the rings' angles.

    The few references are shifted, and then turned, so the many images are transformed only once.
    A cell is one reference at one shift.
    """

    def __init__(self, rings: Rings, references: np.ndarray, shifts_px: np.ndarray) -> None:
        """Shift the (k, rings, harmonics) references, on the device where they lie."""
        self._rings, self._shifts_px, self._count = rings, shifts_px, len(references)
        self._batch = device_of(references).batch
        self._unshift = rings.shift_phases(to_device(shifts_px, like=references))
        shift = self._unshift.conj()

        def shifted(samples: np.ndarray) -> np.ndarray:
            moved = (samples[:, None] * shift).reshape(-1, *shift.shape[1:])
            return rings.samples_to_harmonics(moved)

        per_task = -(-_CELLS_PER_TASK * self._batch // len(shifts_px))
        tasks = in_batches(rings.harmonics_to_samples(references), per_task)
        self._correlator = Correlator(rings, np.concatenate(list(parallel_map(shifted, tasks))))

    def expect(
        self,
        harmonics: np.ndarray,
        reference_prior: np.ndarray,
        shift_prior: np.ndarray,
        kept_cells: int = 8,
        best_only: bool = False,
    ) -> Expectation:
        """Weigh each pose by `exp(inner product + priors)`, in each image's best few cells.

        The log priors are (n, references) or (references,), and (shifts,). For a likelihood, divide
        the images by the noise variance, and take half of each reference's squared length, in the
        same units, from its prior. With `best_only`, the best pose takes all the weight.
        `harmonics` lie on the search's device, and all else in memory.
        """
        count, shifts = len(harmonics), len(self._shifts_px)
        prior = to_device(reference_prior[..., None], like=harmonics)
        prior = prior + to_device(shift_prior, like=harmonics)
        prior = prior.reshape(-1, self._count * shifts).astype(np.float32, copy=False)
        cells, scores = self._best_cells(harmonics, prior, 1 if best_only else kept_cells)
        top = scores.max((1, 2))
        # The floor keeps the weights clear of subnormal numbers, which are slow.
        weights = np.exp(np.maximum(scores - top[:, None, None], -30))
        total = weights.sum((1, 2))
        poses = self._best_poses(cells, scores, to_host(top + np.log(total)))
        if best_only:
            unturn = self._rings.rotation_phases(to_device(-poses.psi_deg, like=harmonics))
            shares = np.ones((count, 1), np.float32)
        else:
            weights /= total[:, None, None]
            turn = weights.reshape(cells.size, -1) @ self._correlator.to_angles
            unturn = turn.view(np.complex64).conj().reshape(*cells.shape, -1)
            shares = to_host(weights.sum(2))
        memberships = np.zeros((count, self._count), np.float32)
        np.add.at(memberships, (np.arange(count)[:, None], cells // shifts), shares)
        squared_shift = float((shares * (self._shifts_px**2).sum(1)[cells % shifts]).sum())
        sums = self._sum(harmonics, cells, unturn, shares)
        return Expectation(to_host(sums), memberships, squared_shift, poses)

    def _best_cells(
        self, harmonics: np.ndarray, prior: np.ndarray, kept: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Find the best (n, kept) cells, in memory, and their (n, kept, angles) log posteriors."""
        peaks = self._correlator.peaks(harmonics)
        peaks += prior
        cells = highest(peaks, kept)
        scores = self._correlator.curves(harmonics, cells)
        scores += np.take_along_axis(np.broadcast_to(prior, peaks.shape), cells, 1)[:, :, None]
        return to_host(cells), scores

    def _best_poses(self, cells: np.ndarray, scores: np.ndarray, likelihood: np.ndarray) -> Matches:
        images, rank = np.arange(len(cells)), to_host(scores.max(2).argmax(1))
        psi_deg = peak_angles(to_host(scores[images, rank]))
        reference, shift = np.divmod(cells[images, rank], len(self._shifts_px))
        return Matches(
            reference, psi_deg, to_image_frame(self._shifts_px[shift], psi_deg), likelihood
        )

    def _sum(
        self, harmonics: np.ndarray, cells: np.ndarray, unturn: np.ndarray, shares: np.ndarray
    ) -> np.ndarray:
        """Turn each image back and add it to its cells; then shift each such cell back, once."""
        image, rank = np.nonzero(shares > 1e-3)
        sums = array_namespace(harmonics).zeros((self._count, *harmonics.shape[1:]), np.complex64)
        by_cell = np.argsort(cells[image, rank], kind="stable")
        for terms in in_batches(by_cell, _TERMS_PER_SUM * self._batch):
            turned = harmonics[image[terms]]
            turned *= unturn[image[terms], rank[terms]][:, None]
            used, cell = np.unique(cells[image[terms], rank[terms]], return_inverse=True)
            reference, shift = np.divmod(used, len(self._shifts_px))
            centred = self._rings.harmonics_to_samples(sum_rows(turned, cell, len(used)))
            centred *= self._unshift[shift]
            first, stop = int(reference[0]), int(reference[-1]) + 1
            sums[first:stop] += sum_rows(centred, reference - first, stop - first)
        return self._rings.samples_to_harmonics(sums)


def highest(scores: np.ndarray, kept: int) -> np.ndarray:
    """The (n, at most `kept`) indices of the highest of (n, m) scores.

    For a few, repeated maxima are quicker than a partition.
    """
    rest, rows, columns = scores.copy(), array_namespace(scores).arange(len(scores)), []
    for _ in range(min(kept, scores.shape[1])):
        columns.append(rest.argmax(1))
        rest[rows, columns[-1]] = -np.inf
    return np.stack(columns, 1)
