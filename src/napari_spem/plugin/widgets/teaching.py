"""The buttons that teach the picker from corrected picks, and make it forget."""

import shutil
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from qtpy.QtCore import Signal
from qtpy.QtWidgets import QFileDialog, QHBoxLayout, QVBoxLayout, QWidget

from napari_spem.data import BinnedMask, Micrograph, PickerModel, Picks
from napari_spem.errors import InputError
from napari_spem.io.files import naming_errors, replacing
from napari_spem.kinds.models import MODEL_FILE, keep_model
from napari_spem.plugin.images import layer_to_micrograph
from napari_spem.plugin.messages import as_sentence
from napari_spem.plugin.picks import recovery
from napari_spem.plugin.picks.layers import PickLayers
from napari_spem.plugin.picks.overlays import begin_region, drawn_region
from napari_spem.plugin.tasks import Task
from napari_spem.plugin.widgets.labels import StatusLabel
from napari_spem.plugin.widgets.progress_bar import TaskBar
from napari_spem.runtime.progress import Progress, part_of
from napari_spem.steps import train

if TYPE_CHECKING:
    from napari_spem.plugin.widgets.pick import PickWidget

Lesson = tuple[Micrograph, Picks, BinnedMask | None]
_SETTLING_SHARE = 0.1  # of the progress bar


class TeachingPanel(QWidget):
    """The model is the file that the owner's form names."""

    changed = Signal()  # the form has another model, or none

    def __init__(self, owner: "PickWidget") -> None:
        super().__init__(owner)
        self._owner, self.task, self.status = owner, Task(self), StatusLabel()
        self.folder: Callable[[], Path] = lambda: recovery.recovery_folder() / "models"
        self._lessons: dict[str, Lesson] = {}  # by micrograph, the latest first

        layout, row = QVBoxLayout(self), QHBoxLayout()
        layout.setContentsMargins(0, 0, 0, 0)
        self.learn, self.region, self.forget, self.save = (
            owner.add_button(text, action, tooltip, row)
            for text, action, tooltip in (
                ("Learn", self._learn, "Teach the picker that these picks are all the particles."),
                ("Region", self._draw_region, "Draw the part that you have corrected."),
                ("Forget", self._forget, "Go back to the untaught picker."),
                ("Save model…", self._save, "Copy it, for other data or for spem pick --model."),
            )
        )
        layout.addLayout(row)
        layout.addWidget(TaskBar(self.task))
        layout.addWidget(self.status)
        self.task.failed.connect(self._show_error)
        self.task.busy_changed.connect(lambda busy: self.learn.setText("Stop" if busy else "Learn"))
        owner.form.changed.connect(self.show_state)
        self.reset()

    @property
    def model_path(self) -> Path | None:
        return next(iter(self._owner.input_paths().get("model", ())), None)

    def reset(self) -> None:
        """Drop the lessons so far."""
        self.task.cancel()
        self._lessons = {}
        self._say("")
        self.show_state()

    def show_state(self) -> None:
        for button in self.forget, self.save:
            button.setVisible(self.model_path is not None)

    def learn_from(self, read: Callable[[], Sequence[Lesson]]) -> None:
        """Teach a new model, and pick with it if it helps. `read` runs on another thread."""
        settle, folder = self._owner.settler(self._owner.form.parameters()), self.folder()

        def work(progress: Progress) -> tuple[PickerModel, Path | None]:
            micrographs, picks, regions = zip(*read(), strict=True)
            chosen = settle(micrographs, part_of(progress, 0, _SETTLING_SHARE)).outlining
            learning = part_of(progress, _SETTLING_SHARE, 1)
            model = train.run(micrographs, picks, chosen, learning, regions)
            return model, keep_model(folder, model) if model.helps else None

        self._say("")
        self.task.start(work, lambda outcome: self._show(*outcome))

    def _learn(self) -> None:
        if self.task.busy:
            self.task.cancel()
            return
        viewer, layer = self._owner.viewer, self._owner.micrograph.required()
        if (picks := PickLayers.of(viewer, layer)) is None:
            raise InputError("pick this micrograph and correct its picks first")
        lesson = layer_to_micrograph(layer), picks.table.lesson, drawn_region(viewer, layer)
        self._lessons.pop(layer.name, None)
        self._lessons = {layer.name: lesson} | self._lessons
        self.learn_from(partial(list, [*self._lessons.values()]))

    def _show(self, model: PickerModel, path: Path | None) -> None:
        summary = as_sentence(model.summary)
        if path is None:
            self._say(f"{summary} Correct more picks, here or on another micrograph.")
            return
        is_second = self.model_path not in (None, path)
        self._say(summary + " This replaces the earlier model." * is_second)
        self.use(path, model.diameter)

    def use(self, path: Path, diameter: float) -> None:
        """Pick with the model in that file."""
        values = {"model": path, "diameter": diameter, "templates": None, "threshold": None}
        self._owner.form.set_values(method="templates", **values)
        self.changed.emit()

    def _forget(self) -> None:
        self._owner.form.set_values(model=None, threshold=None)
        if bound := self._owner.bound:
            self._owner.bound = {name: it for name, it in bound.items() if name != "model"}
        self.reset()
        self._say("The picker is untaught again.")
        self.changed.emit()

    def _draw_region(self) -> None:
        begin_region(self._owner.viewer, self._owner.micrograph.required())

    def _save(self) -> None:
        name, _ = QFileDialog.getSaveFileName(self, "Save model", MODEL_FILE, "Model (*.npz)")
        if name and self.model_path:
            with replacing(Path(name)) as scratch, naming_errors(self.model_path):
                shutil.copyfile(self.model_path, scratch)
            self._say(f"Saved the model to {name}")

    def _say(self, text: str) -> None:
        self.status.setText(text)
        self.status.setVisible(bool(text))

    def _show_error(self, message: str) -> None:
        self.status.show_error(message)
        self.status.show()
