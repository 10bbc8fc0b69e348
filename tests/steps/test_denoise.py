import numpy as np
import pytest
from skimage.restoration import denoise_wavelet

import napari_spem as spem

METHODS = ["wavelet", "low-pass", "band-pass", "diffusion"]


@pytest.fixture(scope="module")
def clean():
    (made,) = spem.simulate_micrographs(
        count=1, size=512, pixel_size=5, snr=1e6, contaminants=False
    )
    pixels = made.micrograph.pixels
    return 0.2 * (pixels - pixels.mean()) / pixels.std()


def with_noise(clean):
    return 40 + clean + np.random.default_rng(0).standard_normal(clean.shape, np.float32)


def test_the_default_beats_scikit_image(clean):
    noisy = with_noise(clean)
    ours, theirs = spem.denoise(noisy).pixels, denoise_wavelet(noisy, wavelet="sym4")
    assert np.var(ours - clean) < 0.97 * np.var(theirs - clean)


@pytest.mark.parametrize("method", METHODS)
def test_noise_goes_the_level_stays_and_bad_pixels_do_not_spread(clean, method):
    noisy = with_noise(clean)
    noisy[7, 7], noisy[99, 99], noisy[200, 200] = np.nan, np.inf, 30000
    result = spem.denoise(noisy, method=method, pixel_size=5, resolution=50).pixels
    assert result.dtype == np.float32
    assert result.mean() == pytest.approx(40, abs=0.01)
    assert np.var(result - clean) < 0.06
    assert noisy[200, 200] == 30000


@pytest.mark.parametrize("method", METHODS)
def test_a_constant_stays_constant(method):
    assert spem.denoise(np.full((40, 50), 7), method=method, pixel_size=2).pixels == pytest.approx(
        7
    )


@pytest.mark.parametrize(("period", "gain"), [(10, 0), (20, 0.5), (40, 1), (100, 0.5), (200, 0)])
def test_band_edges_are_in_angstroms(period, gain):
    wave = np.tile(np.cos(2 * np.pi * (np.arange(400) + 0.5) * 2 / period), (16, 1))
    result = spem.denoise(wave, method="band-pass", resolution=20, coarsest=100, pixel_size=2)
    assert result.pixels == pytest.approx(gain * wave, abs=1e-4)


@pytest.mark.parametrize("method", ["wavelet", "diffusion"])
def test_a_stack_is_denoised_image_by_image(method):
    options = {"specimen": "asymmetric", "count": 40}
    noisy, clean = (spem.simulate_particles(snr=snr, **options).images for snr in (0.1, 1e6))
    result = spem.denoise(noisy, method=method)
    assert np.corrcoef(np.ravel(result.pixels), clean.ravel())[0, 1] > 0.5
    assert result.pixels[3, 10:20] == pytest.approx(np.asarray(result.pixels)[3, 10:20], abs=1e-5)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "low-pass"}, "pixel size is unknown"),
        ({"method": "low-pass", "pixel_size": 12}, "finer than pixels"),
        ({"wavelet": "bior2.2"}, "orthogonal"),
        ({"method": "band-pass", "coarsest": 5}, "coarsest should be more"),
    ],
)
def test_bad_options_get_their_cause(options, cause):
    with pytest.raises(spem.InputError, match=cause):
        spem.denoise(np.eye(32), **options)
