"""What the widgets that make classes share: their input, the choice of classes, and its uses."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QFileDialog, QLabel

from napari_spem.data import Stack
from napari_spem.errors import InputError
from napari_spem.io.images import write_image
from napari_spem.io.particles import write_rows_of_stacks
from napari_spem.plugin.recent import latest_particles
from napari_spem.plugin.selection import SelectionMarks
from napari_spem.plugin.widgets.class_grid import ClassGrid
from napari_spem.plugin.widgets.pick import open_picker
from napari_spem.plugin.widgets.whole_set import WholeSetWidget
from napari_spem.results import Classes
from napari_spem.steps.declaration import Step
from napari_spem.steps.lessons import lessons_of_classes


class ClassesWidget(WholeSetWidget):
    def __init__(self, viewer: Any, step: Step, verb: str) -> None:
        super().__init__(viewer, step, verb)
        self.result: Classes | None = None
        self.selected: np.ndarray | None = None  # particles chosen otherwise than by class
        self.grid, self.summary, self.marks = ClassGrid(), QLabel(), SelectionMarks(self.viewer)
        self.summary.setWordWrap(True)
        self.displays.addWidget(self.summary)
        self.displays.addWidget(self.grid)
        self.save = self.add_button("Save kept particles…", self._save)
        self.to_picker = self.add_button("Pick with the kept classes", self._use_as_templates)
        self.teach = self.add_button(
            "Teach the picker with them",
            self._teach,
            "Learn from the kept classes' particles, and from the rejected ones what to leave.",
        )
        self.picker = self._own_picker  # gives a picking widget, and a folder for its templates
        self._scratch = tempfile.TemporaryDirectory(prefix="napari-spem-")
        self.grid.toggled.connect(self.show_choice)
        # Not at once: napari is still adding the micrograph when it announces it.
        self._later = QTimer(self, singleShot=True)
        self._later.timeout.connect(self.show_choice)
        self.viewer.layers.events.inserted.connect(self._mark_new_micrograph)
        self.show_choice()

    @property
    def kept(self) -> np.ndarray:
        """(n,) mask. Class 0, of a run stopped early, is never kept."""
        assert self.result
        by_class = np.r_[False, self.grid.kept][self.result.labels]
        return by_class if self.selected is None else by_class & self.selected

    def show_result(self, result: Classes, columns: int | None = None) -> None:
        self.result = result
        self.grid.show_classes(np.asarray(result.averages.pixels), result.captions, columns)
        self.show_choice()

    def show_choice(self) -> None:
        for widget in self.summary, self.save, self.to_picker, self.teach:
            widget.setVisible(self.result is not None)
        if self.result:
            kept = self.kept
            counts = f"{kept.sum():,} of {len(kept):,} particles kept"
            self.summary.setText(f"{counts}. Click a class to reject it.")
            self.marks.show(self.result.particles, kept)
        else:
            self.marks.remove()

    def _mark_new_micrograph(self, event: Any) -> None:
        if self.result and hasattr(event.value, "contrast_limits"):
            self._later.start(0)

    def _save(self) -> None:
        path, _ = QFileDialog.getSaveFileName(self, "Save particles", "kept.star", "STAR (*.star)")
        if path and self.result:
            write_rows_of_stacks(Path(path), self.result.particles, self.kept)
            latest_particles[self.viewer] = Path(path)
            self.status.setText(f"Saved {self.kept.sum():,} particles to {path}")

    def _own_picker(self) -> tuple[Any, Path]:
        return open_picker(self.viewer), Path(self._scratch.name)

    def _teach(self) -> None:
        assert self.result
        particles, kept = self.result.particles, self.kept
        if not kept.any():
            raise InputError("keep at least one class")
        picker, _ = self.picker()
        sources = picker.sources() if picker.sources else ()

        def read() -> list[Any]:
            found = lessons_of_classes(particles, kept, sources)
            return [(*it, None) for it in zip(found["micrographs"], found["picks"], strict=True)]

        picker.teaching.learn_from(read)

    def _use_as_templates(self) -> None:
        assert self.result
        if not self.grid.kept.any():
            raise InputError("keep at least one class")
        (picker, folder), averages = self.picker(), self.result.averages
        kept = np.asarray(averages.pixels)[self.grid.kept]
        # Named by what it holds, because earlier picks were made with earlier choices.
        path = folder / f"kept_classes_{xxhash.xxh32_hexdigest(kept.tobytes())}.mrcs"
        write_image(path, Stack(kept, averages.pixel_size))
        diameter = self.form.fields["diameter"].value
        picker.form.set_values(method="templates", templates=path, model=None, diameter=diameter)
        picker.form.more.setChecked(True)
