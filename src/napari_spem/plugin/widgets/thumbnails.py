"""Small grey pictures."""

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtGui import QImage, QPixmap
from qtpy.QtWidgets import QLabel

from napari_spem.previews.pictures import sheet

_TILE_PX = 58
_COLUMNS = 5


def to_pixmap(image: np.ndarray, width_px: int) -> QPixmap:
    """(h, w) from 0 to 1 -> a picture that wide."""
    grey = (255 * np.clip(np.nan_to_num(image), 0, 1)).astype(np.uint8)
    height, width = grey.shape
    picture = QImage(grey.tobytes(), width, height, width, QImage.Format.Format_Grayscale8).copy()
    smooth = Qt.TransformationMode.SmoothTransformation
    return QPixmap.fromImage(picture).scaledToWidth(width_px, smooth)


class Thumbnails(QLabel):
    def show_images(self, images: np.ndarray | None) -> None:
        """(n, box, box) in rows, each at its own contrast; None hides them."""
        self.setVisible(images is not None)
        if images is None:
            return
        columns = min(_COLUMNS, len(images))
        self.setPixmap(to_pixmap(sheet(images, columns), columns * _TILE_PX))
