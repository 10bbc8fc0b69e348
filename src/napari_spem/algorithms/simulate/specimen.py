"""A map, how it lies in the ice, and what its projections measure."""

import numpy as np
from scipy import ndimage

from napari_spem.algorithms.conventions import euler_to_matrices, random_angles
from napari_spem.algorithms.fourier import centred_axis, radius_grid
from napari_spem.algorithms.reconstruction.projector import Projector


class Specimen:
    """A cubic map with protein positive. A `barrel` lies on its end or on its side."""

    def __init__(self, volume: np.ndarray, voxel_size: float, barrel: bool = False) -> None:
        self.volume, self.voxel_size, self.barrel = volume, voxel_size, barrel
        self._projector = Projector.of(volume)
        protein = volume > 0.2 * volume.max()
        self.density = float(volume[protein].mean())
        reach_px = np.percentile(radius_grid(len(volume), 3)[protein], 99.5)
        self.radius = float(reach_px + 1) * voxel_size  # Å

    def draw_angles(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Draw (count, 3) rot, tilt and psi in degrees."""
        angles = random_angles(count, rng)
        if self.barrel:
            on_end = rng.random(count) < 0.4
            angles[:, 1] = np.where(on_end, abs(rng.normal(0, 4, count)), rng.normal(90, 6, count))
        return angles

    def project(
        self, angles_deg: np.ndarray, origins: np.ndarray, box_px: int, pixel_size: float
    ) -> np.ndarray:
        """Integrate the density along the beam into (n, box, box), in Å. Origins are in Å."""
        matrices = euler_to_matrices(angles_deg)
        zoom = self.voxel_size / pixel_size
        sums = self._projector.project(matrices, origins / pixel_size, box_px, zoom)
        return sums * np.float32(self.voxel_size)


def silhouette(projection: np.ndarray) -> tuple[float, float, float]:
    """Major and minor axis in pixels, and angle in degrees, of the ellipse with its moments."""
    covered = ndimage.binary_fill_holes(projection > 0.15 * projection.max())
    y, x = (centred_axis(len(projection))[index] for index in np.nonzero(covered))
    variances, directions = np.linalg.eigh(np.cov(x, y, bias=True))
    minor, major = 4 * np.sqrt(np.maximum(variances, 0))
    return major, minor, np.degrees(np.arctan2(directions[1, 1], directions[0, 1])) % 180
