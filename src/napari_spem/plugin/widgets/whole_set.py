"""What the widgets on particles or maps share: their input, a live view, and stopping early."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from time import monotonic
from typing import Any

from magicgui.widgets import FileEdit
from qtpy.QtWidgets import QComboBox

from napari_spem.errors import InputError
from napari_spem.kinds.inputs import PARTICLES
from napari_spem.plugin.recent import latest_particles
from napari_spem.plugin.widgets.step import StepWidget
from napari_spem.runtime.progress import Progress
from napari_spem.steps.computing import compute
from napari_spem.steps.declaration import Step
from napari_spem.steps.iterating import IterativeRun, Watch

_PREVIEW_SECONDS = 2.0  # drawing every short iteration would take as long as computing it


@dataclass
class _Live:
    """What the worker leaves for the window to find."""

    run: IterativeRun[Any] | None = None
    preview: Any = None
    next_preview: float = 0


class WholeSetWidget(StepWidget):
    """`preview` and `prepare` run on the worker, and the `show_` methods get what they return."""

    step: Step

    def __init__(self, viewer: Any, step: Step, verb: str) -> None:
        super().__init__(viewer, step, verb)
        first = step.inputs[0]
        self.files = [FileEdit(tooltip=first.help) for _ in range(first.kind.path_count or 1)]
        for number, field in enumerate(self.files, 1):
            several = f"{first.kind.name.removesuffix('s')} {number}"
            self.inputs.addRow(
                (several if self.files[1:] else first.name).capitalize(), field.native
            )
        self.file = self.files[0]
        if first.kind is PARTICLES:
            self.file.filter = "*.star *.cs *.mrcs *.mrc *.stk"
            if latest := latest_particles.get(self.viewer):
                self.file.value = latest
        self.form.set_hint("pixel_size", "from the file")
        self.result: Any = None
        self._live = _Live()
        # Outside a run folder these are the only copies, so a new result must not end an old one.
        self._results: list[Any] = []
        self.earlier = QComboBox(visible=False, toolTip="Show an earlier result, to save it.")
        self.earlier.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.earlier.activated.connect(lambda at: self.show_result(self._results[at]))
        self.displays.addWidget(self.earlier)
        self.task.progressed.connect(self._show_latest)

    def input_paths(self) -> dict[str, Sequence[Path]]:
        paths, first = super().input_paths(), self.step.inputs[0]
        if self.bound is None and all(it.line_edit.value.strip() for it in self.files):
            paths[first.name] = [Path(it.value) for it in self.files]
        if first.name not in paths:
            raise InputError(f"choose the {first.kind.name} first")
        return paths

    def run(self, parameters: Any) -> None:
        read, step = self.input_reader(), self.step
        self.follow(lambda progress, watch: compute(step, read(), parameters, progress, watch))

    def note_settings(self) -> None:
        """Keep what the worker will need of the form, which only this thread may read."""

    def preview(self, run: Any, iteration: Any) -> Any:
        return iteration

    def show_preview(self, preview: Any) -> None:
        raise NotImplementedError

    def prepare(self, result: Any) -> Any:
        return result

    def show_result(self, prepared: Any) -> None:
        raise NotImplementedError

    def follow(
        self, job: Callable[[Progress, Watch], Any], then: Callable[[], Any] = lambda: None
    ) -> None:
        """Start a job that gives this step's result, and show its iterations as they come."""
        live = self._live = _Live()

        def watch(run: IterativeRun[Any], iteration: Any) -> None:
            live.run = run
            if monotonic() > live.next_preview:
                live.preview = self.preview(run, iteration)
                live.next_preview = monotonic() + _PREVIEW_SECONDS

        def show(prepared: Any) -> None:
            self._show_new(prepared)
            then()

        self.note_settings()
        self.earlier.setCurrentIndex(-1)
        self.earlier.setVisible(bool(self._results))
        self.task.start(lambda progress: self.prepare(job(progress, watch)), show)

    def cancel(self) -> None:
        """The first click keeps the last iteration; a second drops that too."""
        run, self._live = self._live.run, _Live()
        if run and run.has_result:
            self.task.start(lambda progress: self.prepare(run.result(progress)), self._show_early)
        else:
            super().cancel()

    def clear(self) -> None:
        """Forget the result, which belongs to other particles."""
        self.task.cancel()
        self.result = None
        self.status.clear()
        for index in range(self.displays.count()):
            self.displays.itemAt(index).widget().hide()

    def _show_new(self, prepared: Any) -> None:
        self.show_result(prepared)
        if self.bound is None:
            self._results.append(prepared)
            summary = getattr(self.result, "summary", "")
            self.earlier.addItem(f"Result {len(self._results)}: {summary}".removesuffix(": "))
            self.earlier.setCurrentIndex(len(self._results) - 1)
            self.earlier.setVisible(len(self._results) > 1)

    def _show_early(self, prepared: Any) -> None:
        self._show_new(prepared)
        self.status.setText("Stopped early.")

    def _show_latest(self) -> None:
        if (preview := self._live.preview) is not None:
            self._live.preview = None
            self.show_preview(preview)
