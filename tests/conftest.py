import os
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import napari_spem as spem
from napari_spem.algorithms.conventions import euler_to_matrices
from napari_spem.algorithms.ctf.model import Ctf
from napari_spem.algorithms.simulate import phantoms
from napari_spem.algorithms.simulate.imaging import apply_ctf
from napari_spem.cli import main
from napari_spem.data import ORIGIN_LABELS
from napari_spem.steps.optics import ctf_columns, image_columns
from napari_spem.tables import split_optics

HAS_SCREEN = sys.platform != "linux" or bool({"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys())
if not HAS_SCREEN:
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")


def pytest_runtest_setup(item):
    if item.get_closest_marker("window") and not HAS_SCREEN:
        if os.environ.get("CI"):
            pytest.fail("CI must run the real-window tests, under xvfb-run")
        pytest.skip("a real window needs a screen; use xvfb-run -a")


@pytest.fixture(scope="session")
def klh():
    """Three simulated KLH micrographs with contaminants, 1024² at 4.4 Å."""
    return spem.simulate_micrographs(count=3, size=1024, pixel_size=4.4, snr=0.12, seed=11)


@pytest.fixture(scope="session")
def solid():
    """Two micrographs of the asymmetric particle, 768² at 5 Å."""
    return spem.simulate_micrographs(
        specimen="asymmetric", count=2, size=768, pixel_size=5, snr=0.2, seed=12
    )


@pytest.fixture(scope="session")
def three_views():
    """300 exact projections of three views, with CTF and noise; the table has the true poses."""
    rng, count, pixel_size = np.random.default_rng(0), 300, 8.0
    view = np.arange(count) % 3
    angles = np.c_[70 * view, 55 * view, rng.uniform(-180, 180, count)]
    origins, defocus = rng.normal(0, 9, (count, 2)), rng.uniform(2e4, 4e4, (count, 1, 1))
    clean = [
        phantoms.beads_to_projection(
            phantoms.asymmetric_beads() @ matrix.T - [*origin, 0], 40, pixel_size
        )
        for matrix, origin in zip(euler_to_matrices(angles), origins, strict=True)
    ]
    ctf = Ctf(defocus + 300, defocus - 300, 30, 300, 2.7, 0.1)
    images = apply_ctf(np.stack(clean), ctf, pixel_size)
    images = 0.4 * images / images.std() + rng.standard_normal(images.shape, np.float32)
    rows = pd.DataFrame(np.c_[angles[:, 2], origins], columns=["rlnAnglePsi", *ORIGIN_LABELS])
    rows = rows.assign(view=view, **ctf_columns(ctf), **image_columns(pixel_size, 40))
    return spem.Particles(images, *split_optics(rows))


@pytest.fixture(scope="session")
def unposed(three_views):
    return replace(
        three_views, table=three_views.table.drop(columns=["rlnAnglePsi", *ORIGIN_LABELS])
    )


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run `spem` in an empty folder; return its status, and its lines on standard error."""
    monkeypatch.chdir(tmp_path)

    def run(line, *files):
        verb, *options = line.split()
        capsys.readouterr()
        status = main([verb, *map(str, files), *options])
        run.output, errors = capsys.readouterr()
        return status, errors.splitlines()

    return run
