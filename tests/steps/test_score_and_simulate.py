import numpy as np
import pytest

import napari_spem as spem
from napari_spem.algorithms.conventions import euler_to_matrices
from napari_spem.algorithms.ctf.model import Ctf
from napari_spem.algorithms.simulate import phantoms
from napari_spem.algorithms.simulate.imaging import apply_ctf
from napari_spem.algorithms.simulate.specimen import Specimen
from napari_spem.data import ANGLE_LABELS, ORIGIN_LABELS


def picks(x, views):
    return spem.Picks.from_columns({"x": x, "y": [0] * len(x), "view": views}, 2.0)


def test_scores_worked_by_hand():
    reference = picks([0, 100, 200, 300, 400], ["top", "top", "side", "side", "ambiguous"])
    found = picks([3, 4, 105, 201, 401, 900], ["top", "top", "side", "side", "top", "side"])
    scores = spem.score(found, reference, diameter=80)
    assert scores.loc["all", ["reference", "picked", "recall", "precision"]].tolist() == [
        4,
        5,
        0.75,
        0.6,
    ]
    assert scores.f1["all"] == pytest.approx(2 / 3)
    assert scores.view_accuracy["all"] == pytest.approx(2 / 3)
    assert scores.centre_error["all"] == 6
    assert scores.recall[["top", "side"]].tolist() == [1, 0.5]
    assert scores.precision[["top", "side"]].tolist() == pytest.approx([0.5, 2 / 3])


def test_no_picks_score_zero():
    scores = spem.score(picks([], []), picks([5], ["top"]), diameter=80)
    assert scores.loc["all", ["recall", "f1"]].tolist() == [0, 0]


def test_particles_are_their_stated_pose_and_ctf_at_the_stated_snr():
    particles = spem.simulate_particles(specimen="asymmetric", count=150, snr=0.5, seed=3)
    table = particles.table
    matrices = euler_to_matrices(table[ANGLE_LABELS].to_numpy(copy=True))
    clean = np.stack([
        phantoms.beads_to_projection(phantoms.asymmetric_beads() @ matrix.T - [*origin, 0], 64, 5.0)
        for matrix, origin in zip(matrices, table[ORIGIN_LABELS].to_numpy(), strict=True)
    ])  # fmt: skip
    defoci = table[["rlnDefocusU", "rlnDefocusV", "rlnDefocusAngle"]].to_numpy().T[:, :, None, None]
    clean = apply_ctf(clean, Ctf(*defoci, 120, 2.0, 0.1, 0, 300), 5.0)
    signal = clean * np.vdot(clean, particles.images) / np.vdot(clean, clean)
    within = (
        np.hypot(*(np.indices((64, 64)) - 32)) * 5
        <= Specimen(phantoms.beads_to_volume(phantoms.asymmetric_beads(), 64, 5), 5).radius
    )
    assert (particles.images - signal).var() == pytest.approx(1, rel=0.02)
    assert signal[:, within].var(1).mean() == pytest.approx(0.5, rel=0.2)


def test_own_map_lands_dark_on_its_true_coordinates(tmp_path):
    spem.write_image(
        tmp_path / "a.map", spem.Volume(phantoms.beads_to_volume(np.zeros((1, 3)), 33, 4)[1:-1], 4)
    )
    (made,) = spem.simulate_micrographs(
        map=tmp_path / "a.map",
        count=1,
        size=256,
        pixel_size=3,
        snr=1e5,
        defocus=5000,
        contaminants=False,
    )
    found = spem.pick(made.micrograph, diameter=60, method="blob")
    assert len(made.truth) > 10
    assert spem.score(found, made.truth, diameter=60).centre_error["all"] < 0.5


def test_seed_decides_the_images():
    first, again, other = (spem.simulate_particles(count=3, seed=seed).images for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
