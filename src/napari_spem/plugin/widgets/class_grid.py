"""Class averages that a person keeps or rejects with a click."""

import numpy as np
from qtpy.QtCore import QSize, Qt, Signal
from qtpy.QtGui import QIcon, QResizeEvent
from qtpy.QtWidgets import QListView, QListWidget, QListWidgetItem

from napari_spem.plugin.widgets.thumbnails import to_pixmap

_WIDTH_PX = 280
_COLUMNS = 4
_FRAME_PX, _CAPTION_PX, _MOST_HEIGHT_PX = 22, 32, 440  # the frame has room for a scroll bar


class ClassGrid(QListWidget):
    toggled = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.setViewMode(QListView.ViewMode.IconMode)
        self.setMovement(QListView.Movement.Static)
        self.setSelectionMode(QListView.SelectionMode.NoSelection)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setResizeMode(QListView.ResizeMode.Adjust)
        self.setStyleSheet("QListView {font-size: 8pt}")  # or captions run into each other
        self.itemClicked.connect(lambda item: self.toggle(self.row(item)))
        self.images, self.kept = np.empty((0, 1, 1)), np.empty(0, bool)
        self._captions: list[str] = []
        self.hide()

    def show_classes(
        self, images: np.ndarray, captions: list[str], columns: int | None = None
    ) -> None:
        """All are kept at first. `columns` lays a self-organising map out as its own grid."""
        self.images, self._captions, self.kept = images, captions, np.ones(len(images), bool)
        fixed = columns is not None or len(images) <= _COLUMNS
        columns = columns or min(_COLUMNS, len(images))
        side = _WIDTH_PX // columns
        self.setIconSize(QSize(side - 4, side - 4))
        self.setGridSize(QSize(side, side + _CAPTION_PX))
        self.setMinimumWidth(columns * side + _FRAME_PX)
        self.setMaximumWidth((columns if fixed else len(images)) * side + _FRAME_PX)
        while self.count() > len(images):
            self.takeItem(self.count() - 1)
        while self.count() < len(images):
            self.addItem(QListWidgetItem())
        for index in range(len(images)):
            self._draw(index)
        self._fit_height()
        self.show()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit_height()

    def toggle(self, index: int) -> None:
        self.kept[index] = not self.kept[index]
        self._draw(index)
        self.toggled.emit()

    def set_rejected(self, numbers: list[int]) -> None:
        """Class numbers count from 1."""
        self.kept = ~np.isin(np.arange(len(self.kept)) + 1, numbers)
        for index in range(len(self.kept)):
            self._draw(index)

    def _fit_height(self) -> None:
        if not self.count():
            return
        self.doItemsLayout()
        first, last = (self.visualItemRect(self.item(it)) for it in (0, self.count() - 1))
        height = last.top() - first.top() + self.gridSize().height()
        self.setFixedHeight(min(height + 8, _MOST_HEIGHT_PX))

    def _draw(self, index: int) -> None:
        image, item, kept = self.images[index], self.item(index), self.kept[index]
        grey = (image - image.min()) / (np.ptp(image) or 1)
        item.setIcon(QIcon(to_pixmap(grey if kept else grey / 4, self.iconSize().width())))
        item.setText(self._captions[index] if kept else "rejected")
        item.setToolTip(f"Class {index + 1}: its particles, and its resolution")
