import numpy as np
import pytest
from scipy import ndimage

import napari_spem as spem

OPTICS = {"voltage": 300, "cs": 2.7, "amplitude_contrast": 0.1}
NOISE = np.random.default_rng(0).standard_normal((200, 300), np.float32)


def picks(x, y):
    return spem.Picks.from_columns({"x": x, "y": y}, None)


def extract(pixels, at, **options):
    return spem.extract(spem.Micrograph(pixels, 2.0), at, **(OPTICS | {"box": 64} | options))


@pytest.mark.parametrize(("polarity", "sign"), [("dark", -1), ("bright", 1)])
def test_box_is_cut_at_the_truncated_pick_freed_of_ramp_and_hot_pixels_and_normalised(
    polarity, sign
):
    y, x = np.indices(NOISE.shape)
    pixels = 100 + 3 * NOISE + 0.05 * x - 0.03 * y
    pixels[70, 110], pixels[90, 130] = 30000, np.nan
    (image,) = extract(pixels, picks([120.9], [80.9]), polarity=polarity).images
    background = np.hypot(*(np.indices((64, 64)) - 32)) > 24
    assert np.corrcoef(image.ravel(), sign * NOISE[48:112, 88:152].ravel())[0, 1] > 0.995
    assert [image[background].mean(), image[background].std()] == pytest.approx([0, 1], abs=1e-4)


def test_rescaling_keeps_the_particle_at_the_centre():
    y, x = np.indices(NOISE.shape)
    particles = extract(
        NOISE / 100 - np.exp(-((x - 150) ** 2 + (y - 100) ** 2) / 200),
        picks([150], [100]),
        box=100,
        rescale=30,
    )
    assert ndimage.center_of_mass(particles.images[0].clip(20) - 20) == pytest.approx(
        (15, 15), abs=0.02
    )
    assert particles.pixel_size == pytest.approx(2 * 100 / 30)


def test_boxes_over_the_edge_are_skipped_or_padded_and_rows_stay_aligned():
    at = picks([5, 150, 298], [5, 100, 190])
    skipped, padded = extract(NOISE, at), extract(NOISE, at, edges="pad")
    assert skipped.table.rlnCoordinateX.tolist() == [150]
    assert padded.images[1] == pytest.approx(skipped.images[0], abs=1e-5)
    assert np.corrcoef(padded.images[0, 27:, 27:].ravel(), -NOISE[:37, :37].ravel())[0, 1] > 0.99
    assert np.abs(padded.images[0, :27]).max() < 0.3


def test_particles_carry_their_ctf_and_a_psi_that_aligns_their_long_axes(klh):
    made = klh[0]
    side = made.truth.table[made.truth.table.view == "side"]
    sides = spem.Picks.from_columns(side.drop(columns="rlnAnglePsi"), 4.4)
    particles = spem.extract(made.micrograph, sides, made, box=110, edges="pad")
    error = (particles.table.rlnAnglePsi.to_numpy() - side.rlnAnglePsi.to_numpy() + 90) % 180 - 90
    assert np.abs(error).max() < 3
    assert set(particles.rows.rlnDefocusU) == {made.ctf.defocus_u}
    assert particles.optics.rlnVoltage.tolist() == [120]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"box": 1100}, "does not fit in 1024 × 1024"),
        ({"box": 40}, "40 pixels is 176 Å, and the particles are 4"),
        ({"box": 101}, "should be even"),
        ({"box": 100, "rescale": 200}, "should not exceed"),
        ({"box": 1020}, "none of its"),
        ({"box": 100, "voltage": 300}, "fitted with a voltage of 120, not 300"),
        ({"box": 100, "pixel_size": 8.8}, "picks are in pixels of 4.4"),
    ],
)
def test_bad_input_gets_its_cause(klh, options, cause):
    with pytest.raises(spem.InputError, match=cause):
        spem.extract(klh[0].micrograph, klh[0].truth, klh[0], **options)
