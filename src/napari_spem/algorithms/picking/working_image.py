"""A micrograph at the scale where a particle spans a fixed number of pixels."""

from dataclasses import dataclass, field

import numpy as np

from napari_spem.algorithms.fourier import blur
from napari_spem.algorithms.resampling import shrink
from napari_spem.algorithms.statistics import subsample
from napari_spem.runtime.cache import SharedCache


@dataclass(frozen=True)
class WorkingImage:
    """A rescaled micrograph in which protein is positive. One with no contrast is all zeros."""

    pixels: np.ndarray  # float32 (h, w)
    diameter_px: float  # of a particle, in these pixels
    scale: float  # micrograph pixels to one of these
    # What several stages need of it, such as the network's survey.
    derived: SharedCache = field(default_factory=SharedCache, init=False, repr=False, compare=False)

    def to_micrograph(self, xy: np.ndarray) -> np.ndarray:
        return (xy + 0.5) * self.scale - 0.5

    def from_micrograph(self, xy: np.ndarray) -> np.ndarray:
        return (xy + 0.5) / self.scale - 0.5

    def rescaled(self, diameter_px: float) -> "WorkingImage":
        """The same field with a particle that many pixels across."""
        if diameter_px == self.diameter_px:
            return self
        factor = self.diameter_px / diameter_px
        return self.derived.get(
            diameter_px,
            lambda: WorkingImage(shrink(self.pixels, factor), diameter_px, self.scale * factor),
        )

    def flattened(self) -> np.ndarray:
        """The pixels less their background, which is whatever is wider than a particle."""
        return self.pixels - blur(self.pixels, self.diameter_px)


def make_working_image(
    micrograph: np.ndarray, diameter_px: float, working_diameter_px: float, dark: bool
) -> WorkingImage:
    """Resample (h, w) so that `diameter_px` becomes `working_diameter_px`, at unit variance."""
    scale = diameter_px / working_diameter_px
    pixels = shrink(micrograph, scale)
    values = subsample(pixels).astype(float)
    mean, sigma = float(values.mean()), float(values.std())
    if sigma <= 2e-7 * abs(mean):  # nothing but float32 rounding
        return WorkingImage(np.zeros_like(pixels), working_diameter_px, scale)
    return WorkingImage((pixels - mean) / (-sigma if dark else sigma), working_diameter_px, scale)
