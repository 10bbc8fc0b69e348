"""The result that every picker returns."""

from dataclasses import dataclass, field

import numpy as np

from napari_spem.algorithms.picking.ellipses import Ellipses


@dataclass(frozen=True)
class Candidates:
    """Every plausible particle, in working pixels. A threshold on `score` makes them picks."""

    xy: np.ndarray  # (n, 2)
    score: np.ndarray  # (n,) higher is better
    ellipses: Ellipses
    # Intermediate results by name: images that span the working image, or (n, rays, 2) polygons.
    stage_images: dict[str, np.ndarray] = field(default_factory=dict)
    stage_polygons: dict[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def none(cls) -> "Candidates":
        pairs, values = np.empty((0, 2)), np.empty(0)
        return cls(pairs, values, Ellipses(pairs, pairs, values))
