"""What the widgets on particles share: their input, a live view, and stopping early."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from time import monotonic
from typing import Any

from magicgui.widgets import FileEdit

from napari_spem.data import Particles
from napari_spem.errors import InputError
from napari_spem.io.particles import read_particles
from napari_spem.plugin.recent import latest_particles
from napari_spem.plugin.widgets.step import StepWidget
from napari_spem.runtime.progress import Progress
from napari_spem.steps.iterating import IterativeRun, Watch
from napari_spem.steps.parameters import Parameters

_PREVIEW_SECONDS = 2.0  # drawing every short iteration would take as long as computing it


@dataclass
class _Live:
    """What the worker leaves for the window to find."""

    run: IterativeRun[Any] | None = None
    preview: Any = None
    next_preview: float = 0


class ParticlesWidget(StepWidget):
    """`preview` and `prepare` run on the worker, and the `show_` methods get what they return."""

    def __init__(self, viewer: Any, model: type[Parameters], verb: str) -> None:
        super().__init__(viewer, model, verb)
        self.file = FileEdit(
            filter="*.star *.cs *.mrcs *.mrc *.stk",
            tooltip="A particles STAR file, or a bare stack",
        )
        if latest := latest_particles.get(self.viewer):
            self.file.value = latest
        self.inputs.addRow("Particles", self.file.native)
        self.form.set_hint("pixel_size", "from the file")
        self.result: Any = None
        self._live = _Live()
        self.task.progressed.connect(self._show_latest)

    @property
    def path(self) -> Path:
        if not self.file.line_edit.value.strip():
            raise InputError("choose a particles file first")
        return Path(self.file.value)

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

    def iterate(self, make_run: Callable[[Particles], IterativeRun[Any]]) -> None:
        path = self.path
        self.follow(lambda progress, watch: make_run(read_particles(path)).finish(progress, watch))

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
            self.show_result(prepared)
            then()

        self.note_settings()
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

    def _show_early(self, prepared: Any) -> None:
        self.show_result(prepared)
        self.status.setText("Stopped early.")

    def _show_latest(self) -> None:
        if (preview := self._live.preview) is not None:
            self._live.preview = None
            self.show_preview(preview)
