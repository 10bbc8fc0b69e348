"""Results are never mixed up or lost, however folders are copied, shared and edited."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import Annotated

import mrcfile
import numpy as np
import pytest

import napari_spem as spem
from napari_spem.io.identity import digest
from napari_spem.io.particles import repoint_table
from napari_spem.jobs import released as release
from napari_spem.jobs.locking import holding
from napari_spem.jobs.records import Record, Request
from napari_spem.steps.parameters import option
from napari_spem.steps.pick import PickParameters
from napari_spem.workflow.review import read_review

EXTRACT = "extract mics --picks picks --box 32 --voltage 300 --cs 2.7 --amplitude-contrast 0.1"
ALIGN = "align2d extracted/particles.star --diameter 100 --out aligned"
PLACES = np.mgrid[30:230:40, 30:230:40].reshape(2, -1).T


def write_picks(name, xy):
    spem.write_picks(name, spem.Picks.from_columns({"x": xy[:, 0], "y": xy[:, 1]}, None))


def noise(seed, shape=(256, 256)):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


@pytest.fixture
def project(run):
    for seed, name in enumerate("ab"):
        spem.write_image(f"mics/{name}.mrc", spem.Micrograph(noise(seed), 4))
        write_picks(f"picks/{name}.star", PLACES)
    assert run(f"{EXTRACT} --out extracted")[0] == 0


def unbind(table):
    """As another program would save it."""
    lines = Path(table).read_text().splitlines(True)
    Path(table).write_text("".join(it for it in lines if not it.startswith("#spemStack")))


def edit_in_place(path, where=-1):
    """Neither its header, its size nor its date changes."""
    before = Path(path).stat()
    with mrcfile.mmap(path, "r+") as file:
        file.data[where] += 1
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.fixture
def two_projects(run, monkeypatch):
    """`here` is the working folder, and `there` has other particles under the same names."""
    made = {}
    for seed, name in enumerate(["there", "here"]):
        Path(name).mkdir()
        with monkeypatch.context() as patch:
            patch.chdir(name)
            made[name] = spem.simulate_particles(count=9, box=16, seed=seed)
            spem.write_particles("stack/particles.star", made[name])
    monkeypatch.chdir("here")
    return made


def test_a_table_reads_its_own_projects_stack(two_projects):
    for name, made in two_projects.items():
        found = spem.read_particles(f"../{name}/stack/particles.star")
        assert np.array_equal(found.images, made.images)


def test_an_unbound_table_that_fits_two_projects_is_refused_unless_they_agree(two_projects):
    unbind(table := "../there/stack/particles.star")
    with pytest.raises(spem.InputError, match=r"could be .*here.* or .*there"):
        spem.read_particles(table)
    shutil.copy("../there/stack/particles.mrcs", "stack")
    assert np.array_equal(spem.read_particles(table).images, two_projects["there"].images)


def test_a_list_of_micrographs_that_fits_two_projects_is_refused(run, project):
    spem.write_image("other/mics/a.mrc", spem.Micrograph(noise(7), 4))
    Path("other/list.star").write_text("data_\nloop_\n_rlnMicrographName\nmics/a.mrc\n")
    status, (line,) = run("denoise other/list.star --out out")
    assert (status, "mics/a.mrc could be" in line) == (1, True)


@pytest.mark.parametrize("count", [9, 2000])
def test_a_replaced_stack_is_refused_even_if_two_images_only_changed_places(run, count):
    made = spem.simulate_particles(count=count, box=16)
    spem.write_particles("made.star", made)
    opened, order = spem.read_particles("made.star"), np.r_[0:5, 6, 5, 7:count]
    spem.write_image("made.mrcs", spem.Stack(made.images[order], made.pixel_size))
    with pytest.raises(spem.InputError, match="not the stack that this table was made from"):
        spem.read_particles("made.star")
    with pytest.raises(spem.InputError, match="replaced while its particles were in use"):
        opened.images[5]
    unbind("made.star")
    assert np.array_equal(spem.read_particles("made.star").images, made.images[order])


@pytest.mark.parametrize("bound", [True, False])
def test_a_table_is_refused_once_its_particles_are_extracted_again(run, project, bound):
    run(ALIGN)
    if not bound:
        unbind("aligned/particles.star")
    assert len(spem.read_particles("aligned/particles.star")) == 50
    write_picks("picks/b.star", PLACES[::-1])
    run(f"{EXTRACT} --out extracted")
    with pytest.raises(spem.InputError, match=r"b\.mrcs is (not the stack|another particle)"):
        spem.read_particles("aligned/particles.star")


@pytest.mark.parametrize("folder", ["plain", "my grid", "data_2024", "a@b,c%", "é'"])
def test_a_table_is_the_same_one_by_whatever_path_it_names_its_stacks(run, folder):
    made = spem.simulate_particles(count=9, box=16)
    spem.write_particles("first/x.star", made)
    before = digest(Path("first/x.star"))
    Path("first").rename(folder)
    repoint_table(table := Path(folder, "x.star"))
    found = spem.read_particles(table)
    assert found.table.rlnImageName[0] == f"000001@{folder}/x.mrcs"
    assert np.array_equal(found.images, made.images) and digest(table) == before
    table.write_text(table.read_text("utf-8").replace("000001@", "000002@"), "utf-8")
    assert digest(table) != before


@pytest.mark.parametrize("changed", ["mics/a.mrc", "lists/a.star", "ctf.star"])
def test_a_change_to_any_file_that_was_read_redoes_its_micrograph(run, project, changed):
    shutil.copytree("picks", "lists")
    head = "data_\nloop_\n_rlnMicrographName\n"
    rows = "".join(f"mics/{it}.mrc lists/{it}.star\n" for it in "ab")
    Path("all.star").write_text(f"{head}_rlnMicrographCoordinates\n{rows}")
    ctfs = (
        "_rlnDefocusU\n_rlnDefocusV\n_rlnDefocusAngle\nmics/a.mrc 1e4 1e4 0\nmics/b.mrc 2e4 2e4 0"
    )
    Path("ctf.star").write_text(head + ctfs)
    line = EXTRACT.replace("--picks picks", "--picks all.star --ctf ctf.star --out out")
    run(line)
    if changed.endswith(".mrc"):
        edit_in_place(changed, 30)
    else:
        Path(changed).write_text(
            Path(changed).read_text().replace("70", "71").replace("1e4", "3e4")
        )
    assert run(line)[1][-1] == "spem: out: 1 written, 1 already done"
    run(line.replace("--out out", "--out out_fresh"))
    redone, fresh = (spem.read_particles(f"{it}/particles.star") for it in ("out", "out_fresh"))
    assert np.array_equal(redone.images, fresh.images)
    assert redone.table.rlnDefocusU.equals(fresh.table.rlnDefocusU)


def test_picks_are_redone_when_a_micrograph_that_taught_them_changes(run, solid):
    line = "pick grid --diameter 230 --out out"
    for name, made in zip("ab", solid, strict=True):
        spem.write_image(f"grid/{name}.mrc", made.micrograph)
    run(line)
    shutil.copy("grid/a.mrc", "grid/c.mrc")
    assert run(line)[1] == ["spem: out: 1 written, 2 already done"]
    edit_in_place("grid/a.mrc")
    assert run(line)[1] == ["spem: out: 3 written"]


def test_dates_decide_nothing(run, project, monkeypatch):
    run(ALIGN)
    shutil.copytree(".", "copy", copy_function=shutil.copyfile)
    monkeypatch.chdir("copy")
    assert run(f"{EXTRACT} --out extracted")[1][-1] == "spem: extracted: 2 already done"
    assert run(ALIGN)[1] == ["spem: aligned: 1 already done"]


def test_a_folder_that_is_being_written_is_refused_to_any_other_command(run, project):
    with holding(Path("out")):
        for line in (
            EXTRACT,
            ALIGN.split("--out")[0],
            "simulate",
            "sweep denoise mics --vary max_snr=1,2",
        ):
            status, (said,) = run(f"{line} --out out")
            assert (status, "another command or window is writing" in said) == (1, True)
    assert run(f"{EXTRACT} --out out")[0] == 0


def test_one_step_does_not_replace_anothers_result(run, project):
    run(ALIGN)
    before = {it: it.read_bytes() for it in Path("aligned").rglob("*.*")}
    for line in EXTRACT, "cluster extracted/particles.star --diameter 100":
        status, (said,) = run(f"{line} --out aligned")
        assert (status, "a result of align2d" in said) == (1, True)
    assert {it: it.read_bytes() for it in Path("aligned").rglob("*.*")} == before


@pytest.mark.parametrize(
    ("line", "owner"),
    [
        (f"{EXTRACT} --out refined", "refine"),
        (f"{EXTRACT} --out assigned", "assign"),
        ("reconstruct assigned/particles.star --out first", "initial-model"),
        ("align2d classes/particles.star --diameter 260 --out extracted", "extract"),
    ],
)
def test_nor_one_of_the_released_version(run, released, line, owner):
    status, (said,) = run(line)
    assert (status, f"a result of {owner}" in said) == (1, True)


def test_a_map_that_was_edited_far_from_its_header_is_kept(run):
    spem.write_particles("in.star", spem.simulate_particles(count=20, box=48))
    run("reconstruct in.star --out out")
    assert release.is_intact(Path("out/mask.mrc"))
    edit_in_place("out/mask.mrc")
    edited = Path("out/mask.mrc").read_bytes()
    status, (said,) = run("reconstruct in.star --b-factor -50 --out out")
    assert (status, "mask.mrc: kept" in said) == (1, True)
    assert Path("out/mask.mrc").read_bytes() == edited
    assert not release.is_intact(Path("out/mask.mrc"))  # as it would be if 0.3.0 had written it


def test_a_new_option_leaves_stored_results_finished(run, released):
    class Later(PickParameters):
        polish: Annotated[bool, option("Polish", "An option of a later release.")] = True

    files = [("micrographs", Path("mics/b.mrc"))]
    stored = Request("pick", PickParameters(diameter=230), files).record(Path("picks"))
    assert Request("pick", Later(diameter=230), files).is_met_by(stored)
    assert not Request("pick", Later(diameter=230, polish=False), files).is_met_by(stored)
    lines = Path("picks/.spem-journal.jsonl").read_text().split("\n")[1:]
    key = next(it["job"] for it in map(json.loads, lines) if it["file"] == "b.star")
    old = Record("", {}, released_job=key)
    assert Request("pick", Later(diameter=230), files).is_met_by(old)
    assert not Request("pick", Later(diameter=230, polish=False), files).is_met_by(old)


@pytest.mark.skipif(not shutil.which("relion_stack_create"), reason="needs RELION")
def test_relion_passes_over_the_bindings(run):
    made = spem.simulate_particles(count=9, box=16)
    spem.write_particles("my_data_1/x.star", made)
    Path("x.star").write_text(Path("my_data_1/x.star").read_text())
    subprocess.run(
        ["relion_stack_create", "--i", "x.star", "--o", "r"], check=True, capture_output=True
    )
    assert np.array_equal(spem.read_image("r.mrcs").pixels, made.images)


def test_a_converted_table_stays_bound_and_may_be_flipped(run, project):
    line = "convert extracted/particles.star mine/x.star --flip-y --micrograph mics/a.mrc"
    assert run(line)[0] == 0
    assert len(spem.read_particles("mine/x.star")) == 50
    run(f"{EXTRACT} --polarity bright --out extracted")
    with pytest.raises(spem.InputError, match="not the stack"):
        spem.read_particles("mine/x.star")


def test_an_edited_list_of_particles_stands_until_it_would_have_to_change(run, project):
    table = Path("extracted/particles.star")
    table.write_text(edited := re.sub(r".*000001@.*\n", "", table.read_text()))
    assert run(f"{EXTRACT} --out extracted")[0] == 0
    status, (said,) = run(f"{EXTRACT} --polarity bright --out extracted")
    assert (status, "was edited" in said, table.read_text()) == (1, True, edited)
    assert len(spem.read_particles(table)) == 48


def test_simulating_again_spares_edits(run):
    run(line := "simulate --count 2 --size 256 --pixel-size 8 --out made")
    write_picks("made/truth/simulated_001.star", PLACES)
    Path("made/micrographs/simulated_002.mrc").unlink()
    assert run(line)[0] == 0 and Path("made/micrographs/simulated_002.mrc").exists()
    assert np.array_equal(spem.read_picks("made/truth/simulated_001.star").xy, PLACES)


def test_a_cause_that_stops_every_micrograph_is_said_once(run):
    run("simulate --size 256 --pixel-size 8 --count 7 --out made")
    status, lines = run("ctf made/micrographs --out fits")
    assert (status, len(lines)) == (1, 1)
    assert re.search(r"001\.mrc: the voltage is unknown.* other 6$", lines[0])


@pytest.mark.parametrize("first_line", ["", 'version = "2"'])
def test_a_review_without_its_version_says_so(tmp_path, first_line):
    (path := tmp_path / "review.toml").write_text(f'{first_line}\nrejected = ["a"]')
    with pytest.raises(spem.InputError, match="should begin with version = 2"):
        read_review(path)
