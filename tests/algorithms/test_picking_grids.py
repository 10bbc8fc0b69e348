"""Junk, picks, sizes and lessons, on simulated grids that the network has not seen."""

import os
import subprocess
import sys

import numpy as np
import pytest
from scipy import ndimage

from napari_spem.algorithms.picking import teaching
from napari_spem.algorithms.picking.agreement import pair_points
from napari_spem.algorithms.picking.diameter import estimate_diameter
from napari_spem.algorithms.picking.junk import find_junk
from napari_spem.algorithms.picking.network import survey
from napari_spem.algorithms.picking.peaks import nearest_pixels
from napari_spem.algorithms.picking.templates import model_file, picker, scoring
from napari_spem.algorithms.picking.templates.patches import away_from_edge
from napari_spem.algorithms.picking.working_image import WorkingImage, make_working_image
from napari_spem.algorithms.simulate.grids.conditions import Conditions
from napari_spem.algorithms.simulate.grids.grid import simulate_grid
from napari_spem.algorithms.simulate.grids.imaging import random_microscope
from napari_spem.algorithms.simulate.grids.molecules import Molecule, random_molecule
from napari_spem.errors import InputError

SEEDS = range(100, 105)


def ellipsoid(*axes):
    points = np.random.default_rng(0).uniform(-0.5, 0.5, (2500, 3))
    return Molecule((points[np.linalg.norm(points, axis=1) < 0.5] * axes).astype(np.float32))


def data_set(conditions, seed, molecule=None, count=1, size_px=320):
    rng = np.random.default_rng(seed)
    shared = molecule or random_molecule(rng), random_microscope(size_px, 24, conditions.stain, rng)
    grids = [simulate_grid(conditions, size_px, 24, rng, *shared) for _ in range(count)]
    return [(WorkingImage(grid.pixels, 24, 1), grid) for grid in grids]


def picks(image, model):
    found = picker.pick_with_model(image, model)
    kept = (found.score >= scoring.THRESHOLD) & ~find_junk(image)[nearest_pixels(found.xy)]
    return found.ellipses[kept & away_from_edge(found.xy, image.pixels.shape, 0.5)]


def f1(found_xy, true_xy, shape):
    true_xy = true_xy[away_from_edge(true_xy, shape, 0.5)]
    return 2 * len(pair_points(found_xy, true_xy, 6)) / (len(found_xy) + len(true_xy))


def default_f1(conditions, seed, molecule=None):
    ((image, grid),) = data_set(conditions, seed, molecule)
    found = picks(image, picker.learn_model([image]))
    return f1(found.centre_xy, grid.particles.centre_xy, image.pixels.shape)


@pytest.mark.parametrize("kind", ["film", "frost", "sponge", "aggregate"])
def test_junk_is_masked_and_ice_is_not(kind):
    covered, spilt = [], []
    margin_px = 50 if kind == "film" else 12  # the ice beside a film is masked with it
    for seed in SEEDS:
        ((image, grid),) = data_set(Conditions(junk=(kind,)), seed)
        covered.append(find_junk(image)[grid.junk].mean())
        spilt.append(find_junk(image) & (ndimage.distance_transform_edt(~grid.junk) > margin_px))
    assert np.median(covered) > 0.8
    assert np.mean(spilt) < 0.01


@pytest.mark.parametrize("diameter_px", [15, 40])
def test_junk_lies_in_the_same_place_at_any_scale(diameter_px):
    ((image, grid),) = data_set(Conditions(junk=("film",)), 100)
    other = make_working_image(grid.pixels, 24, diameter_px, dark=False)
    xy = np.random.default_rng(0).uniform(4, 310, (2000, 2))
    here, there = (find_junk(it)[nearest_pixels(it.from_micrograph(xy))] for it in (image, other))
    assert 0.1 < here.mean() < 0.9
    assert (here == there).mean() > 0.95


