import errno
import os
import re
import shutil
import threading
import time
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage

import napari_spem as spem
from napari_spem.algorithms.conventions import euler_to_matrices
from napari_spem.algorithms.fourier import zoom_about_centre
from napari_spem.data import ANGLE_LABELS
from napari_spem.io.toml import read_toml
from napari_spem.workflow import watching
from napari_spem.workflow.edits import save_edits
from napari_spem.workflow.folder import RunFolder
from napari_spem.workflow.recipe import read_recipe, write_recipe

PICKING = 'version = 1\n[pick]\ndiameter = 230\nmethod = "blob"\n'
OPTICS = "voltage = 300\ncs = 2.7\namplitude_contrast = 0.1\n"
EXTRACTING = f"{PICKING}[extract]\nbox = 64\n{OPTICS}"


@pytest.fixture
def grid(run, solid):
    for name, made in zip(["a", "<script>b"] if os.name == "posix" else "ab", solid, strict=True):
        spem.write_image(f"grid/{name}.mrc", made.micrograph)


def test_one_recipe_goes_from_micrographs_to_the_phantom(run):
    made = "--specimen asymmetric --count 4 --size 1400 --pixel-size 4 --snr 0.3 --no-contaminants"
    run(f"simulate {made} --voltage 300 --cs 2.7 --out made")
    Path("recipe.toml").write_text(
        f"version = 1\n[ctf]\n{OPTICS}[pick]\ndiameter = 230\n[extract]\nbox = 90\nrescale = 40\n"
        "[classify2d]\nclasses = 4\ndiameter = 260\n[initial-model]\ndiameter = 260\n"
        "[refine]\ndiameter = 260\n"
    )
    assert run("run", "recipe.toml", "made/micrographs")[0] == 0

    # The map's frame and hand are arbitrary, so its particles are posed against the phantom too.
    phantom, ours = (
        spem.read_image("made/phantom.map"),
        spem.read_particles("run/refined/particles.star"),
    )
    truly = spem.assign(ours, phantom, diameter=260)
    true, found = (
        euler_to_matrices(it.table[ANGLE_LABELS].to_numpy(float))[:, :2] for it in (truly, ours)
    )
    left, _, right = np.linalg.svd(np.einsum("nij,nik->jk", found, true))
    turn, voxels = (
        (left @ right)[::-1, ::-1],
        np.asarray(spem.read_image("run/refined/filtered.mrc").pixels),
    )
    truth = zoom_about_centre(phantom.pixels, 5 / 9, 40)
    centres = [
        np.array(ndimage.center_of_mass(it * (it > 0.2 * it.max()))) for it in (voxels, truth)
    ]
    turned = ndimage.affine_transform(voxels, turn, centres[0] - turn @ centres[1])
    assert spem.compare(spem.Volume(turned, 9), phantom).correlation.iloc[0] > 0.95

    record = read_toml(Path("run/refined/parameters.toml"))
    assert (record["refine"]["diameter"], "napari_spem" in record) == (260, True)
    status, lines = run("run", "run/recipe.toml")
    assert (status, sum("already done" in line for line in lines), "written" in str(lines)) == (
        0,
        6,
        False,
    )
    assert run("report", "run")[0] == 0
    page = Path("run/report.html").read_text()
    assert re.findall("<h2>(.*?)<", page)[1:7] == [
        "CTF fits",
        "Picks",
        "Particles",
        "Class averages",
        "First map",
        "Refined map",
    ]
    assert 'fault">' not in page and not re.search(r'src="(?!data:)', page)


def test_verdicts_thresholds_and_hand_edits_decide_what_is_extracted(run, grid):
    Path("recipe.toml").write_text(EXTRACTING)
    run("run", "recipe.toml", "grid")
    folder, picks = RunFolder(Path("run")), spem.read_picks("run/picks/a.star")
    gone = picks.table[(np.abs(picks.xy - 384) < 300).all(1)].iloc[:1].assign(deleted=1, by_hand=0)
    added = pd.DataFrame({"x": [50.0], "y": [60.0], "by_hand": 1, "deleted": 0})
    save_edits(Path("run/picks"), "a", spem.Picks.from_columns(pd.concat([gone, added]), 5), picks)
    verdicts = {it.name: it.name == "a" for it in folder.sources()}
    folder.change_review(lambda review: review.verdicts.update(verdicts))

    changed = EXTRACTING.replace("230", "240") + "[select]\nmin_picks = 10000\n"
    Path("run/recipe.toml").write_text(changed)
    for out in "run", "copy":
        assert run(f"run --out {out}", "run/recipe.toml", "grid")[0] == 0
        table = spem.read_particles(f"{out}/extracted/particles.star").table
        xy = table[["rlnCoordinateX", "rlnCoordinateY"]].to_numpy(float)
        assert {Path(it).name for it in table.rlnMicrographName} == {"a.mrc"}
        assert [50, 60] in xy.tolist() and np.hypot(
            *(xy - gone[["x", "y"]].to_numpy()).T
        ).min() > 15


