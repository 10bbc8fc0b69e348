"""Scoring every image against every reference at every shift and in-plane angle."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from napari_spem.algorithms.alignment.correlator import Correlator, peak_angles
from napari_spem.algorithms.alignment.rings import Rings
from napari_spem.algorithms.parallel import parallel_map

_CELLS_PER_TASK = 96
_TERMS_PER_SUM = 256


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

    sums: np.ndarray  # harmonics (references, ...): the images, unposed and weighted by posterior
    memberships: np.ndarray  # (n, references) posteriors
    squared_shift_px: float  # summed over images and weighted by posterior
    poses: Matches


def shift_grid(radius_px: float, step_px: float = 1.0) -> np.ndarray:
    """(shifts, 2): the points of a hexagonal lattice that lie within `radius_px` of zero."""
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
        self._rings, self._shifts_px, self._count = rings, shifts_px, len(references)
        self._unshift = rings.shift_phases(shifts_px)
        samples, cells = (
            rings.harmonics_to_samples(references),
            np.arange(len(references) * len(shifts_px)),
        )

        def shifted(task: np.ndarray) -> np.ndarray:
            reference, shift = np.divmod(task, len(shifts_px))
            return rings.samples_to_harmonics(samples[reference] * self._unshift[shift].conj())

        tasks = np.array_split(cells, -(-len(cells) // _CELLS_PER_TASK))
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
        """
        count, shifts = len(harmonics), len(self._shifts_px)
        reference_prior = np.broadcast_to(reference_prior, (count, self._count))
        cells, scores = self._best_cells(
            harmonics, reference_prior, shift_prior, 1 if best_only else kept_cells
        )
        top = scores.max((1, 2))
        # The floor keeps the weights clear of subnormal numbers, which are slow.
        weights = np.exp(np.maximum(scores - top[:, None, None], -30))
        total = weights.sum((1, 2))
        weights /= total[:, None, None]
        poses = self._best_poses(cells, scores, top + np.log(total))
        if best_only:
            unturn, shares = (
                self._rings.rotation_phases(-poses.psi_deg),
                np.ones((count, 1), np.float32),
            )
        else:
            unturn = (weights @ self._correlator.to_angles).view(np.complex64).conj()
            shares = weights.sum(2)
        memberships = np.zeros((count, self._count), np.float32)
        np.add.at(memberships, (np.arange(count)[:, None], cells // shifts), shares)
        squared_shift = float((shares * (self._shifts_px**2).sum(1)[cells % shifts]).sum())
        return Expectation(
            self._sum(harmonics, cells, unturn, shares), memberships, squared_shift, poses
        )

    def _best_cells(
        self, harmonics: np.ndarray, reference_prior: np.ndarray, shift_prior: np.ndarray, kept: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """(n, kept) cells, and their (n, kept, angles) scores with the priors."""
        prior = (reference_prior[:, :, None] + shift_prior).reshape(len(harmonics), -1)
        kept = min(kept, prior.shape[1])
        cells = np.argpartition(self._correlator.peaks(harmonics) + prior, -kept)[:, -kept:]
        scores = self._correlator.curves(harmonics, cells)
        return cells, scores + np.take_along_axis(prior, cells, 1)[:, :, None].astype(np.float32)

    def _best_poses(self, cells: np.ndarray, scores: np.ndarray, likelihood: np.ndarray) -> Matches:
        images, rank = np.arange(len(cells)), scores.max(2).argmax(1)
        psi_deg = peak_angles(scores[images, rank])
        reference, shift = np.divmod(cells[images, rank], len(self._shifts_px))
        return Matches(
            reference, psi_deg, to_image_frame(self._shifts_px[shift], psi_deg), likelihood
        )

    def _sum(
        self, harmonics: np.ndarray, cells: np.ndarray, unturn: np.ndarray, shares: np.ndarray
    ) -> np.ndarray:
        """Turn each image back and add it to its cells; then shift each cell back, once."""
        image, rank = np.nonzero(shares > 1e-3)
        sums = np.zeros((len(self._correlator.references), 2 * harmonics[0].size), np.float32)
        order = np.argsort(cells[image, rank], kind="stable")
        for part in np.array_split(order, len(order) // _TERMS_PER_SUM + 1):
            turned = harmonics[image[part]] * unturn[image[part], rank[part], None]
            used, target = np.unique(cells[image[part], rank[part]], return_inverse=True)
            adder = sparse.csr_array(
                (np.ones(len(part), np.float32), (target, np.arange(len(part))))
            )
            sums[used] += adder @ turned.reshape(len(part), -1).view(np.float32)
        by_cell = sums.view(np.complex64).reshape(self._count, -1, *harmonics.shape[1:])
        rings = self._rings
        return rings.samples_to_harmonics(
            (rings.harmonics_to_samples(by_cell) * self._unshift).sum(1)
        )


def to_image_frame(offsets_xy: np.ndarray, psi_deg: np.ndarray) -> np.ndarray:
    """(n, 2) offsets in the references' frames -> the same in images that are turned by psi."""
    turned = offsets_xy @ [1, 1j] * np.exp(-1j * np.radians(psi_deg))
    return np.stack([turned.real, turned.imag], 1)


def undo_poses(
    rings: Rings, samples: np.ndarray, psi_deg: np.ndarray, origin_px: np.ndarray
) -> np.ndarray:
    """Samples -> harmonics of the same images in their references' frames."""
    centred = rings.samples_to_harmonics(samples * rings.shift_phases(origin_px))
    return centred * rings.rotation_phases(-psi_deg)
