import numpy as np
import pytest
from scipy import ndimage
from skimage.filters import threshold_otsu

from napari_spem.algorithms.denoise.diffusion import perona_malik
from napari_spem.algorithms.fourier import blur
from napari_spem.algorithms.picking.peaks import local_maxima, thin
from napari_spem.algorithms.picking.working_image import make_working_image
from napari_spem.algorithms.resampling import bin_mean, bin_without_bad_pixels
from napari_spem.algorithms.statistics import otsu_threshold
from napari_spem.runtime.parallel import limit_threads, parallel_map

NOISE = np.random.default_rng(0).standard_normal((203, 150), np.float32)


@pytest.mark.parametrize("sigma", [3, 7.5, 40])
def test_wide_blur_equals_scipy(sigma):
    expected = ndimage.gaussian_filter(NOISE, sigma, truncate=6)
    assert np.abs(blur(NOISE, sigma) - expected).max() < 2e-3 * np.abs(expected).max()


@pytest.mark.parametrize("dtype", ["f2", "f4", ">i2", "u1"])
def test_binning_is_the_block_mean_without_overflow(dtype):
    image = (200 + 10 * NOISE).astype(dtype)
    expected = image[:200, :150].astype(float).reshape(40, 5, 30, 5).mean((1, 3))
    assert bin_mean(image, 5) == pytest.approx(expected, rel=1e-5)


def test_bad_pixels_are_replaced():
    image = 40 + NOISE
    image[5, 5], image[50, 9], image[100, 100] = np.nan, np.inf, 30000
    assert np.abs(bin_without_bad_pixels(image, 2) - 40).max() < 3


@pytest.mark.parametrize("seed", range(6))
def test_every_corner_keeps_its_place_at_any_scale(seed):
    rng = np.random.default_rng(seed)
    shape, diameter = rng.integers(700, 1100, 2), rng.uniform(20, 170)
    corners = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) * (shape[::-1] - 300) + rng.uniform(
        140, 160, (4, 2)
    )
    y, x = np.indices(shape)
    image = sum(
        np.exp(-((x - a) ** 2 + (y - b) ** 2) / (2 * (diameter / 5) ** 2)) for a, b in corners
    )
    working = make_working_image(image + rng.normal(0, 1e-4, shape), diameter, 24, dark=False)
    xy, _ = local_maxima(working.pixels, working.pixels.max() / 4)
    distances = np.linalg.norm(working.to_micrograph(xy)[:, None] - corners, axis=2)
    assert distances.min(0).max() < 0.1 * working.scale + 0.2


def test_otsu_equals_scikit_image():
    values = np.r_[NOISE.ravel(), 4 + NOISE.ravel()[:9000]]
    assert otsu_threshold(values) == pytest.approx(threshold_otsu(values), abs=0.05)


def test_diffusion_keeps_edges_and_mass_but_removes_noise():
    step = np.where(np.arange(150) < 75, 0, 1) + 0.01 * NOISE
    smooth = perona_malik(step, 30, edge_contrast=0.05)
    assert smooth.mean() == pytest.approx(step.mean(), abs=1e-6)
    assert (smooth[:, 75] - smooth[:, 74]).min() > 0.98
    assert smooth[:, :70].std() < 0.002


def test_a_point_dropped_by_thinning_drops_no_other():
    xy = np.array([[0, 0], [8, 0], [16, 0]])
    assert thin(xy, np.array([3, 2, 1]), 10).tolist() == [0, 2]


def test_parallel_map_keeps_order_and_reads_only_a_little_ahead():
    taken = []
    with limit_threads(3):
        results = parallel_map(abs, (taken.append(n) or -n for n in range(100)))
        assert (next(results), len(taken)) == (0, 7)
        assert list(results) == list(range(1, 100))
