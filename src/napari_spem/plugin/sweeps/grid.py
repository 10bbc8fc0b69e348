"""A sweep's results side by side, with one pan and one zoom."""

from typing import Any

import numpy as np
from qtpy.QtCore import QPointF, QRectF, Qt, Signal
from qtpy.QtGui import QColor, QPainter, QPainterPath, QPen, QPixmap, QTransform
from qtpy.QtWidgets import QWidget

from napari_spem.data import Picks
from napari_spem.plugin.widgets.thumbnails import to_pixmap
from napari_spem.previews.figures import BLUE, GAINED, LOST, ORANGE
from napari_spem.previews.pictures import Picture, outline_axes_px
from napari_spem.sweeps.sweep import Sweep, changes

_CAPTION_PX, _USE_PX, _GAP_PX = 32, 40, 3
_DRAG_PX = 4
_TEXT, _PANEL, _BUTTON = QColor("#f0f1f2"), QColor("#262930"), QColor("#414851")


class SweepGrid(QWidget):
    """Picks are compared with those of the `anchor` setting, which a click chooses."""

    adopted = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self.sweep: Sweep | None = None
        self.subject, self.anchor = 0, 0
        self.centre, self.zoom = np.full(2, 0.5), 1.0  # as shares of a picture
        self._pixmaps: dict[tuple[int, int], QPixmap] = {}
        self._paths: dict[tuple[int, int, int], tuple[dict[str, QPainterPath], str]] = {}
        self._notes: list[str] = []
        self._best: int | None = None
        self._pressed, self._last = np.zeros(2), np.zeros(2)
        self.setMinimumSize(420, 320)
        self.setToolTip(
            "Drag to pan and scroll to zoom. Click a setting to compare the others with it: "
            "green picks are gained, and red ones lost."
        )

    def show_sweep(self, sweep: Sweep) -> None:
        """Call it again as more outcomes come."""
        if sweep is not self.sweep:
            self.sweep, self.anchor = sweep, len(sweep.settings) // 2
            self._pixmaps, self._paths = {}, {}
        measure, self._best = sweep.telling_measure(), sweep.best()
        values = sweep.table()[measure] if measure else [np.nan] * len(sweep.settings)
        self._notes = ["" if np.isnan(it) else f"{measure} {it:.4g}" for it in values]
        self.update()

    def cell(self, index: int) -> QRectF:
        assert self.sweep
        rows, columns = self.sweep.shape
        if rows == 1:  # one option alone is wrapped
            columns = int(np.ceil(columns**0.5))
            rows = -(-len(self.sweep.settings) // columns)
        row, column = divmod(index, columns)
        width, height = self.width() / columns, self.height() / rows
        return QRectF(column * width, row * height, width - _GAP_PX, height - _GAP_PX)

    def use_button(self, index: int) -> QRectF:
        cell = self.cell(index)
        return QRectF(cell.right() - _USE_PX - 3, cell.top() + 5, _USE_PX, _CAPTION_PX - 10)

    def paintEvent(self, event: Any) -> None:
        painter = QPainter(self)
        painter.setRenderHints(
            QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform
        )
        font = painter.font()
        font.setPixelSize(11)
        painter.setFont(font)
        for index in range(len(self.sweep.settings) if self.sweep else 0):
            self._paint_cell(painter, index)

    def wheelEvent(self, event: Any) -> None:
        self.zoom = float(np.clip(self.zoom * 1.2 ** (event.angleDelta().y() / 120), 1, 50))
        self.update()

    def mousePressEvent(self, event: Any) -> None:
        self._pressed = self._last = _xy(event)

    def mouseMoveEvent(self, event: Any) -> None:
        if self.sweep:
            reach = self.zoom * min(self.cell(0).width(), self.cell(0).height() - _CAPTION_PX)
            self.centre = np.clip(self.centre - (_xy(event) - self._last) / reach, 0, 1)
            self._last = _xy(event)
            self.update()

    def mouseReleaseEvent(self, event: Any) -> None:
        if self.sweep and np.abs(_xy(event) - self._pressed).max() < _DRAG_PX:
            for index in self.sweep.outcomes:
                if self.use_button(index).contains(event.position()):
                    self.adopted.emit(index)
                elif self.cell(index).contains(event.position()):
                    self.anchor = index
            self.update()

    def _paint_cell(self, painter: QPainter, index: int) -> None:
        assert self.sweep
        cell, outcome, note = self.cell(index), self.sweep.outcomes.get(index), self._notes[index]
        view, centred = cell.adjusted(0, _CAPTION_PX, 0, 0), Qt.AlignmentFlag.AlignCenter
        painter.fillRect(cell, _PANEL)
        painter.setPen(_TEXT)
        if outcome and outcome.pictures:
            paths, moved = self._outlines(index) if outcome.picks else ({}, "")
            self._paint_picture(painter, view, outcome.pictures[self.subject], paths)
            note += moved
            painter.fillRect(self.use_button(index), _BUTTON)
            painter.drawText(self.use_button(index), centred, "Use")
        else:
            painter.drawText(
                view, centred | Qt.TextFlag.TextWordWrap, outcome.error if outcome else "…"
            )
        painter.setPen(QColor(ORANGE) if index == self._best else _TEXT)
        caption = f"{self.sweep.caption(index)}\n{'★ ' * (index == self._best)}{note}"
        painter.drawText(cell.adjusted(4, 2, -_USE_PX - 4, _CAPTION_PX - cell.height()), 0, caption)
        if index == self.anchor and outcome and outcome.picks:
            painter.setPen(QPen(QColor(BLUE), 2))
            painter.drawRect(cell)

    def _paint_picture(
        self, painter: QPainter, view: QRectF, picture: Picture, paths: dict[str, QPainterPath]
    ) -> None:
        left, right, bottom, top = picture.extent
        area = QRectF(left, top, right - left, bottom - top)
        scale = self.zoom * min(view.width() / area.width(), view.height() / area.height())
        # Qt would skip pixels, and so keep their noise, if it drew one at under half its size.
        halvings = max(0, int(-np.log2(scale * picture.scale * self.devicePixelRatio())))
        if (key := (id(picture), halvings)) not in self._pixmaps:
            self._pixmaps[key] = to_pixmap(picture.grey, picture.grey.shape[1] >> halvings)
        pixmap = self._pixmaps[key]
        painter.save()
        painter.setClipRect(view)
        painter.translate(view.center())
        painter.scale(scale, scale)
        painter.translate(
            -left - self.centre[0] * area.width(), -top - self.centre[1] * area.height()
        )
        painter.drawPixmap(area, pixmap, QRectF(pixmap.rect()))
        for colour, path in paths.items():
            pen = QPen(QColor(colour), 1)  # any wider takes ten times as long to draw
            pen.setCosmetic(True)
            painter.strokePath(path, pen)
            if colour != BLUE:
                painter.fillPath(path, QColor(f"#70{colour[1:]}"))
        painter.restore()

    def _outlines(self, index: int) -> tuple[dict[str, QPainterPath], str]:
        """Paths by colour, and the counts gained and lost."""
        assert self.sweep
        outcomes = self.sweep.outcomes
        anchor = self.anchor if self.anchor in outcomes and outcomes[self.anchor].picks else index
        if (key := (index, anchor, self.subject)) not in self._paths:
            picks, other = (outcomes[it].picks[self.subject] for it in (index, anchor))
            gained, lost = changes(picks, other, self.sweep.outcomes[index].diameter)
            paths = {BLUE: _path(picks, ~gained), GAINED: _path(picks, gained), LOST: _path(lost)}
            self._paths[key] = paths, f"   +{gained.sum()} −{len(lost)}" * (index != anchor)
        return self._paths[key]


def _path(picks: Picks, rows: Any = slice(None)) -> QPainterPath:
    path = QPainterPath()
    for x, y, major, minor, angle in np.c_[picks.xy, *outline_axes_px(picks)][rows].tolist():
        ellipse = QPainterPath()
        ellipse.addEllipse(QPointF(), major / 2, minor / 2)
        path.addPath(QTransform().translate(x, y).rotate(angle).map(ellipse))
    return path


def _xy(event: Any) -> np.ndarray:
    return np.array([event.position().x(), event.position().y()])
