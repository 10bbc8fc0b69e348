"""A real window, driven by mouse and keyboard."""

import napari
import numpy as np
import pandas as pd
import pytest
from qtpy.QtCore import QPoint, Qt
from qtpy.QtWidgets import QFileDialog

import napari_spem as spem
from napari_spem.plugin.picks.layers import VIEW_COLOURS, PickLayers

pytestmark = pytest.mark.window
LEFT = Qt.MouseButton.LeftButton


@pytest.fixture
def window(qtbot):
    viewer = napari.Viewer()
    viewer.window.resize(1300, 800)
    yield viewer
    viewer.close()


def test_open_pick_edit_save_reopen(window, qtbot, klh, klh_file, monkeypatch):
    canvas, camera, truth = (
        window.window._qt_viewer.canvas.native,
        window.scene.camera,
        klh[0].truth,
    )

    def on_screen(xy):
        offset = (np.multiply(xy, 4.4) - camera.center[:0:-1]) * camera.zoom
        return QPoint(round(canvas.width() / 2 + offset[0]), round(canvas.height() / 2 + offset[1]))

    def settle():
        qtbot.waitUntil(lambda: not picks.busy, timeout=30_000)
        assert picks.shapes.nshapes == len(picks.points.data)
        return picks.table.picks

    window.open(klh_file, plugin="napari-spem")
    _, widget = window.window.add_plugin_dock_widget("napari-spem", "Pick particles")
    qtbot.keyClicks(widget.form.fields["diameter"].native, "350")
    qtbot.mouseClick(widget.button, LEFT)
    qtbot.waitUntil(lambda: not widget.task.busy, timeout=60_000)
    picks = widget.panel.picks
    found = settle()
    assert spem.score(found, truth, diameter=350).f1["all"] > 0.93
    window.reset_view()
    spot = on_screen(found.xy[0]) * canvas.devicePixelRatio()
    colour = window.screenshot(flash=False)[spot.y(), spot.x()] / 255
    assert colour == pytest.approx(VIEW_COLOURS[found.table.view[0]], abs=0.05)

    # Delete a side view, undo, redo, and place it again by hand.
    side = found.table[found.table.view == "side"].iloc[0]
    place = on_screen([side.x, side.y])
    picks.points.mode = "select"
    qtbot.mouseClick(canvas, LEFT, pos=place)
    qtbot.keyClick(canvas, Qt.Key.Key_Delete)
    assert len(settle()) == len(found) - 1
    qtbot.keyClick(canvas, Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
    assert len(settle()) == len(found)
    qtbot.mouseClick(widget.panel.redo, LEFT)
    picks.points.mode = "add"
    qtbot.mouseClick(canvas, LEFT, pos=place)
    added = settle().table.iloc[-1]
    assert (added.by_hand, added.view) == (True, "side")
    assert added.major_axis == pytest.approx(side.major_axis, rel=0.12)

    # Drag a point, and then an ellipse.
    for layer, row in (picks.points, 1), (picks.shapes, 2):
        start = picks.table.picks.xy[row]
        window.layers.selection.active, layer.mode = layer, "select"
        qtbot.mousePress(canvas, LEFT, pos=on_screen(start))
        for step in range(0, 13, 2):
            qtbot.wait(30)
            qtbot.mouseMove(canvas, on_screen(start) + QPoint(step, 0))
        qtbot.mouseRelease(canvas, LEFT, pos=on_screen(start) + QPoint(12, 0))
        moved_px = (settle().xy[row] - start) * 4.4 * camera.zoom
        assert moved_px == pytest.approx([11, 0], abs=3.5)

    widget.panel.threshold.slider.setValue(900)
    edited = settle()
    assert 3 < len(edited) < len(found)
    assert edited.table.by_hand.sum() == 3

    saved = klh_file.with_suffix(".star")
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(saved), ""))
    qtbot.mouseClick(widget.panel.save, LEFT)
    window.layers.selection = set(picks.layers)
    window.layers.save(str(saved.with_name("menu.star")), selected=True)
    assert saved.with_name("menu.star").read_text() == saved.read_text()

    window.layers.clear()
    window.open([klh_file, saved], plugin="napari-spem")
    picks = PickLayers.of(window, window.layers["klh"])
    pd.testing.assert_frame_equal(settle().table, edited.table, atol=1e-4)
    assert widget.panel.picks is picks
    picks.points.add([side.y, side.x])
    assert settle().table.view.iloc[-1] == "side"
