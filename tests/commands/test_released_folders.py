"""What version 0.3.0 wrote opens whole, and counts as finished."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import napari_spem as spem
from napari_spem.jobs import released as release
from napari_spem.workflow.edits import save_edits

RUN = "run recipe.toml mics --out run"


def stored():
    """Every table and image."""
    return {it: it.read_bytes() for it in Path().rglob("*") if it.suffix[:4] in (".sta", ".mrc")}


def test_its_run_and_its_commands_are_finished_and_stay_as_they_are(run, released):
    before = stored()
    for _ in range(2):
        for line in RUN, *Path("commands.txt").read_text().splitlines():
            status, lines = run(line)
            assert (status, "already done" in str(lines), "written" in str(lines)) == (
                0,
                True,
                False,
            ), lines
    assert stored() == before


def test_its_edits_and_verdicts_are_in_what_is_made_next(run, released):
    kept = spem.read_particles("run/classes/kept.star")
    assert len(kept) < len(spem.read_particles("run/classes/particles.star"))
    assert len(spem.read_particles("run/refined/particles.star")) == len(kept)
    edited = spem.read_picks("run/picks/a.star").xy
    text = Path("recipe.toml").read_text()
    Path("recipe.toml").write_text(text[: text.index("[classify2d]")].replace("= 20", "= 24"))
    assert run(RUN)[0] == 0
    particles = spem.read_particles("run/extracted/particles.star")
    xy = particles.table[["rlnCoordinateX", "rlnCoordinateY"]].to_numpy(float).tolist()
    assert {Path(it).stem for it in particles.table.rlnMicrographName} == {"a", "b", "c"}
    assert particles.images.shape[1] == 24 and [101, 202] in xy
    assert np.array_equal(spem.read_picks("run/picks/a.star").xy, edited)


@pytest.mark.parametrize("edited_in", ["0.3.0", "this version", "this version, after a run"])
def test_its_picks_are_not_picked_anew_because_one_was_deleted(run, released, edited_in):
    text, file = Path("recipe.toml").read_text(), Path("run/picks/c.star")
    Path("recipe.toml").write_text(text := text[: text.index("[classify2d]")])
    if edited_in.endswith("a run"):
        run(RUN)
    picks = spem.read_picks(file)
    gone, rest = (replace(picks, table=it) for it in (picks.table[:1], picks.table[1:]))
    gone = replace(gone, table=gone.table.assign(deleted=True))
    if edited_in == "0.3.0":
        spem.write_picks("run/picks/.edits/c.star", gone)
        spem.write_picks(file, rest)
        entry = {"file": file.name, "job": "edited", "content": release.content_digest(file)}
        with Path("run/picks/.spem-journal.jsonl").open("a") as journal:
            journal.write(f"\n{json.dumps(entry)}")
    else:
        save_edits(file.parent, "c", gone, rest)
    corrected = file.read_bytes()
    for _ in range(2):
        assert "spem: run/picks: 4 already done" in run(RUN)[1] and file.read_bytes() == corrected

    Path("recipe.toml").write_text(text.replace("diameter = 230", "diameter = 220"))
    run(RUN)
    assert Path("run/history/picks/1/c.star").read_bytes() == corrected != file.read_bytes()


def test_its_report_is_whole(run, released):
    assert run("report run")[0] == 0
    page = Path("run/report.html").read_text()
    assert (page.count("<img"), re.findall('fault">(.*?)<', page)) == (
        26,
        [],
    )  # those of 0.3.0, and particles
