from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import napari_spem as spem
from napari_spem.algorithms.conventions import euler_to_matrices
from napari_spem.algorithms.fourier import zoom_about_centre
from napari_spem.algorithms.maps.shells import Shells
from napari_spem.algorithms.reconstruction.symmetry import angles_between
from napari_spem.algorithms.refinement import gold_standard
from napari_spem.algorithms.simulate import phantoms
from napari_spem.data import ANGLE_LABELS, ORIGIN_LABELS

METHODS = ["projection", "radon", "wavelet", "continuous"]


@pytest.mark.parametrize("method", METHODS)
def test_each_method_finds_the_true_poses(specimen, method):
    made = specimen(count=40, contrast=1)
    angles, shifts = made.errors(spem.assign(made.unposed, made.map, diameter=260, method=method))
    assert np.median(angles) < 2.5 and np.mean(angles < 8) > 0.94
    assert np.median(shifts) < 1.5


@pytest.mark.parametrize("method", METHODS)
def test_a_local_search_mends_small_errors_and_keeps_within_its_limits(specimen, method):
    made = specimen(count=40, contrast=1)
    errors = np.where(np.arange(40) % 2, 7, 90)
    table = made.posed.table.assign(rlnAnglePsi=made.posed.table.rlnAnglePsi + errors)
    options = {"diameter": 260, "method": method, "max_angle": 20, "max_shift": 6}
    angles, shifts = made.errors(spem.assign(replace(made.posed, table=table), made.map, **options))
    assert np.median(angles[errors == 7]) < 2.5
    assert angles[errors == 90].min() > 69.9 and shifts.max() < 6.02


@pytest.mark.parametrize("box", [40, 41])
def test_a_reference_of_another_box_pixel_and_grey_scale_is_resampled(specimen, box):
    made = specimen("D2", count=40, contrast=1, box=box)
    reference = spem.Volume(1e-3 * phantoms.beads_to_volume(made.beads, 75, 5) + 2, 5)
    angles, shifts = made.errors(spem.assign(made.unposed, reference, diameter=260, symmetry="d2"))
    assert np.median(angles) < 2 and np.median(shifts) < 1.2


@pytest.mark.parametrize("method", ["fourier", "wbp", "art", "sirt"])
@pytest.mark.parametrize("symmetry", ["C1", "C3"])
def test_each_method_reconstructs_the_phantom(specimen, method, symmetry):
    made = specimen(symmetry, contrast=2)
    result = spem.reconstruct(made.posed, method=method, symmetry=symmetry)
    assert made.correlation(result.map) > 0.985
    assert 16 < result.resolution < 35


def test_the_resolution_is_where_the_map_stops_matching_the_truth(specimen):
    made = specimen()
    result = spem.reconstruct(made.posed)
    masked = spem.Volume(result.map.pixels * result.mask.pixels, 8)
    assert result.resolution == pytest.approx(
        spem.compare(masked, made.map).resolution.iloc[0], rel=0.12
    )
    assert made.correlation(result.filtered) > made.correlation(result.map)


def test_data_refinement_undoes_what_phase_flipping_leaves(specimen):
    made = specimen(contrast=20)
    none, flipped, refined = (
        made.correlation(spem.reconstruct(made.posed, ctf=ctf, idr_iterations=12).map)
        for ctf in ("none", "phase-flip", "idr")
    )
    assert none <= flipped < 0.95 and refined > 0.995


def test_constraints_hold_and_help_with_few_views(specimen):
    made = specimen(count=12, contrast=3)
    free = spem.reconstruct(made.posed, method="sirt", iterations=30).map
    options = {"positive": True, "confined": True, "diameter": 250}
    bound = spem.reconstruct(made.posed, method="sirt", iterations=30, **options).map
    assert bound.pixels.min() >= 0 and not bound.pixels[:2].any()
    assert 1 - made.correlation(bound) < (1 - made.correlation(free)) / 2


def test_figures_of_merit_find_the_relaxation_between_too_slow_and_too_noisy(specimen):
    made = specimen()
    maps = [spem.reconstruct(made.posed, method="art", relaxation=it).map for it in (0.1, 1.9)]
    merits = spem.compare([made.map, *maps], made.map)
    assert merits.iloc[0].tolist()[:4] == pytest.approx([1, 0, 0, 1], abs=0.01)
    assert (
        merits.solvent_error.is_monotonic_increasing and merits.correlation.is_monotonic_decreasing
    )


