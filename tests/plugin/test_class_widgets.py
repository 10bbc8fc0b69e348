from dataclasses import replace

import numpy as np
import pytest
from matplotlib.backend_bases import MouseEvent
from qtpy.QtWidgets import QFileDialog

import napari_spem as spem
from napari_spem.plugin.selection import KEPT
from napari_spem.plugin.widgets.class_grid import ClassGrid
from napari_spem.plugin.widgets.classify2d import Classify2dWidget
from napari_spem.plugin.widgets.cluster import ClusterWidget


@pytest.fixture
def star(tmp_path, three_views, klh_file):
    places = {
        "rlnCoordinateX": np.arange(300),
        "rlnCoordinateY": 9,
        "rlnMicrographName": str(klh_file),
    }
    spem.write_particles(
        tmp_path / "in.star", replace(three_views, table=three_views.table.assign(**places))
    )
    return tmp_path / "in.star"


def test_averages_show_live_and_stopping_keeps_them(viewer, star, qtbot):
    widget = Classify2dWidget(viewer)
    widget.file.value = star
    widget.form.set_values(diameter=260, classes=3)
    widget.start()
    qtbot.waitUntil(lambda: widget.grid.count() == 3, timeout=30_000)
    assert widget.result is None
    widget.button.click()
    qtbot.waitUntil(lambda: not widget.task.busy, timeout=30_000)
    assert widget.status.text() == "Stopped early."
    assert widget.result.table.spemParticleCount.sum() == 300


def test_the_choice_of_classes_shows_on_the_micrograph_and_is_saved(
    viewer, star, klh_file, finish, qtbot, monkeypatch
):
    widget = ClusterWidget(viewer)
    widget.file.value = star
    finish(widget, diameter=260)
    widget.grid.itemClicked.emit(widget.grid.item(0))
    kept = widget.result.labels != 1
    viewer.open(klh_file, plugin="napari-spem")
    qtbot.waitUntil(lambda: "klh kept" in viewer.layers)
    assert np.isclose(viewer.layers["klh kept"].border_color, KEPT).all(1).tolist() == kept.tolist()

    widget.scatter.select([(0, -1e6), (1e6, -1e6), (1e6, 1e6), (0, 1e6)])
    kept &= widget._clustering.components.coordinates[:, 0] > 0
    monkeypatch.setattr(
        QFileDialog, "getSaveFileName", lambda *_: (str(star.with_name("kept.star")), "")
    )
    widget.save.click()
    assert Classify2dWidget(viewer).file.value == star.with_name("kept.star")
    assert np.array_equal(
        spem.read_particles(star.with_name("kept.star")).images,
        spem.read_particles(star).images[kept],
    )


def test_dragging_the_cut_changes_the_classes_and_a_map_shows_as_its_grid(
    viewer, star, finish, qtbot
):
    widget = ClusterWidget(viewer)
    widget.file.value = star
    finish(widget, diameter=260)
    plot, heights = widget.dendrogram, widget._clustering.tree.linkage[-2:, 2]
    plot.draw()
    place = plot.axes.transData.transform((100, heights.mean()))
    plot.callbacks.process(
        "button_release_event", MouseEvent("button_release_event", plot, *place, button=1)
    )
    qtbot.waitUntil(lambda: not widget.task.busy, timeout=30_000)
    assert sorted(widget.result.table.spemParticleCount) == pytest.approx([100, 200], abs=3)

    finish(widget, method="som", rows=2, columns=5)
    widget.show()
    tops = [widget.grid.visualItemRect(widget.grid.item(index)).top() for index in range(10)]
    assert tops == [tops[0]] * 5 + [tops[5]] * 5 != [tops[0]] * 10


@pytest.mark.parametrize("width", [310, 371, 390, 700])
def test_the_grid_is_as_high_as_its_rows_at_any_width(qtbot, width):
    qtbot.addWidget(grid := ClassGrid())
    grid.show_classes(np.zeros((14, 8, 8)), ["1"] * 14)
    grid.resize(width, grid.height())
    qtbot.waitUntil(lambda: 0 < grid.height() - grid.visualItemRect(grid.item(13)).bottom() < 30)
    assert grid.width() == width


@pytest.mark.window
def test_kept_classes_become_the_pickers_templates(qtbot, klh, klh_file, finish):
    import napari

    spem.write_particles(
        klh_file.with_name("in.star"),
        spem.extract(klh[0].micrograph, klh[0].truth, klh[0], box=110, rescale=56),
    )
    window = napari.Viewer()
    window.open(klh_file, plugin="napari-spem")
    _, widget = window.window.add_plugin_dock_widget("napari-spem", "Classify in 2D")
    widget.file.value = klh_file.with_name("in.star")
    finish(widget, diameter=440, classes=2)
    views = widget.result.particles.table.groupby("rlnClassNumber").spemView.first()
    widget.grid.toggle(views.tolist().index("side"))
    widget.to_picker.click()
    found = finish(
        window.window.add_plugin_dock_widget("napari-spem", "Pick particles")[1]
    ).table.picks
    window.close()
    recall = spem.score(found, klh[0].truth, diameter=350).recall
    assert (recall["top"] > 0.8, recall["side"] < 0.2) == (True, True)
