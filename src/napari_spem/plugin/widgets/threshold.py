"""A slider under a histogram of scores."""

import numpy as np
from qtpy.QtCore import QRectF, Qt, Signal
from qtpy.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent
from qtpy.QtWidgets import QSlider, QVBoxLayout, QWidget

_STEPS = 1000
_BINS = 50
_KEPT, DROPPED = QColor(86, 180, 233), QColor(128, 128, 128, 140)
_HANDLE_PX = 8  # half the slider's handle, so that the two line up


class ThresholdSlider(QWidget):
    moved = Signal(float)

    def __init__(self) -> None:
        super().__init__()
        self._edges, self._heights = np.linspace(0, 1, _BINS + 1), np.zeros(_BINS)
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setRange(0, _STEPS)
        self.slider.setSingleStep(5)
        self.slider.valueChanged.connect(self._on_slide)
        self.setToolTip("Scores of all candidates. Drag to choose the lowest that is kept.")
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addSpacing(64)
        layout.addWidget(self.slider)

    def show_scores(self, scores: np.ndarray, threshold: float) -> None:
        ends = np.append(scores, threshold if np.isfinite(threshold) else [])
        # A few wild scores, as frost gives, would squeeze all the rest into one bar.
        low, high = (ends.min(), max(np.percentile(ends, 99.5), ends[-1])) if len(ends) else (0, 1)
        high += 0.02 * (high - low) or 1
        counts, self._edges = np.histogram(scores.clip(low, high), _BINS, (low, high))
        self._heights = np.sqrt(counts / max(counts.max(), 1))
        self.slider.blockSignals(True)
        self.slider.setValue(round(np.clip((threshold - low) / (high - low), 0, 1) * _STEPS))
        self.slider.blockSignals(False)
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        painter, bottom = QPainter(self), self.slider.y() - 2
        bar_px = (self.width() - 2 * _HANDLE_PX) / _BINS
        for index, height in enumerate(self._heights * bottom):
            kept = (index + 0.5) / _BINS >= self.slider.value() / _STEPS
            bar = QRectF(_HANDLE_PX + index * bar_px, bottom - height, bar_px - 1, height)
            painter.fillRect(bar, _KEPT if kept else DROPPED)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        share = (event.position().x() - _HANDLE_PX) / (self.width() - 2 * _HANDLE_PX)
        self.slider.setValue(round(share * _STEPS))

    mouseMoveEvent = mousePressEvent

    def _on_slide(self, step: int) -> None:
        self.update()
        self.moved.emit(float(np.interp(step, [0, _STEPS], self._edges[[0, -1]])))
