"""One field of view of an ordinary grid, with its truth."""

from dataclasses import dataclass, replace

import numpy as np

from napari_spem.algorithms.fourier import blur
from napari_spem.algorithms.picking.ellipses import Ellipses
from napari_spem.algorithms.simulate.grids.chance import log_uniform
from napari_spem.algorithms.simulate.grids.conditions import Conditions
from napari_spem.algorithms.simulate.grids.imaging import Microscope, random_microscope, spoil
from napari_spem.algorithms.simulate.grids.junk import Junk
from napari_spem.algorithms.simulate.grids.molecules import Molecule, random_molecule, render
from napari_spem.algorithms.simulate.grids.packing import pack

_MOST_PER_SQUARE_DIAMETER = 2.0


@dataclass(frozen=True)
class Grid:
    pixels: np.ndarray  # (size, size), with protein positive
    particles: Ellipses  # also those on the film round the hole
    junk: np.ndarray  # (size, size) mask
    film: np.ndarray  # the part of that which is the film


def simulate_grid(
    conditions: Conditions,
    size_px: int,
    diameter_px: float,
    rng: np.random.Generator,
    molecule: Molecule | None = None,
    microscope: Microscope | None = None,
) -> Grid:
    """Image a square field of an even size, with a random molecule and microscope by default."""
    microscope = microscope or random_microscope(size_px, diameter_px, conditions.stain, rng)
    specimen = _Specimen(molecule or random_molecule(rng), conditions, size_px, diameter_px, rng)
    few = specimen.alone()
    scale = conditions.signal_to_noise * 2 / microscope.signal_to_noise(few)
    # Junk is as dense as protein, or dense enough to be seen if the particles are not.
    solid_ball = specimen.mass / (np.pi / 6 * specimen.width_px**3) * diameter_px
    density = max(scale * min(solid_ball, 2 * few.max()), 0.5 / microscope.transfer[0, 0] ** 0.6)
    junk = Junk(size_px, diameter_px, float(density), rng)
    for kind in conditions.junk:
        if kind == "aggregate":
            junk.add_aggregate(scale * specimen.heap())
        elif kind == "impurity":
            rare = replace(
                conditions,
                length=conditions.length * rng.uniform(0.5, 1.3),
                coverage=conditions.coverage * rng.uniform(0.01, 0.05) + 0.003,
            )
            other = _Specimen(random_molecule(rng), rare, size_px, diameter_px, rng)
            strength = conditions.signal_to_noise * rng.uniform(0.4, 1.2) * 2
            projection, strangers = other.scattered(junk.solid)
            projection *= strength / microscope.signal_to_noise(other.alone())
            junk.add_impurity(projection, strangers.centre_xy)
        elif kind == "debris":
            junk.projection += scale * specimen.debris()
        elif kind != "broken":
            getattr(junk, f"add_{kind}")()
    projection, particles = specimen.scattered(junk.solid | junk.taken)
    graininess = junk.graininess + conditions.support * log_uniform(rng, 0.7, 3)
    pixels = microscope.image(scale * projection + junk.projection, graininess, rng)
    border = spoil(pixels, diameter_px, rng)
    return Grid(pixels, particles, junk.film | junk.solid | border, junk.film)


