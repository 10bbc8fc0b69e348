from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage

import napari_spem as spem
from napari_spem.data import DEFOCUS_LABELS, ORIGIN_LABELS
from napari_spem.runtime.parallel import limit_threads

DIAMETER = 260


def purity(result):
    return pd.crosstab(result.labels, result.particles.table.view.to_numpy()).max(
        axis=1
    ).sum() / len(result.labels)


def psi_error(result, truth):
    """The median, in degrees, after one free turn of each class."""
    turn = np.exp(
        1j
        * np.radians(result.particles.table.rlnAnglePsi.to_numpy() - truth.rlnAnglePsi.to_numpy())
    )
    means = pd.Series(turn).groupby(result.labels).transform("mean").to_numpy()
    return np.median(np.abs(np.angle(turn / means, deg=True)))


def subset(particles, rows):
    return replace(particles, images=particles.images[rows], table=particles.table[rows])


@pytest.fixture(scope="module")
def classified(unposed):
    return spem.classify2d(unposed, classes=3, diameter=DIAMETER)


def test_views_and_poses_are_found_from_no_reference(classified, three_views):
    assert purity(classified) > 0.98
    assert psi_error(classified, three_views.table) < 3
    error = classified.particles.table[ORIGIN_LABELS] - three_views.table[ORIGIN_LABELS]
    assert np.median(np.hypot(*error.to_numpy().T)) < 8
    assert classified.table.spemParticleCount.tolist() == pytest.approx([100] * 3, abs=4)
    assert classified.table.rlnEstimatedResolution.between(16, 60).all()


def test_averages_are_centred_and_in_the_frame_of_the_written_poses(classified):
    flipped, table = (
        np.asarray(spem.correct_ctf(classified.particles).images),
        classified.particles.table,
    )
    sums = np.zeros((3, 40, 40))
    for image, label, psi, origin in zip(
        flipped,
        classified.labels,
        np.radians(table.rlnAnglePsi),
        table[ORIGIN_LABELS].to_numpy(),
        strict=True,
    ):
        turn = np.array([[np.cos(psi), -np.sin(psi)], [np.sin(psi), np.cos(psi)]])
        sums[label - 1] += ndimage.affine_transform(
            image, turn, 20 - turn @ [20, 20] - origin[::-1] / 8
        )
    for average, plain in zip(classified.averages.pixels, sums, strict=True):
        assert np.corrcoef(average.ravel(), plain.ravel())[0, 1] > 0.7
        assert ndimage.center_of_mass(
            average.clip(average.max() / 5) - average.max() / 5
        ) == pytest.approx((20, 20), abs=1.5)


def test_the_same_seed_gives_the_same_classes_on_any_number_of_cores(classified, unposed):
    for cores in 1, 2:
        with limit_threads(cores):
            again = spem.classify2d(unposed, classes=3, diameter=DIAMETER)
        assert again.particles.table.equals(classified.particles.table)
        assert np.array_equal(again.averages.pixels, classified.averages.pixels)


def test_large_odd_boxes_with_no_ctf(unposed, three_views):
    flipped = np.asarray(spem.correct_ctf(unposed).images)
    spectra = np.pad(np.fft.fftshift(np.fft.fft2(flipped), (1, 2)), [(0, 0), (30, 30), (30, 30)])
    large = np.pad(
        np.fft.ifft2(np.fft.ifftshift(spectra, (1, 2))).real, [(0, 0), (0, 1), (0, 1)], "wrap"
    )
    bare = replace(unposed, images=large, table=unposed.table.drop(columns=DEFOCUS_LABELS))
    result = spem.classify2d(bare, classes=3, diameter=DIAMETER, pixel_size=3.2)
    assert purity(result) > 0.95
    assert psi_error(result, three_views.table) < 4
    assert result.averages.pixels.shape == (3, 101, 101)


@pytest.mark.parametrize("method", ["likelihood", "correlation"])
def test_one_view_is_aligned(unposed, three_views, method):
    one = unposed.table.view.to_numpy() == 1
    result = spem.align2d(subset(unposed, one), diameter=DIAMETER, method=method)
    assert psi_error(result, three_views.table[one]) < 3


@pytest.mark.parametrize(
    "options",
    [{}, {"first_stage": 30}]
    + [{"method": method, "classes": 3} for method in ("cmeans", "fuzzy-cmeans")]
    + [{"method": method, "rows": 2, "columns": 3} for method in ("som", "fuzzy-som", "kerdensom")],
)
def test_every_method_separates_aligned_views(three_views, options):
    result = spem.cluster(three_views, diameter=DIAMETER, **options)
    assert purity(result) > 0.97
    assert len(result.table) == (6 if "rows" in options else 3)


def test_bad_input_gets_its_cause(unposed):
    blank = unposed.images.copy()
    blank[7] = 0
    for particles, options, cause in [
        (unposed, {"classes": 301}, "300 particles are too few for 301 classes"),
        (unposed, {"diameter": 400}, "take 96 to 320 Å"),
        (replace(unposed, images=blank), {}, "particle 8 is blank"),
    ]:
        with pytest.raises(spem.InputError, match=cause):
            spem.classify2d(particles, **({"classes": 3, "diameter": DIAMETER} | options))
