"""A row of small grey images."""

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtGui import QImage, QPixmap
from qtpy.QtWidgets import QLabel

_TILE_PX = 58
_COLUMNS = 5


class Thumbnails(QLabel):
    def show_images(self, images: np.ndarray | None) -> None:
        """(n, box, box), each at its own contrast; None hides the row."""
        self.setVisible(images is not None)
        if images is None:
            return
        low, span = images.min((1, 2), keepdims=True), np.ptp(images, (1, 2), keepdims=True)
        grey = (255 * (images - low) / np.maximum(span, 1e-12)).astype(np.uint8)
        columns, box = min(_COLUMNS, len(grey)), grey.shape[1]
        grey = np.pad(grey, [(0, -len(grey) % columns), (0, 0), (0, 0)])
        sheet = grey.reshape(-1, columns, box, box).swapaxes(1, 2).reshape(-1, columns * box)
        height, width = sheet.shape
        image = QImage(
            sheet.tobytes(), width, height, width, QImage.Format.Format_Grayscale8
        ).copy()
        smooth = Qt.TransformationMode.SmoothTransformation
        self.setPixmap(QPixmap.fromImage(image).scaledToWidth(columns * _TILE_PX, smooth))
