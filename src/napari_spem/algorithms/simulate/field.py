"""A field of view before the microscope: particles and contaminants in ice."""

from dataclasses import dataclass

import numpy as np

from napari_spem.algorithms.conventions import euler_to_matrices
from napari_spem.algorithms.fourier import radius_grid
from napari_spem.algorithms.simulate import phantoms
from napari_spem.algorithms.simulate.specimen import Specimen, silhouette

_TRIES_PER_OBJECT = 40
_ROD_RADIUS = 90.0  # Å, as tobacco mosaic virus


@dataclass(frozen=True)
class Field:
    projection: np.ndarray  # (h, w) density times Å
    xy: np.ndarray  # (n, 2) pixels
    angles_deg: np.ndarray  # (n, 3)
    silhouettes: np.ndarray  # (n, 3) major and minor axis in pixels, and angle in degrees


def make_field(
    specimen: Specimen,
    shape: tuple[int, int],
    pixel_size: float,
    coverage: float,
    contaminants: bool,
    rng: np.random.Generator,
) -> Field:
    """Scatter whole particles, none overlapping, until they cover that share of the area."""
    canvas = _Canvas(shape, rng)
    radius_px = specimen.radius / pixel_size
    wanted = round(coverage * shape[0] * shape[1] / (np.pi * radius_px**2))
    if contaminants:
        _contaminate(canvas, specimen, pixel_size)
    places = [canvas.claim(0.9 * radius_px, margin_px=radius_px) for _ in range(wanted)]
    xy = np.array([place for place in places if place is not None]).reshape(-1, 2)
    angles = specimen.draw_angles(len(xy), rng)
    box_px = 2 * int(np.ceil(len(specimen.volume) * specimen.voxel_size / pixel_size / 2))
    silhouettes = []
    for place, pose in zip(xy, angles, strict=True):
        origin = (np.rint(place) - place) * pixel_size
        projection = specimen.project(pose[None], origin[None], box_px, pixel_size)[0]
        canvas.add(projection, place)
        silhouettes.append(silhouette(projection))
    return Field(canvas.pixels, xy, angles, np.reshape(silhouettes, (-1, 3)))


class _Canvas:
    """An image, and the discs of it that are taken."""

    def __init__(self, shape: tuple[int, int], rng: np.random.Generator) -> None:
        self.pixels, self.rng = np.zeros(shape, np.float32), rng
        self.size_xy = np.array(shape[::-1])
        self._discs = np.empty((0, 3))

    def take(self, xy: np.ndarray, radius_px: float) -> None:
        xy = np.atleast_2d(xy)
        self._discs = np.vstack([self._discs, np.c_[xy, np.full(len(xy), radius_px)]])

    def claim(self, radius_px: float, margin_px: float = 0.0) -> np.ndarray | None:
        """Take a free disc at random and return its centre, or None if there is no room."""
        if 2 * margin_px >= self.size_xy.min() - 1:
            return None
        for _ in range(_TRIES_PER_OBJECT):
            xy = self.rng.uniform(margin_px, self.size_xy - 1 - margin_px)
            if (np.hypot(*(self._discs[:, :2] - xy).T) > self._discs[:, 2] + radius_px).all():
                self.take(xy, radius_px)
                return xy
        return None

    def add(self, patch: np.ndarray, xy: np.ndarray) -> None:
        """Add a square centred on the pixel nearest to `xy`."""
        left, top = np.rint(xy).astype(int) - len(patch) // 2
        target = self.pixels[max(top, 0) : top + len(patch), max(left, 0) : left + len(patch)]
        target += patch[max(-top, 0) :, max(-left, 0) :][: target.shape[0], : target.shape[1]]


def _contaminate(canvas: _Canvas, specimen: Specimen, pixel_size: float) -> None:
    """One filament, frost, and for the barrel its longer stacks."""
    rng = canvas.rng
    through, turn = rng.uniform(0, canvas.size_xy), rng.uniform(0, np.pi)
    along = np.array([np.cos(turn), np.sin(turn)])
    x, y = (
        np.arange(n, dtype="f4") - np.float32(at)
        for n, at in zip(canvas.size_xy, through, strict=True)
    )
    across = (y[:, None] * np.float32(along[0]) - x * np.float32(along[1])) * pixel_size
    canvas.pixels += 0.5 * specimen.density * (_chord(_ROD_RADIUS, across) - _chord(20, across))
    reach, rod_px = np.hypot(*canvas.size_xy), _ROD_RADIUS / pixel_size
    canvas.take(through + np.outer(np.arange(-reach, reach, rod_px), along), rod_px)

    square_microns = canvas.pixels.size * (pixel_size / 1e4) ** 2
    for decamers in rng.integers(3, 6, rng.poisson(8 * square_microns) if specimen.barrel else 0):
        pose = euler_to_matrices(np.array([[0, 90, rng.uniform(0, 360)]]))[0]
        beads = phantoms.barrel_beads(decamers) @ pose.T
        radius_px = (np.hypot(*beads.T[:2]).max() + 2 * phantoms.BEAD_SIGMA) / pixel_size
        if (xy := canvas.claim(0.9 * radius_px, margin_px=radius_px)) is not None:
            canvas.add(phantoms.beads_to_projection(beads, int(2.2 * radius_px), pixel_size), xy)
    for radius in rng.uniform(50, 130, rng.poisson(25 * square_microns)).tolist():
        if (xy := canvas.claim(radius / pixel_size)) is not None:
            distance = radius_grid(2 * int(radius / pixel_size) + 3) * pixel_size
            canvas.add(1.5 * specimen.density * _chord(radius, distance), xy)


def _chord(radius: float, distance: np.ndarray) -> np.ndarray:
    """The path through a sphere or cylinder at that distance from its centre."""
    return 2 * np.sqrt(np.maximum(radius**2 - distance**2, 0))
