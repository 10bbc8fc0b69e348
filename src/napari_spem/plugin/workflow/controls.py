"""The workflow dock's own small controls."""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any

from qtpy.QtCore import QTimer, Signal
from qtpy.QtWidgets import (
    QCheckBox,
    QGridLayout,
    QMenu,
    QPushButton,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

from napari_spem.catalogue import STEPS
from napari_spem.errors import InputError
from napari_spem.jobs.job import Report
from napari_spem.plugin.messages import report
from napari_spem.plugin.tasks import Task
from napari_spem.plugin.widgets.labels import StatusLabel
from napari_spem.plugin.widgets.progress_bar import TaskBar
from napari_spem.steps.declaration import load_step
from napari_spem.workflow.folder import RunFolder
from napari_spem.workflow.watching import POLL_SECONDS, Arrivals

_COLUMNS = 4
_MOST_FAILURES_SHOWN = 20


class StepButtons(QWidget):
    """A button for each page, and one that adds a page."""

    chosen = Signal(str)  # a page's name
    added = Signal(str)  # a step's key

    def __init__(self) -> None:
        super().__init__()
        self.of: dict[str, QPushButton] = {}
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setSpacing(3)
        self.add = QPushButton(
            "Add a step", toolTip="Add any step after this one, even a second time."
        )
        self.add.setMenu(menu := QMenu(self.add))
        menu.setToolTipsVisible(True)
        for key, listed in STEPS.items():
            if listed.function:
                action = menu.addAction(load_step(key).title)
                action.setToolTip(listed.summary)
                action.triggered.connect(partial(self._emit, self.added, key))

    def show_state(self, titles: Mapping[str, str], shown: str, finished: Collection[str]) -> None:
        if list(titles) != list(self.of):
            self._lay_out(titles)
        for number, (name, button) in enumerate(self.of.items(), 1):
            button.setText(f"{number} {titles[name]}" + " ✓" * (name in finished))
            button.setChecked(name == shown)

    def _lay_out(self, names: Collection[str]) -> None:
        for button in self.of.values():
            self._grid.removeWidget(button)
            button.hide()
            button.deleteLater()
        self._grid.removeWidget(self.add)
        self.of = {name: QPushButton(checkable=True) for name in names}
        for name, button in self.of.items():
            button.clicked.connect(partial(self._emit, self.chosen, name))
            button.setToolTip("✓ marks a step whose results are up to date.")
        for number, button in enumerate([*self.of.values(), self.add]):
            self._grid.addWidget(button, *divmod(number, _COLUMNS))

    def _emit(self, signal: Any, name: str, _: bool = False) -> None:
        signal.emit(name)


class RunBar(QWidget):
    """The button for a whole data set, its progress, and how it went."""

    started = Signal()
    stopped = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.task, self.button, self.status = Task(self), QPushButton(), StatusLabel()
        self._bar, self._offer, self._is_error = TaskBar(self.task), "", False
        self.status.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for widget in self.button, self._bar, self.status:
            layout.addWidget(widget)
        self.button.clicked.connect(self._start_or_stop)
        self.task.busy_changed.connect(lambda _: self.offer(self._offer))
        self.task.failed.connect(self.show_error)

    def offer(self, text: str) -> None:
        self._offer, busy = text, self.task.busy
        self.button.setText("Stop" if busy else text)
        self.button.setVisible(busy or bool(text))

    def attempt(self, action: Callable[[], None], *_: object) -> None:
        try:
            action()
        except InputError as error:
            self.show_error(str(error))

    def say(self, text: str, details: str = "") -> None:
        self.status.setText(text)
        self.status.setToolTip(details)
        self._is_error = False

    def forget_error(self) -> None:
        if self._is_error:
            self.say("")

    def show_error(self, message: str) -> None:
        self.say(message)
        self._is_error = True
        report(message)

    def show_report(self, title: str, outcome: Report) -> None:
        """Under a title, because it stays when the page changes."""
        parts = [f"{title}: {outcome.counts}"]
        parts += [it[0].upper() + it[1:] for it in outcome.remarks[-1:]]
        parts += [f"First failure: {it}" for it in outcome.failures[:1]]
        self.say(". ".join(parts), "\n".join(outcome.failures[:_MOST_FAILURES_SHOWN]))

    def _start_or_stop(self) -> None:
        if self.task.busy:
            self.task.cancel()
            self.stopped.emit()
        else:
            self.started.emit()


class Watcher(QCheckBox):
    """While it is ticked and `work` is idle, it looks for new micrographs."""

    arrived = Signal(list)

    def __init__(self, work: Task) -> None:
        super().__init__("Watch", enabled=False)
        self.setToolTip("Take in new micrographs as they are written, fitting and picking each.")
        self._work, self._looking = work, Task(self)
        self._timer = QTimer(self, interval=round(1000 * POLL_SECONDS))
        self._timer.timeout.connect(self._look)
        self.toggled.connect(lambda on: self._timer.start() if on else self._timer.stop())
        self._waiting: list[object] | None = None

    def follow(self, run: RunFolder) -> None:
        self._arrivals, self._waiting = Arrivals(run), None
        self._looking.cancel()
        self.setEnabled(True)

    def _look(self) -> None:
        if not self._looking.busy:
            arrivals = self._arrivals
            self._looking.start(lambda _: arrivals.look(), self._announce)

    def _announce(self, sources: list[object] | None) -> None:
        self._waiting = sources or self._waiting
        if self._waiting and not self._work.busy:
            sources, self._waiting = self._waiting, None
            self.arrived.emit(sources)
