import numpy as np
import pytest
from scipy import ndimage

import napari_spem as spem
from napari_spem.algorithms.ctf.model import Ctf
from napari_spem.algorithms.simulate.imaging import apply_ctf
from napari_spem.steps.optics import ctf_of_rows

OPTICS = {"voltage": 300, "cs": 2.7, "amplitude_contrast": 0.1}


def rings(ctf, shape=(1024, 1024), pixel_size=1.2):
    before, after = np.random.default_rng(0).standard_normal((2, *shape), np.float32)
    return spem.Micrograph(50 + 2 * apply_ctf(before, ctf, pixel_size) + after, pixel_size)


def assert_defocus(found, true, within):
    def parts(ctf):
        astigmatism = (ctf.defocus_u - ctf.defocus_v) * np.exp(2j * np.radians(ctf.angle_deg))
        return np.array([(ctf.defocus_u + ctf.defocus_v) / 2, astigmatism / 3])

    assert np.abs(parts(found) - parts(true)).max() < within


@pytest.mark.parametrize(
    ("u", "v", "angle", "shape", "pixel_size"),
    [
        (5200, 4800, 30, (1024, 1024), 1.2),
        (24000, 19500, 115, (1024, 1024), 1.2),
        (15400, 14600, 70, (901, 1531), 1.2),
        (30500, 29800, 160, (2048, 2048), 0.45),
        (41000, 40000, 10, (1024, 1024), 3.0),
    ],
)
def test_defocus_and_astigmatism(u, v, angle, shape, pixel_size):
    true = Ctf(u, v, angle, 300, 2.7, 0.1, 0, 100)
    estimate = spem.estimate_ctf(rings(true, shape, pixel_size), **OPTICS)
    assert_defocus(estimate.ctf, true, 50)
    assert estimate.score > 0.8


@pytest.mark.parametrize("shift", [0, 40, 95, 150])
def test_phase_shift(shift):
    true = Ctf(9300, 8700, 50, 300, 2.7, 0.1, shift, 60)
    found = spem.estimate_ctf(rings(true), phase_shift=True, **OPTICS).ctf
    assert found.phase_shift_deg == pytest.approx(shift, abs=4)
    assert_defocus(found, true, 60)


def test_envelope_and_resolution_follow_the_rings():
    sharp, damped = (
        spem.estimate_ctf(rings(Ctf(15000, 15000, 0, 300, 2.7, 0.1, 0, b)), **OPTICS)
        for b in (80, 400)
    )
    assert [sharp.ctf.b_factor, damped.ctf.b_factor] == pytest.approx([80, 400], rel=0.35)
    # Rings sink into the noise at about the same height of the envelope, so at the same B k².
    assert damped.resolution / sharp.resolution == pytest.approx(5**0.5, rel=0.25)


def test_a_ready_spectrum_gives_the_same():
    true = Ctf(12800, 12000, 125, 300, 2.7, 0.1, 0, 100)
    tiles = rings(true, (2048, 2048)).pixels.reshape(4, 512, 4, 512).swapaxes(1, 2)
    amplitudes = np.fft.fftshift(np.abs(np.fft.fft2(tiles)).mean((0, 1)))
    assert_defocus(
        spem.estimate_ctf(amplitudes, spectrum=True, pixel_size=1.2, **OPTICS).ctf, true, 40
    )


def test_bad_pixels_stripes_and_a_ramp_do_not_matter():
    true = Ctf(15400, 14600, 70, 300, 2.7, 0.1, 0, 100)
    pixels = (
        rings(true).pixels
        + np.linspace(0, 9, 1024)
        + np.random.default_rng(1).normal(0, 0.5, (1024, 1))
    )
    pixels[5, 5], pixels[500, 77] = np.nan, 30000
    assert_defocus(spem.estimate_ctf(pixels, pixel_size=1.2, **OPTICS).ctf, true, 50)


