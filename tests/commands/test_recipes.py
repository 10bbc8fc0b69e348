"""Any step in a recipe, more than once, and what a run folder keeps of each."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import napari_spem as spem
from napari_spem.catalogue import STEPS
from napari_spem.io.toml import read_toml
from napari_spem.workflow.folder import RunFolder

CTF = "[ctf]\nvoltage = 300\ncs = 2.7\namplitude_contrast = 0.1\n"
PICK = "[pick]\ndiameter = 230\nmethod = 'blob'\n"
EXTRACT = "[extract]\nbox = 54\nrescale = 20\n"
TO_CLASSES = f"{CTF}{PICK}{EXTRACT}[classify2d]\n"
RUN = "run recipe.toml mics --out run"


@pytest.fixture
def cook(run, released):
    """Runs a recipe on the small micrographs of the released project, in a new run folder."""
    shutil.rmtree("run")

    def cook(text, line=RUN, version=2):
        Path("recipe.toml").write_text(f"version = {version}\n{text}")
        return run(line)

    return cook


def settings(folder):
    record = read_toml(Path(folder, "parameters.toml"))
    return next(record[key] for key in STEPS if key in record)


def current(folder="run"):
    return RunFolder(Path(folder)).plan().current_entries()


def type_in_review(key, value):
    review = Path("run/review.toml")
    review.write_text(
        re.sub(rf"(?m)^{key} = (\[[^\]]*\]|.*)", lambda _: f"{key} = {value}", review.read_text())
    )


def extracted_from(folder="run/extracted"):
    names = spem.read_particles(f"{folder}/particles.star").table.rlnMicrographName
    return "".join(sorted({Path(name).stem for name in names}))


def test_bin_refine_extract_again_and_refine_with_values_passed_on(cook, run):
    spem.write_image("truth.mrc", spem.simulate_map(specimen="asymmetric"))
    text = f"{TO_CLASSES}[classify2d_2]\nclasses = 3\n[refine]\nreference = 'truth.mrc'\n"
    assert cook(text)[0] == 0
    assert settings("run/classes") | settings("run/classes_2") == settings("run/classes_2")
    assert (settings("run/classes")["classes"], settings("run/refined")["diameter"]) == (2, 276)
    review = Path("run/review.toml").read_text()
    head, _, tail = review.rpartition("rejected_classes = []")
    Path("run/review.toml").write_text(f"{head}rejected_classes = 3{tail}")

    status, lines = cook(f"{text}[unbinned]\ncommand = 'extract'\n[refine_2]\n[postprocess]\n")
    assert status == 0 and "spem: run/classes_2: 1 already done" in lines
    second, binned, unbinned, last = (
        spem.read_particles(f"run/{it}/particles.star")
        for it in ("classes_2", "refined", "unbinned", "refined_2")
    )
    assert len(last) == len(binned) == (second.table.rlnClassNumber != "3").sum() < len(second)
    assert (unbinned.images.shape[1], unbinned.pixel_size) == (54, 6)
    for label in "rlnCoordinateX", "rlnAngleRot", "rlnRandomSubset":
        assert unbinned.table[label].equals(binned.table[label])
    inputs = read_toml(Path("run/refined_2/parameters.toml"))["inputs"]
    assert inputs == {"particles": ["unbinned/particles.star"], "reference": ["refined/map.mrc"]}
    assert Path("run/sharpened/fsc.star").read_text() == Path("run/refined_2/fsc.star").read_text()
    assert spem.compare("run/sharpened/filtered.mrc", "truth.mrc").correlation.iloc[0] > 0.8
    run("report run")
    page = Path("run/report.html").read_text()
    headings = {"Class averages 2", "Particles (unbinned)", "Refined map 2", "Sharpened map"}
    assert headings < set(re.findall("<h2>(.*?)<", page)) and 'fault">' not in page


def test_every_other_step_runs_in_a_recipe_and_denoised_images_are_only_picked(cook, run):
    text = (
        f"[denoise]\n{CTF}[correct]\n{PICK}micrographs = 'denoise'\n[segment]\n[select]\n{EXTRACT}"
        "[align2d]\n[cluster]\nclasses = 2\n[initial_model]\nstarts = 1\n[assign]\n[reconstruct]\n"
    )
    assert cook(text)[0] == 0
    names = current()
    assert set(STEPS) - set(names) == {"train", "select", "classify2d", "refine", "postprocess"}
    particles = spem.read_particles("run/extracted/particles.star")
    assert particles.optics.spemCtfCorrection.tolist() == ["phase-flip"]
    assert particles.table.rlnMicrographName[0] == "run/corrected/a.mrc"
    assert "written" not in str(cook(text)[1])
    run("report run")
    assert 'fault">' not in Path("run/report.html").read_text()

    assert cook(f"[denoise]\n{CTF}{PICK}{EXTRACT}[correct]\n", RUN + "2")[0] == 0
    flipped = spem.read_particles("run2/corrected/particles.star")
    assert flipped.table.rlnMicrographName[0] == "mics/a.mrc"
    expected = spem.pick("run2/denoised/a.mrc", diameter=230, method="blob").xy
    assert spem.read_picks("run2/picks/a.star").xy == pytest.approx(expected, abs=1e-3)


def test_a_run_starts_from_particles_and_a_map_or_from_half_maps(cook):
    text = "[refine]\ndiameter = 260\n"
    status, (said,) = cook(text, "run recipe.toml classes/particles.star --out run")
    assert (status, "[initial_model] or a reference" in said, Path("run").exists()) == (
        1,
        True,
        False,
    )
    assert cook(text, "run recipe.toml first/map.mrc classes/particles.star --out run")[0] == 0
    assert cook(text, "run run/recipe.toml")[1] == ["spem: run/refined: 1 already done"]
    assert "is the run of" in cook(text, "run recipe.toml aligned/particles.star --out run")[1][0]
    halves = [f"run/refined/half{it}.mrc" for it in (1, 2)]
    assert cook("[postprocess]\n", f"run recipe.toml {' '.join(halves)} --out sharp")[0] == 0
    assert np.array_equal(
        spem.read_image("sharp/sharpened/filtered.mrc").pixels,
        spem.postprocess(halves).filtered.pixels,
    )


@pytest.mark.parametrize(("version", "symmetry"), [(1, "C1"), (2, "C2")])
def test_version_1_keeps_its_defaults_but_neither_extracts_stain_dark(cook, version, symmetry):
    text = f"{PICK}polarity = 'bright'\n[extract]\n[initial_model]\nsymmetry = 'C2'\n[refine]\n"
    Path("run").mkdir()
    Path("run/recipe.toml").write_text(f"version = {version}\n{text}")
    plan = RunFolder(Path("run"), [Path("mics")]).plan()
    extracting, refining = (plan.parameters(plan.recipe.get(it)) for it in ("extract", "refine"))
    assert (extracting.polarity, extracting.box, extracting.rescale) == ("bright", 60, None)
    assert (refining.symmetry, refining.diameter) == (symmetry, 276)


def test_a_change_outdates_just_the_steps_that_it_touches(cook):
    text = TO_CLASSES.replace("[extract]", "[select]\nmin_picks = 5\n[extract]")
    cook(text)
    every = ["ctf", "pick", "extract", "classify2d"]
    for old, new, expected in [
        ("min_picks = 5", "min_picks = 6", every),
        ("min_picks = 5", "max_defocus = 41000", every[:2]),
        ("[classify2d]", "[classify2d]\ngpu = true", every),
        ("[classify2d]", "[classify2d]\nseed = 1", every[:3]),
        (CTF, "", ["pick"]),
        ("230", "240", ["ctf"]),
    ]:
        Path("run/recipe.toml").write_text(f"version = 2\n{text.replace(old, new)}")
        assert current() == expected, new
    Path("run/recipe.toml").write_text(f"version = 2\n{text}")
    shutil.copy("mics/a.mrc", "mics/e.mrc")
    assert current() == []


def test_new_settings_keep_the_earlier_results_until_they_are_cleared(cook, run):
    cook(TO_CLASSES)
    first, picks = (
        spem.read_particles("run/classes/particles.star"),
        spem.read_picks("run/picks/a.star"),
    )
    images, averages = first.images[:], Path("run/classes/classes.mrcs").read_bytes()
    assert cook(TO_CLASSES.replace("230", "250"))[0] == 0
    for name in "classes/1/particles.star", "classes/1/kept.star", "extracted/1/particles.star":
        assert np.array_equal(spem.read_particles(f"run/history/{name}").images, images)
    assert np.array_equal(spem.read_picks("run/history/picks/1/a.star").xy, picks.xy)
    assert Path("run/history/classes/1/classes.mrcs").read_bytes() == averages
    assert "@run/history/classes/1/" in Path("run/history/classes/1/classes.star").read_text()
    assert settings("run/history/picks/1")["diameter"] == 230
    run("history run")
    rows = [re.split(r"\s\s+", line) for line in run.output.splitlines()]
    assert [row[:2] for row in rows[2:4]] == [["history/picks/1", "earlier"], ["picks", "current"]]
    assert rows[3][3] == "diameter 250"

    run("history run --clear")
    assert not list(Path("run/history").rglob("*.*"))
    assert {it.parent.name for it in Path("run/extracted").rglob("*.mrcs")} == {"particles_2"}
    assert "written" not in str(run("run run/recipe.toml")[1])


def test_a_micrograph_that_now_fails_does_not_keep_its_old_picks(cook):
    cook(f"{CTF}{PICK}{EXTRACT}")
    spem.write_image("mics/b.mrc", spem.Micrograph(np.zeros((60, 60)), 6))
    assert cook(f"{CTF}{PICK}{EXTRACT}")[0] == 1
    assert (extracted_from(), current()) == ("acd", ["ctf", "pick", "extract"])
    assert not Path("run/picks/b.star").exists() and Path("run/history/picks/1/b.star").exists()


@pytest.mark.parametrize("made_by", ["this version", "0.3.0"])
def test_a_renamed_or_copied_run_uses_its_own_stacks_and_is_finished(run, released, made_by):
    if made_by == "this version":
        shutil.rmtree("run")
        text = Path("recipe.toml").read_text()
        Path("recipe.toml").write_text(text[: text.index("[initial_model]")])
        run(RUN)
    images = spem.read_particles("run/classes/kept.star").images[:]
    Path("run").rename("renamed")
    spem.write_image("run/extracted/particles/a.mrcs", spem.Stack(np.ones((99, 20, 20)), 16.2))
    assert np.array_equal(spem.read_particles("renamed/classes/kept.star").images, images)
    for folder in "renamed", "copy":
        status, lines = run(f"run {folder}/recipe.toml")
        assert (status, "written" in str(lines)) == (0, False), lines
        table = f"{folder}/classes/kept.star"
        assert spem.read_particles(table).table.rlnImageName[0].split("@")[1].startswith(folder)
        shutil.copytree("renamed", "copy", copy_function=shutil.copyfile, dirs_exist_ok=True)
    if shutil.which("relion_stack_create"):
        line = "relion_stack_create --i renamed/classes/kept.star --o theirs"
        subprocess.run(line.split(), check=True, capture_output=True)
        assert np.array_equal(spem.read_image("theirs.mrcs").pixels, images)


def test_a_moved_run_does_not_take_up_other_micrographs(cook, run):
    cook(PICK)
    for name in "ab":
        spem.write_image(f"elsewhere/mics/{name}.mrc", spem.Micrograph(np.eye(480), 6))
    shutil.move("run", "elsewhere")
    assert run("run elsewhere/run/recipe.toml")[1] == ["spem: elsewhere/run/picks: 4 already done"]
    Path("mics").rename("archived")
    for given, cause in ("", "mics"), ("elsewhere/mics --out elsewhere/run", "is the run of"):
        status, lines = run(f"run elsewhere/run/recipe.toml {given}")
        assert (status, cause in lines[0], "written" in str(lines)) == (1, True, False)
    lines = run("run recipe.toml archived --out elsewhere/run")[1]
    assert lines == ["spem: elsewhere/run/picks: 4 already done"]


def test_a_moved_run_of_0_3_0_that_fits_two_data_sets_asks_which(run, released):
    review = Path("run/review.toml")
    review.write_text(
        re.sub('path = ".*?"', f'path = "{Path("mics").absolute().as_posix()}"', review.read_text())
    )
    spem.write_image("elsewhere/mics/a.mrc", spem.Micrograph(np.eye(480), 6))
    shutil.move("run", "elsewhere")
    assert "could be" in run("run elsewhere/run/recipe.toml")[1][0]
    assert "written" not in str(run("run recipe.toml mics --out elsewhere/run")[1])


def test_rejections_count_however_they_are_typed(cook):
    cook(text := f"{CTF}{PICK}{EXTRACT}")
    for typed, left in [
        ('["a.mrc"]', "bcd"),
        ('"b"', "acd"),
        ("['mics\\c.MRC', ' d.star ']", "ab"),
        (f'["{Path("mics/a.mrc").absolute().as_posix()}"]', "bcd"),
    ]:
        type_in_review("rejected", typed)
        assert (cook(text)[0], extracted_from()) == (0, left)
    Path("mics/a.mrc").unlink()  # as people do with what they have rejected
    assert cook(text)[0] == 0


@pytest.mark.parametrize(
    ("key", "typed", "cause"),
    [
        ("rejected", '["aa"]', "there is no micrograph aa"),
        ("rejected", '"a, b"', "there is no micrograph a, b"),
        ("rejected", "[true]", "names in quotes"),
        ("rejected", '[]\nreject = ["a"]', "did you mean rejected"),
        ("rejected_classes", "[7]", "class 7 is rejected, but there are 2"),
        ("rejected_classes", "'one'", "numbers from 1"),
        ("rejected_classes", "[]\nrejected = ['a']", "belong at the top"),
    ],
)
def test_a_rejection_that_fits_nothing_stops_the_run(cook, key, typed, cause):
    cook(text := TO_CLASSES if "class" in key else f"{CTF}{PICK}{EXTRACT}")
    type_in_review(key, typed)
    status, lines = cook(text)
    assert (status, cause in lines[-1]) == (1, True)


def test_a_choice_of_classes_comes_back_with_its_classification(cook):
    cook(TO_CLASSES)
    type_in_review("rejected_classes", "[1]")
    cook(TO_CLASSES)
    kept = len(spem.read_particles("run/classes/kept.star"))
    assert "so all are kept" in str(cook(f"{TO_CLASSES}classes = 3\n")[1])
    assert len(spem.read_particles("run/classes/kept.star")) > kept
    cook(TO_CLASSES)
    assert len(spem.read_particles("run/classes/kept.star")) == kept


def test_two_windows_keep_each_others_verdicts(cook):
    cook(PICK)
    windows = [RunFolder(Path("run")) for _ in "ab"]
    for name, window in zip("ab", windows, strict=True):
        window.change_review(lambda review, name=name: review.verdicts.update({name: False}))
    assert RunFolder(Path("run")).review.verdicts == {"a": False, "b": False}


def test_a_persons_own_file_stays_in_a_result_that_is_replaced(cook):
    line = "run recipe.toml assigned/particles.star --out run"
    cook("[reconstruct]\n", line)
    shutil.copy("map/mask.mrc", mine := "run/reconstructed/mine.mrc")
    for said in "1 written", "1 already done":
        assert said in cook(f"[reconstruct]\nmask = '{mine}'\n", line)[1][-1]


def test_an_option_that_nothing_suggests_is_asked_for_before_any_step_runs(cook):
    assert cook(f"{CTF}[segment]\npicks = 'picks'\n") == (
        1,
        ["spem: in [segment], diameter is needed"],
    )
    assert not Path("run").exists()


def test_the_manuals_recipe_is_wired_as_it_says(run, released):
    page = (Path(__file__).parents[2] / "docs/recipes.md").read_text("utf-8")
    Path("run/recipe.toml").write_text(re.findall(r"```toml\n(.*?)```", page, re.S)[0])
    plan = RunFolder(Path("run")).plan()
    plan.check()
    assert plan.inputs(plan.recipe.get("unbinned"))["picks"] == [Path("run/refined/particles.star")]
    assert plan.inputs(plan.recipe.get("refine"))["particles"] == [Path("run/classes_2/kept.star")]
    assert plan.parameters(plan.recipe.get("refine_2")).symmetry == "D2"
