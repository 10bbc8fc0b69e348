"""The frame that every step's widget shares: inputs, form, run button, progress and status."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtWidgets import (
    QComboBox,
    QFileDialog,
    QFrame,
    QHBoxLayout,
    QLabel,
    QProgressBar,
    QPushButton,
    QScrollArea,
    QVBoxLayout,
    QWidget,
)

from napari_spem.errors import InputError
from napari_spem.plugin.images import (
    image_layers,
    layer_pixel_size,
    micrograph_layers,
    placement_on,
)
from napari_spem.plugin.messages import report
from napari_spem.plugin.tasks import Task
from napari_spem.plugin.widgets.form import Form, compact_form
from napari_spem.steps.parameters import Parameters


class LayerChoice(QComboBox):
    """One of the layers that `candidates` lists. With `follow`, the one that is selected."""

    def __init__(
        self, viewer: Any, candidates: Callable[[Any], list[Any]], what: str, follow: bool = True
    ) -> None:
        super().__init__()
        self._follow = follow
        self._viewer, self._candidates, self._what = viewer, candidates, what
        self._layers: list[Any] = []
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        events = viewer.layers.events
        for event in (
            events.inserted,
            events.removed,
            events.renamed,
            viewer.layers.selection.events.active,
        ):
            event.connect(self._refill)
        self._refill()

    @property
    def layer(self) -> Any:
        return self._layers[self.currentIndex()] if self._layers else None

    def choose(self, layer: Any) -> None:
        self.setCurrentIndex(self._layers.index(layer))

    def required(self) -> Any:
        if self.layer is None:
            raise InputError(f"open {self._what} first")
        return self.layer

    def _refill(self) -> None:
        before, self._layers = self.layer, self._candidates(self._viewer)
        preferred = [self._follow and self._viewer.layers.selection.active, before, *self._layers]
        self.blockSignals(True)
        self.clear()
        self.addItems([layer.name for layer in self._layers])
        self.setCurrentIndex(
            next((self._layers.index(it) for it in preferred if it in self._layers), -1)
        )
        self.blockSignals(False)
        if self.layer is not before:
            self.currentIndexChanged.emit(self.currentIndex())


class StepWidget(QScrollArea):
    """A subclass adds inputs and displays, and defines `run`."""

    cancel_text = "Cancel"

    def __init__(
        self, viewer: Any, model: type[Parameters], verb: str, leave_out: Collection[str] = ()
    ) -> None:
        super().__init__()
        self.viewer, self._verb = viewer, verb
        self.inputs = compact_form()
        self.form: Form[Any] = Form(model, leave_out)
        self.task = Task(self)
        self.button, self.status, self._bar = QPushButton(verb), QLabel(), QProgressBar()
        self.status.setWordWrap(True)
        self.status.setTextFormat(Qt.TextFormat.PlainText)
        self._bar.hide()

        content = QWidget()
        self.displays = QVBoxLayout()
        layout = QVBoxLayout(content)
        layout.addLayout(self.inputs)
        for widget in self.form, self.button, self._bar, self.status:
            layout.addWidget(widget)
        layout.addLayout(self.displays)
        layout.addStretch(1)
        self.setWidget(content)
        self.setWidgetResizable(True)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setMinimumWidth(345)

        self.button.clicked.connect(self._start_or_cancel)
        self.form.submitted.connect(self.start)
        self.task.busy_changed.connect(self._show_busy)
        self.task.progressed.connect(self._show_progress)
        self.task.failed.connect(self._show_error)

    def run(self, parameters: Any) -> None:
        """Start `self.task`. It may raise `InputError`."""
        raise NotImplementedError

    def start(self) -> None:
        self.status.clear()
        with self.reporting():
            self.run(self.form.parameters())

    def cancel(self) -> None:
        self.task.cancel()
        self.status.setText("Cancelled.")

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Show bad input as one line instead of raising."""
        try:
            yield
        except InputError as error:
            self._show_error(str(error))

    def add_input(self, title: str, choice: LayerChoice, patterns: str) -> None:
        """A row for `choice`, with a button that opens files whichever other readers claim them."""
        button = QPushButton("Open…")
        button.clicked.connect(lambda: self._open(f"{title} ({patterns})"))
        row = QHBoxLayout()
        row.addWidget(choice, 1)
        row.addWidget(button)
        self.inputs.addRow(title, row)

    def add_micrograph_input(self, stacks_too: bool = False) -> LayerChoice:
        """The pixel size field then shows the layer's own, or asks for it."""
        choice = LayerChoice(
            self.viewer, image_layers if stacks_too else micrograph_layers, "a micrograph"
        )
        patterns = "*.mrc *.MRC *.mrc.gz *.mrc.bz2" + " *.mrcs" * stacks_too
        self.add_input("Image" if stacks_too else "Micrograph", choice, patterns)

        def follow() -> None:
            size = None if choice.layer is None else layer_pixel_size(choice.layer)
            self.form.set_hint("pixel_size", f"{size:g}, from the image" if size else "needed")
            if size:  # what was typed for another image must not override this one's
                self.form.set_values(pixel_size=None)

        choice.currentIndexChanged.connect(follow)
        follow()
        return choice

    def add_button(self, text: str, action: Callable[[], None], tooltip: str = "") -> QPushButton:
        """A button among the displays, whose bad input is shown as one line."""

        def act() -> None:
            with self.reporting():
                action()

        button = QPushButton(text)
        button.setToolTip(tooltip)
        button.clicked.connect(act)
        self.displays.addWidget(button)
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
        self._bar.setVisible(busy)
        self._bar.setValue(0)

    def _show_progress(self, share: float) -> None:
        self._bar.setValue(round(100 * share))

    def _show_error(self, message: str) -> None:
        self.status.setText(message)
        report(message)
