import napari
import numpy as np
import PIL.Image
import pytest

import napari_spem as spem
from napari_spem.plugin.images import layer_pixel_size
from napari_spem.plugin.picks.layers import PickLayers
from napari_spem.plugin.widgets.pick import PickWidget
from napari_spem.plugin.widgets.place import PlaceWidget


def open_file(viewer, path):
    return viewer.open(path, plugin="napari-spem")


def test_a_low_dose_micrograph_with_bad_pixels_shows_its_particles(viewer, tmp_path):
    y, x = np.indices((2048, 2048))
    particles = np.hypot(x % 256 - 128, y % 256 - 128) < 60
    pixels = np.random.default_rng(0).poisson(10 - 0.7 * particles).astype(np.float32)
    pixels[5, 5], pixels[1000, 1000] = np.nan, 30000
    spem.write_image(tmp_path / "a.mrc", spem.Micrograph(pixels, 1.06))

    (layer,) = open_file(viewer, tmp_path / "a.mrc")

    low, high = layer.contrast_limits
    shown = np.clip((np.asarray(layer.data[1]) - low) / (high - low), 0, 1)
    inside = particles[::2, ::2]
    assert shown[~inside].mean() - shown[inside].mean() > max(0.2, 2 * shown[~inside].std())
    assert np.array_equal(layer.data[0], pixels, equal_nan=True)
    assert layer_pixel_size(layer) == 1.06
    assert viewer.canvas.overlays.scale_bar.visible


def test_stacks_have_no_scale_across_images_and_maps_sit_at_their_origin(viewer, tmp_path):
    spem.write_image(tmp_path / "a.mrcs", spem.Stack(np.ones((3, 8, 8)), 2.0))
    spem.write_image(tmp_path / "a.map", spem.Volume(np.ones((8, 8, 8)), 2.0, origin=(1, 2, 3)))
    assert open_file(viewer, tmp_path / "a.mrcs")[0].scale.tolist() == [1, 2, 2]
    viewer.layers.clear()
    assert open_file(viewer, tmp_path / "a.map")[0].data_to_world((1, 1, 1)) == (3, 4, 5)


@pytest.mark.parametrize("name", ["cut.mrc", "cut.star"])
def test_a_bad_file_gets_one_line_and_no_layer(viewer, klh_file, name, capsys):
    klh_file.with_name(name).write_bytes(klh_file.read_bytes()[:3000])
    assert open_file(viewer, klh_file.with_name(name)) == []
    (line,) = [line for line in capsys.readouterr().err.splitlines() if "spem" in line]
    assert name in line


@pytest.mark.parametrize(
    ("key", "shape"),
    [
        ("klh_micrograph", (2048, 2048)),
        ("asymmetric_micrograph", (2048, 2048)),
        ("klh_particles", (500, 64, 64)),
        ("klh_map", (64, 64, 64)),
    ],
)
def test_samples(viewer, key, shape):
    assert viewer.open_sample("napari-spem", key)[0].data.shape == shape


@pytest.mark.parametrize("picks_first", [False, True])
def test_relion_picks_land_on_the_micrograph_of_their_name(viewer, tmp_path, picks_first):
    (tmp_path / "img2_autopick.star").write_text(
        "data_\nloop_\n_rlnCoordinateX\n_rlnCoordinateY\n10 20\n"
    )
    for name, pixel_size in ("img2", 3.0), ("img21", 5.0):
        spem.write_image(tmp_path / f"{name}.mrc", spem.Micrograph(np.eye(64), pixel_size))
    names = ["img2.mrc", "img21.mrc"]
    names.insert(0 if picks_first else 2, "img2_autopick.star")
    for name in names:
        open_file(viewer, tmp_path / name)
    points = viewer.layers["img2_autopick picks"]
    assert points.data_to_world(points.data[0]) == (60, 30)


