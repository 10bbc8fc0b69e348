"""The frame that every step's widget shares: inputs, form, run button, progress and status."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from qtpy.QtCore import Signal
from qtpy.QtWidgets import (
    QFileDialog,
    QFrame,
    QHBoxLayout,
    QPushButton,
    QScrollArea,
    QVBoxLayout,
    QWidget,
)

from napari_spem.errors import InputError
from napari_spem.io.tables import TABLE_SUFFIXES
from napari_spem.kinds.inputs import CTFS
from napari_spem.plugin.images import (
    placement_on,
    unwrapped,
)
from napari_spem.plugin.tasks import Task
from napari_spem.plugin.widgets.form import Form, compact_form
from napari_spem.plugin.widgets.labels import StatusLabel
from napari_spem.plugin.widgets.layer_choice import LayerChoice
from napari_spem.plugin.widgets.micrograph_choice import MicrographChoice
from napari_spem.plugin.widgets.progress_bar import TaskBar
from napari_spem.steps.declaration import Input, Step
from napari_spem.steps.parameters import Parameters

TABLE_PATTERNS = " ".join(f"*{it}" for it in TABLE_SUFFIXES)


class StepWidget(QScrollArea):
    """A subclass adds inputs and displays, and defines `run`."""

    started = Signal(object)  # the parameters
    cancel_text = "Cancel"
    sample: Callable[[], list[Any]] | None = None  # in a workflow, micrographs for a sweep
    bound: Mapping[str, Sequence[Path]] | None = None  # in a workflow, the files of its inputs

    def __init__(
        self,
        viewer: Any,
        declared: Step | type[Parameters],
        verb: str,
        leave_out: Collection[str] = (),
    ) -> None:
        """`declared` is a step, or the bare options of a tool that is none."""
        super().__init__()
        self.viewer, self._verb = unwrapped(viewer), verb
        self.step = declared if isinstance(declared, Step) else None
        self.inputs = compact_form()
        self._in_place_of_run: Callable[[Any], None] | None = None
        model = declared.parameters if isinstance(declared, Step) else declared
        optional = [it for it in self._file_inputs()[self.is_whole_set :] if not it.required]
        self.form: Form[Any] = Form(model, leave_out, optional)
        self.task = Task(self)
        self.button, self.status, self._bar = QPushButton(verb), StatusLabel(), TaskBar(self.task)

        content = QWidget()
        self.displays = QVBoxLayout()
        layout = QVBoxLayout(content)
        layout.addLayout(self.inputs)
        layout.addWidget(self.form)
        layout.addLayout(buttons := QHBoxLayout())
        buttons.addWidget(self.button, 1)
        self.sweep_window: Any = None
        if self.step:
            sweep = QPushButton("Sweep…", toolTip="Try a grid of settings side by side")
            sweep.clicked.connect(self.open_sweep)
            buttons.addWidget(sweep)
        layout.addWidget(self._bar)
        layout.addWidget(self.status)
        layout.addLayout(self.displays)
        layout.addStretch(1)
        self.setWidget(content)
        self.setWidgetResizable(True)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setMinimumWidth(345)

        self.button.clicked.connect(self._start_or_cancel)
        self.form.submitted.connect(self.start)
        self.task.busy_changed.connect(self._show_busy)
        self.task.failed.connect(self.status.show_error)

    def run(self, parameters: Any) -> None:
        """Start `self.task`. It may raise `InputError`."""
        raise NotImplementedError

    def start(self) -> None:
        self.status.clear()
        with self.reporting():
            parameters = self.form.parameters()
            (self._in_place_of_run or self.run)(parameters)
            self.started.emit(parameters)

    def start_on(self, layer: Any, job: Callable[[Any], Any], then: Callable[[Any], None]) -> None:
        """Start a job whose result is dropped if the browser puts another image in that layer."""
        data = layer.data
        self.task.start(job, lambda result: then(result) if layer.data is data else None)

    @property
    def is_whole_set(self) -> bool:
        return self.step is not None and not self.step.on_each_micrograph

    def input_paths(self) -> dict[str, Sequence[Path]]:
        """The files of its inputs, by name."""
        return {**(self.bound or {}), **self.form.files()}

    def input_reader(self, names: Collection[str] | None = None) -> Callable[[], dict[str, Any]]:
        """Look at the window now; the result reads those inputs, or all, on any thread."""
        paths = self.input_paths()
        wanted = [it for it in self._file_inputs() if it.name in paths.keys() & (names or paths)]
        return lambda: {it.name: it.kind.read(*paths[it.name]) for it in wanted}

    def _file_inputs(self) -> list[Input]:
        """Those that are read whole from files, and not a part for each micrograph."""
        given = self.step.given_inputs if self.step else []
        return [
            it for it in given if it.kind.path_count and not it.kind.pair and it.kind is not CTFS
        ]

    def join_workflow(self, run: Callable[[Any], None] | None) -> None:
        """Its inputs are then the workflow's. With no `run`, its button only tries the settings."""
        self._in_place_of_run, self.bound = run, {}
        for row in range(self.inputs.rowCount()):
            self.inputs.setRowVisible(row, False)
        for given in self._file_inputs()[self.is_whole_set :]:
            if given.required:
                self.form.add_file(given)
        if not run:
            self._verb = "Try on this micrograph"
            self.button.setText(self._verb)

    def open_sweep(self) -> None:
        from napari_spem.plugin.sweeps.window import SweepWindow

        self.sweep_window = self.sweep_window or SweepWindow(self)
        self.sweep_window.show()
        self.sweep_window.raise_()

    def usual_value(self, name: str) -> float | None:
        """The number round which a sweep of that option begins."""
        try:
            return float(self.form.fields[name].value)
        except ValueError:
            return None

    def adopt(self, values: dict[str, Any]) -> None:
        """Take a sweep's setting."""
        self.form.set_values(**values)

    def cancel(self) -> None:
        self.task.cancel()
        self.status.setText("Cancelled.")

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Show bad input as one line instead of raising."""
        try:
            yield
        except InputError as error:
            self.status.show_error(str(error))

    def add_input(self, title: str, choice: LayerChoice, patterns: str) -> None:
        """A row for `choice`, with a button that opens files whichever other readers claim them."""
        button = QPushButton("Open…")
        button.clicked.connect(lambda: self._open(f"{title} ({patterns})"))
        row = QHBoxLayout()
        row.addWidget(choice, 1)
        row.addWidget(button)
        self.inputs.addRow(title, row)

    def add_micrograph_input(self, stacks_too: bool = False) -> MicrographChoice:
        choice = MicrographChoice(self.viewer, self.form, stacks_too)
        self.add_input("Image" if stacks_too else "Micrograph", choice, choice.patterns)
        self.started.connect(lambda it: choice.share_pixel_size(getattr(it, "pixel_size", None)))
        return choice

    def add_button(
        self, text: str, action: Callable[[], None], tooltip: str = "", row: Any = None
    ) -> QPushButton:
        """A button in that layout or among the displays, whose bad input is shown as one line."""

        def act() -> None:
            with self.reporting():
                action()

        button = QPushButton(text)
        button.setToolTip(tooltip)
        button.clicked.connect(act)
        (self.displays if row is None else row).addWidget(button)
        return button

    def add_image(self, layer_data: tuple[Any, dict[str, Any], str], over: Any) -> Any:
        """Add a result just above the layer that it was made from, and in the same place."""
        data, options, _ = layer_data
        layers = self.viewer.layers
        layer = self.viewer.add_image(data, **(options | placement_on(over)))
        if over in layers:
            layers.move(layers.index(layer), layers.index(over) + 1)
        return layer

    def _open(self, file_filter: str) -> None:
        for path in QFileDialog.getOpenFileNames(self, "Open", "", file_filter)[0]:
            self.viewer.open(path, plugin="napari-spem")

    def _start_or_cancel(self) -> None:
        if self.task.busy:
            self.cancel()
        else:
            self.start()

    def _show_busy(self, busy: bool) -> None:
        self.button.setText(self.cancel_text if busy else self._verb)
