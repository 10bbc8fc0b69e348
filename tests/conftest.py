import os
import sys

import pytest

import napari_spem as spem
from napari_spem.cli import main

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
