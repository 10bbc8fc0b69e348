"""The alignment and classification widgets."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from napari_spem.algorithms.alignment.classification import Iteration
from napari_spem.algorithms.progress import Progress
from napari_spem.io.particles import read_particles
from napari_spem.plugin.widgets.classes import ClassesWidget
from napari_spem.steps.classes import Classes
from napari_spem.steps.classify2d import Align2dParameters, Classify2dParameters, Run2d


@dataclass
class _Live:
    """What the worker leaves for the window to find."""

    run: Run2d | None = None
    iteration: Iteration | None = None


class _Widget2d(ClassesWidget):
    cancel_text = "Stop here"

    def __init__(self, viewer: Any, model: Any, verb: str) -> None:
        super().__init__(viewer, model, verb)
        self._live = _Live()
        self._shown: Iteration | None = None
        self.task.progressed.connect(self._show_iteration)

    def run(self, parameters: Any) -> None:
        self._live = _Live()
        self.task.start(partial(_classify, self.path, parameters, self._live), self.show_result)

    def cancel(self) -> None:
        """The first click keeps the last iteration; a second drops that too."""
        live, self._live = self._live, _Live()
        if live.run and live.iteration:
            self.task.start(live.run.result, self.show_result)
            self.status.setText("Stopped early.")
        else:
            super().cancel()

    def _show_iteration(self) -> None:
        iteration = self._live.iteration
        if iteration is not None and iteration is not self._shown:
            self._shown, self.result, labels = iteration, None, iteration.state.labels
            counts = np.bincount(labels[labels >= 0], minlength=len(iteration.references))
            self.grid.show_classes(iteration.references, list(map(str, counts)))
            self.show_choice()


class Align2dWidget(_Widget2d):
    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer, Align2dParameters, "Align")


class Classify2dWidget(_Widget2d):
    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer, Classify2dParameters, "Classify")


def _classify(path: Path, parameters: Any, live: _Live, progress: Progress) -> Classes:
    live.run = Run2d(read_particles(path), parameters)
    return live.run.finish(progress, partial(setattr, live, "iteration"))
