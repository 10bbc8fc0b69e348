"""A junk mask as a Labels layer that a person can paint on and erase."""

from typing import Any

import numpy as np
from napari.layers import Labels
from napari.utils import CyclicLabelColormap

from napari_spem.data import BinnedMask
from napari_spem.plugin.images import placement_on

_COLOUR = (0.9, 0.05, 0.2, 1.0)
_BRUSHES_ACROSS = 16


class JunkLayer:
    def __init__(self, name: str, mask: BinnedMask, micrograph: Any) -> None:
        self.layer = Labels(
            mask.pixels.astype(np.uint8),
            name=name,
            opacity=0.3,
            # A direct colormap would have numba compile for a second, on the GUI thread.
            colormap=CyclicLabelColormap(colors=[(0, 0, 0, 0), _COLOUR]),
            **placement_on(micrograph, mask.binning),
        )
        self.layer.brush_size = max(max(mask.pixels.shape) // _BRUSHES_ACROSS, 1)
        self._drawn, self._micrograph = mask, micrograph

    def show(self, mask: BinnedMask, micrograph: Any) -> None:
        """A mask that already shows is left alone, since a stroke on it may be under way."""
        if micrograph is not self._micrograph or mask.binning != self._drawn.binning:
            for name, value in placement_on(micrograph, mask.binning).items():
                setattr(self.layer, name, value)
        if mask is not self._drawn and not np.array_equal(mask.pixels, self.layer.data):
            self.layer.data = mask.pixels.astype(np.uint8)
        self._drawn, self._micrograph = mask, micrograph

    @property
    def repainted(self) -> np.ndarray | None:
        """The mask's pixels, if a person has made them differ from those that were shown."""
        pixels, before = np.asarray(self.layer.data) > 0, self._drawn.pixels
        return pixels if pixels.shape == before.shape and (pixels != before).any() else None
