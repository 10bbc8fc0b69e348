"""Make project_0.3.0.zip: `python tests/data/make_project_0_3_0.py`, with version 0.3.0 installed.

It holds a run folder and every command's own output, with a person's edits and verdicts. Version
0.3.0 knew its inputs by their dates, which a zip file rounds, so `dates.json` has those in ns.
"""

import json
import os
import shutil
import tempfile
import zipfile
from importlib.metadata import version
from pathlib import Path

import mrcfile
import numpy as np
import pandas as pd
from napari_spem.batch.edits import save_edits
from napari_spem.batch.workflow.folder import RunFolder
from napari_spem.batch.workflow.review import fingerprint

import napari_spem as spem
from napari_spem.cli import main
from napari_spem.steps.edits import with_edits, without_deleted

OPTICS = "voltage = 300\ncs = 2.7\namplitude_contrast = 0.1\n"
TO_PICKS = f"version = 1\n[ctf]\n{OPTICS}[pick]\ndiameter = 230\n"
TO_MAP = (
    "[select]\nmin_picks = 5\n[extract]\nbox = 54\nrescale = 20\n"
    "[classify2d]\nclasses = 3\ndiameter = 260\n[initial_model]\ndiameter = 260\nstarts = 1\n"
    "[refine]\ndiameter = 260\n"
)
RUN = "run recipe.toml mics --out run"
COMMANDS = [
    "pick mics --diameter 230 --out picks",
    "pick mics/a.mrc --diameter 230 --templates picks/templates.mrcs --out matched",
    "segment mics --picks picks --diameter 230 --out outlined",
    "ctf mics --voltage 300 --cs 2.7 --amplitude-contrast 0.1 --out ctf",
    "extract ctf/micrographs.star --picks picks --box 54 --rescale 20 --out extracted",
    "correct extracted/particles.star --out flipped",
    "denoise extracted/particles/a.mrcs --out denoised",
    "align2d extracted/particles.star --diameter 260 --out aligned",
    "classify2d extracted/particles.star --classes 2 --diameter 260 --out classes",
    "cluster classes/particles.star --classes 2 --diameter 260 --out clusters",
    "initial-model classes/particles.star --starts 1 --diameter 260 --out first",
    "assign classes/particles.star --reference first/map.mrc --diameter 260 --out assigned",
    "reconstruct assigned/particles.star --b-factor -20 --out map",
    "refine classes/particles.star --reference first/map.mrc --diameter 260 --out refined",
]


def run(line):
    assert main(line.split()) == 0, line


def drop_first_rows(star):
    """As in a text editor."""
    lines = star.read_text().splitlines()
    first = max(at for at, line in enumerate(lines) if line.startswith("_")) + 1
    star.write_text("\n".join(lines[:first] + lines[first + 2 :]) + "\n")


def edit_in_the_dock(name):
    picks = spem.read_picks(f"run/picks/{name}.star")
    gone = picks.table.iloc[:1].assign(deleted=1, by_hand=0)
    added = pd.DataFrame({"x": [101.0], "y": [202.0], "by_hand": 1, "deleted": 0})
    edits = spem.Picks.from_columns(pd.concat([gone, added]), picks.pixel_size)
    save_edits(Path("run/picks"), name, edits, without_deleted(with_edits(picks, edits, 0.01)))


def make_project():
    optics = {"voltage": 300, "cs": 2.7, "defocus": 40_000, "ice_noise": 4}
    look = {"size": 480, "pixel_size": 6, "snr": 0.5, "coverage": 0.25, "contaminants": False}
    Path("mics").mkdir()
    made = spem.simulate_micrographs(specimen="asymmetric", count=4, **look, **optics)
    for name, each in zip("abcd", made, strict=True):
        counts = np.rint((each.micrograph.pixels - 50) / 2).astype(np.int8)
        mrcfile.write(f"mics/{name}.mrc", counts, voxel_size=6)

    Path("recipe.toml").write_text(TO_PICKS)
    run(RUN)
    drop_first_rows(Path("run/picks/a.star"))
    edit_in_the_dock("b")
    folder = RunFolder(Path("run"))
    folder.review.verdicts = {"c": True, "d": False}
    folder.save_review()
    Path("recipe.toml").write_text(TO_PICKS + TO_MAP[: TO_MAP.index("[initial")])
    run(RUN)
    folder = RunFolder(Path("run"))
    labels = spem.read_particles("run/classes/particles.star").table.rlnClassNumber.astype(int)
    folder.review.rejected_classes = [int(labels.value_counts().idxmin())]
    folder.review.classification = fingerprint(labels.to_numpy())
    folder.save_review()
    Path("recipe.toml").write_text(TO_PICKS + TO_MAP)
    run(RUN)

    for line in COMMANDS:
        run(line)
        if line == COMMANDS[0]:
            drop_first_rows(Path("picks/a.star"))
    Path("commands.txt").write_text("\n".join(COMMANDS))


if __name__ == "__main__":
    assert version("napari-spem") == "0.3.0"
    target = Path(__file__).absolute().with_name("project_0.3.0.zip")
    (project := Path(tempfile.gettempdir(), "project")).mkdir()
    os.chdir(project)
    make_project()
    files = sorted(it for it in Path().rglob("*") if it.is_file())
    with zipfile.ZipFile(target, "w", zipfile.ZIP_LZMA) as archive:
        dates = {it.as_posix(): it.stat().st_mtime_ns for it in files}
        archive.writestr("dates.json", json.dumps(dates, indent=0))
        for file in files:
            archive.write(file)
    shutil.rmtree(project)
