"""Small line plots that suit napari's dark and light themes."""

import numpy as np
import qtpy  # noqa: F401 (first, so that pyqtgraph takes the same Qt binding)
from pyqtgraph import PlotWidget, mkPen

BLUE, ORANGE, GREY = "#56b4e9", "#e69f00", "#909090"


class Plot(PlotWidget):
    def __init__(
        self,
        x_label: str,
        y_label: str,
        logarithmic: bool = False,
        legend_at: tuple[int, int] = (-2, 2),
    ) -> None:
        super().__init__(background=None, enableMenu=False)
        self.setFixedHeight(170)
        self.setMouseEnabled(x=not logarithmic, y=False)
        self.setLogMode(logarithmic, logarithmic)
        self.addLegend(offset=legend_at, labelTextColor=GREY, verSpacing=-6)
        self.getAxis("left").setStyle(showValues=logarithmic)
        self.set_labels(x_label, y_label)
        self.hide()

    def set_labels(self, x_label: str, y_label: str) -> None:
        for side, label in ("bottom", x_label), ("left", y_label):
            self.getAxis(side).enableAutoSIPrefix(False)
            self.getAxis(side).setTextPen(GREY)
            self.setLabel(side, label, color=GREY)

    def show_curves(
        self, curves: dict[str, tuple[np.ndarray, np.ndarray]], dots: bool = False
    ) -> None:
        """Up to two named (x, y) curves: data in blue, then model or noise in orange."""
        self.clear()
        for (name, (x, y)), colour in zip(curves.items(), (BLUE, ORANGE), strict=False):
            marks = {"symbol": "o", "symbolSize": 5, "symbolBrush": colour, "symbolPen": None}
            self.plot(x, y, name=name, pen=mkPen(colour, width=1.5), **(marks if dots else {}))
        self.setVisible(bool(curves))

    def label_as_resolution(self, highest: float) -> None:
        """Mark an axis of frequencies up to `highest`, in 1/Å, with round resolutions."""
        ticks, last = [], -1.0
        for resolution in 100, 50, 30, 20, 15, 10, 8, 6, 5, 4, 3.5, 3, 2.5:
            if 1 / resolution - last > highest / 9:
                ticks.append((last := 1 / resolution, f"{resolution:g}"))
        self.getAxis("bottom").setTicks([ticks])
