import gc

import npe2
import pytest
from napari.components import ViewerModel
from qtpy.QtCore import QEvent

import napari_spem as spem
from napari_spem.plugin.picks import recovery
from napari_spem.plugin.widgets.gallery import Gallery
from napari_spem.plugin.widgets.step import StepWidget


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
