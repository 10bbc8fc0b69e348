"""Particles as a Qt list model that reads only the images on screen."""

from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from qtpy.QtCore import QAbstractListModel, Qt
from qtpy.QtGui import QPixmap

from napari_spem.algorithms.fourier import blur
from napari_spem.algorithms.resampling import shrink
from napari_spem.data import Particles
from napari_spem.errors import InputError
from napari_spem.plugin.widgets.thumbnails import to_pixmap

TILE_PX = 64
_CACHED_TILES = 2000


class GalleryModel(QAbstractListModel):
    particles: Particles

    def __init__(self) -> None:
        super().__init__()
        self.order = np.empty(0, int)  # the particle at each place
        self._captions: pd.Series | None = None
        self._tile = lru_cache(_CACHED_TILES)(self._draw_tile)

    def show_particles(self, particles: Particles) -> None:
        self.particles = particles
        self._tile.cache_clear()
        self.sort_by(None)

    def sort_by(self, column: str | None, descending: bool = False) -> None:
        """By number if the whole column is numbers, else as text; None is the file's order."""
        self.beginResetModel()
        self._captions = None
        self.order = np.arange(len(self.particles))[:: -1 if descending else 1]
        if column is not None:
            values = self.particles.table[column].reset_index(drop=True)
            as_numbers = pd.to_numeric(values, errors="coerce")
            self._captions = (
                as_numbers if as_numbers.count() == values.count() else values.astype(str)
            )
            ranked = self._captions.sort_values(ascending=not descending, kind="stable")
            self.order = ranked.index.to_numpy()
        self.endResetModel()

    def rowCount(self, parent: Any = None) -> int:
        return len(self.order)

    def data(self, index: Any, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role == Qt.ItemDataRole.DecorationRole:
            return self._tile(int(self.order[index.row()]))
        if role == Qt.ItemDataRole.DisplayRole:
            particle = self.order[index.row()]
            value = particle + 1 if self._captions is None else self._captions[particle]
            return f"{value:.5g}" if isinstance(value, float) else str(value)
        return None

    def _draw_tile(self, particle: int) -> QPixmap:
        try:
            image = np.asarray(self.particles.images[particle], np.float32)
        except InputError:  # its stack has gone since the table was opened
            return to_pixmap(np.zeros((1, 1)), TILE_PX)
        small = shrink(image, max(1, len(image) / TILE_PX))
        smooth = blur(small, len(small) / 64)
        return to_pixmap(0.5 + (smooth - smooth.mean()) / (6 * smooth.std() or 1), TILE_PX)
