"""The window that `spem demo` opens."""

import os
import sys
from pathlib import Path

import napari

from napari_spem.errors import InputError
from napari_spem.steps.simulate import KLH_DIAMETER


def show_demo(screenshot: Path | None = None) -> None:
    """Pick the simulated KLH sample in a new viewer. With `screenshot`, save that and close."""
    if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys():
        raise InputError("there is no screen; `spem demo --out demo` does the same job without one")
    try:
        from qtpy.QtCore import QTimer
    except ImportError:
        raise InputError('a window needs Qt; install "napari-spem[all]"') from None

    viewer = napari.Viewer(title="napari-spem")
    viewer.open_sample("napari-spem", "klh_micrograph")
    _, widget = viewer.window.add_plugin_dock_widget("napari-spem", "Pick particles")
    if screenshot:
        viewer.window.resize(1366, 800)
    widget.form.set_values(diameter=KLH_DIAMETER)
    widget.start()
    QTimer.singleShot(0, viewer.reset_view)

    def save_when_drawn() -> None:
        if screenshot and not (widget.task.busy or widget.panel.picks.busy):
            timer.stop()
            viewer.screenshot(str(screenshot), canvas_only=False, flash=False)
            viewer.close()

    timer = QTimer()
    timer.timeout.connect(save_when_drawn)
    if screenshot:
        timer.start(500)
    napari.run()
