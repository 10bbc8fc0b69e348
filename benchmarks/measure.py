"""What every benchmark shares: timing a process or a call, and printing a table."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from pathlib import Path

from napari_spem.io.star import read_star, write_star

SPEM = str(Path(sys.executable).with_name("spem"))
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")
_GO_BETWEEN = """
import resource, subprocess, sys, threading, time
start = time.perf_counter()
process = subprocess.Popen(sys.argv[2:], stdout=sys.stderr)
limit = threading.Timer(float(sys.argv[1]), process.kill)  # `wait(timeout)` polls, so it is late
limit.start()
status = process.wait()
limit.cancel()
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(wall := time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
sys.exit(status if wall < limit.interval else 0)
"""


@dataclass(frozen=True)
class Cost:
    wall_s: float
    cpu_s: float
    peak_mb: float


@contextmanager
def scratch_folder() -> Iterator[None]:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        yield


def run(*command: str, one_thread: bool = True, limit_s: float = 86_400) -> Cost:
    """The cost of a whole process, start-up included, that writes to a fresh `out`."""
    shutil.rmtree("out", ignore_errors=True)
    environment = os.environ | (_ONE_THREAD if one_thread else {})
    # Linux starts a process's peak memory at its parent's, so a go-between measures it.
    done = subprocess.run(
        [sys.executable, "-S", "-c", _GO_BETWEEN, str(limit_s), *command],
        env=environment,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise RuntimeError(f"{' '.join(command)}: {done.stderr[-500:]}")
    return Cost(*map(float, done.stdout.split()))


def spem(line: str, one_thread: bool = True) -> Cost:
    threads = ["--threads", "1"] if one_thread else []
    return run(SPEM, *line.split(), *threads, one_thread=one_thread)


def repeat_files(source: str, target: str, count: int) -> None:
    """Fill the folder `target` with `count` hard links to the files of `source`, in turn."""
    files = sorted(Path(source).iterdir())
    Path(target).mkdir()
    for index in range(count):
        Path(target, f"{index:04d}{files[0].suffix}").hardlink_to(files[index % len(files)])


def take_particles(source: str, target: str, count: int | None = None, posed: bool = False) -> int:
    """Copy the first rows of a particles file, by default without their poses. Return the box."""
    blocks = read_star(Path(source))
    rows = blocks["particles"][:count]
    blocks["particles"] = rows if posed else rows.filter(regex="^(?!rlnAngle|rlnOrigin)")
    write_star(Path(target), blocks)
    return int(blocks["optics"].rlnImageSize[0])


def table(*headings: str) -> None:
    print()
    row(*headings)
    row(*["---"] * len(headings))


def row(*cells: object) -> None:
    print("| " + " | ".join(map(_as_text, cells)) + " |", flush=True)


def _as_text(cell: object) -> str:
    if not isinstance(cell, float):
        return str(cell)
    return f"{cell:.3g}" if cell < 999 else f"{cell:,.0f}"
