"""What every benchmark shares: timing a process or a call, and printing a table."""

import os
import shutil
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter

SPEM = str(Path(sys.executable).with_name("spem"))
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")


@dataclass(frozen=True)
class Cost:
    wall_s: float
    cpu_s: float
    peak_mb: float


@contextmanager
def scratch_folder() -> Iterator[None]:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        yield


def run(*command: str, one_thread: bool = True) -> Cost:
    """The cost of a whole process, start-up included, that writes to a fresh `out`."""
    shutil.rmtree("out", ignore_errors=True)
    environment = os.environ | (_ONE_THREAD if one_thread else {})
    with tempfile.TemporaryFile() as log:
        start = perf_counter()
        process = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            log.seek(0)
            raise RuntimeError(f"{' '.join(command)}: {log.read().decode()[-500:]}")
    return Cost(perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def spem(line: str, one_thread: bool = True) -> Cost:
    threads = ["--threads", "1"] if one_thread else []
    return run(SPEM, *line.split(), *threads, one_thread=one_thread)


def best_seconds(call: Callable[[], object], repeats: int = 3) -> float:
    return min(timeit.repeat(call, number=1, repeat=repeats))


def repeat_files(source: str, target: str, count: int) -> None:
    """Fill the folder `target` with `count` hard links to the files of `source`, in turn."""
    files = sorted(Path(source).iterdir())
    Path(target).mkdir()
    for index in range(count):
        Path(target, f"{index:04d}{files[0].suffix}").hardlink_to(files[index % len(files)])


def table(*headings: str) -> None:
    print()
    row(*headings)
    row(*["---"] * len(headings))


def row(*cells: object) -> None:
    texts = (f"{cell:.3g}" if isinstance(cell, float) and cell < 1000 else cell for cell in cells)
    print("| " + " | ".join(f"{t:,.0f}" if isinstance(t, float) else str(t) for t in texts) + " |")
