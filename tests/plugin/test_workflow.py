"""The workflow dock in a real window, driven by mouse and keyboard."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from qtpy.QtCore import Qt
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import QPushButton

import napari_spem as spem
from napari_spem.plugin.images import layer_to_micrograph
from napari_spem.plugin.workflow import controls
from napari_spem.workflow import watching

pytestmark = pytest.mark.window
LEFT = Qt.MouseButton.LeftButton
OPTICS = {"voltage": 120, "cs": 2, "amplitude_contrast": 0.1}


@pytest.fixture
def micrographs(solid):
    return [it.micrograph for it in (*solid, solid[0])]


def test_browse_judge_edit_and_go_on_as_the_command_would(open_dock, run_on_all, qtbot, run, solid):
    dock = open_dock()
    browser, view, window = dock.browser, dock.browser.view, dock.window()
    run_on_all(dock, "pick", diameter=230)
    assert browser.measures.picks.tolist() == [
        len(spem.read_picks(f"grid_run/picks/{it}.star")) for it in "abc"
    ]

    dock.show_step("select")
    window.activateWindow()
    qtbot.waitUntil(window.isActiveWindow)
    qtbot.keyClick(dock.overview.table, Qt.Key.Key_Down)
    dock.settle()
    assert np.array_equal(layer_to_micrograph(view.image).pixels, solid[1].micrograph.pixels)
    assert view.picks.table.picks.xy == pytest.approx(spem.read_picks("grid_run/picks/b.star").xy)
    qtbot.keyClick(dock.overview.table, Qt.Key.Key_N)
    dock.settle()
    assert (browser.accepted.tolist(), view.image.name) == ([True, False, True], "c")

    first = view.picks.points.data[0].copy()
    view.picks.points.remove([0])
    view.picks.points.add([400, 50])
    # Nothing is closed or saved: another window finds the edits as it would after a crash.
    other = open_dock("grid_run")
    other.browser.go_to(2)
    other.settle()
    run_on_all(other, "pick", diameter=240)
    shown = other.browser.view.picks.points.data
    assert [400, 50] in shown.tolist() and np.hypot(*(shown - first).T).min() > 15

    assert run_on_all(other, "extract", **OPTICS).form.values()["box"] == "80"
    classes = run_on_all(other, "classify2d")
    classes.grid.toggle(0)
    assert run("run --out again", "grid_run/recipe.toml", "grid")[0] == 0
    kept = spem.read_particles("again/classes/kept.star")
    assert np.array_equal(kept.images, classes.result.particles.images[classes.kept])
    assert other.window().height() <= 728 and other.window().width() <= 1366


def test_a_sweep_proposes_from_hand_picks_and_a_click_adopts(open_dock, qtbot, solid):
    dock = open_dock()
    truth = solid[0].truth.xy
    dock.browser.view.picks.points.add(truth[truth[:, 0] < 450, ::-1])
    dock.show_step("pick")
    page = dock.page("pick")
    page.form.set_values(diameter=230)
    page.open_sweep()
    window = page.sweep_window
    window.axes[1].choose("threshold", "1, 2.5, 4")
    qtbot.mouseClick(window.button, LEFT)
    qtbot.waitUntil(lambda: not window.task.busy, timeout=90_000)
    sweep, grid = window.sweep, window.grid
    assert (
        "hand picks" in window.truth.currentText() and sweep.values(sweep.best())["threshold"] == 1
    )

    # Against the best setting, the strictest has lost picks, which show in red.
    picture = grid.grab(grid.cell(5).toRect()).toImage()
    colours = [
        picture.pixelColor(x, y)
        for x in range(0, picture.width(), 2)
        for y in range(40, picture.height(), 2)
    ]
    assert sum(it.red() > it.green() + 50 for it in colours) > 50
    qtbot.mouseClick(grid, LEFT, pos=grid.use_button(6).center().toPoint())
    assert (page.form.parameters().diameter, page.form.parameters().threshold) == (276, 1)
    dock.settle()


def test_thresholds_reject_in_bulk_and_watching_picks_new_files(
    open_dock, run_on_all, qtbot, monkeypatch
):
    for module in watching, controls:
        monkeypatch.setattr(module, "POLL_SECONDS", 0.1)
    dock = open_dock()
    run_on_all(dock, "pick", diameter=230, method="blob")
    counts = dock.browser.measures.picks
    dock.overview.form.set_values(min_picks=int(counts.max()))
    dock.overview.form.fields["min_picks"].native.editingFinished.emit()
    assert dock.browser.accepted.tolist() == (counts == counts.max()).tolist() != [True] * 3
    dock.overview.table.sortByColumn(4, Qt.SortOrder.DescendingOrder)
    assert counts.iloc[dock.browser.order].is_monotonic_decreasing

    dock.watcher.setChecked(True)
    shutil.copy("grid/b.mrc", "grid/d.mrc")
    qtbot.waitUntil(lambda: dock.browser.measures.picks.get("d") == counts["b"], timeout=30_000)
    dock.watcher.setChecked(False)
    dock.settle()

    dock.page("pick").form.set_values(pixel_size=9)
    dock.open(Path("grid"), Path("another_run"))
    dock.settle()
    assert not {"pixel_size", "diameter"} & dock.page("pick").form.values().keys()


def test_what_was_tried_on_one_micrograph_does_not_lie_over_the_next(open_dock, finish):
    dock = open_dock()
    dock.show_step("pick")
    finish(dock.page("pick"), diameter=230, method="blob")
    dock.page("pick").stages.activated.emit(1)
    dock.show_step("extract")
    extract = dock.page("extract")
    finish(extract, box=80, **OPTICS)
    extract.gallery.view.clicked.emit(extract.gallery.model.index(0))
    assert len(dock.viewer.layers) == 6 and extract.gallery.isVisible()
    dock.browser.step(1)
    dock.settle()
    assert [it.name for it in dock.viewer.layers] == ["b", "junk", "ellipses", "picks"]
    assert not extract.gallery.isVisible()


def test_a_report_does_not_cancel_a_run_and_each_edit_outdates_the_particles(
    open_dock, run_on_all, qtbot, monkeypatch
):
    opened = []
    monkeypatch.setattr(QDesktopServices, "openUrl", opened.append)
    dock = open_dock()
    dock.show_step("pick")
    dock.page("pick").form.set_values(diameter=230, method="blob")
    dock.bar.button.click()
    next(it for it in dock.findChildren(QPushButton) if it.text() == "Report").click()
    qtbot.waitUntil(lambda: bool(opened), timeout=60_000)
    dock.settle()
    assert "pick" in dock.browser.plan.current_entries() and dock.browser.measures.picks.min() > 0

    for _ in range(2):
        run_on_all(dock, "extract", **OPTICS)
        assert dock.browser.plan.current_entries() == ["pick", "extract"]
        dock.browser.view.picks.points.remove([0])
        assert dock.browser.plan.current_entries() == ["pick"]


def shown_layers(dock):
    return [layer.name for layer in dock.viewer.layers if layer.visible]


def test_a_run_of_0_3_0_opens_whole_and_refining_again_keeps_its_map(
    open_dock, run_on_all, qtbot, released
):
    dock = open_dock("run")
    every = ["ctf", "pick", "extract", "classify2d", "initial_model", "refine"]
    qtbot.waitUntil(lambda: dock.finished == every, timeout=20_000)
    assert dock.browser.accepted.tolist() == [True, True, True, False]
    for name in "classify2d", "initial_model", "refine":
        dock.show_step(name)
        dock.settle()
    assert dock.page("classify2d").grid.kept.sum() == 2

    before = Path("run/refined/map.mrc").read_bytes()
    run_on_all(dock, "refine", seed=1)
    assert Path("run/history/refined/1/map.mrc").read_bytes() == before
    assert Path("run/refined/map.mrc").read_bytes() != before
    sharpened = run_on_all(dock, "postprocess", b_factor=-300).result
    assert sharpened.b_factor == -300 and shown_layers(dock) == ["sharpened map surface"]
    qtbot.waitUntil(lambda: dock.finished == [*every, "postprocess"], timeout=20_000)

    dock.show_step("refine")
    assert shown_layers(dock) == ["refined map surface"]
    dock.browser.step(1)
    dock.settle()
    dock.show_step("select")
    dock.browser.step(1)
    dock.settle()
    assert shown_layers(dock) == ["c", "junk", "ellipses", "picks"]


def test_a_run_of_particles_takes_a_second_round_as_its_recipe_does(
    open_dock, run_on_all, run, released
):
    dock = open_dock()
    dock.open(Path("extracted/particles.star"), Path("mine"))
    dock.settle()
    assert list(dock.buttons.of) == ["classify2d", "initial_model", "refine", "postprocess"]
    first = run_on_all(dock, "classify2d", diameter=260, classes=3)
    first.grid.toggle(0)
    next(it for it in dock.buttons.add.menu().actions() if it.text() == "Classify").trigger()
    assert dock.page("classify2d_2").form.parameters().diameter == 260
    second = run_on_all(dock, "classify2d_2").result
    assert len(second.particles) == first.kept.sum() < len(first.kept)
    assert run("run mine/recipe.toml extracted/particles.star --out again")[0] == 0
    again = spem.read_particles("again/classes_2/particles.star")
    assert again.table.rlnClassNumber.astype(int).tolist() == second.labels.tolist()
