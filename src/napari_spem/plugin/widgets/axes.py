"""A histogram of the picks' axes, whose ends a person drags to filter the picks."""

from typing import Any, get_args

import numpy as np
import pandas as pd
from qtpy.QtCore import QRectF, Qt, Signal
from qtpy.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent
from qtpy.QtWidgets import QComboBox, QHBoxLayout, QLabel, QVBoxLayout, QWidget

from napari_spem.plugin.picks.layers import VIEW_COLOURS
from napari_spem.plugin.widgets.threshold import DROPPED
from napari_spem.steps.pick_parameters import AXES, EllipseLimits, View

_BINS = 40
_HEIGHT_PX, _TEXT_PX, _MARGIN_PX = 62, 14, 8
_HANDLE = QColor("#f0e442")


class AxisHistogram(QWidget):
    """Bars are stacked by view. An end that is dragged off the histogram sets no limit."""

    dragged = Signal(str, object)  # "min" or "max", and a length in Å or None

    def __init__(self) -> None:
        super().__init__()
        self._edges = np.linspace(0, 1, _BINS + 1)
        self._stacks: list[tuple[QColor, np.ndarray]] = []  # each count includes those below it
        self._range = 0.0, np.inf
        self._held = "min"
        self.setFixedHeight(_HEIGHT_PX)
        self.setCursor(Qt.CursorShape.SizeHorCursor)
        self.setToolTip("Drag either end inwards to drop picks by size, and out again to keep all.")

    def show_lengths(self, rows: pd.DataFrame, axis: str, limits: EllipseLimits) -> None:
        """`rows` are the picks that the limits decide, each with an ellipse."""
        lengths, kept = rows[axis].to_numpy(float), limits.passes(rows)
        low, high = np.percentile(lengths, [0.5, 99.5]) if len(lengths) else (0, 1)
        margin = max(0.05 * (high - low), 0.02 * high)
        self._edges = np.linspace(max(low - margin, 0), high + margin, _BINS + 1)
        self._range, lengths = limits.range_of(axis), lengths.clip(low, high)
        below = np.zeros(len(rows), bool)
        self._stacks = []
        for view, colour in VIEW_COLOURS.items():
            below = below | (kept & (rows.view.to_numpy() == view))
            self._stacks.append(
                (QColor.fromRgbF(*colour), np.histogram(lengths[below], self._edges)[0])
            )
        self._stacks.append((DROPPED, np.histogram(lengths, self._edges)[0]))
        self.update()

    def x_of(self, length: float) -> float:
        """Where a length in Å lies in the widget."""
        return float(np.interp(length, self._edges[[0, -1]], self._ends_px))

    def paintEvent(self, event: QPaintEvent) -> None:
        painter, bottom = QPainter(self), _HEIGHT_PX - _TEXT_PX
        bar_px = (self.width() - 2 * _MARGIN_PX) / _BINS
        for colour, counts in reversed(self._stacks):
            for index, height in enumerate(counts / max(self._stacks[-1][1].max(), 1) * bottom):
                bar = QRectF(_MARGIN_PX + index * bar_px, bottom - height, bar_px - 1, height)
                painter.fillRect(bar, colour)
        line = QRectF(_MARGIN_PX, bottom, self.width() - 2 * _MARGIN_PX, _TEXT_PX)
        sides = Qt.AlignmentFlag.AlignLeft, Qt.AlignmentFlag.AlignRight
        for limit, edge, side, word in zip(
            self._range, self._edges[[0, -1]], sides, "≥≤", strict=True
        ):
            painter.fillRect(QRectF(self.x_of(limit) - 1.5, 0, 3, bottom), _HANDLE)
            text = f"{word} {limit:g} Å" if 0 < limit < np.inf else f"{edge:.0f} Å"
            painter.drawText(line, side | Qt.AlignmentFlag.AlignVCenter, text)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        low_px, high_px = map(self.x_of, self._range)
        self._held = "min" if event.position().x() < (low_px + high_px) / 2 else "max"
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        x, (left, right), (low, high) = event.position().x(), self._ends_px, self._range
        length = round(float(np.interp(x, self._ends_px, self._edges[[0, -1]])), 1)
        if self._held == "min":
            self.dragged.emit("min", min(length, high) if x > left else None)
        else:
            self.dragged.emit("max", max(length, low, 0.1) if x < right else None)

    @property
    def _ends_px(self) -> tuple[int, int]:
        return _MARGIN_PX, self.width() - _MARGIN_PX


class AxesPanel(QWidget):
    limited = Signal(dict)  # the one option of `EllipseLimits` that a person changed

    def __init__(self) -> None:
        super().__init__()
        self.axis, self.view, self.histogram = QComboBox(), QComboBox(), AxisHistogram()
        self.figures = QLabel(toolTip="The mean and standard deviation of the picks that are kept.")
        self.axis.addItems([name.replace("_", " ").capitalize() for name in AXES])
        self.view.addItems([f"{name.capitalize()} views" for name in get_args(View)])
        self._shown: tuple[pd.DataFrame, EllipseLimits] | None = None

        layout, row = QVBoxLayout(self), QHBoxLayout()
        layout.setContentsMargins(0, 0, 0, 0)
        row.addWidget(self.axis)
        row.addWidget(self.view)
        layout.addLayout(row)
        layout.addWidget(self.histogram)
        layout.addWidget(self.figures)

        self.axis.currentIndexChanged.connect(self._draw)
        self.view.activated.connect(lambda at: self.limited.emit({"view": get_args(View)[at]}))
        self.histogram.dragged.connect(self._on_drag)

    def show_picks(self, sized: pd.DataFrame, shown: pd.DataFrame, limits: EllipseLimits) -> None:
        """`sized` are the picks before the limits, and `shown` those after."""
        sized, shown = (it.dropna(subset=list(AXES)) for it in (sized, shown))
        self.setVisible(len(sized) > 0)
        self._shown = sized, limits
        self.view.setCurrentIndex(get_args(View).index(limits.view))
        major, minor = (f"{shown[it].mean():.0f} ± {shown[it].std(ddof=0):.0f} Å" for it in AXES)
        self.figures.setText(f"Major {major}, minor {minor}" if len(shown) else "None is kept.")
        self._draw()

    def _draw(self) -> None:
        if self._shown:
            rows, limits = self._shown
            self.histogram.show_lengths(rows, AXES[self.axis.currentIndex()], limits)

    def _on_drag(self, end: str, length: Any) -> None:
        self.limited.emit({f"{end}_{AXES[self.axis.currentIndex()]}": length})
