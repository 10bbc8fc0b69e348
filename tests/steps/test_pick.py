from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import napari_spem as spem
from napari_spem.algorithms.conventions import euler_to_matrices
from napari_spem.algorithms.simulate import phantoms
from napari_spem.runtime.parallel import limit_threads
from napari_spem.steps.segment import parameters_like

METHODS = [{}, {"method": "blob"}, {"method": "border"}, {"method": "border", "variant": "paper"}]


def pick_and_score(made, diameter, change=lambda pixels: pixels, **options):
    images = [replace(each.micrograph, pixels=change(each.micrograph.pixels)) for each in made]
    picks = spem.pick(images, diameter=diameter, **options)
    return spem.score(picks, [each.truth for each in made], diameter=diameter), picks


def test_templates_find_and_outline_klh_among_contaminants(klh):
    scores, picks = pick_and_score(klh, 350)
    assert scores.f1["all"] > 0.96
    assert scores.view_accuracy["all"] == 1
    assert scores.centre_error["all"] < 5
    assert scores.angle_error["side"] < 3
    found, true = (
        pd.concat(each.table for each in tables)
        .groupby("view")[["major_axis", "minor_axis"]]
        .median()
        for tables in (picks, [each.truth for each in klh])
    )
    assert found.to_numpy() == pytest.approx(true.to_numpy(), rel=0.1)


@pytest.mark.parametrize("divergence", ["frobenius", "kullback-leibler", "itakura-saito"])
def test_border_finds_klh(klh, divergence):
    scores, _ = pick_and_score(klh, 350, method="border", divergence=divergence)
    assert scores.f1["all"] > 0.88
    assert scores.view_accuracy["all"] > 0.9


def test_printed_steps_find_most_klh(klh):
    assert pick_and_score(klh, 350, method="border", variant="paper")[0].f1["all"] > 0.6


@pytest.mark.parametrize(("method", "least"), [("templates", 0.95), ("blob", 0.8)])
def test_solid_particles(solid, method, least):
    assert pick_and_score(solid, 230, method=method)[0].f1["all"] > least


def test_negative_stain_gives_the_same_picks(klh):
    dark, bright = (
        pick_and_score(klh[:1], 350),
        pick_and_score(klh[:1], 350, np.negative, polarity="bright"),
    )
    assert bright[1][0].xy == pytest.approx(dark[1][0].xy, abs=0.1)


def test_bad_pixels_do_not_matter(klh):
    def spoil(pixels):
        pixels = pixels.copy()
        pixels[::97, ::89], pixels[500, 500], pixels[33] = np.nan, 30000, np.inf
        return pixels

    assert pick_and_score(klh, 350, spoil)[0].f1["all"] > 0.96


def test_own_templates_are_used_as_given(klh):
    beads = phantoms.barrel_beads() @ euler_to_matrices(np.zeros((1, 3)))[0].T
    top, blank = phantoms.beads_to_projection(beads, 101, 5.0), np.zeros((101, 101))
    scores, _ = pick_and_score(klh, 350, templates=spem.Stack(np.stack([top, blank]), 5.0))
    assert scores.recall["top"] > 0.9
    assert scores.recall["side"] < 0.1
    assert scores.centre_error["top"] < 3


def test_result_does_not_depend_on_the_thread_count(klh):
    with limit_threads(1):
        alone = pick_and_score(klh, 350)[1]
    with limit_threads(3):
        together = pick_and_score(klh, 350)[1]
    for first, second in zip(alone, together, strict=True):
        assert first.xy == pytest.approx(second.xy, abs=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_nothing_is_picked_in_noise(seed):
    noise = list(np.random.default_rng(seed).poisson(30, (seed + 1, 700, 900)))
    assert sum(map(len, spem.pick(noise, diameter=200, pixel_size=5))) == 0


@pytest.mark.parametrize("options", METHODS)
@pytest.mark.parametrize("value", [0, 40.1, np.nan])
def test_nothing_is_picked_on_a_constant(options, value):
    assert len(spem.pick(np.full((300, 400), value), diameter=200, pixel_size=3.3, **options)) == 0


@pytest.mark.parametrize("options", METHODS)
def test_the_smallest_image_allowed_gives_picks_inside_it(klh, options):
    picks = spem.pick(klh[0].micrograph.pixels[:160, :161], diameter=350, pixel_size=4.4, **options)
    assert ((picks.xy >= -0.5) & (picks.xy <= 160.5)).all()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"diameter": 100}, "pixel size is unknown"),
        (
            {"diameter": 500, "pixel_size": 2},
            "500 Å does not fit 400 × 300 pixels of 2 Å, which take 16 to 300 Å",
        ),
        ({"diameter": 10, "pixel_size": 2}, "does not fit"),
        ({"diameter": float("nan")}, "diameter should be a finite number"),
    ],
)
def test_bad_parameters_get_their_cause(options, cause):
    with pytest.raises(spem.InputError, match=cause):
        spem.pick(np.zeros((300, 400)), **options)


def test_segment_outlines_roughly_placed_points_and_leaves_them_in_place(klh):
    rng = np.random.default_rng(0)
    places = [each.truth.xy + rng.normal(0, 2, each.truth.xy.shape) for each in klh]
    outlined = [
        spem.segment(each.micrograph, xy, diameter=350)
        for each, xy in zip(klh, places, strict=True)
    ]
    scores = spem.score(outlined, [each.truth for each in klh], diameter=350)
    assert np.array_equal(outlined[0].xy, places[0])
    assert scores.view_accuracy["all"] > 0.9
    assert scores.angle_error["side"] < 8


def test_segment_refuses_picks_of_another_binning(klh):
    with pytest.raises(spem.InputError, match="outside"):
        spem.segment(klh[0].micrograph, klh[0].truth.xy * 4, diameter=350)


@pytest.mark.parametrize(("sign", "polarity"), [(1, "dark"), (-1, "bright")])
def test_polarity_is_recovered_from_saved_ellipses(klh, sign, polarity):
    micrograph = replace(klh[0].micrograph, pixels=sign * klh[0].micrograph.pixels)
    assert parameters_like(micrograph, klh[0].truth).polarity == polarity
