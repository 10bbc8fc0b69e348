import numpy as np
import pandas as pd
import pytest
from qtpy.QtWidgets import QFileDialog

import napari_spem as spem
from napari_spem.io.star import read_rows
from napari_spem.plugin.widgets.correct import CorrectWidget
from napari_spem.plugin.widgets.ctf import CtfWidget
from napari_spem.plugin.widgets.denoise import DenoiseWidget
from napari_spem.plugin.widgets.extract import ExtractWidget
from napari_spem.plugin.widgets.gallery import Gallery

OPTICS = {"voltage": 120, "cs": 2, "amplitude_contrast": 0.1}


@pytest.fixture
def save_as(monkeypatch, tmp_path):
    def save_as(button, name):
        monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / name), ""))
        button.click()
        return tmp_path / name

    return save_as


@pytest.mark.parametrize("method", ["wavelet", "diffusion"])
def test_the_preview_is_the_visible_part_of_the_full_result(
    viewer, klh, klh_file, qtbot, finish, method
):
    (source,) = viewer.open(klh_file, plugin="napari-spem")
    widget = DenoiseWidget(viewer)
    widget.form.set_values(method=method)
    viewer.scene.camera.center, viewer.scene.camera.zoom = (0, 3000, 1500), 1.0
    qtbot.waitUntil(lambda: not widget.busy, timeout=30_000)

    preview, whole = widget.preview.layer, spem.denoise(klh[0].micrograph, method=method).pixels
    top, left = np.rint(source.world_to_data(preview.data_to_world((0, 0)))).astype(int)
    height, width = preview.data.shape
    assert top < 3000 / 4.4 < top + height < top + 400
    expected = whole[top : top + height, left : left + width]
    assert np.abs(preview.data - expected)[64:-64, 64:-64].max() < 0.1 * whole.std()
    assert viewer.layers.selection.active is source is widget.micrograph.layer
    assert widget.scales.isHidden() == (method != "wavelet")
    assert widget.spectrum.axes.lines[0].get_xdata().max() == pytest.approx(0.5 / 4.4, rel=0.05)

    finish(widget)
    assert [layer.name for layer in viewer.layers] == ["klh", "klh denoised"]
    viewer.layers.save(str(klh_file.with_name("saved.mrc")), selected=True, plugin="napari-spem")
    saved = spem.read_image(klh_file.with_name("saved.mrc"))
    assert (np.array_equal(saved.pixels, whole), saved.pixel_size) == (True, 4.4)


def test_a_stack_previews_the_image_that_shows(viewer, qtbot, finish):
    (source,) = viewer.open_sample("napari-spem", "klh_particles")
    widget = DenoiseWidget(viewer)
    viewer.dims.set_current_step(0, 7)
    qtbot.waitUntil(lambda: not widget.busy, timeout=30_000)
    shown = widget.preview.layer.data
    finish(widget)
    assert viewer.layers[-1].data[7] == pytest.approx(shown, abs=1e-5)
    assert viewer.layers[-1].scale.tolist() == source.scale.tolist()


def test_ctf_then_correction_then_extraction(viewer, klh, klh_file, finish, save_as, qtbot):
    viewer.open(klh_file, plugin="napari-spem")
    correct, ctf = CorrectWidget(viewer), CtfWidget(viewer)
    finish(correct)
    assert "has no CTF" in correct.status.text()
    finish(ctf, **OPTICS)
    assert ctf.picture.pixmap().width() > 0
    (defocus,) = read_rows(save_as(ctf.save, "ctf.star"), "rlnDefocusU").rlnDefocusU.astype(float)
    assert defocus == pytest.approx(klh[0].ctf.defocus_u, abs=150)

    finish(correct)
    finish(correct)
    assert "already CTF-corrected" in correct.status.text()
    spem.write_picks(klh_file.with_suffix(".star"), klh[0].truth)
    viewer.open(klh_file.with_suffix(".star"), plugin="napari-spem")
    extract = ExtractWidget(viewer)
    finish(extract, box=110, edges="pad")
    path = save_as(extract.save, "particles.star")
    qtbot.waitUntil(lambda: not extract.task.busy)
    rows = spem.read_particles(path).rows
    assert len(rows) == len(klh[0].truth) == extract.gallery.model.rowCount()
    assert (float(rows.rlnDefocusU[0]), rows.spemCtfCorrection[0]) == (defocus, "phase-flip")


def test_a_later_step_is_offered_what_an_earlier_one_was_told(viewer, klh, finish):
    viewer.add_image(klh[0].micrograph.pixels)
    ctf, extract = CtfWidget(viewer), ExtractWidget(viewer)
    voltage = extract.form.fields["voltage"].native
    assert voltage.placeholderText() == "needed"
    finish(ctf, pixel_size=4.4, **OPTICS)
    assert voltage.placeholderText() == "120, from the image"
    assert extract.form.values()["pixel_size"] == "4.4"
    assert CorrectWidget(viewer).form.parameters().pixel_size == 4.4
    finish(ctf, pixel_size=4.3)
    assert extract.form.values()["pixel_size"] == "4.3"


def test_a_gallery_of_100000_reads_what_shows_sorts_and_goes_to_the_micrograph(
    viewer, klh_file, qtbot
):
    class Counted:
        shape, reads = (100_000, 16, 16), 0

        def __getitem__(self, index):
            self.reads += 1
            return np.eye(16)

    table = pd.DataFrame({"rlnCoordinateX": np.arange(100_000) % 1000, "rlnCoordinateY": 300})
    table = table.assign(rlnMicrographName=str(klh_file), rlnOpticsGroup=1, score="9")
    table.loc[77_123, "score"] = "10"
    optics = pd.DataFrame({"rlnOpticsGroup": [1], "rlnImagePixelSize": 22.0})
    gallery, images = Gallery(viewer), Counted()
    gallery.show_particles(spem.Particles(images, table, optics))
    gallery.column.setCurrentText("By score")
    gallery.descending.setChecked(True)
    gallery.show()
    qtbot.waitUntil(lambda: images.reads > 3)
    gallery.view.clicked.emit(gallery.model.index(0))
    assert images.reads < 500
    assert viewer.scene.camera.center[-2:] == pytest.approx((300 * 4.4, 123 * 4.4))
    assert np.ptp(gallery.locator.marker.data[:, 0], axis=0) == pytest.approx([80, 80])
