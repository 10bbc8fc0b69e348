import numpy as np
import pytest
from scipy.optimize import nnls

from napari_spem.algorithms.picking import paper
from napari_spem.algorithms.picking.agreement import pair_points
from napari_spem.algorithms.picking.contours import RAY_ANGLES, best_closed_paths, path_points
from napari_spem.algorithms.picking.ellipses import Ellipses, fit_ellipses, fit_ellipses_robustly
from napari_spem.algorithms.picking.factorisation import factorise, solve_weights
from napari_spem.algorithms.picking.outline import outline_particles
from napari_spem.algorithms.picking.working_image import WorkingImage


def axis_error(a, b):
    return np.abs((a - b + 90) % 180 - 90)


def random_ellipses(rng, count=50):
    minor = rng.uniform(5, 100, count)
    axes = np.stack([minor * rng.uniform(1.1, 3, count), minor], 1)
    return Ellipses(rng.uniform(0, 5000, (count, 2)), axes, rng.uniform(0, 180, count))


def test_fit_recovers_an_ellipse_from_half_of_it():
    true = random_ellipses(np.random.default_rng(0))
    fitted = fit_ellipses(true.points(40)[:, :20])
    assert fitted.centre_xy == pytest.approx(true.centre_xy, abs=1e-3)
    assert fitted.axes_px == pytest.approx(true.axes_px, rel=1e-4)
    assert axis_error(fitted.angle_deg, true.angle_deg).max() < 0.01


def test_outliers_are_rejected():
    true = random_ellipses(np.random.default_rng(1))
    points = true.points(64)
    points[:, ::13] = true.points(64, size=1.5)[:, ::13]
    assert fit_ellipses(points).axes_px != pytest.approx(true.axes_px, rel=0.02)
    assert fit_ellipses_robustly(points).axes_px == pytest.approx(true.axes_px, rel=1e-3)


def test_path_bridges_a_gap_and_ignores_a_distant_spot():
    true = np.rint(12 + 5 * np.cos(2 * RAY_ANGLES)).astype(int)
    gain = np.zeros((1, 64, 30))
    gain[0, np.arange(64), true] = 1
    gain[0, 14:18], gain[0, 48, 29] = 0, 3
    assert np.abs(best_closed_paths(gain, 0.05)[0] - true).max() <= 1


@pytest.mark.parametrize("angle", [0, 25, 70, 100, 160])
@pytest.mark.parametrize(("power", "axes"), [(2, (42, 24)), (2, (38, 32)), (8, (38, 32))])
def test_outline_gives_the_long_axis_of_ovals_and_boxes(angle, power, axes):
    y, x = np.indices((160, 160)) - 80
    turned = (x + 1j * y) * np.exp(-1j * np.radians(angle))
    inside = (2 * turned.real / axes[0]) ** power + (2 * turned.imag / axes[1]) ** power <= 1
    noisy = inside + np.random.default_rng(angle).normal(0, 0.1, inside.shape)
    image = WorkingImage(noisy.astype(np.float32), 40, 1)
    found = outline_particles(image, np.array([[81.0, 79.0]])).ellipses
    assert axis_error(found.angle_deg[0], angle) < 5
    assert found.axes_px[0] == pytest.approx(axes, rel=0.07 if power == 2 else 0.13)


def test_two_variable_least_squares_equals_scipy():
    rng = np.random.default_rng(0)
    basis, data = rng.random((6, 2), np.float32), rng.random((6, 200), np.float32) ** 6
    expected = np.stack([nnls(basis, column)[0] for column in data.T], 1)
    assert (expected == 0).any()
    assert solve_weights(data, basis, "frobenius") == pytest.approx(expected, abs=1e-4)


def test_each_factorisation_is_best_by_its_own_divergence():
    rng = np.random.default_rng(0)
    ramp = np.linspace(0.05, 1, 12)
    clean = np.stack([ramp[::-1] ** 2, ramp**2], 1) @ rng.gamma(1, 1, (2, 2000))
    data = (clean * rng.gamma(4, 0.25, clean.shape)).astype(np.float32)
    divergences = {
        "frobenius": lambda model: ((data - model) ** 2).sum(),
        "kullback-leibler": lambda model: (data * np.log(data / model) - data + model).sum(),
        "itakura-saito": lambda model: (data / model - np.log(data / model) - 1).sum(),
    }
    factors = {name: factorise(data, name) for name in divergences}
    for name, divergence in divergences.items():
        assert min(factors, key=lambda other: divergence(np.matmul(*factors[other]) + 1e-9)) == name
        basis, weights = factors[name]
        assert min(basis.min(), weights.min()) >= 0
        assert basis[0, 0] > basis[-1, 0]


def test_pairing_prefers_more_pairs_to_nearer_ones():
    found, true = np.array([[0, 0], [9, 0], [90, 0]]), np.array([[1, 0], [-9, 0]])
    assert pair_points(found, true, 10).tolist() == [[0, 1], [1, 0]]


class TestPrintedSteps:
    def test_area_gate(self):
        regions = np.zeros((60, 60), bool)
        regions[2:4, 2:4] = regions[10:15, 20:27] = regions[30:, 30:] = True
        assert paper.gated_centroids(regions, 10, 100).tolist() == [[23, 12]]

    def test_first_impulse_is_the_first_rise(self):
        rays = np.array([[[0, 0, 1, 0, 1], [1, 1, 0, 0, 1], [0, 0, 0, 0, 0]]], bool)
        impulses = paper.first_impulses(rays, np.arange(10.0, 15))
        np.testing.assert_equal(impulses, [[12, 14, np.nan]])
        assert paper.inner_polygons(impulses).tolist() == [[12, 14, 13]]

    def test_cepstrum_accepts_noise_and_rejects_only_a_blank(self):
        polar = np.random.default_rng(0).random((3, 64, 20)) > 0.5
        polar[1] = False
        assert paper.has_real_cepstrum(polar).tolist() == [True, False, True]

    def test_geodesic_border_is_the_outside_of_the_connected_wall(self):
        radius = np.hypot(*(np.indices((80, 80)) - 40))
        walls = ((radius > 10) & (radius <= 15)) | ((radius > 20) & (radius < 23))
        border = paper.geodesic_border(walls, np.array([40.0, 40]), np.full(64, 10.0))
        assert np.hypot(*(border - 40).T) == pytest.approx(15, abs=1)

    def test_fourier_descriptors_keep_the_shape_and_drop_ripples(self):
        oval = Ellipses(np.array([[50.0, 20]]), np.array([[40.0, 20]]), np.array([30.0])).points(64)
        rippled = oval + path_points(0.5 * np.cos(11 * RAY_ANGLES))
        assert paper.keep_fourier_descriptors(rippled) == pytest.approx(oval, abs=1e-5)
