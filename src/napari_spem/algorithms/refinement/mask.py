"""The mask within which a map may have density."""

import numpy as np

from napari_spem.algorithms.alignment.source import ParticleSource
from napari_spem.algorithms.fourier import soft_disc


def particle_mask(source: ParticleSource, box_px: int) -> np.ndarray:
    """A soft ball of the particle's diameter, in a cube as wide in Å as the particles' box."""
    radius_px = min(source.diameter_px / source.box_px, 0.94) * box_px / 2
    return soft_disc(box_px, 0.97 * radius_px, min(1.13 * radius_px, box_px / 2), 3)
