import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.special import logsumexp

from napari_spem.algorithms.clustering import fuzzy, som
from napari_spem.algorithms.clustering.cmeans import cmeans, squared_distances
from napari_spem.algorithms.clustering.msa import principal_components
from napari_spem.algorithms.clustering.tree import Tree
from napari_spem.algorithms.clustering.ward import ward_linkage

RNG = np.random.default_rng(0)
TRUE = np.arange(400) % 5
POINTS = 9 * np.eye(5, 6)[TRUE] + RNG.standard_normal((400, 6))
POSITIONS = som.grid_positions(3, 4)
START, LAPLACIAN = POINTS[RNG.permutation(400)[:12]], som.grid_laplacian(POSITIONS)


def test_components_equal_the_singular_vectors():
    images = (POINTS * np.arange(1, 7)).reshape(400, 2, 3).astype(np.float32)
    found = principal_components(images, np.ones((2, 3), bool), 3)
    left, values, _ = np.linalg.svd((images - images.mean(0)).reshape(400, 6), full_matrices=False)
    assert np.abs(found.coordinates) == pytest.approx(np.abs(left * values)[:, :3], abs=0.01)
    assert found.shares == pytest.approx((values**2 / (values**2).sum())[:3], rel=1e-4)


def test_ward_equals_scipy_and_its_heights_are_the_growth_of_its_objective():
    ours, theirs = ward_linkage(POINTS, np.ones(400)), hierarchy.ward(POINTS)
    assert ours[:, [0, 1, 3]].tolist() == theirs[:, [0, 1, 3]].tolist()
    tree = Tree(ours, np.arange(400))
    for classes in 1, 2, 5, 17, 400:
        labels = tree.cut(classes)
        within = sum(POINTS[labels == k].var(0).sum() * (labels == k).sum() for k in range(classes))
        assert within == pytest.approx(ours[: 400 - classes, 2].sum(), rel=1e-4)
    assert tree.suggested_classes() == 5


def test_a_weighted_point_merges_as_its_copies_would():
    sizes = RNG.integers(1, 4, 30)
    copies = hierarchy.ward(np.repeat(POINTS[:30], sizes, 0))
    assert ward_linkage(POINTS[:30], sizes)[:, 2] == pytest.approx(
        copies[-29:, 2] ** 2 / 2, rel=1e-4
    )


def test_cmeans_reaches_the_objective_of_the_true_classes():
    centres, labels = cmeans(POINTS, 5, RNG)
    true = sum(POINTS[k == TRUE].var(0).sum() * 80 for k in range(5))
    assert ((POINTS - centres[labels]) ** 2).sum() == pytest.approx(true)


@pytest.mark.parametrize("kappa", [0, 5])
def test_every_round_lowers_the_fuzzy_objective(kappa):
    values, codes = [], START
    for _ in range(12):
        weights = fuzzy.memberships(POINTS, codes, 1.5) ** 1.5
        values.append(
            (weights * squared_distances(POINTS, codes)).sum()
            + kappa * np.trace(codes.T @ LAPLACIAN @ codes)
        )
        codes = fuzzy.fuzzy_cmeans(POINTS, codes, 1.5, kappa * LAPLACIAN, rounds=1)
    assert np.diff(values).max() < 0


def test_fuzzy_som_without_smoothness_is_fuzzy_cmeans_as_printed():
    codes = START + 0.1
    for _ in range(3):
        distances = np.linalg.norm(POINTS[:, None] - codes, axis=2)
        weights = (1 / ((distances[:, :, None] / distances[:, None]) ** (2 / 0.5)).sum(2)) ** 1.5
        codes = weights.T @ POINTS / weights.sum(0)[:, None]
    assert fuzzy.fuzzy_cmeans(POINTS, START + 0.1, 1.5, 0 * LAPLACIAN, rounds=3) == pytest.approx(
        codes
    )


def test_every_round_raises_kerdensoms_penalised_likelihood():
    values, codes, width = [], START, 5.0
    for _ in range(12):
        kernels = -squared_distances(POINTS, codes) / (2 * width) - 3 * np.log(2 * np.pi * width)
        values.append(
            logsumexp(kernels, 1).sum() - 2 * np.trace(codes.T @ LAPLACIAN @ codes) / (2 * width)
        )
        codes, width = som.fit_density(POINTS, codes, width, 2 * LAPLACIAN, 1)
    assert np.diff(values).min() > 0


def map_errors(points, codes):
    """Quantisation error, and the share of points whose two nearest codes are not neighbours."""
    distances = squared_distances(points, codes)
    first, second = POSITIONS[distances.argsort(1)[:, :2].T]
    return distances.min(1).mean(), (np.abs(first - second).max(1) > 1).mean()


@pytest.mark.parametrize("method", ["kohonen", "kerdensom"])
def test_maps_come_to_fit_a_sheet_in_order(method):
    rng = np.random.default_rng(1)
    sheet = rng.random((600, 3)) * [3, 4, 0.1]
    start = rng.random((12, 3)) * [3, 4, 0.1]
    grid = POSITIONS if method == "kohonen" else LAPLACIAN
    before, after = (
        map_errors(sheet, start),
        map_errors(sheet, getattr(som, method)(sheet, start, grid, rng)),
    )
    assert after[0] < 0.7 * before[0]
    assert after[1] < 0.15 < before[1]