@pytest.mark.parametrize(
    ("conditions", "molecule", "least"),
    [
        pytest.param(Conditions(coverage=0.65, signal_to_noise=12), None, 0.9, id="crowded"),
        pytest.param(Conditions(signal_to_noise=7), None, 0.75, id="faint"),
        pytest.param(Conditions(signal_to_noise=200), None, 0.95, id="very strong"),
        pytest.param(Conditions(coverage=0.3), ellipsoid(1, 0.4, 0.35), 0.85, id="elongated"),
        pytest.param(Conditions(signal_to_noise=40, stain=True), None, 0.95, id="stain"),
        pytest.param(Conditions(signal_to_noise=20, support=True), None, 0.93, id="on a support"),
        pytest.param(Conditions(junk=("frost", "crumbs", "specks")), None, 0.75, id="among frost"),
    ],
)
def test_default_picker_generalises(conditions, molecule, least):
    assert np.median([default_f1(conditions, seed, molecule) for seed in SEEDS[:3]]) > least


@pytest.mark.parametrize("junk", [(), ("film",), ("frost",)])
def test_an_empty_hole_gives_nothing(junk):
    images = [data_set(Conditions(coverage=0, junk=junk), seed)[0][0] for seed in SEEDS]
    assert sum(picker.learn_model([image]) is not None for image in images) <= len(junk)


def test_each_solid_particle_gets_its_own_ellipse():
    ratios, correlations, turns_deg = [], [], []
    for seed in SEEDS[:3]:
        ((image, grid),) = data_set(Conditions(signal_to_noise=25), seed, ellipsoid(1, 0.6, 0.4))
        found = picks(image, picker.learn_model([image]))
        at, true_at = pair_points(found.centre_xy, grid.particles.centre_xy, 6).T
        found, true = found[at], grid.particles[true_at]
        ratios.extend(found.axes_px / true.axes_px)
        correlations.append(np.corrcoef(found.axes_px[:, 0], true.axes_px[:, 0])[0, 1])
        long = true.axes_px[:, 0] > 1.4 * true.axes_px[:, 1]
        turns_deg.extend(abs((found.angle_deg - true.angle_deg + 90) % 180 - 90)[long])
    major, minor = np.median(ratios, 0)
    # The short axis is only 12 pixels, which the microscope's blur widens.
    assert 0.9 < major < 1.1 and 0.9 < minor < 1.25
    assert np.median(correlations) > 0.7
    assert np.median(turns_deg) < 6


def test_templates_are_centred():
    ((image, grid),) = data_set(Conditions(signal_to_noise=25), 101, ellipsoid(1, 0.6, 0.4))
    found = picks(image, picker.learn_model([image])).centre_xy
    at, true_at = pair_points(found, grid.particles.centre_xy, 6).T
    assert np.median(np.hypot(*(found[at] - grid.particles.centre_xy[true_at]).T)) < 1


@pytest.mark.parametrize("pixel_size", [4.0, 9.0, 20.0])
def test_diameter_is_found(pixel_size):
    images = (data_set(Conditions(coverage=0.3), seed)[0][1].pixels for seed in SEEDS[:3])
    found = [estimate_diameter([(pixels, pixel_size)], dark=False) for pixels in images]
    assert np.median(found) == pytest.approx(24 * pixel_size, rel=0.12)


def test_no_diameter_in_noise_or_in_nothing():
    noise = np.random.default_rng(0).poisson(30, (700, 900))
    assert estimate_diameter([(noise, 4.0), (np.zeros((300, 300)), 4.0)], dark=True) is None
    assert estimate_diameter([], dark=True) is None


def test_diameter_is_found_after_empty_micrographs():
    empty = np.random.default_rng(0).normal(size=(320, 320)), 8.0
    full = data_set(Conditions(coverage=0.3), 100)[0][1].pixels, 8.0
    assert estimate_diameter([empty] * 3 + [full], dark=False) == pytest.approx(192, rel=0.2)


@pytest.fixture(scope="module")
def two_grids():
    return data_set(
        Conditions(signal_to_noise=20, coverage=0.3), 102, ellipsoid(1, 0.5, 0.5), 2, 400
    )


def long_views(grid):
    return grid.particles.centre_xy[grid.particles.axes_px[:, 0] > 21]


@pytest.mark.parametrize("width_px", [400, 220])
def test_a_lesson_carries_over_to_another_micrograph(two_grids, width_px):
    (image, grid), (other, other_grid) = two_grids
    region = np.indices(image.pixels.shape)[1] < width_px
    taught = teaching.teach([teaching.Lesson(image, long_views(grid), region)])
    before, after = (
        f1(picks(other, model).centre_xy, long_views(other_grid), other.pixels.shape)
        for model in (picker.learn_model([image]), taught.model)
    )
    assert taught.helps
    assert after > before + 0.1
    assert (taught.f1_before, taught.f1_after) == pytest.approx((before, after), abs=0.1)