def test_optics_groups_of_two_pixel_sizes_give_one_map(specimen):
    made = specimen(contrast=2)
    images, groups = made.posed.images.copy(), np.where(np.arange(400) < 20, 2, 5)
    images[20:] = zoom_about_centre(images[20:], 8 / 9.5, 40, 2)
    optics = pd.concat([made.posed.optics] * 2).assign(
        rlnOpticsGroup=[2, 5], rlnImagePixelSize=[8, 9.5]
    )
    mixed = spem.Particles(images, made.posed.table.assign(rlnOpticsGroup=groups), optics)
    assert made.correlation(spem.reconstruct(mixed).map) > 0.985


@pytest.mark.parametrize(("symmetry", "sample"), [("C1", 6000), ("D2", 150)])
def test_refinement_from_a_blurred_map_finds_poses_and_map(specimen, symmetry, sample, monkeypatch):
    monkeypatch.setattr(gold_standard, "_SAMPLE", sample)
    made, options = specimen(symmetry), {"symmetry": symmetry, "initial_resolution": 70}
    result = spem.refine(made.unposed, made.map, diameter=260, **options)
    angles, shifts = made.errors(result.particles)
    best, _ = made.errors(spem.assign(made.unposed, made.map, diameter=260, symmetry=symmetry))
    assert np.median(angles) < 1.45 * np.median(best) and np.mean(angles < 15) > 0.95
    assert np.median(shifts) < 3
    known = spem.reconstruct(made.posed, symmetry=symmetry)
    assert result.resolution == pytest.approx(known.resolution, rel=0.15)
    assert made.correlation(result.filtered) > 0.97


def test_noise_refined_against_a_sharp_map_shows_no_resolution(specimen):
    noise, sharp = specimen(contrast=0), np.random.default_rng(0).standard_normal((40,) * 3)
    result = spem.refine(
        noise.unposed, spem.Volume(noise.map.pixels * (1 + sharp), 8), diameter=260
    )
    assert result.resolution is None
    assert abs(Shells(40).correlation(*(it.pixels for it in result.halves))[11:].mean()) < 0.03


def test_a_first_map_needs_no_reference(specimen):
    made = specimen()
    model = spem.initial_model(made.unposed, diameter=260)
    true, found = (
        euler_to_matrices(it.table[ANGLE_LABELS]) for it in (made.posed, model.particles)
    )
    # The angles between particles are the same in any frame and hand.
    pairs = [angles_between(it[:-1], it[1:], made.group) for it in (true, found)]
    assert model.confirmed and np.median(np.abs(pairs[0] - pairs[1])) < 5
    assert np.abs(model.particles.table[ORIGIN_LABELS].mean()).max() < 4


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda made: spem.reconstruct(made.unposed), "has no 3D poses"),
        (
            lambda made: spem.assign(made.unposed, made.map, diameter=260, max_angle=5),
            "no 3D poses",
        ),
        (lambda made: spem.reconstruct(made.posed, symmetry="D0"), "there is no symmetry 'D0'"),
        (
            lambda made: spem.refine(made.posed, made.map, diameter=260, symmetry="C4"),
            "does not have C4",
        ),
        (
            lambda made: spem.assign(made.posed, replace(made.map, pixel_size=None), diameter=260),
            "pixel size",
        ),
        (
            lambda made: spem.assign(made.posed, spem.Volume(np.ones((9, 9, 9)), 8), diameter=260),
            "blank",
        ),
        (
            lambda made: spem.reconstruct(made.posed, mask=spem.Volume(9 * made.map.pixels, 8)),
            "0 to 1",
        ),
        (
            lambda made: spem.reconstruct(
                replace(made.posed, images=np.broadcast_to(0, (400, 4000, 4000)))
            ),
            "needs .* GB of memory",
        ),
    ],
)
def test_what_cannot_work_is_refused_with_its_cause(specimen, call, message):
    with pytest.raises(spem.InputError, match=message):
        call(specimen())
