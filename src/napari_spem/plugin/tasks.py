"""Work off the GUI thread, with progress and cancel."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from qtpy.QtCore import QCoreApplication, QObject, QTimer, Signal

from napari_spem.errors import InputError
from napari_spem.runtime.progress import Progress

_POLL_MS = 15


class _CancelledError(Exception):
    pass


@dataclass
class _Flag:
    """All that the two threads share."""

    share_done: float = 0.0
    cancelled: bool = False

    def progress(self, done: float, total: float) -> None:
        if self.cancelled:
            raise _CancelledError
        self.share_done = done / total


class Task(QObject):
    """Runs one job at a time. Starting another cancels the last, whose result is dropped."""

    progressed = Signal(float)
    busy_changed = Signal(bool)
    failed = Signal(str)

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._pool = ThreadPoolExecutor(1)
        self._running: tuple[Future[Any], _Flag, Callable[[Any], None]] | None = None
        self._timer = QTimer(self)
        self._timer.timeout.connect(self._poll)
        if app := QCoreApplication.instance():
            app.aboutToQuit.connect(self.cancel)

    @property
    def busy(self) -> bool:
        return self._running is not None

    def start(self, job: Callable[[Progress], Any], then: Callable[[Any], None]) -> None:
        """`job` runs on another thread, and `then` gets its result on this one."""
        self.cancel()
        flag = _Flag()
        self._running = self._pool.submit(job, flag.progress), flag, then
        self._timer.start(_POLL_MS)
        self.busy_changed.emit(True)

    def cancel(self) -> None:
        if self._running:
            self._running[0].cancel()
            self._running[1].cancelled = True
            self._stop()

    def _stop(self) -> None:
        self._running = None
        self._timer.stop()
        self.busy_changed.emit(False)

    def _poll(self) -> None:
        if self._running is None:
            return
        future, flag, then = self._running
        self.progressed.emit(flag.share_done)
        if future.done():
            self._stop()
            try:
                then(future.result())
            except InputError as error:
                self.failed.emit(str(error))