class _Specimen:
    """Projections of a molecule at the size, and in the embedding, that the conditions give."""

    def __init__(
        self,
        molecule: Molecule,
        conditions: Conditions,
        size_px: int,
        diameter_px: float,
        rng: np.random.Generator,
    ) -> None:
        self._molecule, self._conditions, self._rng = molecule, conditions, rng
        self._size_px, self._diameter_px = size_px, diameter_px
        self._length_px = conditions.length * diameter_px
        self._beads = molecule.beads[: int(len(molecule.beads) * min(1, conditions.length**1.5))]
        self._softness_px = rng.uniform(0.2, 0.9)
        self._pooling = rng.uniform(0, 2.5), diameter_px * rng.uniform(0.25, 0.8)
        self._sample = molecule.draw_poses(4, rng)
        self.width_px = float(molecule.outlines(self._sample).axes_px.mean() * self._length_px)
        self.mass = float(len(self._beads))

    def alone(self) -> np.ndarray:
        """Four particles, far apart."""
        xy = np.array([[1, 1], [1, 3], [3, 1], [3, 3]]) * self._size_px / 4
        return self._embedded(self._project(self._beads, self._sample, xy))

    def heap(self) -> np.ndarray:
        """Many particles on top of each other."""
        rng, count = self._rng, int(self._rng.integers(6, 60))
        walk = rng.normal(0, rng.uniform(0.12, 0.3) * self.width_px, (count, 2)).cumsum(0)
        xy = (
            rng.uniform(0, self._size_px, 2)
            + walk
            + rng.normal(0, 0.25 * self.width_px, walk.shape)
        )
        poses = Molecule(self._beads).draw_poses(count, rng)
        return blur(self._project(self._beads, poses, xy), self._softness_px)

    def debris(self) -> np.ndarray:
        """Loose domains, each a small part of a particle."""
        rng = self._rng
        nearest = np.argsort(np.linalg.norm(self._beads - self._beads[0], axis=1))
        beads = self._beads[nearest[: int(len(nearest) * rng.uniform(0.05, 0.25)) + 1]]
        count = int(log_uniform(rng, 0.05, 0.7) * (self._size_px / self._diameter_px) ** 2) + 1
        xy = rng.uniform(0, self._size_px, (count, 2))
        return self._embedded(self._project(beads, Molecule(beads).draw_poses(count, rng), xy))

    def scattered(self, taken: np.ndarray) -> tuple[np.ndarray, Ellipses]:
        """The particles beside the (size, size) mask `taken`, and the outlines of whole ones."""
        rng, size_px = self._rng, self._size_px
        wanted = self._conditions.coverage / (np.pi / 4 * self.width_px**2)
        count = round(min(wanted, _MOST_PER_SQUARE_DIAMETER / self._diameter_px**2) * size_px**2)
        if not count:
            return np.zeros(taken.shape, np.float32), Ellipses.none()
        poses = self._molecule.draw_poses(count, rng)
        poses *= rng.normal(1, 0.03, (count, 1, 1)).astype(np.float32)
        outlines = self._molecule.outlines(poses)
        axes_px = outlines.axes_px * self._length_px + 1
        # Broken particles lack an end, and those of a barrel may have gained one.
        broken = rng.random(count) < rng.uniform(0, 0.2) * ("broken" in self._conditions.junk)
        odd_beads = self._odd_beads()
        room_px = axes_px * np.where(broken, max(1, len(odd_beads) / len(self._beads)), 1)[:, None]
        room = Ellipses(outlines.centre_xy, room_px, outlines.angle_deg)
        xy, placed = pack(room, size_px, rng.uniform(0.85, 1.2), rng)
        placed &= ~taken[tuple(np.clip(xy[:, ::-1], 0, size_px - 1).astype(int).T)]
        whole, broken = placed & ~broken, placed & broken
        projection = self._project(self._beads, poses[whole], xy[whole])
        projection += self._project(odd_beads, poses[broken], xy[broken])
        return self._embedded(projection), Ellipses(xy, axes_px, outlines.angle_deg)[whole]

    def _odd_beads(self) -> np.ndarray:
        z = self._beads[:, 2]
        if self._molecule.stacks and self._rng.random() < 0.6:
            more = self._beads[z <= np.quantile(z, self._rng.choice([0.5, 1]))]
            beads = np.vstack([self._beads, more + np.array([0, 0, np.ptp(z)], np.float32)])
        else:
            beads = self._beads[z < np.quantile(z, self._rng.uniform(0.15, 0.45))]
        return beads - beads.mean(0)

    def _project(self, beads: np.ndarray, poses: np.ndarray, xy: np.ndarray) -> np.ndarray:
        beads_xy = beads * self._length_px @ poses.swapaxes(1, 2) + np.float32(xy[:, None])
        contrast = self._rng.normal(1, 0.12, (len(xy), 1)).astype(np.float32)
        return render(beads_xy, contrast, self._size_px)

    def _embedded(self, projection: np.ndarray) -> np.ndarray:
        projection = blur(projection, self._softness_px)
        if self._conditions.stain:  # which pools round each particle
            projection -= self._pooling[0] * blur(projection, self._pooling[1])
        return projection
