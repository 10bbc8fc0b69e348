"""Small plots that suit napari's dark and light themes."""

import numpy as np
from matplotlib.backends.backend_qtagg import FigureCanvasQTAgg
from matplotlib.figure import Figure
from qtpy.QtGui import QWheelEvent

BLUE, ORANGE, GREY = "#56b4e9", "#e69f00", "#909090"
_MOST_DOTS = 12
_FONT_POINTS = 8


class Plot(FigureCanvasQTAgg):
    """Hidden until it has something to show."""

    def __init__(self, height_px: int = 170) -> None:
        super().__init__(Figure(figsize=(3, 1.7), layout="constrained", facecolor="none"))
        self.axes = self.figure.add_subplot()
        self.setStyleSheet("background: transparent")
        self.setFixedHeight(height_px)
        self.hide()

    def start(self, x_label: str, y_label: str) -> None:
        """Clear the axes for a new picture, which is drawn when Qt is next idle."""
        self.axes.clear()
        self.axes.set_facecolor("none")
        self.axes.spines[:].set_color(GREY)
        self.axes.spines[["top", "right"]].set_visible(False)
        self.axes.tick_params(which="both", colors=GREY, labelsize=_FONT_POINTS)
        self.axes.set_xlabel(x_label, color=GREY, fontsize=_FONT_POINTS)
        self.axes.set_ylabel(y_label, color=GREY, fontsize=_FONT_POINTS)
        self.show()
        self.draw_idle()

    def show_curves(
        self,
        x_label: str,
        y_label: str,
        curves: dict[str, tuple[np.ndarray, np.ndarray]],
        logarithmic: bool = False,
    ) -> None:
        """Two named (x, y) curves: data, and then its model or its noise."""
        self.start(x_label, y_label)
        draw = self.axes.loglog if logarithmic else self.axes.plot
        for (name, (x, y)), colour in zip(curves.items(), (BLUE, ORANGE), strict=True):
            draw(x, y, ".-" if len(x) <= _MOST_DOTS else "-", color=colour, label=name, linewidth=1)
        self.axes.legend(frameon=False, labelcolor=GREY, fontsize=_FONT_POINTS)

    def label_as_resolution(self, highest: float) -> None:
        """Mark an axis of frequencies up to `highest`, in 1/Å, with round resolutions."""
        ticks: list[float] = []
        for resolution in 30, 20, 15, 10, 8, 6, 5, 4, 3.5, 3, 2.5:
            if (ticks[-1] + highest / 9 if ticks else 0) < 1 / resolution <= highest:
                ticks.append(1 / resolution)
        self.axes.set_xticks(ticks, [f"{1 / tick:.2g}" for tick in ticks])

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # so that the dock scrolls
