"""The window that runs a step's widget over a grid of settings."""

from functools import partial
from typing import Any, Literal, get_args, get_origin

from qtpy.QtCore import Qt
from qtpy.QtWidgets import (
    QComboBox,
    QHBoxLayout,
    QLineEdit,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from napari_spem.errors import InputError
from napari_spem.plugin.sweeps import inputs
from napari_spem.plugin.sweeps.grid import SweepGrid
from napari_spem.plugin.tasks import Task
from napari_spem.plugin.widgets.form import compact_form
from napari_spem.plugin.widgets.labels import StatusLabel
from napari_spem.plugin.widgets.plots import Plot
from napari_spem.previews import figures
from napari_spem.runtime.progress import Progress
from napari_spem.sweeps.sweep import Sweep, parse_values

_SCALES = (0.8, 1, 1.2)


class Axis:
    """An option, and its values as text."""

    def __init__(self, widget: Any, optional: bool) -> None:
        self._widget, self.option, self.values = widget, QComboBox(), QLineEdit()
        self.values.setPlaceholderText("a, b, c  or  first:last:count")
        self.option.addItems(["Nothing else"] * optional)
        for name in widget.form.fields:
            self.option.addItem(widget.form.model.model_fields[name].title, name)
        self.option.currentIndexChanged.connect(self.suggest)

    def choose(self, name: str, values: str | None = None) -> None:
        self.option.setCurrentIndex(max(self.option.findData(name), 0))
        self.suggest()
        self.values.setText(values or self.values.text())

    def suggest(self) -> None:
        """Every choice, or numbers round the present one."""
        name = self.option.currentData()
        self.values.setEnabled(name is not None)
        self.values.setText(", ".join(self._usual_values(name)) if name else "")

    def _usual_values(self, name: str) -> list[str]:
        kind = self._widget.form.model.model_fields[name].annotation
        if kind is bool or get_origin(kind) is Literal:
            return list(map(str, get_args(kind) or (False, True)))
        if (centre := self._widget.usual_value(name)) is None:
            return []
        values = [centre * it for it in _SCALES]
        if int in (kind, *get_args(kind)):
            step = 2 if name in ("box", "rescale") else 1
            values = [step * round(it / step) for it in values]
        return [f"{it:.6g}" for it in dict.fromkeys(values)]


class SweepWindow(QWidget):
    def __init__(self, widget: Any) -> None:
        super().__init__(widget, Qt.WindowType.Window)
        self._widget = widget
        self._truths = inputs.truths(widget)
        self.sweep: Sweep | None = None
        self._drawn = 0
        self.task, self.grid, self.plot = Task(self), SweepGrid(), Plot(200)
        self.axes = Axis(widget, False), Axis(widget, True)
        self.where, self.truth, self.subject, self.measure = (QComboBox() for _ in range(4))
        self.button, self.use_best, self.status = QPushButton("Sweep"), QPushButton(), StatusLabel()
        self.truth.setToolTip("Picks need only cover a region: settings are judged within it.")
        self.where.addItems(
            ["The visible region", *["3 across the defocus range"] * bool(widget.sample)]
        )

        side, form = QWidget(), compact_form()
        for title, axis in zip(("Vary", "And"), self.axes, strict=True):
            form.addRow(title, axis.option)
            form.addRow("", axis.values)
            axis.values.returnPressed.connect(self.start)
        if not widget.is_whole_set:
            form.addRow("On", self.where)
        form.addRow("Truth", self.truth)
        column, layout = QVBoxLayout(side), QHBoxLayout(self)
        column.addLayout(form)
        for each in self.button, self.status, self.use_best, self.subject, self.measure, self.plot:
            column.addWidget(each)
        column.addStretch(1)
        side.setFixedWidth(300)
        layout.addWidget(side)
        layout.addWidget(self.grid, 1)
        for each in self.use_best, self.subject, self.measure:
            each.hide()
        self.setWindowTitle(f"Sweep: {widget.step.title}")
        self.resize(1100, 700)

        self.button.clicked.connect(lambda: self.task.cancel() if self.task.busy else self.start())
        self.task.busy_changed.connect(
            lambda busy: self.button.setText("Stop" if busy else "Sweep")
        )
        self.task.progressed.connect(self._show_new)
        self.task.failed.connect(self.status.setText)
        self.grid.adopted.connect(self.adopt)
        self.use_best.clicked.connect(lambda: self.sweep and self.adopt(self.sweep.best() or 0))
        self.subject.activated.connect(self._show_subject)
        self.measure.activated.connect(self._show_plot)
        for axis, name in zip(self.axes, widget.step.swept_first, strict=False):
            axis.choose(name)
        self.axes[1].suggest()

    def showEvent(self, event: Any) -> None:
        self._truths = inputs.truths(self._widget)
        self.truth.clear()
        self.truth.addItems(list(self._truths))
        self.truth.setEnabled(len(self._truths) > 1)

    def closeEvent(self, event: Any) -> None:
        self.task.cancel()

    def start(self) -> None:
        chosen = [axis for axis in self.axes if axis.option.currentData()]
        try:
            axes = {it.option.currentData(): parse_values(it.values.text()) for it in chosen}
            sweep = Sweep(self._widget.step.key, self._widget.form.values(), axes)
            truth = self._truths[self.truth.currentText()]()
            read = inputs.gather(self._widget, self.where.currentIndex() > 0, truth)
        except InputError as error:
            self.status.setText(str(error))
            return

        def work(progress: Progress) -> list[str]:
            given = read()
            list(sweep.run(given, progress))
            return [it.micrograph.name for it in given.subjects]

        self.sweep, self._drawn, self.grid.subject = sweep, 0, 0
        self.status.clear()
        self.use_best.hide()
        self.subject.hide()
        self.grid.show_sweep(sweep)
        self.task.start(work, partial(self._finish, sweep))

    def adopt(self, index: int) -> None:
        assert self.sweep
        self._widget.adopt(self.sweep.values(index))
        self.status.setText(f"Now using {self.sweep.caption(index)}.")

    def _show_new(self) -> None:
        if self.sweep and len(self.sweep.outcomes) > self._drawn:
            self._drawn = len(self.sweep.outcomes)
            self.grid.show_sweep(self.sweep)

    def _finish(self, sweep: Sweep, subjects: list[str]) -> None:
        self._show_new()
        for box, items in (self.subject, subjects), (self.measure, sweep.measures):
            box.clear()
            box.addItems(items)
            box.setVisible(len(items) > 1)
        self.measure.setCurrentText(sweep.telling_measure() or "")
        self._show_plot()
        if (best := sweep.best()) is not None:
            self.grid.anchor = best
            self.use_best.setText(f"Use the best by {sweep.telling_measure()}")
            self.use_best.show()
            self.status.setText(f"Best: {sweep.caption(best)}.")

    def _show_subject(self, index: int) -> None:
        self.grid.subject = index
        self.grid.update()

    def _show_plot(self) -> None:
        assert self.sweep
        measure = self.measure.currentText() or None
        self.plot.paint(figures.draw_sweep, self.sweep.table(), self.sweep.names, measure)
