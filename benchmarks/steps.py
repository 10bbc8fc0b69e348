"""Every step and method as a function, a widget and a command, beside its peer.

xvfb-run -a uv run --with scikit-learn benchmarks/steps.py [small] [large] [STEP ...]
"""

import os
import shutil
import sys
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

import napari
from cases import (
    IMAGE,
    LIST,
    MAP,
    PICKS,
    POSED,
    SIZES,
    UNPOSED,
    Case,
    Peer,
    micrograph_cases,
    particle_cases,
)
from measure import Cost, row, run, scratch_folder, spem, table, take_particles
from viewer import seconds

import napari_spem
from napari_spem.io.sources import find_micrographs
from napari_spem.plugin.images import remember
from napari_spem.plugin.picks.layers import PickLayers

FUNCTIONS = {
    "ctf": "estimate_ctf",
    "correct": "correct_ctf",
    "initial-model": "initial_model",
    "simulate": "simulate_micrographs",
}
ONLY_PRINT = ("score", "compare")
PEER_LIMIT_S = 90  # RELION would take hours over some of these


def with_its_ctf() -> napari_spem.Micrograph:
    return find_micrographs([Path(LIST)])[0].read()


def as_function(case: Case) -> float:
    readers = {LIST: with_its_ctf, PICKS: partial(napari_spem.read_picks, PICKS)}
    function = getattr(napari_spem, FUNCTIONS.get(case.verb, case.verb))
    start = perf_counter()
    function(*(readers[it]() if it in readers else it for it in case.files), **case.options)
    return perf_counter() - start


def as_widget(case: Case, viewer: Any) -> float:
    """From the click until the result is on screen. Ellipses follow in the background."""
    viewer.layers.clear()
    viewer.dims.ndisplay = 2
    dock, widget = viewer.window.add_plugin_dock_widget("napari-spem", case.widget)
    dock.show()
    if case.verb == "denoise":
        widget.live.setChecked(False)
    for number, path in enumerate(case.files):
        if path in (IMAGE, LIST):
            remember(viewer.open(IMAGE, plugin="napari-spem")[0], with_its_ctf().metadata)
        elif path in (PICKS, MAP):
            viewer.open(path, plugin="napari-spem")
        else:
            widget.files[number].value = path
    widget.form.set_values(**{name: it for name, it in case.options.items() if name != "count"})
    failures: list[str] = []
    widget.task.failed.connect(failures.append)
    seconds(lambda: None, lambda: any(getattr(it, "busy", False) for it in _picks_in(viewer)))
    started: list[bool] = []

    def click() -> None:
        widget.start()
        started.append(widget.task.busy)

    waited = seconds(click, lambda: widget.task.busy)
    dock.hide()
    if failures or not started[0]:
        raise RuntimeError(f"{case.name}: {failures or widget.status.text()}")
    return waited


def _picks_in(viewer: Any) -> list[Any]:
    return [PickLayers.of(viewer, layer) for layer in viewer.layers]


def command_line(case: Case) -> str:
    flags = [f"--{name.replace('_', '-')} {value}" for name, value in case.options.items()]
    out = "" if case.verb in ONLY_PRINT else "--out out"
    return " ".join([case.verb, case.given, *(case.also or ()), *flags, out])


def beside_peer(peer: Peer | None, ours: Cost, known: dict[Peer, Cost]) -> list[object]:
    if peer is None:
        return [""] * 4
    if peer not in known:
        known[peer] = run(*peer.command, one_thread=False, limit_s=PEER_LIMIT_S)
    theirs = known[peer]
    if theirs.wall_s >= PEER_LIMIT_S:
        return [
            peer.name,
            f"> {PEER_LIMIT_S}",
            theirs.peak_mb,
            f"> {PEER_LIMIT_S / ours.wall_s:.2g}",
        ]
    return [peer.name, theirs.wall_s, theirs.peak_mb, theirs.wall_s / ours.wall_s]


def measure_size(size: str, verbs: set[str], viewer: Any) -> None:
    side, count = SIZES[size]
    on_images, on_particles = (
        [case for case in cases if case.verb in verbs or not verbs]
        for cases in (micrograph_cases(side), particle_cases())
    )
    made = "simulate --specimen asymmetric --seed 2027"
    if on_images:
        spem(f"{made} --size {side} --pixel-size 1.1 --snr 0.02 --count 1 --out image", False)
        shutil.copy(PICKS, IMAGE.replace(".mrc", ".star"))  # where RELION looks
    spem(f"{made} --kind particles --snr 0.1 --count {count} --out stack", False)
    take_particles(POSED, UNPOSED)
    headings = ["Function s", "Widget s", "Command s", "MB", "Peer", "Its s", "Its MB", "Ratio"]
    table(f"{side:,}² or {count:,} particles", *headings)
    peers: dict[Peer, Cost] = {}
    for case in on_images + on_particles:
        ours = spem(command_line(case), one_thread=False)
        times = as_function(case), as_widget(case, viewer), ours.wall_s
        row(case.name, *times, ours.peak_mb, *beside_peer(case.peer, ours, peers))


def warm_up() -> None:
    """Load the compiled kernels, so that no row pays for the others."""
    napari_spem.pick(
        napari_spem.simulate_micrographs(count=1, size=512)[0].micrograph, diameter=350
    )
    napari_spem.reconstruct(napari_spem.simulate_particles(count=50))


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
    warm_up()
    window = napari.Viewer()
    window.window.resize(1366, 768)
    for name in [it for it in SIZES if it in sys.argv] or SIZES:
        with scratch_folder():
            measure_size(name, verbs, window)
            window.layers.clear()
    if not sys.argv[1:] or "small" in sys.argv:
        with scratch_folder():
            first_calls()
    window.close()
