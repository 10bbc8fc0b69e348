import numpy as np
import pytest

import napari_spem as spem
from napari_spem.plugin.images import layer_pixel_size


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
