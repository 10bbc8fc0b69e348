"""Each method is the one that its name says, by its formula or by another library.

All the methods of a step find a clear phantom, so accuracy alone cannot tell them apart.
"""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
import pywt
from scipy import ndimage, sparse, special
from scipy.cluster import hierarchy, vq
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation
from skimage.transform import iradon, radon

import napari_spem as spem
from napari_spem.algorithms.alignment.observations import PolarWorkspace
from napari_spem.algorithms.alignment.search import Search
from napari_spem.algorithms.assignment import spaces
from napari_spem.algorithms.assignment.exhaustive import PoseLibrary
from napari_spem.algorithms.assignment.sampling import Sampling
from napari_spem.algorithms.clustering import msa, som
from napari_spem.algorithms.conventions import euler_to_matrices, matrices_to_euler, random_angles
from napari_spem.algorithms.fourier import zoom_about_centre
from napari_spem.algorithms.reconstruction.projector import Projector
from napari_spem.algorithms.simulate import phantoms
from napari_spem.data import ANGLE_LABELS, ORIGIN_LABELS
from napari_spem.steps.stacks import PreparedParticles

DIAMETER = 260
BEADS = phantoms.asymmetric_beads()


def misfit(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def at_unit_length(values):
    return values / np.linalg.norm(values)


def exact_projections(angles_deg, box_px, pixel_size, beads=BEADS):
    turned = (beads @ matrix.T for matrix in euler_to_matrices(angles_deg))
    return np.stack([phantoms.beads_to_projection(it, box_px, pixel_size) for it in turned])


def as_particles(images, angles_deg, pixel_size):
    """Centred, and with no CTF."""
    table = pd.DataFrame(angles_deg, columns=ANGLE_LABELS)
    table = table.assign(**dict.fromkeys(ORIGIN_LABELS, 0.0), rlnOpticsGroup=1)
    optics = pd.DataFrame({"rlnOpticsGroup": [1], "rlnImagePixelSize": [pixel_size]})
    return spem.Particles(images.astype(np.float32), table, optics)


# Angular assignment


@pytest.fixture
def features_compared(specimen, monkeypatch):
    """Runs `assign`, and gives each space that it searched, with some poses and their features."""
    calls, build = {}, spaces.ProjectionSpace.__init__

    def recording_build(space, *arguments):
        build(space, *arguments)
        of_poses, calls[space] = space.of_poses, None

        def recording(matrices):
            features, power = of_poses(matrices)
            some = np.linspace(0, len(matrices) - 1, 4).astype(int)
            calls[space] = matrices[some], features[some]
            return features, power

        space.of_poses = recording

    def run(method):
        made = specimen(count=8, contrast=1)
        monkeypatch.setattr(spaces.ProjectionSpace, "__init__", recording_build)
        spem.assign(made.unposed, made.map, diameter=DIAMETER, method=method, step=10)
        # Projection matching's two coarse searches use the 2D engine instead.
        compared = [(space, *call) for space, call in calls.items() if call]
        assert len(compared) == (1 if method == "projection" else 3)
        return compared

    return run


def test_projection_matching_compares_the_projections_fourier_transforms(features_compared):
    ((space, matrices, of_map),) = features_compared("projection")
    kx, ky = space.workspace.rings.kx.ravel(), space.workspace.rings.ky.ravel()
    y, x = (np.indices((40, 40)).reshape(2, -1, 1) - 20) / space.workspace.scale
    images = exact_projections(matrices_to_euler(matrices), 40, 8.0).reshape(len(matrices), -1)
    # A sample stands for an area that grows with its radius.
    expected = images @ np.exp(-2j * np.pi * (kx * x + ky * y)) * np.hypot(kx, ky) ** 0.5
    assert of_map.shape == expected.view(float).shape
    assert misfit(at_unit_length(of_map), at_unit_length(expected.view(float))) < 0.05


def test_radon_matching_compares_scikit_images_sinograms(features_compared):
    for space, matrices, of_map in features_compared("radon"):
        rings, pixel_size = space.workspace.rings, 8 * space.workspace.scale
        # scikit-image's angles run the other way.
        theta_deg = -np.degrees(np.arctan2(rings.ky[0], rings.kx[0]))
        images = exact_projections(matrices_to_euler(matrices), 65, 5.0)
        sinograms = np.stack([radon(image, theta_deg, circle=False).T for image in images])
        # The root of the ramp filter, from those lines' positions to the space's, in Å.
        count, length = 2 * len(rings.frequencies), sinograms.shape[2]
        given = (np.arange(length) - length // 2) * 5.0
        wanted = (np.arange(count) / count - 0.5) * rings.box_px * pixel_size
        apart = (given[:, None] - wanted)[:, :, None] / pixel_size
        kernel = np.cos(2 * np.pi * apart * rings.frequencies) @ np.sqrt(rings.frequencies)
        expected = at_unit_length(sinograms @ kernel).reshape(len(images), -1)

        of_images = space.of_images(space.sections(matrices))
        assert misfit(at_unit_length(of_images), expected) < 0.05
        assert misfit(at_unit_length(of_map), expected) < 0.05


def wavelet_levels(images):
    """The approximation, then two levels of details from coarse to fine, each (n, features)."""
    padded = np.pad(images, [(0, 0), *[(0, -len(images[0]) % 4)] * 2])
    coarse, fine = pywt.dwt2(padded, "db4", "periodization")
    coarse, middle = pywt.dwt2(coarse, "db4", "periodization")
    details = [np.concatenate([across, down, both], 1) for down, across, both in (middle, fine)]
    return [level.reshape(len(images), -1) for level in (coarse, *details)]


def test_wavelet_matching_compares_pywavelets_coefficients_coarsest_first(features_compared):
    for space, matrices, of_map in features_compared("wavelet"):
        workspace, samples = space.workspace, space.sections(matrices)
        exact = exact_projections(matrices_to_euler(matrices), 40, 8.0)
        exact = zoom_about_centre(exact, 1 / workspace.scale, workspace.box_px, 2)
        for features, images, tolerance in [
            (space.of_images(samples), workspace.rings.samples_to_images(samples), 1e-5),
            (of_map, exact, 0.08),
        ]:
            found = np.split(at_unit_length(features), [end for end, _ in space.levels[:-1]], 1)
            expected = wavelet_levels(at_unit_length(images))
            assert [it.shape for it in found] == [it.shape for it in expected]
            # The order within a level does not change an inner product.
            found, expected = (
                np.hstack([np.sort(it) for it in each]) for each in (found, expected)
            )
            assert misfit(found, expected) < tolerance


def test_wavelet_matching_drops_the_poses_that_match_badly_at_coarse_levels(specimen):
    noise = specimen(count=8, contrast=0)
    sampling = Sampling(PreparedParticles(noise.unposed, None, DIAMETER).source, 6, np.eye(3)[None])
    space = spaces.WaveletSpace(sampling.workspace, Projector.of(noise.map.pixels))
    particles, centred = sampling.workspace.observe(np.arange(8)), np.zeros((8, 2))
    library = PoseLibrary(space, sampling.views_deg, 90)
    found = library.search(particles, centred, centred[:1], 8)

    views = [(*view, psi) for view in sampling.views_deg for psi in range(0, 360, 90)]
    features, power = space.of_poses(euler_to_matrices(np.array(views)))
    survivors, exhaustive = [], []
    for image, weights in zip(space.of_images(particles.samples), particles.weights, strict=True):
        alive = np.arange(len(views))
        for (end, rings), share in zip(space.levels, [0.5, 0.15, 1], strict=True):
            scores = features[:, :end] @ image[:end] / np.sqrt(power[:, :rings] @ weights[:rings])
            alive = alive[np.argsort(-scores[alive])][: int(share * len(alive))]
        survivors.append(np.sort(scores[alive])[-8:])
        exhaustive.append(np.sort(scores)[-8:])
    assert np.sort(found.scores) == pytest.approx(np.array(survivors), abs=1e-3)
    assert np.abs(np.subtract(survivors, exhaustive)).max() > 0.1


@pytest.mark.parametrize("method", ["projection", "radon", "wavelet", "continuous"])
def test_grid_methods_stop_at_the_nearest_grid_point_and_continuous_at_the_truth(specimen, method):
    made = specimen(count=8, contrast=5)
    true = euler_to_matrices(made.posed.table[ANGLE_LABELS].to_numpy())
    step_deg = 135 / 11 / 2  # the first halving of the coarse grid, which is finer than 10°
    needed, nearest = Rotation.from_rotvec([[step_deg + 1.5, 0, 0], [step_deg, 0, 0]], True)
    start = needed.inv().as_matrix() @ true
    table = made.posed.table.copy()
    table[ANGLE_LABELS] = matrices_to_euler(start)
    options = {"diameter": DIAMETER, "method": method, "step": 10, "max_angle": 10, "max_shift": 0}

    found = spem.assign(replace(made.posed, table=table), made.map, **options)

    expected = true if method == "continuous" else nearest.as_matrix() @ start
    errors = euler_to_matrices(found.table[ANGLE_LABELS].to_numpy(float)) @ expected.swapaxes(1, 2)
    assert np.median(np.degrees(Rotation.from_matrix(errors).magnitude())) < 0.6


# Reconstruction

BOX, SIDE = 20, 40  # of a map, and of its padded transform


class FewViews:
    """Sixteen projections, and gridding written out as a matrix on the whole transform."""

    def __init__(self):
        angles_deg = random_angles(16, np.random.default_rng(0))
        images = exact_projections(angles_deg, BOX, 10.0, 0.45 * BEADS)
        self.particles = as_particles(images, angles_deg, 10.0)
        ky, kx = np.meshgrid(*[np.fft.fftfreq(BOX, 1 / BOX)] * 2, indexing="ij")
        within = np.hypot(kx, ky) < BOX / 2
        self.samples = np.fft.fft2(np.fft.ifftshift(images, (1, 2)))[:, within]
        places = np.c_[kx[within], ky[within]] @ euler_to_matrices(angles_deg)[:, :2] * SIDE / BOX
        self._interpolations = [self._trilinear(it[:, ::-1]) for it in places]
        self._inner = np.ix_(*[np.arange(BOX) - BOX // 2] * 3)
        self.taper = (
            np.prod(np.broadcast_arrays(*(np.sinc(it / SIDE) for it in self._inner)), 0) ** 2
        )
        # A section's samples in a shell of radius r, over that shell's cells.
        radii = np.linalg.norm(np.meshgrid(*[np.fft.fftfreq(SIDE, 1 / BOX)] * 3), axis=0).ravel()
        self.mean_weight = 1 / (2 * np.floor(radii + 0.5).clip(1, BOX / 2) * (SIDE / BOX) ** 3)

    @staticmethod
    def _trilinear(places):
        cells = np.floor(places)[:, None] + list(product([0, 1], repeat=3))
        shares = (1 - np.abs(cells - places[:, None])).prod(2)
        columns = np.ravel_multi_index(cells.reshape(-1, 3).T.astype(int), (SIDE,) * 3, "wrap")
        rows = np.repeat(np.arange(len(places)), 8)
        return sparse.csr_array((shares.ravel(), (rows, columns)), (len(places), SIDE**3))

    def system(self, rows):
        """The (samples, cells) matrix that cuts those images' sections, and their samples."""
        return sparse.vstack([self._interpolations[it] for it in rows]), self.samples[rows].ravel()

    def to_cells(self, volume):
        padded = np.zeros((SIDE,) * 3)
        padded[self._inner] = volume / self.taper
        return np.fft.fftn(padded).ravel()

    def to_volume(self, cells):
        return np.fft.ifftn(cells.reshape((SIDE,) * 3)).real[self._inner] / self.taper


@pytest.fixture(scope="module")
def few_views():
    return FewViews()


@pytest.mark.parametrize(("method", "other"), [("fourier", "wbp"), ("wbp", "fourier")])
def test_inversion_weights_the_cells_and_back_projection_the_images(few_views, method, other):
    cut, samples = few_views.system(np.arange(16))
    overlap = np.hypot(cut.sum(0), 0.2 * 16 * few_views.mean_weight)
    expected = {
        "fourier": few_views.to_volume(cut.T @ samples / overlap),
        "wbp": few_views.to_volume(cut.T @ (samples / (cut @ overlap))),
    }
    found = spem.reconstruct(few_views.particles, method=method).map.pixels
    assert misfit(found, expected[method]) < 0.01
    assert misfit(found, expected[other]) > 0.05


def test_back_projection_of_a_tilt_series_is_scikit_images():
    angles_deg = np.outer(np.arange(0, 180, 4.0), [0, 1, 0])
    images = exact_projections(angles_deg, 40, 8.0)
    found = spem.reconstruct(as_particles(images, angles_deg, 8.0), method="wbp").map.pixels
    planes = [
        iradon(rows.T, angles_deg[:, 1], interpolation="cubic") for rows in images.swapaxes(0, 1)
    ]
    assert np.corrcoef(found.ravel(), np.stack(planes, 1).ravel())[0, 1] > 0.985


@pytest.mark.parametrize(("method", "blocks"), [("sirt", 1), ("art", 4)])
def test_sirt_corrects_the_map_once_a_pass_and_art_after_each_block(few_views, method, blocks):
    height = np.sqrt(1 - ((np.indices((3, 3, 3)) - 1) ** 2).sum(0) / 4)
    blob = height**2 * special.iv(2, 10.4 * height)  # Kaiser–Bessel, of radius and order 2

    def smooth(volume):
        return ndimage.convolve(volume, blob / blob.sum(), mode="constant")

    coefficients, order = np.zeros((BOX,) * 3), np.random.default_rng(0).permutation(16)
    for rows in 2 * np.split(order, blocks):
        cut, samples = few_views.system(rows)
        residuals = samples - cut @ few_views.to_cells(smooth(coefficients))
        weights = np.maximum(cut.sum(0), len(rows) * few_views.mean_weight)
        correction = few_views.to_volume(cut.T @ residuals / weights) * few_views.taper**2
        coefficients += 0.5 * smooth(correction)

    options = {"method": method, "blocks": 4, "iterations": 2, "relaxation": 0.5}
    found = spem.reconstruct(few_views.particles, **options).map.pixels
    assert misfit(found, smooth(coefficients)) < 0.01


# Clustering

ROWS, COLUMNS = 3, 4
POSITIONS = np.indices((ROWS, COLUMNS)).reshape(2, -1).T
LAPLACIAN = sparse.csgraph.laplacian((cdist(POSITIONS, POSITIONS) == 1).astype(float))


class Continuum:
    """Views with no gaps between them, so that each method draws its own borders."""

    def __init__(self):
        rng = np.random.default_rng(0)
        angles_deg = rng.uniform([0, 40, 0], [60, 100, 0], (300, 3))
        images = exact_projections(angles_deg, 24, 13.0)
        images = images / images.std() + rng.standard_normal(images.shape)
        self._particles = as_particles(images, angles_deg, 13.0)
        prepared = PreparedParticles(self._particles, None, DIAMETER)
        workspace = PolarWorkspace(prepared.source, msa.MAX_FREQUENCY)
        components = msa.analyse(workspace, prepared.psi_deg, prepared.origin_px, 4)
        self.points = components.coordinates.astype(float)
        self.first_map = som.flat_map(self.points, POSITIONS)

    def labels(self, method, **options):
        options |= {"rows": ROWS, "columns": COLUMNS} if "som" in method else {"classes": 12}
        common = {"diameter": DIAMETER, "components": 4, "method": method}
        return spem.cluster(self._particles, **common, **options).labels - 1

    def means(self, labels):
        return pd.DataFrame(self.points).groupby(labels).mean().to_numpy()

    def misplaced(self, labels, codes):
        """How many points are not in the class of their nearest code vector."""
        return np.count_nonzero(vq.vq(self.points, codes)[0] != labels)


@pytest.fixture(scope="module")
def continuum():
    return Continuum()


def fuzzy_codes(points, codes, m, kappa):
    """Sorzano et al., eqs. 25 and 27, one code vector at a time, until they rest."""
    codes, neighbours = codes.copy(), LAPLACIAN < 0
    for _ in range(300):
        closeness = cdist(points, codes) ** (-2 / (m - 1))
        weights = (closeness / closeness.sum(1, keepdims=True)) ** m
        for code, (own, near) in enumerate(zip(weights.T, neighbours, strict=True)):
            pulled = own @ points + kappa * codes[near].sum(0)
            codes[code] = pulled / (own.sum() + kappa * near.sum())
    return codes


def test_ward_cuts_scipys_tree(continuum):
    expected = hierarchy.fcluster(hierarchy.ward(continuum.points), 12, "maxclust")
    assert len(set(zip(continuum.labels("ward"), expected, strict=True))) == 12


def test_cmeans_leaves_every_point_nearest_to_the_mean_of_its_class(continuum):
    labels = continuum.labels("cmeans", fuzziness=2)
    assert continuum.misplaced(labels, continuum.means(labels)) == 0


def test_fuzzy_cmeans_rests_where_its_equations_do(continuum):
    crisp = continuum.labels("cmeans")
    codes = fuzzy_codes(continuum.points, continuum.means(crisp), m=2, kappa=0)
    assert continuum.misplaced(continuum.labels("fuzzy-cmeans", fuzziness=2), codes) <= 2
    assert continuum.misplaced(crisp, codes) > 10


def test_fuzzy_som_rests_where_its_equations_do(continuum):
    codes = fuzzy_codes(continuum.points, continuum.first_map, m=1.5, kappa=0.2 * 300 / 12)
    labels = continuum.labels("fuzzy-som", fuzziness=1.5, smoothness=0.2)
    assert continuum.misplaced(labels, codes) <= 2


def test_som_follows_kohonens_rule(continuum):
    codes, steps, apart = continuum.first_map.copy(), 20_000, cdist(POSITIONS, POSITIONS)
    shown = continuum.points[np.random.default_rng(0).integers(300, size=steps)]
    rates, radii = np.geomspace([0.3, 1.5], [0.01, 0.4], steps).T
    for point, rate, radius in zip(shown, rates, radii, strict=True):
        winner = cdist([point], codes).argmin()
        codes += rate * np.exp(-((apart[winner, :, None] / radius) ** 2) / 2) * (point - codes)
    assert continuum.misplaced(continuum.labels("som"), codes) <= 2


def test_kerdensom_gives_one_of_the_maps_that_annealing_its_likelihood_passes(continuum):
    points, codes, labels = continuum.points, continuum.first_map, continuum.labels("kerdensom")
    rng, variance, misplaced = np.random.default_rng(0), points.var(0).mean(), []
    rng.standard_normal(points.shape, np.float32)  # the draw that cross-validation takes
    for kappa in np.geomspace(1, 0.002, 10) * 300 / 12:
        codes = codes + 0.05 * variance**0.5 * rng.standard_normal(codes.shape, np.float32)
        for _ in range(40):  # Sorzano et al., eqs. 30, 27 and 29
            weights = special.softmax(cdist(points, codes, "sqeuclidean") / (-2 * variance), 1)
            codes = np.linalg.solve(np.diag(weights.sum(0)) + kappa * LAPLACIAN, weights.T @ points)
            scatter = (weights * cdist(points, codes, "sqeuclidean")).sum()
            variance = (scatter + kappa * np.trace(codes.T @ LAPLACIAN @ codes)) / points.size
        misplaced.append(continuum.misplaced(labels, codes))
    assert min(misplaced) <= 2


# 2D alignment


@pytest.fixture
def last_searches(monkeypatch):
    """The inputs and the result of the last search of each phase of an alignment."""
    searches, build, expect = {}, Search.__init__, Search.expect

    def recording_build(search, rings, references, shifts_px):
        build(search, rings, references, shifts_px)
        search.given = rings, references, shifts_px

    def recording_expect(search, harmonics, reference_prior, shift_prior, *rest, **options):
        step = expect(search, harmonics, reference_prior, shift_prior, *rest, **options)
        searches[search.given[0]] = *search.given, harmonics, reference_prior, shift_prior, step
        return step

    monkeypatch.setattr(Search, "__init__", recording_build)
    monkeypatch.setattr(Search, "expect", recording_expect)
    return searches.values()


@pytest.fixture(scope="module")
def faint():
    """So noisy that no one pose is certain."""
    rng = np.random.default_rng(0)
    angles_deg = np.c_[np.zeros(64), 70 * (np.arange(64) % 2), rng.uniform(0, 360, 64)]
    images = exact_projections(angles_deg, 24, 13.0)
    images = 0.5 * images / images.std() + rng.standard_normal(images.shape)
    return as_particles(images, 0 * angles_deg, 13.0)


def every_pose(rings, references, shifts_px, harmonics, reference_prior, shift_prior):
    """(n, references, shifts, angles) log posteriors, and each image as each pose aligns it."""
    turns = rings.rotation_phases(np.arange(rings.angle_count) * -360 / rings.angle_count)
    turned = rings.harmonics_to_samples(harmonics[:, None] * turns)
    aligned = rings.samples_to_harmonics(turned[:, None] * rings.shift_phases(shifts_px)[:, None])
    products = np.einsum("nsarh,krh->nksa", aligned, references.conj()).real
    return products + reference_prior[:, :, None, None] + shift_prior[:, None], aligned


@pytest.mark.parametrize("classes", [1, 2])
def test_likelihood_sums_every_pose_by_its_posterior(faint, last_searches, classes):
    if classes == 1:
        spem.align2d(faint, diameter=DIAMETER, method="likelihood")
    else:
        spem.classify2d(faint, diameter=DIAMETER, classes=classes)
    assert len(last_searches) == 4
    # Several classes begin with a phase of best matches, on purpose.
    for *inputs, step in list(last_searches)[classes > 1 :]:
        scores, aligned = every_pose(*inputs)
        # Only each image's best eight pairs of a reference and a shift are weighed.
        peaks = scores.max(3, keepdims=True)
        eighth = np.sort(peaks.reshape(len(peaks), -1))[:, -8:].min(1)[:, None, None, None]
        posterior = special.softmax(np.where(peaks >= eighth, scores, -np.inf), (1, 2, 3))
        assert np.median(posterior.max((1, 2, 3))) < 0.7
        assert step.memberships == pytest.approx(posterior.sum((2, 3)), abs=0.01)
        assert misfit(step.sums, np.einsum("nksa,nsarh->krh", posterior, aligned)) < 0.02


def test_correlation_sums_only_the_best_pose_with_no_prior_on_shifts(faint, last_searches):
    spem.align2d(faint, diameter=DIAMETER, method="correlation")
    assert len(last_searches) == 4
    for rings, references, shifts_px, harmonics, prior, _, step in last_searches:
        scores, _ = every_pose(rings, references, shifts_px, harmonics, prior, 0 * shifts_px[:, 0])
        shift, angle = np.divmod(scores.reshape(len(scores), -1).argmax(1), rings.angle_count)
        # The angle is interpolated between the samples.
        steps_off = (step.poses.psi_deg / 360 * rings.angle_count - angle + 1) % rings.angle_count
        assert np.abs(steps_off - 1).max() <= 0.5
        turned = rings.harmonics_to_samples(harmonics * rings.rotation_phases(-step.poses.psi_deg))
        aligned = rings.samples_to_harmonics(turned * rings.shift_phases(shifts_px[shift]))
        assert misfit(step.sums[0], aligned.sum(0)) < 1e-3
