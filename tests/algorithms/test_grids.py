"""The simulator that the network learns from tells the truth."""

import numpy as np
import pytest
from scipy.spatial import KDTree

from napari_spem.algorithms.picking.ellipses import Ellipses
from napari_spem.algorithms.picking.peaks import nearest_pixels
from napari_spem.algorithms.simulate.grids.conditions import Conditions, random_conditions
from napari_spem.algorithms.simulate.grids.grid import simulate_grid
from napari_spem.algorithms.simulate.grids.imaging import random_microscope
from napari_spem.algorithms.simulate.grids.molecules import Molecule, random_molecule, render
from napari_spem.algorithms.simulate.grids.packing import pack


def test_rendering_keeps_mass_and_centre():
    rng = np.random.default_rng(0)
    beads, weights = rng.uniform(5, 25, (3, 40, 2)), np.array([[1.0], [2.0], [0.5]])
    image = render(np.concatenate([beads, beads + 100], 1), weights, 32)
    assert image.sum() == pytest.approx(40 * 3.5)
    centre = (np.indices(image.shape)[::-1] * image).sum((1, 2)) / image.sum()
    assert centre == pytest.approx((beads.mean(1) * weights).sum(0) / 3.5, abs=1e-4)


def test_outline_of_an_ellipsoid():
    surface = np.random.default_rng(0).standard_normal((300, 3))
    surface /= np.linalg.norm(surface, axis=1, keepdims=True)
    cos, sin = np.cos(np.radians(30)), np.sin(np.radians(30))
    pose = np.array([[[cos, -sin, 0], [sin, cos, 0]]])
    outline = Molecule(surface * [0.5, 0.3, 0.2]).outlines(pose)
    assert outline.axes_px[0] == pytest.approx([1, 0.6], abs=0.02)
    assert outline.angle_deg[0] == pytest.approx(30, abs=1)


@pytest.mark.parametrize("seed", range(12))
def test_molecules_are_centred_and_one_long(seed):
    beads = random_molecule(np.random.default_rng(seed)).beads[:300]
    assert np.linalg.norm(beads[:, None] - beads, axis=2).max() == pytest.approx(1, abs=0.04)
    assert np.abs(beads.mean(0)).max() < 0.06


def test_packed_discs_barely_overlap():
    discs = Ellipses(np.zeros((150, 2)), np.full((150, 2), 20.0), np.zeros(150))
    xy, placed = pack(discs, 300, 1.0, np.random.default_rng(1))
    assert placed.sum() > 120
    assert KDTree(xy[placed]).query(xy[placed], 2)[0][:, 1].min() > 15


def test_signal_to_noise_is_a_matched_filters():
    rng = np.random.default_rng(2)
    microscope, blank = random_microscope(96, 24, False, rng), np.zeros((96, 96), np.float32)
    particle = render(rng.normal(48, 1.5, (500, 2)), np.float32(0.2), 96)
    signal = np.fft.rfft2(particle) * microscope.transfer
    weights = signal / (1 + microscope.ice**2) / microscope.smoothing
    matched = np.fft.irfft2(weights * (microscope.smoothing > 0.03))
    noise, found = (
        [(microscope.image(it, blank, rng) * matched).sum() for _ in range(300)]
        for it in (blank, particle)
    )
    expected = microscope.signal_to_noise(particle)
    assert np.mean(found) / np.std(noise) == pytest.approx(expected, rel=0.12)


def test_particles_lie_where_the_truth_says():
    grid = simulate_grid(Conditions(0.5, 0.05, 60), 256, 24, np.random.default_rng(3))
    xy = grid.particles.centre_xy
    xy = xy[((xy > 20) & (xy < 236)).all(1)]
    offsets = np.indices((17, 17))[::-1] - 8
    average = sum(
        grid.pixels[y - 8 : y + 9, x - 8 : x + 9] for y, x in zip(*nearest_pixels(xy), strict=True)
    )
    weights = np.maximum(average - np.median(average), 0)
    assert np.abs((offsets * weights).sum((1, 2)) / weights.sum()).max() < 0.5


@pytest.mark.parametrize("seed", range(10))
def test_a_seed_gives_one_finite_grid(seed):
    first, second = (
        simulate_grid(random_conditions(rng), 128, 24, rng)
        for rng in map(np.random.default_rng, [seed, seed])
    )
    assert np.isfinite(first.pixels).all()
    assert np.array_equal(first.pixels, second.pixels)
