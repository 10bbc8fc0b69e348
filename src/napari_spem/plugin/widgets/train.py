"""The widget that teaches the picker from files of picks or of kept particles."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any

from magicgui.widgets import FileEdit

from napari_spem.data import PickerModel
from napari_spem.errors import InputError
from napari_spem.kinds.models import keep_model
from napari_spem.plugin.messages import as_sentence
from napari_spem.plugin.widgets.pick import PickWidget, open_picker
from napari_spem.plugin.widgets.whole_set import WholeSetWidget
from napari_spem.steps import train
from napari_spem.steps.lessons import gather_lessons


class TrainWidget(WholeSetWidget):
    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer, train.STEP, "Learn")
        self.file.mode = "d"
        self.picks = FileEdit(mode="d", tooltip=train.STEP.inputs[1].help)
        self.inputs.addRow("Picks", self.picks.native)
        self.picker: Callable[[], PickWidget] = lambda: open_picker(self.viewer)
        self.to_picker = self.add_button("Pick with this model", self._use)
        self.to_picker.hide()

    def input_paths(self) -> dict[str, Sequence[Path]]:
        paths = super().input_paths()
        if self.bound is None and self.picks.line_edit.value.strip():
            paths["picks"] = [Path(self.picks.value)]
        if "picks" not in paths:
            raise InputError("choose the picks first")
        return paths

    def input_reader(self, names: Collection[str] | None = None) -> Callable[[], dict[str, Any]]:
        paths = self.input_paths()
        return lambda: gather_lessons(paths).values

    def show_result(self, prepared: PickerModel) -> None:
        self.result = prepared
        self.status.setText(as_sentence(prepared.summary))
        self.to_picker.setVisible(prepared.helps)

    def _use(self) -> None:
        teaching = self.picker().teaching
        teaching.use(keep_model(teaching.folder(), self.result), self.result.diameter)
