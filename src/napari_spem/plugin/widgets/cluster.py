"""The widget that groups aligned particles."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from qtpy.QtWidgets import QHBoxLayout, QSpinBox, QWidget

from napari_spem.plugin.widgets.classes import ClassesWidget
from napari_spem.plugin.widgets.cluster_plots import Dendrogram, Scatter
from napari_spem.plugin.widgets.thumbnails import Thumbnails
from napari_spem.results import Classes
from napari_spem.runtime.progress import Progress, part_of
from napari_spem.steps import cluster
from napari_spem.steps.cluster import Clustering, ClusterParameters


class ClusterWidget(ClassesWidget):
    _clustering: Clustering

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer, cluster.STEP, "Cluster")
        self.dendrogram, self.scatter, self.eigenimages = Dendrogram(), Scatter(), Thumbnails()
        self.eigenimages.setToolTip("Eigenimages: what each component adds to the mean.")
        self._axes, self._axes_row = [QSpinBox(prefix=f"{axis}: ") for axis in "xy"], QWidget()
        row = QHBoxLayout(self._axes_row)
        for number, box in enumerate(self._axes, 1):
            box.setRange(1, 2)
            box.setValue(number)
            box.valueChanged.connect(self._show_scatter)
            row.addWidget(box)
        self.displays.insertWidget(0, self.dendrogram)
        for widget in self.eigenimages, self._axes_row, self.scatter:
            self.displays.addWidget(widget)
            widget.hide()
        self.dendrogram.cut_moved.connect(self._cut)
        self.scatter.chosen.connect(self._choose)

    def run(self, parameters: ClusterParameters) -> None:
        columns = parameters.columns if parameters.on_a_grid else None
        self.task.start(
            partial(_cluster, self.input_reader(), parameters), partial(self._show, columns)
        )

    def _show(self, columns: int | None, outcome: tuple[Clustering, Classes]) -> None:
        self._clustering, self.selected = outcome[0], None
        self.show_result(outcome[1], columns)
        self.dendrogram.hide()
        if tree := self._clustering.tree:
            self.dendrogram.show_tree(tree, self._clustering.class_count)
        eigenimages = self._clustering.components.eigenimages
        self.eigenimages.show_images(eigenimages)
        for box in self._axes:
            box.setMaximum(len(eigenimages))
        self._axes_row.show()
        self._show_scatter()

    def _show_scatter(self) -> None:
        x, y = (box.value() - 1 for box in self._axes)
        self.scatter.show_points(self._clustering.components.coordinates, (x, y))
        self._choose(None)

    def _cut(self, classes: int) -> None:
        assert self._clustering.tree
        labels = self._clustering.tree.cut(classes)
        self.task.start(
            replace(self._clustering, labels=labels, class_count=classes).classes, self.show_result
        )

    def _choose(self, inside: np.ndarray | None) -> None:
        self.selected = inside
        self.show_choice()


def _cluster(
    read: Callable[[], Any], parameters: ClusterParameters, progress: Progress
) -> tuple[Clustering, Classes]:
    clustering = cluster.run(read()["particles"], parameters, part_of(progress, 0, 0.7))
    return clustering, clustering.classes(part_of(progress, 0.7, 1))