def test_a_taught_picker_finds_nothing_in_an_empty_hole(two_grids):
    (image, grid), _ = two_grids
    taught = teaching.teach([teaching.Lesson(image, long_views(grid))])
    ((empty, _),) = data_set(Conditions(coverage=0), 102, ellipsoid(1, 0.5, 0.5))
    assert len(picks(empty, taught.model).centre_xy) <= 1


def test_agreeing_with_the_picker_changes_nothing(two_grids):
    (image, _), (other, _) = two_grids
    untaught = picker.learn_model([image])
    taught = teaching.teach([teaching.Lesson(image, picks(image, untaught).centre_xy)])
    assert not taught.helps
    assert np.array_equal(picks(other, taught.model).centre_xy, picks(other, untaught).centre_xy)


def test_a_few_clicks_are_not_taken_for_all_the_particles(two_grids):
    (image, grid), (other, other_grid) = two_grids
    some = grid.particles.centre_xy[away_from_edge(grid.particles.centre_xy, (400, 400), 1)][:12]
    taught = teaching.teach([teaching.Lesson(image, some)])
    assert not taught.helps
    assert (
        f1(picks(other, taught.model).centre_xy, other_grid.particles.centre_xy, (400, 400)) > 0.9
    )


def test_too_few_picks_are_refused(two_grids):
    with pytest.raises(InputError, match="at least 5 picks, and there are 4"):
        teaching.teach([teaching.Lesson(two_grids[0][0], np.full((4, 2), 100.0))])


def test_a_model_survives_its_arrays(two_grids):
    (image, grid), (other, _) = two_grids
    model = teaching.teach([teaching.Lesson(image, long_views(grid))]).model
    arrays = model_file.to_arrays(model)
    scores = [
        picker.pick_with_model(other, it).score for it in (model, model_file.from_arrays(arrays))
    ]
    assert scores[0] == pytest.approx(scores[1], abs=1e-5)
    for name, array in arrays.items():
        for spoilt in np.zeros((3, 1)), array * np.nan, array.astype(str):
            with pytest.raises(ValueError, match="damaged"):
                model_file.from_arrays(arrays | {name: spoilt})
    with pytest.raises(ValueError, match="another version's network"):
        model_file.from_arrays(arrays | {"network": arrays["network"][::-1]})


def test_the_weights_are_small():
    assert len(survey.weights()) + sum(layer.nbytes for layer in scoring.layers()) < 1e6


def test_picking_needs_no_pytorch_and_leaves_no_identifier(tmp_path):
    """ONNX Runtime's telemetry, if it starts, writes a device identifier under the home folder."""
    code = (
        "import sys, numpy; from napari_spem.algorithms.picking import junk, working_image\n"
        "junk.find_junk(working_image.WorkingImage(numpy.eye(99, dtype='f4'), 24, 1))\n"
        "assert 'onnxruntime' in sys.modules and 'torch' not in sys.modules"
    )
    kept = {name: it for name, it in os.environ.items() if not name.startswith(("ORT_", "XDG_"))}
    subprocess.run([sys.executable, "-c", code], env=kept | {"HOME": str(tmp_path)}, check=True)
    assert not list(tmp_path.rglob("*onnxruntime*"))


@pytest.mark.parametrize("seed", SEEDS[:3])
def test_a_few_stray_seeds_leave_no_blank_template(seed):
    ((image, grid),) = data_set(Conditions(coverage=0.5), seed)
    stray_xy = np.random.default_rng(seed).uniform(20, 300, (6, 2))
    bank = picker.learn_bank(
        [image], [np.vstack([grid.particles.centre_xy.clip(0, 319), stray_xy])], 0
    )
    assert (bank.images**2).sum((1, 2)) == pytest.approx(1, abs=0.01)


def test_flipped_picks_are_refused(two_grids):
    image, grid = two_grids[0]
    with pytest.raises(InputError, match="not flipped"):
        teaching.teach([teaching.Lesson(image, grid.particles.centre_xy * [1, -1] + [0, 399])])
