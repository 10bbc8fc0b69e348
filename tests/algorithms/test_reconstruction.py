from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from napari_spem.algorithms.assignment.directions import Directions
from napari_spem.algorithms.conventions import euler_to_matrices, matrices_to_euler, random_angles
from napari_spem.algorithms.fourier import soft_disc, zoom_about_centre
from napari_spem.algorithms.maps import resolution
from napari_spem.algorithms.maps.shells import Shells
from napari_spem.algorithms.reconstruction.backprojector import BackProjector, Terms
from napari_spem.algorithms.reconstruction.direct import invert
from napari_spem.algorithms.reconstruction.fourier_samples import FourierSamples
from napari_spem.algorithms.reconstruction.projector import Projector
from napari_spem.algorithms.reconstruction.symmetry import point_group
from napari_spem.algorithms.simulate import phantoms
from napari_spem.runtime.parallel import limit_threads

RELION = np.load(Path(__file__).parents[1] / "data/relion.npz")
BEADS = phantoms.asymmetric_beads()


def rotations(count, seed=0):
    return euler_to_matrices(random_angles(count, np.random.default_rng(seed)))


def error_beyond_the_first_shells(volume, truth):
    """Near the origin the samples are too sparse for any gridding, RELION's too."""
    shells = Shells(len(truth))
    error, whole = (shells.spectrum(it) for it in (volume - truth, truth))
    return np.sqrt(
        shells.products(error, error)[3:].sum() / shells.products(whole, whole)[3:].sum()
    )


def back_project(fourier_samples, matrices, values):
    sums = BackProjector(fourier_samples)
    sums.add([Terms(matrices, values, np.ones(values.shape, np.float32))])
    return sums


@pytest.mark.parametrize("box", [16, 21, 26, 170])
def test_back_projection_is_the_adjoint_of_projection(box):
    rng, fourier_samples = np.random.default_rng(box), FourierSamples(box)
    matrices, origins = np.r_[[np.eye(3)], rotations(5, box)], rng.normal(0, 2, (6, 2))
    volume = rng.standard_normal((box,) * 3, np.float32)
    projections = Projector.of(volume).project(matrices, origins, box)
    images = projections + rng.normal(0, projections.std(), projections.shape).astype("f4")
    sums = back_project(
        fourier_samples, matrices, fourier_samples.images_to_samples(images, origins)
    )
    smeared = sums.volume() * sums.grid.side**3 / box**2
    assert (smeared * volume).sum(dtype=float) == pytest.approx(
        (projections * images).sum(), rel=1e-4
    )


def test_slopes_equal_finite_differences():
    projector, k = Projector.of(phantoms.beads_to_volume(BEADS, 32, 10)), FourierSamples(32, 8).k
    matrices, slopes = rotations(3), np.empty((3, 6, len(k)), np.complex64)
    projector.sections_with_slopes(matrices, k, np.ones((3, len(k))), slopes)
    assert slopes[:, 0] == pytest.approx(projector.sections(matrices, k), abs=1e-2)
    for axis, turn in enumerate(Rotation.from_rotvec(1e-3 * np.eye(3)).as_matrix(), 1):
        change = projector.sections(matrices @ turn.T, k) - projector.sections(matrices @ turn, k)
        assert np.linalg.norm(change / 2e-3 - slopes[:, axis]) < 0.05 * np.linalg.norm(
            slopes[:, axis]
        )


@pytest.mark.parametrize(("box", "radius"), [(40, 20), (41, 21), (40, 12)])
def test_inversion_of_exact_projections_gives_the_density_in_its_own_units(box, radius):
    matrices, fourier_samples = rotations(600), FourierSamples(box, radius)
    images = np.stack([phantoms.beads_to_projection(BEADS @ it.T, box, 8) / 8 for it in matrices])
    sums = back_project(
        fourier_samples, matrices, fourier_samples.images_to_samples(images, np.zeros((600, 2)))
    )
    volume = invert(sums, point_group("C1"))
    truth = phantoms.beads_to_volume(BEADS, len(volume), 8 * box / len(volume))
    assert error_beyond_the_first_shells(volume, truth) < 0.05


def test_sums_do_not_depend_on_the_number_of_threads():
    fourier_samples, volumes = FourierSamples(48), []
    values = (
        np.random.default_rng(0).standard_normal((300, 2 * len(fourier_samples)), "f4").view("c8")
    )
    for threads in 1, 4:
        with limit_threads(threads):
            volumes.append(back_project(fourier_samples, rotations(300), values).volume())
    assert np.array_equal(*volumes)


