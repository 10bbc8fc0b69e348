"""The alignment and classification widgets."""

from functools import partial
from typing import Any

import numpy as np

from napari_spem.algorithms.alignment.classification import Iteration
from napari_spem.plugin.widgets.classes import ClassesWidget
from napari_spem.steps.classify2d import Align2dParameters, Classification2d, Classify2dParameters


class _Widget2d(ClassesWidget):
    cancel_text = "Stop here"

    def run(self, parameters: Any) -> None:
        self.iterate(partial(Classification2d, parameters=parameters))

    def show_preview(self, preview: Iteration) -> None:
        self.result, labels = None, preview.state.labels
        counts = np.bincount(labels[labels >= 0], minlength=len(preview.references))
        self.grid.show_classes(preview.references, list(map(str, counts)))
        self.show_choice()


class Align2dWidget(_Widget2d):
    swept_first = ("method",)

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer, Align2dParameters, "Align")


class Classify2dWidget(_Widget2d):
    swept_first = ("classes",)

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer, Classify2dParameters, "Classify")
