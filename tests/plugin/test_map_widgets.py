import numpy as np
import pytest
from qtpy.QtWidgets import QFileDialog
from scipy.spatial.distance import cdist

import napari_spem as spem
from napari_spem.plugin.widgets.compare import CompareWidget
from napari_spem.plugin.widgets.map_steps import (
    AssignWidget,
    PostprocessWidget,
    ReconstructWidget,
    RefineWidget,
)


@pytest.fixture
def made(specimen, tmp_path, viewer):
    made = specimen()
    spem.write_particles(tmp_path / "in.star", made.posed)
    spem.write_image(tmp_path / "truth.mrc", made.map)
    viewer.open(tmp_path / "truth.mrc", plugin="napari-spem")
    return made


def test_the_map_shows_while_it_is_refined_and_stopping_keeps_it(viewer, made, tmp_path, qtbot):
    widget = RefineWidget(viewer)
    widget.file.value = tmp_path / "in.star"
    widget.form.set_values(diameter=260)
    widget.start()
    qtbot.waitUntil(lambda: "refined map" in viewer.layers, timeout=60_000)
    assert widget.task.busy and viewer.dims.ndisplay == 3
    widget.button.click()
    qtbot.waitUntil(lambda: not widget.task.busy, timeout=60_000)
    surface = viewer.layers["refined map surface"]
    from_beads = cdist(8 * (surface.vertices[:, ::-1] - 20), made.beads).min(1)
    assert widget.status.text() == "Stopped early."
    assert 12 < np.median(from_beads) < 30
    before = len(surface.vertices)
    widget.contour.setValue(170)
    qtbot.waitUntil(lambda: len(surface.vertices) < 0.9 * before)


def test_a_map_is_saved_compared_and_gives_way_to_the_micrograph(
    viewer, made, tmp_path, finish, qtbot, monkeypatch, klh_file
):
    (micrograph,), widget = viewer.open(klh_file, plugin="napari-spem"), ReconstructWidget(viewer)
    widget.file.value = tmp_path / "in.star"
    finish(widget)
    assert not micrograph.visible and viewer.scene.camera.center == (160, 160, 160)
    reach = 8 * np.linalg.norm(viewer.layers["map surface"].vertices - 20, axis=1).max()
    assert 0.8 < 2 * reach * viewer.scene.camera.zoom / min(viewer.canvas.size) < 1
    viewer.dims.ndisplay = 2
    assert micrograph.visible

    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path / "out"))
    for expected in "Saved", "already has":
        widget.save.click()
        qtbot.waitUntil(lambda: not widget.task.busy)
        assert expected in widget.status.text()
    assert np.array_equal(
        spem.read_image(tmp_path / "out/map.mrc").pixels, widget.result.map.pixels
    )

    compare = CompareWidget(viewer)
    compare.truth.choose(viewer.layers["truth"])
    finish(compare)
    assert f"{made.correlation(widget.result.filtered):.4g}" in compare.table.text()


def test_particles_show_beside_projections_that_look_like_them(viewer, made, tmp_path, finish):
    widget = AssignWidget(viewer)
    widget.file.value = tmp_path / "in.star"
    finish(widget, diameter=260)
    pairs = widget.prepare(widget.result)[1].pairs.reshape(10, -1)
    assert np.corrcoef(pairs)[:5, 5:].argmax(1).tolist() == list(range(5))


def test_sharpening_again_keeps_the_earlier_result_at_hand(viewer, made, tmp_path, finish):
    widget, maps = PostprocessWidget(viewer), spem.reconstruct(made.posed)
    for field, half in zip(widget.files, maps.halves, strict=True):
        spem.write_image(path := tmp_path / f"{half.name}.mrc", half)
        field.value = path
    finish(widget, b_factor=0)
    finish(widget, b_factor=-900)
    assert widget.result.resolution == pytest.approx(maps.resolution, rel=0.05)
    sharper = viewer.layers["sharpened map"].data.std()
    widget.earlier.activated.emit(0)
    assert widget.result.b_factor == 0 and viewer.layers["sharpened map"].data.std() < sharper
