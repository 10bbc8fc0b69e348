"""A dendrogram whose cut can be dragged, and a scatter plot that selects particles."""

from typing import Any

import numpy as np
from matplotlib.path import Path as Polygon
from matplotlib.widgets import LassoSelector
from qtpy.QtCore import Signal
from scipy.cluster.hierarchy import dendrogram

from napari_spem.algorithms.clustering.tree import Tree
from napari_spem.plugin.widgets.plots import Plot
from napari_spem.previews.figures import BLUE, GREY, ORANGE

_MOST_BRANCHES = 60
_MOST_DOTS = 5000


class Dendrogram(Plot):
    cut_moved = Signal(int)  # classes

    def __init__(self) -> None:
        super().__init__()
        self.setToolTip("Drag the line to choose the number of classes.")
        self._heights = np.empty(0)
        self._line: Any = None
        for name in "button_press_event", "motion_notify_event", "button_release_event":
            self.mpl_connect(name, self._drag)

    def show_tree(self, tree: Tree, classes: int) -> None:
        self.start("", "Aggregation index")
        self._heights = np.maximum(tree.linkage[::-1, 2][: max(_MOST_BRANCHES, classes)], 1e-9)
        drawn = dendrogram(tree.linkage, len(self._heights) + 1, "lastp", no_plot=True)
        floor = 0.8 * self._heights[-1]
        for x, y in zip(drawn["icoord"], drawn["dcoord"], strict=True):
            self.axes.plot(x, np.maximum(y, floor), color=BLUE, linewidth=1)
        bounds = np.r_[1.5 * self._heights[0], self._heights, floor]
        self.axes.set(yscale="log", xticks=[], ylim=(floor, bounds[0]))
        self._line = self.axes.axhline(np.sqrt(bounds[classes - 1] * bounds[classes]), color=ORANGE)

    def _drag(self, event: Any) -> None:
        if self._line is None or not event.button:
            return
        if event.ydata is not None:
            self._line.set_ydata([event.ydata] * 2)
            self.draw_idle()
        if event.name == "button_release_event":
            self.cut_moved.emit(int((self._heights > self._line.get_ydata()[0]).sum()) + 1)


class Scatter(Plot):
    chosen = Signal(object)  # an (n,) mask, or None for all

    def __init__(self) -> None:
        super().__init__(220)
        self.setToolTip("Draw round particles to keep only those; click to keep all again.")
        self._xy = np.empty((0, 2))
        self._dots: Any = None
        self._lasso: Any = None

    def show_points(self, coordinates: np.ndarray, components: tuple[int, int]) -> None:
        self.start(*(f"Component {index + 1}" for index in components))
        self._xy = coordinates[:, components]
        x, y = self._thinned(self._xy).T
        self._dots = self.axes.scatter(x, y, s=3, color=BLUE, linewidths=0)
        if self._lasso:
            self._lasso.disconnect_events()
        self._lasso = LassoSelector(self.axes, self.select, useblit=False, props={"color": ORANGE})

    def select(self, outline: Any) -> None:
        inside = Polygon(outline).contains_points(self._xy) if len(outline) > 3 else None
        self._dots.set_color(
            BLUE if inside is None else np.where(self._thinned(inside), BLUE, GREY)
        )
        self.draw_idle()
        self.chosen.emit(inside)

    def _thinned(self, values: np.ndarray) -> np.ndarray:
        return values[:: len(values) // _MOST_DOTS + 1]
