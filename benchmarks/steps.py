"""Every step and method as a function, a widget and a command, beside its peer.

xvfb-run -a python benchmarks/steps.py [small] [large] [STEP ...]
"""

import os
import shutil
import sys
from pathlib import Path
from time import perf_counter
from typing import Any

import napari
from cases import CASES, IMAGE, LIST, MAP, PICKS, POSED, SIZES, UNPOSED, Case
from measure import row, run, scratch_folder, spem, table, take_particles
from viewer import seconds

import napari_spem
from napari_spem.batch.sources import find_micrographs
from napari_spem.plugin.images import remember
from napari_spem.plugin.picks.layers import PickLayers

FUNCTIONS = {"ctf": "estimate_ctf", "correct": "correct_ctf", "initial-model": "initial_model"}
TAKE_PICKS, TAKE_A_MAP = ("segment", "extract"), ("assign", "refine")


def with_its_ctf() -> napari_spem.Micrograph:
    return find_micrographs([Path(LIST)])[0].read()


def as_function(case: Case) -> float:
    start, given = perf_counter(), [with_its_ctf() if case.given == LIST else case.given]
    given += [napari_spem.read_picks(PICKS)] * (case.verb in TAKE_PICKS) + [MAP] * (
        case.verb in TAKE_A_MAP
    )
    getattr(napari_spem, FUNCTIONS.get(case.verb, case.verb))(*given, **case.options)
    return perf_counter() - start


def as_widget(case: Case, viewer: Any) -> float:
    """From the click until the result is on screen. Ellipses follow in the background."""
    viewer.layers.clear()
    viewer.dims.ndisplay = 2
    dock, widget = viewer.window.add_plugin_dock_widget("napari-spem", case.widget)
    if case.verb == "denoise":
        widget.live.setChecked(False)
    if case.given in (IMAGE, LIST):
        remember(viewer.open(IMAGE, plugin="napari-spem")[0], with_its_ctf().metadata)
    else:
        widget.file.value = case.given
    for path in [PICKS] * (case.verb in TAKE_PICKS) + [MAP] * (case.verb in TAKE_A_MAP):
        viewer.open(path, plugin="napari-spem")
    widget.form.set_values(**case.options)
    failures: list[str] = []
    widget.task.failed.connect(failures.append)
    seconds(lambda: None, lambda: any(getattr(it, "busy", False) for it in _picks_in(viewer)))
    waited = seconds(widget.start, lambda: widget.task.busy)
    dock.hide()
    if failures or waited < 0.01:
        raise RuntimeError(f"{case.name}: {failures or widget.status.text()}")
    return waited


def _picks_in(viewer: Any) -> list[Any]:
    return [PickLayers.of(viewer, layer) for layer in viewer.layers]


def command_line(case: Case) -> str:
    flags = [f"--{name.replace('_', '-')} {value}" for name, value in case.options.items()]
    flags += [f"--picks {PICKS}"] * (case.verb in TAKE_PICKS) + [f"--reference {MAP}"] * (
        case.verb in TAKE_A_MAP
    )
    return f"{case.verb} {case.given} {' '.join(flags)} --out out"


def measure_size(size: str, cases: list[Case], viewer: Any) -> None:
    side, count = SIZES[size]
    made = "simulate --specimen asymmetric --seed 2027"
    if any(case.given in (IMAGE, LIST) for case in cases):
        spem(f"{made} --size {side} --pixel-size 1.1 --snr 0.02 --count 1 --out image", False)
        shutil.copy(PICKS, IMAGE.replace(".mrc", ".star"))  # where RELION looks
    spem(f"{made} --kind particles --snr 0.1 --count {count} --out stack", False)
    take_particles(POSED, UNPOSED)
    headings = ["Function s", "Widget s", "Command s", "MB", "Peer", "Its s", "Its MB", "Ratio"]
    table(f"{side:,}² or {count:,} particles", *headings)
    peers: dict[tuple[str, ...], Any] = {}
    for case in cases:
        ours, beside = spem(command_line(case), one_thread=False), [""] * 4
        if command := case.peer_command:
            theirs = peers[command] = peers.get(command) or run(*command, one_thread=False)
            beside = [case.peer, theirs.wall_s, theirs.peak_mb, theirs.wall_s / ours.wall_s]
        row(
            case.name,
            as_function(case),
            as_widget(case, viewer),
            ours.wall_s,
            ours.peak_mb,
            *beside,
        )
        sys.stdout.flush()


def first_calls() -> None:
    """With nothing compiled yet."""
    table("After a fresh install", "First s", "Second s")
    spem("simulate --size 4096 --pixel-size 1.5 --count 1 --out first", False)
    spem("simulate --kind particles --count 200 --out few", False)
    lines = ["pick first/micrographs --diameter 350", "reconstruct few/particles.star"]
    for number, line in enumerate(lines):
        os.environ["NUMBA_CACHE_DIR"] = f"cache{number}"
        row(line.split()[0], *(spem(f"{line} --out out", False).wall_s for _ in range(2)))
    del os.environ["NUMBA_CACHE_DIR"]


if __name__ == "__main__":
    verbs = set(sys.argv[1:]) - set(SIZES)
    chosen = [case for case in CASES if case.verb in verbs or not verbs]
    window = napari.Viewer()
    window.window.resize(1366, 768)
    for name in [it for it in SIZES if it in sys.argv] or SIZES:
        with scratch_folder():
            measure_size(name, chosen, window)
            window.layers.clear()
    if not sys.argv[1:] or "small" in sys.argv:
        with scratch_folder():
            first_calls()
    window.close()
