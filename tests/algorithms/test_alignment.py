import numpy as np
import pytest
from scipy.special import softmax

from napari_spem.algorithms.alignment.reference_frame import to_image_frame
from napari_spem.algorithms.alignment.rings import Rings
from napari_spem.algorithms.alignment.search import Search, shift_grid
from napari_spem.algorithms.clustering.cmeans import cmeans
from napari_spem.algorithms.conventions import euler_to_matrices
from napari_spem.algorithms.fourier import soft_disc
from napari_spem.algorithms.simulate import phantoms

PIXEL = 9.0


def view(box, tilt, psi=0.0, origin_px=(0, 0)):
    """The phantom's exact projection under RELION's pose."""
    beads = phantoms.asymmetric_beads() @ euler_to_matrices(np.array([[0, tilt, psi]]))[0].T
    return (
        phantoms.beads_to_projection(beads - [*np.multiply(origin_px, PIXEL), 0], box, PIXEL) / 100
    )


@pytest.mark.parametrize("box", [40, 41])
def test_ring_samples_equal_the_direct_fourier_sum(box):
    rings, image = Rings(box), np.random.default_rng(box).standard_normal((box, box), np.float32)
    y, x = np.indices(image.shape).reshape(2, -1) - box // 2
    waves = np.exp(-2j * np.pi * (rings.kx[..., None] * x + rings.ky[..., None] * y))
    assert (
        np.abs(rings.images_to_samples(image[None])[0] - waves @ image.ravel()).max() < 0.01 * box
    )


@pytest.mark.parametrize("box", [40, 41])
def test_harmonics_keep_inner_products_and_invert(box):
    rings, images = Rings(box), np.stack([view(box, 0), view(box, 70)])
    first, second = harmonics = rings.images_to_harmonics(images)
    assert np.vdot(first, second).real == pytest.approx(np.vdot(*images), rel=0.02)
    inner = np.s_[:, 8:-8, 8:-8]
    assert np.abs(rings.harmonics_to_images(harmonics) - images)[inner].max() < 0.03 * images.max()


@pytest.mark.parametrize("box", [40, 41])
def test_search_recovers_relion_poses_and_sums_them_in_the_reference_frame(box):
    rng, rings, origins = np.random.default_rng(box), Rings(box), shift_grid(3)
    classes, psi, origin = rng.integers(0, 2, 30), rng.uniform(0, 360, 30), rng.choice(origins, 30)
    origin = to_image_frame(origin, psi)
    images = np.stack(
        [view(box, 70 * k, *pose) for k, *pose in zip(classes, psi, origin, strict=True)]
    )
    references = rings.images_to_harmonics(np.stack([view(box, 0), view(box, 70)]))
    prior, flat = -(np.abs(references) ** 2).sum((1, 2)) / 2, np.zeros(len(origins))

    step = Search(rings, references, origins).expect(rings.images_to_harmonics(images), prior, flat)

    assert step.poses.reference.tolist() == classes.tolist()
    assert step.poses.origin_px == pytest.approx(origin, abs=0.05)
    assert np.abs((step.poses.psi_deg - psi + 180) % 360 - 180).max() < 0.5
    counts = step.memberships.sum(0)
    assert counts == pytest.approx(np.bincount(classes), abs=0.1)
    error = step.sums / counts[:, None, None] - references
    assert np.linalg.norm(error) < 0.05 * np.linalg.norm(references)


def test_the_posterior_is_that_of_gaussian_noise_on_the_pixels():
    rng, rings, shifts = np.random.default_rng(0), Rings(48, 0.25), shift_grid(1)
    psi = np.arange(rings.angle_count) * 360 / rings.angle_count
    models = np.array(
        [
            [view(48, tilt, at, to_image_frame(shift[None], at)[0]) for at in psi]
            for tilt in (0, 70)
            for shift in shifts
        ]
    ).reshape(2, len(shifts), len(psi), -1)
    sigma, shift_prior = np.linalg.norm(models[0, 0, 0]) / 6, -(shifts**2).sum(1) / 2
    # The rings' sum is exact only for what lies well inside the box.
    noise = rng.standard_normal((20, 48, 48), np.float32) * soft_disc(48, 14, 16)
    images = view(48, 35) + sigma * noise
    distances = np.array([((models - image.ravel()) ** 2).sum(3) for image in images])
    posterior = softmax(shift_prior[:, None] - distances / (2 * sigma**2), (1, 2, 3))

    references = rings.images_to_harmonics(np.stack([view(48, 0), view(48, 70)]))
    prior = -(np.abs(references) ** 2).sum((1, 2)) / (2 * sigma**2)
    step = Search(rings, references, shifts).expect(
        rings.images_to_harmonics(images / sigma**2), prior, shift_prior, kept_cells=14
    )

    assert step.memberships == pytest.approx(posterior.sum((2, 3)), abs=0.03)
    squared_shift = posterior.sum((0, 1, 3)) @ (shifts**2).sum(1)
    assert step.squared_shift_px == pytest.approx(squared_shift, rel=0.01)


def test_cmeans_finds_separate_clouds():
    rng, true_centres = np.random.default_rng(0), np.array([[0, 0], [0, 9], [9, 0], [9, 9]])
    points = np.repeat(true_centres, 50, 0) + rng.standard_normal((200, 2))
    centres, labels = cmeans(points, 4, rng)
    assert np.abs(centres[labels] - np.repeat(true_centres, 50, 0)).max() < 0.5
