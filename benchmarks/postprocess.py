"""Masking, FSC and sharpening beside RELION. Without a screen, run it under `xvfb-run -a`."""

from pathlib import Path
from time import perf_counter

import napari
import numpy as np
from cases import Case
from measure import row, run, scratch_folder, spem, table
from steps import as_widget, command_line

import napari_spem
from napari_spem.algorithms.maps.shells import Shells
from napari_spem.io.images import read_volume, write_image
from napari_spem.steps.poses import on_grid

HALVES = "run_half1_class001_unfil.mrc", "run_half2_class001_unfil.mrc"
CASE = Case("postprocess", "Sharpen a map", HALVES[0], also=("", HALVES[1]))


def write_halves(box: int) -> None:
    """Grain within the phantom, dulled by a B-factor of 100 Å², and each half's own noise."""
    spem("simulate --kind particles --specimen asymmetric --count 1 --out made", False)
    phantom, rng = read_volume(Path("made/phantom.map")), np.random.default_rng(box)
    pixel_size, shells = phantom.pixel_size * len(phantom.pixels) / box, Shells(box)
    grain = on_grid(phantom, pixel_size, box) * rng.exponential(size=(box,) * 3)
    frequency = np.arange(shells.count) / (box * pixel_size)
    signal = shells.filtered(grain, np.exp(-100 / 4 * frequency**2))
    for name in HALVES:
        noise = signal.std() / 3 * rng.standard_normal(signal.shape, np.float32)
        write_image(Path(name), napari_spem.Volume(signal + noise, pixel_size))


if __name__ == "__main__":
    viewer = napari.Viewer()
    headings = ["Function s", "Widget s", "Command s", "MB", "RELION s", "MB", "Ratio"]
    table("Box", *headings, "With a new B-factor, s")
    for box in 96, 256, 400:
        with scratch_folder():
            write_halves(box)
            ours = spem(command_line(CASE), one_thread=False)
            # RELION is spared making a mask and fitting a B-factor.
            Path("out").rename("first")
            line = f"relion_postprocess --i {HALVES[0]} --mask first/mask.mrc --adhoc_bfac -100"
            theirs = run(*line.split(), "--o", "./peer", one_thread=False)
            again = spem(f"postprocess {' '.join(HALVES)} --b-factor -80 --out first", False)
            start = perf_counter()
            napari_spem.postprocess(HALVES)
            function_s = perf_counter() - start
            widget_s = as_widget(CASE, viewer)
            costs = ours.wall_s, ours.peak_mb, theirs.wall_s, theirs.peak_mb
            row(box, function_s, widget_s, *costs, theirs.wall_s / ours.wall_s, again.wall_s)
    viewer.close()