@pytest.mark.parametrize("kind", ["white", "coloured", "constant", "ice ring"])
def test_no_rings_is_said_and_no_number_given(kind):
    noise, other = np.random.default_rng(0).standard_normal((2, 1024, 1024))
    k = np.hypot(np.fft.fftfreq(1024, 1.2)[:, None], np.fft.rfftfreq(1024, 1.2))
    pixels = {
        "white": noise,
        "coloured": noise + 12 * ndimage.gaussian_filter(other, 4),
        "constant": np.ones_like(noise),
        "ice ring": np.fft.irfft2(
            np.fft.rfft2(noise) * (1 + 0.3 * np.exp(-(((k - 0.27) / 0.025) ** 2)))
        ),
    }[kind]
    with pytest.raises(spem.InputError, match="no Thon rings"):
        spem.estimate_ctf(pixels, pixel_size=1.2, **OPTICS)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"voltage": 300000}, "voltage should be less than"),
        ({"amplitude_contrast": 10}, "amplitude contrast should be less than 1"),
        ({"cs": None}, "cs is unknown"),
    ],
)
def test_wrong_optics_get_their_cause(change, cause):
    with pytest.raises(spem.InputError, match=cause):
        spem.estimate_ctf(np.eye(256), pixel_size=1, **(OPTICS | change))


@pytest.mark.parametrize("method", ["phase-flip", "wiener"])
def test_each_particle_gets_its_own_filter_and_only_once(method):
    particles = spem.simulate_particles(count=5)
    corrected = spem.correct_ctf(particles, method=method, snr=2)
    k = np.fft.fftfreq(64, particles.pixel_size)
    transfer = ctf_of_rows(particles.rows, "").evaluate(k[None, :32], k[:, None])
    expected = np.sign(transfer) if method == "phase-flip" else transfer / (transfer**2 + 0.5) * 1.5
    expected[:, 0, 0] = 1
    gain = (np.fft.rfft2(corrected.images) / np.fft.rfft2(particles.images))[..., :32]
    assert np.delete(gain, 32, 1) == pytest.approx(np.delete(expected, 32, 1), abs=2e-3)
    with pytest.raises(spem.InputError, match=f"already CTF-corrected .{method}"):
        spem.correct_ctf(corrected)


def test_correction_brings_a_micrograph_nearer_to_its_object():
    true = Ctf(21000, 19000, 40, 300, 2.7, 0.1)
    scene = np.random.default_rng(0).standard_normal((900, 1100), np.float32)
    micrograph = spem.Micrograph(apply_ctf(scene, true, 2.0), 2.0)
    estimate = spem.estimate_ctf(micrograph, **OPTICS)
    flipped, filtered = (
        spem.correct_ctf(micrograph, estimate, method=it) for it in ("phase-flip", "wiener")
    )
    raw, once, best = (
        np.corrcoef(it.pixels.ravel(), scene.ravel())[0, 1]
        for it in (micrograph, flipped, filtered)
    )
    assert abs(raw) < 0.1
    assert once == pytest.approx(2 * 2**0.5 / np.pi, abs=0.01)
    # The same formula over evenly spread phases, for the default SNR of 5.
    sine2 = np.sin(np.linspace(0, np.pi, 999)) ** 2
    passed = sine2 / (sine2 + 0.2)
    assert best == pytest.approx(passed.mean() / np.sqrt((passed**2).mean()), abs=0.01)
    with pytest.raises(spem.InputError, match="has no CTF"):
        spem.correct_ctf(micrograph)


@pytest.mark.parametrize("defocus", [5000, 25_000])
@pytest.mark.parametrize("method", ["low-pass", "diffusion"])
def test_a_denoised_micrograph_gets_its_cause_and_no_wrong_defocus(method, defocus):
    (made,) = spem.simulate_micrographs(
        count=1, pixel_size=1.5, snr=0.1, ice_noise=0.3, defocus=defocus
    )
    optics = {"voltage": 120, "cs": 2, "amplitude_contrast": 0.1}
    assert_defocus(spem.estimate_ctf(made.micrograph, **optics).ctf, made.ctf, 400)
    with pytest.raises(spem.InputError, match="denoised or filtered"):
        spem.estimate_ctf(spem.denoise(made.micrograph, method=method), **optics)
