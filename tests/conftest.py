import json
import os
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from scipy.ndimage import gaussian_filter

import napari_spem as spem
from napari_spem.algorithms.conventions import euler_to_matrices, random_angles
from napari_spem.algorithms.ctf.model import Ctf
from napari_spem.algorithms.reconstruction.symmetry import angles_between, point_group
from napari_spem.algorithms.simulate import phantoms
from napari_spem.algorithms.simulate.imaging import apply_ctf
from napari_spem.cli import main
from napari_spem.data import ANGLE_LABELS, ORIGIN_LABELS
from napari_spem.jobs import execute as jobs
from napari_spem.jobs.job import Job
from napari_spem.steps.declaration import load_step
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
def with_carbon():
    """A micrograph like those of `solid`, with particles on carbon film from x = 540 on."""
    (made,) = spem.simulate_micrographs(
        specimen="asymmetric", count=1, size=768, pixel_size=5, snr=0.2, contaminants=False, seed=13
    )
    pixels = np.array(made.micrograph.pixels)
    texture = gaussian_filter(np.random.default_rng(0).standard_normal(pixels.shape), 1.5)
    pixels[:, 540:] += pixels.std() * (0.8 * texture / texture.std() - 1)[:, 540:]
    return replace(made, micrograph=replace(made.micrograph, pixels=pixels))


@pytest.fixture(scope="session")
def two_views():
    """Two crowded KLH micrographs, 1200² at 5.5 Å, and the top views of each: a lesson to learn."""
    made = spem.simulate_micrographs(
        count=2, size=1200, pixel_size=5.5, snr=0.15, contaminants=False, seed=14
    )
    tops = [it.truth.table[it.truth.table.view == "top"] for it in made]
    return made, [spem.Picks.from_columns(it, 5.5) for it in tops]


def exact_particles(beads, angles, contrast, rng, box=40, pixel_size=8.0):
    """Projections from the beads' formula, with CTF and unit noise; the table has their poses."""
    count = len(angles)
    origins, defocus = rng.normal(0, 9, (count, 2)), rng.uniform(2e4, 4e4, (count, 1, 1))
    clean = [
        phantoms.beads_to_projection(beads @ matrix.T - [*origin, 0], box, pixel_size)
        for matrix, origin in zip(euler_to_matrices(angles), origins, strict=True)
    ]
    ctf = Ctf(defocus + 300, defocus - 300, 30, 300, 2.7, 0.1)
    images = apply_ctf(np.stack(clean), ctf, pixel_size)
    images = contrast * images / images.std() + rng.standard_normal(images.shape, np.float32)
    rows = pd.DataFrame(np.c_[angles, origins], columns=ANGLE_LABELS + ORIGIN_LABELS)
    rows = rows.assign(**ctf_columns(ctf), **image_columns(pixel_size, box))
    return spem.Particles(images.astype(np.float32), *split_optics(rows))


@pytest.fixture(scope="session")
def three_views():
    rng, view = np.random.default_rng(0), np.arange(300) % 3
    angles = np.c_[70 * view, 55 * view, rng.uniform(-180, 180, len(view))]
    made = exact_particles(phantoms.asymmetric_beads(), angles, 0.4, rng)
    return replace(made, table=made.table.drop(columns=ANGLE_LABELS[:2]).assign(view=view))


class Specimen:
    """The asymmetric phantom, or smaller copies of it under a point group, seen from all sides."""

    def __init__(self, symmetry="C1", count=400, contrast=0.4, box=40):
        rng, self.group, beads = (
            np.random.default_rng(1),
            point_group(symmetry),
            phantoms.asymmetric_beads(),
        )
        if len(self.group) > 1:
            beads = np.concatenate((0.55 * beads[::3] + [45, 25, 35]) @ self.group)
        self.beads, self.map = beads, spem.Volume(phantoms.beads_to_volume(beads, box, 8.0), 8.0)
        self.posed = exact_particles(beads, random_angles(count, rng), contrast, rng, box)
        table = self.posed.table.drop(columns=ANGLE_LABELS + ORIGIN_LABELS)
        self.unposed = replace(self.posed, table=table)

    def errors(self, found):
        """Degrees and Å from the true poses, for each particle."""
        tables = self.posed.table, found.table
        matrices = (euler_to_matrices(it[ANGLE_LABELS].to_numpy(float)) for it in tables)
        true, origins = (it[ORIGIN_LABELS].to_numpy(float) for it in tables)
        return angles_between(*matrices, self.group), np.linalg.norm(true - origins, axis=1)

    def correlation(self, volume):
        return spem.compare(volume, self.map).correlation.iloc[0]


@pytest.fixture(scope="session")
def specimen():
    """Makes a `Specimen`, once for each set of arguments."""
    return cache(Specimen)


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


@pytest.fixture
def released(tmp_path):
    """Unpacks the project that version 0.3.0 wrote, with the dates that it knew its inputs by."""
    with ZipFile(Path(__file__).with_name("data") / "project_0.3.0.zip") as archive:
        archive.extractall(tmp_path)
    for name, date in json.loads((tmp_path / "dates.json").read_text()).items():
        os.utime(tmp_path / name, ns=(date, date))


@pytest.fixture
def execute():
    """Run a step from files to files with a progress callback, as its command would."""

    def execute(key, out, progress, inputs, **options):
        step = load_step(key)
        paths = {name: [Path(it)] for name, it in inputs.items()}
        return jobs.execute(Job(step, step.parameters(**options), paths, Path(out)), progress)

    return execute
