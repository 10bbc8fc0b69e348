"""A small plot that suits napari's dark and light themes."""

from collections.abc import Callable
from typing import Any

from matplotlib.backends.backend_qtagg import FigureCanvasQTAgg
from matplotlib.figure import Figure
from qtpy.QtGui import QWheelEvent

from napari_spem.previews import figures


class Plot(FigureCanvasQTAgg):
    """Hidden until it has something to show."""

    def __init__(self, height_px: int = 170) -> None:
        super().__init__(Figure(figsize=(3, 1.7), layout="constrained", facecolor="none"))
        self.axes = self.figure.add_subplot()
        self.setStyleSheet("background: transparent")
        self.setFixedHeight(height_px)
        self.hide()

    def start(self, x_label: str, y_label: str) -> None:
        """Clear the axes for a new picture."""
        self.paint(figures.clear, x_label, y_label)

    def paint(self, draw: Callable[..., None], *arguments: Any) -> None:
        """Call `draw(axes, *arguments)`. The picture is rendered when Qt is next idle."""
        draw(self.axes, *arguments)
        self.show()
        self.draw_idle()

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # so that the dock scrolls
