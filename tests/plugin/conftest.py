import gc
from pathlib import Path

import napari
import npe2
import pytest
from napari.components import ViewerModel
from qtpy.QtCore import QEvent, Qt

import napari_spem as spem
from napari_spem.plugin.picks import recovery
from napari_spem.plugin.widgets.gallery import Gallery
from napari_spem.plugin.widgets.step import StepWidget

LEFT = Qt.MouseButton.LeftButton


@pytest.fixture(autouse=True)
def own_recovery_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(recovery, "recovery_folder", lambda: tmp_path / ".unsaved")


@pytest.fixture(autouse=True, scope="session")
def no_closed_windows_at_exit(qapp):
    """PySide can crash if their widgets are first collected while Python exits."""
    yield
    qapp.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    gc.collect()


@pytest.fixture
def viewer(qapp, monkeypatch):
    """A viewer with no window, which readers and writers take for the current one."""
    npe2.PluginManager.instance().discover()
    model = ViewerModel()
    monkeypatch.setattr("napari.current_viewer", lambda: model)
    yield model
    # In a window, widgets belong to their dock. PySide can crash on those that are still
    # loose when Python exits.
    for widget in qapp.topLevelWidgets():
        if isinstance(widget, StepWidget | Gallery):
            widget.deleteLater()
    qapp.sendPostedEvents(None, QEvent.Type.DeferredDelete)


@pytest.fixture
def klh_file(tmp_path, klh):
    spem.write_image(tmp_path / "klh.mrc", klh[0].micrograph)
    return tmp_path / "klh.mrc"


@pytest.fixture
def finish(qtbot):
    """Start a widget, and wait until its work is done and its ellipses are drawn."""

    def finish(widget, **values):
        widget.form.set_values(**values)
        widget.start()
        qtbot.waitUntil(lambda: not widget.task.busy, timeout=60_000)
        if picks := getattr(getattr(widget, "panel", None), "picks", None):
            qtbot.waitUntil(lambda: not picks.busy, timeout=60_000)
        return picks

    return finish


@pytest.fixture
def open_dock(qtbot, run, micrographs):
    """Opens the dock in a real window, on the test module's `micrographs` or on a run folder."""
    viewers = []
    for name, micrograph in zip("abc", micrographs, strict=False):
        spem.write_image(f"grid/{name}.mrc", micrograph)

    def open_dock(dropped=None):
        viewers.append(viewer := napari.Viewer())
        viewer.window.resize(1366, 728)
        if dropped:
            viewer.open(dropped, plugin="napari-spem")
        _, dock = viewer.window.add_plugin_dock_widget("napari-spem", "Workflow")
        if not dropped:
            dock.open(Path("grid"))

        def settle():
            tasks = [
                dock.bar.task,
                dock.browser.loading,
                dock.browser.measuring,
                dock.browser.view.picks,
            ]
            tasks += [page.widget.task for page in dock.pages.values()]
            tasks += [
                it.widget.teaching.task for it in dock.pages.values() if it.entry.key == "pick"
            ]
            qtbot.waitUntil(lambda: not any(it.busy for it in tasks), timeout=90_000)

        dock.settle = settle
        settle()
        return dock

    yield open_dock
    for viewer in viewers:
        viewer.close()


@pytest.fixture
def run_on_all(qtbot):
    def run_on_all(dock, step, **values):
        qtbot.mouseClick(dock.buttons.of[step], LEFT)
        page = dock.page(step)
        page.form.set_values(**values)
        qtbot.mouseClick(dock.bar.button if dock.bar.button.isVisible() else page.button, LEFT)
        dock.settle()
        return page

    return run_on_all
