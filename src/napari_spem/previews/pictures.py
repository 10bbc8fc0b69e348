"""Grey pictures, from 0 to 1, for sweeps and reports."""

from dataclasses import dataclass

import numpy as np

from napari_spem.algorithms.fourier import blur
from napari_spem.algorithms.picking.ellipses import Ellipses
from napari_spem.algorithms.resampling import bin_without_bad_pixels
from napari_spem.algorithms.statistics import subsample
from napari_spem.data import Particles, Picks

Region = tuple[slice, slice]  # rows and columns of a micrograph
WHOLE: Region = (slice(0, None), slice(0, None))


@dataclass(frozen=True)
class Picture:
    grey: np.ndarray
    corner_xy: tuple[float, float] = (-0.5, -0.5)  # in the pixels that picks are in
    scale: float = 1.0  # those pixels to one of these

    @property
    def extent(self) -> tuple[float, float, float, float]:
        """Left, right, bottom and top, as matplotlib takes them."""
        (left, top), (height, width) = self.corner_xy, self.grey.shape
        return left, left + self.scale * width, top + self.scale * height, top


def picture_of_part(
    part: np.ndarray, region: Region = WHOLE, most_px: int = 1024, smooth: bool = True
) -> Picture:
    """`part` is that region of a micrograph."""
    factor = min(-(-max(part.shape) // most_px), min(part.shape))
    small = bin_without_bad_pixels(part, factor)
    small = blur(small, float(np.clip(max(small.shape) / 500, 1, 2))) if smooth else small
    low, high = np.percentile(subsample(small), [0.3, 99.7])
    grey = np.clip((small - low) / (high - low or 1), 0, 1)
    return Picture(grey, (region[1].start - 0.5, region[0].start - 0.5), factor)


def outline_axes_px(picks: Picks) -> tuple[np.ndarray, np.ndarray]:
    """(n, 2) full axes, and (n,) degrees. A pick with no ellipse gets a small circle."""
    axes = picks.table[["major_axis", "minor_axis"]].to_numpy(float) / (picks.pixel_size or np.nan)
    return np.nan_to_num(axes, nan=20), picks.table.axis_angle.fillna(0).to_numpy(float)


def outlines(picks: Picks) -> np.ndarray:
    """(n, points, 2) as (x, y)."""
    return Ellipses(picks.xy, *outline_axes_px(picks)).points(20)


def sheet(images: np.ndarray, columns: int | None = None) -> np.ndarray:
    """(n, box, box) in rows, each at its own contrast."""
    low, span = images.min((1, 2), keepdims=True), np.ptp(images, (1, 2), keepdims=True)
    columns, box = columns or int(np.ceil(len(images) ** 0.5)), images.shape[1]
    tiles = (images - low) / np.maximum(span, 1e-12)
    tiles = np.pad(tiles, [(0, -len(tiles) % columns), (0, 0), (0, 0)])
    return tiles.reshape(-1, columns, box, box).swapaxes(1, 2).reshape(-1, columns * box)


def sums_and_sections(volume: np.ndarray) -> np.ndarray:
    """A sheet of the map's sums along z, y and x, above its central sections."""
    sums = [volume.sum(axis) for axis in range(3)]
    return sheet(np.stack(sums + [volume.take(len(volume) // 2, axis) for axis in range(3)]), 3)


def sheet_of_particles(particles: Particles, count: int, columns: int | None = None) -> np.ndarray:
    """A `sheet` of particles from all through the set, smoothed so that they show."""
    indices = np.unique(np.linspace(0, len(particles) - 1, count).astype(int))
    images = np.asarray(particles.images[indices], np.float32)
    return sheet(np.stack([blur(it, len(it) / 48) for it in images]), columns)
