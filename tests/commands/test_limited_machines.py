"""Machines with few open files, little memory, a code page, or no folder to write to."""

import gzip
import io
import os
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import PIL.Image
import psutil
import pytest

import napari_spem as spem
from napari_spem.cli import _COMMANDS, start

PACKAGE = Path(spem.__file__).parent
IMAGE = np.arange(64, dtype=np.float32).reshape(8, 8)


def python(script, **environment):
    line = [sys.executable, "-c", script]
    return subprocess.run(line, env=os.environ | environment, capture_output=True, encoding="utf-8")


@pytest.mark.parametrize("writable", [True, False])
def test_a_kernel_is_cached_if_it_can_be_and_runs_anyway(tmp_path, writable):
    (tmp_path / "loops.py").write_bytes(
        b"from napari_spem.runtime.compiled import kernel\n"
        b"@kernel()\ndef twice(x):\n    return 2 * x\n"
    )
    home = tmp_path / "home"
    (tmp_path / "__pycache__").touch()  # a file in place of a folder stops even root
    home.mkdir() if writable else home.touch()
    done = python(
        f"import sys; sys.path.append({str(tmp_path)!r}); import loops; print(loops.twice(21))",
        **dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(home)),
    )
    assert (done.stdout, done.stderr) == ("42\n", "")
    assert len(list(tmp_path.rglob("*.nbi"))) == writable


def test_no_kernel_asks_numba_for_a_cache_itself():
    asking = [it.name for it in PACKAGE.rglob("*.py") if b"cache=True" in it.read_bytes()]
    assert asking == ["compiled.py"]


@pytest.mark.skipif(sys.platform == "win32", reason="it counts descriptors")
def test_particles_in_files_of_their_own_hold_none_open(run):
    for at in range(40):
        spem.write_image(f"{at}.mrc", spem.Micrograph(IMAGE + at, 2))
    rows = "".join(f"1@{at}.mrc\n" for at in range(40))
    Path("a.star").write_text(f"data_\nloop_\n_rlnImageName\n{rows}", "utf-8")
    before = psutil.Process().num_fds()
    images = spem.read_particles("a.star").images
    each = [images[at] for at in range(40)]
    assert psutil.Process().num_fds() < before + 10
    assert np.array_equal(each, IMAGE + np.arange(40)[:, None, None])
    assert np.array_equal(images, each)


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """Runs the installed command with streams in an encoding; gives its status and both texts."""
    monkeypatch.chdir(tmp_path)
    for name in "gc.freeze", "gc.set_threshold":
        monkeypatch.setattr(name, lambda *_: None)

    def installed(encoding, *words):
        streams = [io.TextIOWrapper(io.BytesIO(), encoding, write_through=True) for _ in range(2)]
        with monkeypatch.context() as patch:
            patch.setattr(sys, "argv", ["spem", *words])
            patch.setattr(sys, "stdout", streams[0])
            patch.setattr(sys, "stderr", streams[1])
            status = start()
        return status, *(it.buffer.getvalue().decode(encoding) for it in streams)

    return installed


@pytest.mark.filterwarnings("ignore:Cyclopts application invoked without tokens")
def test_all_help_can_be_written_in_ascii(installed):
    for words in [], *([verb] for verb in _COMMANDS):
        status, text, _ = installed("ascii", *words, "--help")
        assert status == 0 and "Usage" in text
        assert "\\u" not in text and "\\x" not in text


@pytest.mark.parametrize(
    ("encoding", "result", "missing"),
    [
        ("utf-8", "8 × 8, 2 Å", "雪.mrc"),
        ("cp1252", "8 × 8, 2 Å", "\\u96ea.mrc"),
        ("cp932", "8 × 8, 2 A", "雪.mrc"),
        ("ascii", "8 x 8, 2 A", "\\u96ea.mrc"),
    ],
)
def test_results_and_errors_keep_what_the_encoding_has(installed, encoding, result, missing):
    spem.write_image("a.mrc", spem.Micrograph(IMAGE, 2))
    status, output, errors = installed(encoding, "info", "a.mrc", "雪.mrc")
    assert (status, output.strip()) == (1, f"a.mrc: micrograph, {result} a pixel")
    assert errors.startswith(f"spem: {missing}: ")


def write_zeros(name, side, pieces):
    """A compressed micrograph, with that many pieces of 16 MiB."""
    spem.write_image("small.mrc", spem.Micrograph(IMAGE, None))
    header = struct.pack("<2i", side, side) + Path("small.mrc").read_bytes()[8:1024]
    Path(name).write_bytes(gzip.compress(header) + gzip.compress(bytes(2**24)) * pieces)


def test_info_does_not_unpack_a_huge_image(run):
    write_zeros("huge.mrc.gz", 44_000, 0)
    assert run("info", "huge.mrc.gz") == (0, [])
    assert "44000 × 44000" in run.output


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits the address space")
def test_running_out_of_memory_while_unpacking_is_one_line(run):
    write_zeros("large.mrc.gz", 2**14, 64)
    PIL.Image.new("1", (9000, 9000)).save("large.png")
    done = python(
        "import psutil, resource, napari_spem.cli.files; from napari_spem.cli import main\n"
        "limit = psutil.Process().memory_info().vms + 2**27\n"
        "resource.setrlimit(resource.RLIMIT_AS, (limit, limit))\n"
        "main(['info', 'large.mrc.gz', 'large.png', 'small.mrc'])\n"
        "main(['convert', 'large.mrc.gz', 'out.mrc'])"
    )
    lines = [it.removeprefix("spem: ").split(": ") for it in done.stderr.splitlines()]
    assert [(Path(file).name, why) for file, why in lines] == [
        (name, "there is not enough memory to unpack it")
        for name in ("large.mrc.gz", "large.png", "large.mrc.gz")
    ]
    assert done.stdout.startswith("small.mrc: micrograph")