def test_foreign_points_are_saved_where_they_appear_and_hidden_ones_are_not(viewer, klh_file):
    open_file(viewer, klh_file)
    viewer.add_points([[44, 88], [440, 440]], shown=[True, False], units="angstrom")
    viewer.layers.save(str(klh_file.with_suffix(".star")), selected=True, plugin="napari-spem")
    assert spem.read_picks(klh_file.with_suffix(".star")).xy.tolist() == [[20, 10]]


def test_a_file_of_many_micrographs_puts_each_ones_picks_on_it(viewer, tmp_path):
    (tmp_path / "all.txt").write_text("image_name\tx_coord\ty_coord\na\t1\t2\nb\t3\t4\nc\t5\t6\n")
    for name, pixel_size in ("c", 3.0), ("b", 5.0):
        spem.write_image(tmp_path / f"{name}.mrc", spem.Micrograph(np.eye(64), pixel_size))
        open_file(viewer, tmp_path / f"{name}.mrc")
    open_file(viewer, tmp_path / "all.txt")
    places = {it.name: it.data_to_world(it.data[0]) for it in viewer.layers if "picks" in it.name}
    assert places == {"b picks": (20, 15), "c picks": (18, 15)}


def test_picks_open_their_own_micrograph_instead_of_lying_on_another(viewer, klh_file):
    open_file(viewer, klh_file)
    PIL.Image.fromarray(np.eye(64, dtype="u1")).save(klh_file.with_name("other.png"))
    klh_file.with_name("other.box").write_text("10 20 8 8\n")
    open_file(viewer, klh_file.with_name("other.box"))
    points = viewer.layers["other picks"]
    assert PickLayers.of(viewer, points).micrograph is viewer.layers["other"]
    for suffix in ".box", ".txt", ".csv":
        viewer.layers.selection = [points]
        viewer.layers.save(
            str(path := klh_file.with_name(f"out{suffix}")), selected=True, plugin="napari-spem"
        )
        assert spem.read_picks(path, "other.png").xy.tolist() == [[14, 24]]


def test_flips_and_binning_show_as_they_are_chosen(viewer, klh_file, finish):
    open_file(viewer, klh_file)
    klh_file.with_name("theirs.coord").write_text("10 20\n")
    widget = PlaceWidget(viewer)
    widget.file.value = klh_file.with_name("theirs.coord")
    picks = finish(widget)
    widget.form.set_values(scale=4, flip_y=True)
    assert picks.points.data.tolist() == [[1023 - 80, 40]]


@pytest.mark.parametrize("from_file", [False, True])
def test_unsaved_edits_are_there_after_napari_is_closed(
    viewer, klh, klh_file, finish, qtbot, from_file
):
    spem.write_picks(star := klh_file.with_suffix(".star"), klh[0].truth)

    def begin():
        viewer.layers.clear()
        open_file(viewer, klh_file)
        if from_file:
            return PickLayers.of(viewer, open_file(viewer, star)[-1])
        return finish(PickWidget(viewer), diameter=350, method="blob")

    picks = begin()
    untouched = sorted(picks.points.data.tolist())
    picks.points.remove([0])
    picks.points.add([7, 9])
    qtbot.waitUntil(lambda: not picks.busy, timeout=60_000)  # closing would end its outlining
    edited = sorted(picks.points.data.tolist())
    again = begin()
    assert np.array(sorted(again.points.data.tolist())) == pytest.approx(np.array(edited))
    again.undo()
    assert sorted(begin().points.data.tolist()) == untouched != edited


@pytest.mark.window
def test_particles_open_the_gallery_and_a_micrographs_list_the_browser(qtbot, unposed, klh_file):
    spem.write_particles(particles := klh_file.with_name("particles.star"), unposed)
    (listed := klh_file.with_name("m.star")).write_text(
        "data_\nloop_\n_rlnMicrographName\nklh.mrc\n"
    )
    window = napari.Viewer()
    window.open([particles, listed], plugin="napari-spem")
    gallery = window.window.add_plugin_dock_widget("napari-spem", "Particle gallery")[1]
    qtbot.waitUntil(
        lambda: gallery.model.rowCount() == 300 and "klh" in window.layers, timeout=20_000
    )
    window.close()
