"""Picking speed and memory beside RELION's fastest picker, and accuracy on simulated KLH."""

from pathlib import Path

import pandas as pd
from measure import repeat_files, row, run, scratch_folder, spem, table

import napari_spem
from napari_spem.io.star import read_star, write_star

SIMULATE = "simulate --specimen asymmetric --size 4096 --pixel-size 1.1 --snr 0.01 --count 4"
RELION = (
    "relion_autopick --i list.star --odir out/ --pickname autopick --LoG "
    "--LoG_diam_min 140 --LoG_diam_max 230 --shrink 0 --lowpass 20"
)
READINGS = {
    "templates": {},
    "border": {"method": "border"},
    "border, Kullback–Leibler": {"method": "border", "divergence": "kullback-leibler"},
    "border, Itakura–Saito": {"method": "border", "divergence": "itakura-saito"},
    "border, paper": {"method": "border", "variant": "paper"},
}


def speed() -> None:
    spem(f"{SIMULATE} --out made", one_thread=False)
    repeat_files("made/micrographs", "set64", 64)
    rows = pd.DataFrame({"rlnMicrographName": sorted(Path("set64").iterdir()), "rlnOpticsGroup": 1})
    optics = read_star(Path("made/micrographs.star"))["optics"]
    write_star(Path("list.star"), {"optics": optics, "micrographs": rows})
    spem("pick made/micrographs --diameter 230 --out out")  # compiles

    relion = run(*RELION.split())
    table("64 × 4096²", "CPU s, one thread", "Times RELION", "Wall s, all cores", "Peak MB")
    row("RELION LoG", relion.cpu_s, 1.0, "", relion.peak_mb)
    for method in "templates", "blob", "border":
        line = f"pick set64 --diameter 230 --method {method} --out out"
        alone, together = spem(line), spem(line, one_thread=False)
        row(method, alone.cpu_s, relion.cpu_s / alone.cpu_s, together.wall_s, together.peak_mb)


def accuracy() -> None:
    made = napari_spem.simulate_micrographs(count=8, snr=0.02, seed=2027)
    table("Simulated KLH", "F1", "Top or side right", "Centre error, Å", "Side angle error, °")
    for name, options in READINGS.items():
        picks = napari_spem.pick([each.micrograph for each in made], diameter=350, **options)
        scores = napari_spem.score(picks, [each.truth for each in made], diameter=350).loc["all"]
        row(name, *scores[["f1", "view_accuracy", "centre_error", "angle_error"]])


if __name__ == "__main__":
    with scratch_folder():
        speed()
        accuracy()
