"""A progress bar that follows a task."""

from time import monotonic

from qtpy.QtWidgets import QProgressBar

from napari_spem.plugin.tasks import Task

# Each change redraws the whole window, which takes a core from the work where OpenGL has no GPU.
_SECONDS_BETWEEN = 0.7


class TaskBar(QProgressBar):
    def __init__(self, task: Task) -> None:
        super().__init__(visible=False)
        self._drawn_at = 0.0
        task.busy_changed.connect(self._restart)
        task.progressed.connect(self._show_share)

    def _restart(self, busy: bool) -> None:
        self.setVisible(busy)
        self.setValue(0)
        self._drawn_at = monotonic()

    def _show_share(self, share: float) -> None:
        if monotonic() > self._drawn_at + _SECONDS_BETWEEN:
            self.setValue(round(100 * share))
            self._drawn_at = monotonic()
