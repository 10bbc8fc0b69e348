import numpy as np
import pytest
import pywt
from scipy import ndimage
from scipy.optimize import isotonic_regression

from napari_spem.algorithms.denoise import linear, wavelet
from napari_spem.algorithms.denoise.diffusion import perona_malik
from napari_spem.algorithms.denoise.variances import split_variances
from napari_spem.algorithms.fourier import fourier_resize
from napari_spem.algorithms.resampling import about_median, usual_range

IMAGE = np.random.default_rng(0).standard_normal((32, 48), np.float32)
MIRRORED = np.pad(IMAGE, [(0, 32), (0, 48)], "symmetric").astype(float)
SHARES = np.array([3 / 4, 3 / 16, 3 / 64, 3 / 256, 1 / 256])


@pytest.mark.parametrize("name", ["haar", "sym4", "db6"])
def test_the_filter_is_shrinkage_of_the_stationary_wavelet_transform(name):
    gains = np.array([0.1, 0.3, 0.6, 0.9])
    approximation, *details = pywt.swt2(MIRRORED - IMAGE.mean(), name, 3, trim_approx=True)
    shrunk = [
        [gain * band for band in bands] for gain, bands in zip(gains[2::-1], details, strict=True)
    ]
    expected = pywt.iswt2([gains[3] * approximation, *shrunk], name)[:32, :48] + IMAGE.mean()

    cosines = linear.to_cosines(IMAGE[None], usual := usual_range(IMAGE))
    shares, variances, _ = wavelet.scale_powers(cosines, name)
    wavelet.shrink(cosines, gains, name)

    assert linear.from_cosines(cosines, usual, IMAGE.shape[1])[0] == pytest.approx(
        expected, abs=1e-5
    )
    assert variances[:3] == pytest.approx(
        [np.mean(np.square(bands)) for bands in details[::-1]], rel=0.15
    )
    assert shares @ variances == pytest.approx(IMAGE.var(ddof=1), rel=1e-4)


def test_white_noise_and_a_rising_signal_are_told_apart():
    signal = np.array([0, 0.05, 0.4, 1.5, 6])
    found, noise = split_variances(SHARES, signal + 1, 1.0, (0.001, 0.2))
    assert found == pytest.approx(signal, abs=2e-3)
    assert noise == pytest.approx(1, abs=2e-3)


@pytest.mark.parametrize("seed", range(20))
def test_variances_meet_every_constraint_and_reach_the_least_squares_bound(seed):
    rng = np.random.default_rng(seed)
    measured, (low, high) = (
        np.exp(np.cumsum(rng.normal(0.4, 0.6, 5))),
        np.sort(rng.uniform(0.01, 0.5, 2)),
    )
    signal, noise = split_variances(
        SHARES, measured, measured[0] * rng.uniform(0.3, 1), (low, high)
    )
    tolerance = 1e-5 * (SHARES @ measured)
    snr_so_far = np.cumsum(SHARES * signal) / np.cumsum(SHARES * noise)
    assert min(np.diff(signal, prepend=0).min(), np.diff(noise, prepend=0).min()) > -tolerance
    assert low - 1e-5 <= snr_so_far[-1] <= high + 1e-5
    assert np.diff(snr_so_far).min() > -1e-5
    assert SHARES @ (signal + noise) == pytest.approx(SHARES @ measured, rel=1e-5)

    def cost(sums):
        return np.square(SHARES * (sums - measured)).sum() / (SHARES @ measured) ** 2

    # Pooling with the shares as weights keeps the total, so this is a feasible rival.
    assert (
        cost(signal + noise) <= cost(isotonic_regression(measured, weights=SHARES).x) * 1.01 + 1e-6
    )


@pytest.mark.parametrize("shape", [(600, 70), (3, 5), (257, 1)])
def test_diffusion_equals_the_plain_scheme_across_strips_and_passes(shape):
    expected = image = np.random.default_rng(0).standard_normal(shape)
    for _ in range(23):
        padded = np.pad(expected, 1, "edge")
        steps = (
            np.array([padded[2:, 1:-1], padded[:-2, 1:-1], padded[1:-1, 2:], padded[1:-1, :-2]])
            - expected
        )
        expected = expected + 0.2 * (steps * np.exp(-((steps / 3) ** 2))).sum(0)
    assert np.median(np.abs(perona_malik(image, 23, 3.0) - expected)) < 1e-5
    assert perona_malik(image, 23, 3.0) == pytest.approx(expected, abs=5e-3)


def test_power_law_of_filtered_noise():
    noise = np.random.default_rng(0).standard_normal((1, 400, 300), np.float32)
    k = np.hypot(np.arange(400)[:, None] / 800, np.arange(300) / 600) + 1e-9
    exponent, _ = linear.fit_power_law(*linear.radial_power(noise * k**-0.75))
    assert exponent == pytest.approx(-1.5, abs=0.1)


def test_fourier_resizing_keeps_a_smooth_image_and_its_centre():
    smooth = (
        ndimage.gaussian_filter(np.random.default_rng(0).standard_normal((96, 96)), 6, mode="wrap")
        + 5
    )
    assert fourier_resize(smooth[None], 32)[0] == pytest.approx(smooth[::3, ::3], abs=1e-4)


def test_a_high_level_does_not_round_away_a_double_precision_image():
    detail = np.random.default_rng(0).standard_normal((64, 64))
    image = detail + 2.0**24
    assert about_median(image, usual_range(image)) == pytest.approx(detail, abs=1e-5)
