from pathlib import Path

import numpy as np
import pytest

from napari_spem.algorithms.conventions import euler_to_matrices, random_angles
from napari_spem.algorithms.ctf.model import Ctf, electron_wavelength
from napari_spem.algorithms.reconstruction.projector import Projector
from napari_spem.algorithms.simulate import phantoms
from napari_spem.algorithms.simulate.imaging import apply_ctf, form_images

RELION = np.load(Path(__file__).parents[1] / "data/relion.npz")


def correlations(first, second):
    return [np.corrcoef(a.ravel(), b.ravel())[0, 1] for a, b in zip(first, second, strict=True)]


def test_poses_and_ctf_match_relion_project():
    poses = RELION["poses"]
    projector = Projector.of(phantoms.beads_to_volume(phantoms.asymmetric_beads(), 48, 7))
    images = projector.project(euler_to_matrices(poses[:, :3]), poses[:, 3:5] / 7, 48)
    assert min(correlations(images, RELION["projections"])) > 0.9995
    u, v, angle, phase = poses[:, 5:].T[:, :, None, None]
    passed = apply_ctf(images, Ctf(u, v, angle, 200, 2.7, 0.1, phase), 7)
    assert min(correlations(passed, RELION["with_ctf"])) > 0.999


@pytest.mark.parametrize(("map_box", "box", "pixel_size"), [(48, 48, 7), (49, 67, 5), (48, 32, 10)])
def test_projections_equal_the_integral_through_gaussian_beads(map_box, box, pixel_size):
    beads, rng = phantoms.asymmetric_beads(), np.random.default_rng(box)
    matrices, origins = euler_to_matrices(random_angles(4, rng)), rng.normal(0, 8, (4, 2))
    projector = Projector.of(phantoms.beads_to_volume(beads, map_box, 7))
    images = 7 * projector.project(matrices, origins / pixel_size, box, 7 / pixel_size)
    for image, matrix, origin in zip(images, matrices, origins, strict=True):
        exact = phantoms.beads_to_projection(beads @ matrix.T - [*origin, 0], box, pixel_size)
        assert np.abs(image - exact).max() < 0.02 * exact.max()


def test_wavelength_at_300_kv():
    assert electron_wavelength(300) == pytest.approx(0.019687, abs=1e-6)


def test_only_the_noise_before_the_ctf_has_rings():
    ctf, rng = Ctf(20000, 20000, 0, 300, 2.7, 0.1), np.random.default_rng(0)
    noise = form_images(np.zeros((40, 128, 128), np.float32), ctf, 4.0, 3.0, rng)
    power = (np.abs(np.fft.rfft2(noise)) ** 2).mean(0)
    transfer = ctf.evaluate(np.fft.rfftfreq(128, 4.0), np.fft.fftfreq(128, 4.0)[:, None])
    slope, floor = np.polyfit(transfer.ravel() ** 2, power.ravel(), 1)
    assert slope / floor == pytest.approx(3.0, rel=0.05)
    assert noise.var() == pytest.approx(1, rel=0.02)
