"""Correcting, learning and painting in a real window."""

from dataclasses import replace
from pathlib import Path

import napari
import numpy as np
import pytest
from qtpy.QtCore import QPoint, Qt

import napari_spem as spem

pytestmark = pytest.mark.window
LEFT = Qt.MouseButton.LeftButton
OPTICS = {"voltage": 120, "cs": 2, "amplitude_contrast": 0.1}


@pytest.fixture
def micrographs(two_views):
    return [it.micrograph for it in two_views[0]]


def on_screen(dock, xy):
    canvas, camera = dock.viewer.window._qt_viewer.canvas.native, dock.viewer.scene.camera
    offset = (np.multiply(xy, 5.5) - camera.center[:0:-1]) * camera.zoom
    return QPoint(round(canvas.width() / 2 + offset[0]), round(canvas.height() / 2 + offset[1]))


def drag(dock, qtbot, start_xy, stop_xy):
    canvas = dock.viewer.window._qt_viewer.canvas.native
    qtbot.mousePress(canvas, LEFT, pos=on_screen(dock, start_xy))
    for xy in np.linspace(start_xy, stop_xy, 8):
        qtbot.wait(30)
        qtbot.mouseMove(canvas, on_screen(dock, xy))
    qtbot.mouseRelease(canvas, LEFT, pos=on_screen(dock, stop_xy))
    dock.settle()


def shown(dock):
    dock.settle()
    return dock.browser.view.picks.table.picks


def f1(picks, truth):
    return spem.score(picks, truth, diameter=350).f1["all"]


def test_correct_a_region_learn_paint_and_reopen(open_dock, run_on_all, qtbot, run, two_views):
    tops, dock = two_views[1], open_dock()
    page, picks = run_on_all(dock, "pick", diameter=350), dock.browser.view.picks
    canvas = dock.viewer.window._qt_viewer.canvas.native
    untaught = spem.read_picks("grid_run/picks/b.star")
    dock.viewer.reset_view()

    # Delete the side views of the upper part, and say that only that part is corrected.
    table = shown(dock).table
    picks.points.mode = "select"
    for xy in table[(table.view == "side") & (table.y < 900)][["x", "y"]].to_numpy():
        qtbot.mouseClick(canvas, LEFT, pos=on_screen(dock, xy))
        qtbot.keyClick(canvas, Qt.Key.Key_Delete)
    table = shown(dock).table
    assert set(table.view[table.y < 900]) == {"top"} != set(table.view)
    qtbot.mouseClick(page.teaching.region, LEFT)
    drag(dock, qtbot, [0, 0], [1199, 900])
    qtbot.mouseClick(page.teaching.learn, LEFT)
    assert page.teaching.task.busy
    assert f1(shown(dock), tops[0]) > 0.9
    assert f"Learnt from {(table.y < 900).sum()} picks" in page.teaching.status.text()
    dock.browser.step(1)
    assert f1(shown(dock), tops[1]) > 0.9 > 0.8 > f1(untaught, tops[1])

    # Paint a band of junk, and erase its left half.
    before, share = shown(dock), dock.browser.view.picks.table.junk.mask.share
    y = before.xy[np.argmin(np.hypot(*(before.xy - [900, 600]).T)), 1]
    qtbot.mouseClick(page.panel.paint, LEFT)
    drag(dock, qtbot, [0, y], [1199, y])
    assert np.abs(shown(dock).xy[:, 1] - y).min() > 30
    picture, spot = dock.viewer.screenshot(flash=False), on_screen(dock, [600, y])
    red, green, _, _ = picture[round(spot.y() * canvas.devicePixelRatio())].mean(0)
    assert red > green + 30
    assert dock.browser.measures.junk["b"] == pytest.approx(100 * (share + 1 / 16), abs=1)
    qtbot.mouseClick(page.panel.erase, LEFT)
    drag(dock, qtbot, [0, y], [500, y])
    painted = shown(dock)
    gone = (np.abs(before.xy[:, 1] - y) < 30) & (before.xy[:, 0] > 550)
    assert gone.sum() <= len(before) - len(painted) <= gone.sum() + 2

    # Nothing is closed or saved: another window, and the command, find the model and the painting.
    other = open_dock("grid_run")
    run_on_all(other, "pick")
    other.browser.go_to(1)
    assert shown(other).xy == pytest.approx(painted.xy, abs=0.01)
    assert np.array_equal(other.viewer.layers["junk"].data, picks.junk.data)
    assert run("run grid_run/recipe.toml grid --out again")[0] == 0
    assert spem.read_picks("again/picks/b.star").xy == pytest.approx(painted.xy, abs=0.01)

    # Erasing brings back stored picks too, and forgetting brings back the side views.
    other.viewer.layers["junk"].data = np.zeros_like(picks.junk.data)
    assert len(shown(other)) == len(spem.read_picks("grid_run/picks/b.star")) >= len(before)
    qtbot.mouseClick(other.page("pick").teaching.forget, LEFT)
    assert f1(shown(other), two_views[0][1].truth) > 0.9
    assert "model" not in Path("grid_run/recipe.toml").read_text()
    assert other.window().height() <= 728 and other.window().width() <= 1366