@pytest.mark.parametrize("name", ["C5", "D3", "T", "O", "I", "I1", "I2", "I3", "I4"])
def test_point_groups_are_relions(name):
    apart = np.abs(point_group(name)[:, None] - RELION[name]).max((2, 3))
    assert apart.shape[0] == apart.shape[1]
    assert apart.min(0).max() < 1e-4


@pytest.mark.parametrize("name", ["C2", "D3", "I"])
def test_symmetry_fills_in_the_views_that_are_missing(name):
    group, fourier_samples, matrices = point_group(name), FourierSamples(32), rotations(3000)
    # Only those that look from within one asymmetric unit.
    matrices = matrices[(matrices[:, 2] @ (group @ [0.3, 0.1, 0.9]).T).argmax(1) == 0]
    truth = phantoms.beads_to_volume(np.concatenate(0.9 * BEADS[:4] @ group), 32, 10)
    values = Projector.of(truth).sections(matrices, fourier_samples.k)
    volume = invert(back_project(fourier_samples, matrices, values), group)
    assert error_beyond_the_first_shells(volume, truth) < 0.06


@pytest.mark.parametrize("name", ["C1", "C2", "C7", "D2", "D5", "T", "O", "I"])
def test_the_views_of_one_unit_and_their_mates_cover_the_sphere(name):
    group, grid = point_group(name), Directions(8)
    views = grid.unique_under(group)
    axes = euler_to_matrices(np.c_[views, 0 * views[:, 0]])[:, 2] @ group
    nearest = (rotations(2000)[:, 2] @ axes.reshape(-1, 3).T).max(1)
    assert np.degrees(np.arccos(nearest.min())) < 6.5
    assert len(views) * len(group) < 2 * len(grid.angles_deg)


def test_euler_angles_round_trip_even_at_the_poles():
    matrices = np.r_[rotations(50), euler_to_matrices(np.array([[30, 0, 40], [10, 180, -70.0]]))]
    assert euler_to_matrices(matrices_to_euler(matrices)) == pytest.approx(matrices, abs=1e-6)


@pytest.mark.parametrize(
    ("old", "voxel", "new"), [(64, 5, 40), (33, 10, 41), (50, 8, 40), (36, 9, 60)]
)
def test_a_resampled_map_equals_the_phantom_on_the_new_grid(old, voxel, new):
    zoomed = zoom_about_centre(phantoms.beads_to_volume(BEADS, old, voxel), voxel / 8, new)
    assert zoomed == pytest.approx(phantoms.beads_to_volume(BEADS, new, 8), abs=0.01)


def test_the_fsc_is_the_signals_share_of_the_power():
    signal, *noise = np.random.default_rng(0).standard_normal((3, 48, 48, 48))
    fsc = Shells(48).correlation(signal + 2 * noise[0], signal + 2 * noise[1])
    assert fsc[10:].mean() == pytest.approx(1 / 5, abs=0.01)


def test_the_correction_removes_what_a_hard_mask_adds_to_the_fsc():
    shells, rng = Shells(48), np.random.default_rng(0)
    signal, *noise = rng.standard_normal((3, 48, 48, 48))
    signal = 30 * shells.filtered(signal, shells.low_pass(7))
    halves = tuple(signal + 0.3 * it for it in noise)
    curves = resolution.half_map_curves(shells, halves, soft_disc(48, 14, 15, 3))
    assert curves.unmasked[14:].mean() < 0.03 and curves.masked[14:].mean() > 0.3
    assert curves.radius < 15


def test_the_b_factor_is_the_one_that_dulled_the_map():
    shells = Shells(64)
    atoms = np.random.default_rng(0).standard_normal((64,) * 3)
    dulled = shells.filtered(atoms, np.exp(-120 / 4 * (np.arange(32) / (64 * 1.5)) ** 2))
    curves = resolution.Curves(*np.ones((4, 32)))
    assert resolution.fit_b_factor(shells, dulled, curves, 1.5) == pytest.approx(-120, abs=4)
    assert resolution.sharpen(shells, dulled, curves, -120, 1.5) == pytest.approx(
        shells.filtered(atoms, shells.low_pass(32)), abs=1e-3
    )