def test_a_bad_file_stops_nothing_and_names_stay_text_in_the_report(run, grid):
    Path("grid/broken.mrc").write_bytes(b"no")
    Path("recipe.toml").write_text(EXTRACTING)
    status, lines = run("run", "recipe.toml", "grid")
    assert (status, sum("broken.mrc" in line for line in lines)) == (1, 1)
    assert len(spem.read_particles("run/extracted/particles.star")) > 60
    run("report", "run")
    tags, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.append(tag)
    parser.feed(Path("run/report.html").read_text())
    assert "script" not in tags and tags.count("img") == 6


def test_a_full_disk_leaves_no_part_of_a_file_and_the_run_carries_on(run, grid, monkeypatch):
    def full(path, content, write=Path.write_bytes):
        write(path, content[:200] if "particles" in path.name else content)
        if "particles" in path.name:
            raise OSError(errno.ENOSPC, "No space left on device")

    Path("recipe.toml").write_text(EXTRACTING)
    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", full)
        status, lines = run("run", "recipe.toml", "grid")
    assert status == 1 and "spem: run/extracted/particles.star: No space left on device" in lines
    assert not list(Path("run").rglob("*particles.star*"))
    assert run("run", "recipe.toml", "grid")[0] == 0
    assert len(spem.read_particles("run/extracted/particles.star")) > 60


def test_a_run_folder_that_has_moved_with_its_micrographs_carries_on(run, grid):
    Path("recipe.toml").write_text(PICKING)
    run("run", "recipe.toml", "grid")
    Path("elsewhere").mkdir()
    for name in "run", "grid":
        shutil.move(name, "elsewhere")
    assert run("run --out elsewhere/run", "recipe.toml")[1] == [
        "spem: elsewhere/run/picks: 2 already done"
    ]
    shutil.copytree("elsewhere/grid", "other")
    assert "is the run of" in run("run --out elsewhere/run", "recipe.toml", "other")[1][0]


def test_a_recipe_of_ones_own_is_not_replaced_by_another(run, grid):
    Path("recipe.toml").write_text(EXTRACTING)
    Path("other.toml").write_text(PICKING)
    assert run("run --out .", "other.toml", "grid")[0] == 1
    assert Path("recipe.toml").read_text() == EXTRACTING


def test_watching_waits_for_a_file_that_is_still_being_written(run, grid, monkeypatch):
    monkeypatch.setattr(watching, "POLL_SECONDS", 0.1)
    content = Path("grid/a.mrc").read_bytes()
    Path("live").mkdir()
    Path("recipe.toml").write_text(PICKING)

    def microscope():
        with Path("live/a.mrc").open("wb", 0) as file:
            for half in content[: len(content) // 2], content[len(content) // 2 :]:
                file.write(half)
                time.sleep(0.6)

    writer = threading.Thread(target=microscope)
    writer.start()
    status, lines = run("run --watch 1.5", "recipe.toml", "live")
    writer.join()
    assert (status, lines) == (0, ["spem: run/picks: 1 written", "spem: run/picks: 1 already done"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            PICKING.replace("diameter", "diamter"),
            r"in \[pick\], there is no option diamter; did you mean diameter",
        ),
        (PICKING.replace("[pick]", "[picks]"), "there is no step picks; did you mean pick"),
        (PICKING.replace("230", "230,5"), "not valid TOML.*line 3"),
        (PICKING.replace("230", "-3"), "diameter should be greater than 0"),
        (PICKING.replace("= 1", "= 3"), "needs a newer napari-spem"),
        (PICKING + "[refine]\ndiameter = 9\nrefrence = 'a'", "did you mean reference"),
        (PICKING + "[extract]\npicks = 'refine'\n[refine]\n", r"an earlier step, which \[refine\]"),
        (PICKING + "[picks]\ncommand = 'segment'\n", "the folder picks is taken"),
        (PICKING + "['../up']\ncommand = 'segment'\n", "only letters, digits"),
    ],
)
def test_a_wrong_recipe_names_its_fault(tmp_path, text, message):
    (tmp_path / "r.toml").write_text(text)
    with pytest.raises(spem.InputError, match=message):
        read_recipe(tmp_path / "r.toml")


def test_a_recipe_round_trips_and_is_the_same_however_it_was_saved(tmp_path):
    text = EXTRACTING + "[refine]\ndiameter = 9\nreference = 'maps/a.mrc'\n"
    (path := tmp_path / "r.toml").write_text(text)
    clean = read_recipe(path)
    assert clean.get("refine").bindings == {"reference": (tmp_path / "maps/a.mrc",)}
    odd = (
        text.replace("[pick]", "\n\n[Pick]")
        .replace("amplitude_c", "Amplitude-C")
        .replace("/", "\\")
    )
    path.write_bytes(odd.replace("\n", "\r\n").encode("utf-8-sig"))
    assert read_recipe(path) == clean
    write_recipe(tmp_path / "sub/again.toml", clean)
    assert read_recipe(tmp_path / "sub/again.toml") == clean