def test_from_no_diameter_to_classes_that_teach(open_dock, run_on_all, qtbot, two_views):
    dock = open_dock()
    dock.show_step("pick")
    dock.page("pick").button.click()
    dock.settle()
    tried = dock.viewer.layers[-1].name
    run_on_all(dock, "pick")
    diameter = dock.browser.view.picks.table.pixel_size * dock.viewer.layers[-1].size[0]
    assert tried == dock.viewer.layers[-1].name == f"diameter {diameter:g} Å"
    box = run_on_all(dock, "extract", **OPTICS).form.parameters().box
    assert 1.5 < box * 5.5 / diameter < 1.8

    classes = run_on_all(dock, "classify2d", classes=2)
    assert classes.form.parameters().diameter == round(1.2 * diameter)
    rows = classes.result.particles.table
    classes.grid.toggle(int(rows.rlnClassNumber[rows.spemView == "side"].mode()[0]) - 1)
    qtbot.mouseClick(classes.teach, LEFT)
    assert f1(shown(dock), two_views[1][0]) > 0.85 and dock.step == "pick"

    # The same as a step of its own.
    dock.show_step("classify2d")
    dock.add_step("train")
    run_on_all(dock, "pick")
    dock.page("pick").teaching.forget.click()
    dock.settle()
    taught = run_on_all(dock, "train")
    assert taught.result.helps and "Learnt from" in taught.status.text()
    qtbot.mouseClick(taught.to_picker, LEFT)
    assert f1(shown(dock), two_views[1][0]) > 0.85


def test_files_and_kept_classes_teach_the_picker_with_no_dock(run, qtbot, finish, two_views):
    made, tops = two_views
    for name, each in zip("ab", made, strict=True):
        spem.write_image(f"grid/{name}.mrc", each.micrograph)
    spem.write_picks("tops/a.star", tops[0])
    particles = spem.extract("grid/a.mrc", made[0].truth, made[0], box=90, rescale=48)
    named = particles.table.assign(rlnMicrographName="grid/a.mrc")
    spem.write_particles("in.star", replace(particles, table=named))
    viewer = napari.Viewer()
    viewer.open("grid/b.mrc", plugin="napari-spem")
    teacher, classes, picker = (
        viewer.window.add_plugin_dock_widget("napari-spem", name, tabify=True)[1]
        for name in ("Teach the picker", "Classify in 2D", "Pick particles")
    )

    def f1_after(button):
        button.click()
        qtbot.waitUntil(lambda: not (picker.teaching.task.busy or picker.task.busy), timeout=60_000)
        return f1(picker.panel.picks.table.picks, tops[1])

    try:
        teacher.file.value, teacher.picks.value = "grid", "tops"
        finish(teacher, diameter=350)
        assert f1_after(teacher.to_picker) > 0.9 > 0.8 > f1_after(picker.teaching.forget)
        classes.file.value = "in.star"
        finish(classes, diameter=440, classes=2)
        rows = classes.result.particles.table
        classes.grid.toggle(int(rows.rlnClassNumber[rows.spemView == "side"].mode()[0]) - 1)
        assert f1_after(classes.teach) > 0.85
    finally:
        viewer.close()


def test_limits_preview_on_each_micrograph_and_drop_nothing_until_run(open_dock, run_on_all):
    dock = open_dock()
    axes = run_on_all(dock, "pick", diameter=350).panel.axes
    stored = spem.read_picks("grid_run/picks/b.star").table
    axes.view.activated.emit(1)
    dock.browser.step(1)
    assert len(shown(dock)) == (stored.view == "top").sum() < len(stored)
    dock.browser.view.picks.points.remove([0])
    previewed = shown(dock)
    assert len(spem.read_picks("grid_run/picks/b.star")) == len(stored) - 1
    run_on_all(dock, "pick")
    assert spem.read_picks("grid_run/picks/b.star").xy == pytest.approx(previewed.xy)
