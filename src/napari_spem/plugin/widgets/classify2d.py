"""The alignment and classification widgets."""

from typing import Any

import numpy as np

from napari_spem.algorithms.alignment.classification import Iteration
from napari_spem.plugin.widgets.classes import ClassesWidget
from napari_spem.steps import align2d, classify2d


class _Widget2d(ClassesWidget):
    cancel_text = "Stop here"

    def show_preview(self, preview: Iteration) -> None:
        self.result, labels = None, preview.state.labels
        counts = np.bincount(labels[labels >= 0], minlength=len(preview.references))
        self.grid.show_classes(preview.references, list(map(str, counts)))
        self.show_choice()


class Align2dWidget(_Widget2d):
    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer, align2d.STEP, "Align")


class Classify2dWidget(_Widget2d):
    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer, classify2d.STEP, "Classify")
