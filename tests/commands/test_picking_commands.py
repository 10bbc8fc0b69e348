import json
from pathlib import Path

import numpy as np
import pytest

import napari_spem as spem

PICK = "pick --diameter 230 --method blob --out out"


@pytest.fixture
def grid(run, solid):
    for folder, made in zip("ab", solid, strict=True):
        spem.write_image(f"grid/{folder}/001.mrc", made.micrograph)
        spem.write_picks(f"truth/{folder}/001.star", made.truth)


def test_demo_without_a_screen_simulates_picks_and_scores(run):
    assert run("demo --out demo")[0] == 0
    assert run("score --diameter 350 --json", "demo/picks", "demo/truth")[0] == 0
    assert json.loads(run.output)["all"]["f1"] > 0.96
    assert (
        run(
            "pick --diameter 350 --templates demo/picks/templates.mrcs --out again",
            "demo/micrographs.star",
        )[0]
        == 0
    )
    run("score --diameter 350 --json", "again", "demo/truth")
    assert json.loads(run.output)["all"]["f1"] > 0.96


def test_one_bad_file_is_named_and_the_rest_finish(run, grid, solid):
    Path("grid/cut.mrc").write_bytes(Path("grid/a/001.mrc").read_bytes()[:5000])
    Path("grid/._001.mrc").write_bytes(b"what macOS leaves on a shared drive")
    spem.write_image("grid/blank.mrc", spem.Micrograph(np.zeros((500, 500)), 5))
    spem.write_image("grid/unknown.mrc", spem.Micrograph(np.zeros((500, 500)), None))

    status, lines = run("pick --diameter 230 --out out", "grid")

    assert status == 1
    assert "cut.mrc: cut short" in lines[0]
    assert "unknown.mrc: the pixel size is unknown" in lines[1]
    assert lines[2:] == ["spem: out: 3 written, 2 failed"]
    assert len(spem.read_picks("out/blank.star")) == 0
    found = [spem.read_picks(f"out/{folder}/001.star") for folder in "ab"]
    assert spem.score(found, [each.truth for each in solid], diameter=230).f1["all"] > 0.95


def test_only_changed_inputs_or_parameters_are_done_again(run, grid, solid):
    run(PICK, "grid")
    assert run(PICK, "grid") == (0, ["spem: out: 2 already done"])
    spem.write_image("grid/a/001.mrc", solid[1].micrograph)
    assert run(PICK, "grid") == (0, ["spem: out: 1 written, 1 already done"])
    assert Path("out/a/001.star").read_bytes() == Path("out/b/001.star").read_bytes()
    assert run(f"{PICK} --threshold 4", "grid") == (0, ["spem: out: 2 written"])
    assert spem.read_picks("out/a/001.star").table.score.min() >= 4
    assert run(PICK, "grid") == (0, ["spem: out: 2 written"])


def test_edited_picks_are_never_replaced(run, grid):
    run(PICK, "grid")
    spem.write_picks("out/a/001.star", spem.Picks.from_columns({"x": [1], "y": [2]}, 5))
    assert run(PICK, "grid")[0] == 0
    status, lines = run(f"{PICK} --threshold 4", "grid")
    assert (status, "001.star: kept, because it was edited" in lines[0]) == (1, True)
    assert spem.read_picks("out/a/001.star").xy.tolist() == [[1, 2]]


def test_an_interrupted_run_carries_on_to_the_same_result(run, grid, execute):
    def interrupt(done, total):
        if list(Path("out").rglob("*.star")):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        execute("pick", "out", interrupt, {"micrographs": "grid"}, diameter=230)
    with Path("out/.spem-journal.jsonl").open("a") as journal:
        journal.write('\n{"file": "b/0')
    assert run("pick --diameter 230 --out out", "grid")[1] == [
        "spem: out: 1 written, 1 already done"
    ]
    run("pick --diameter 230 --out whole", "grid")
    for name in "a/001.star", "b/001.star":
        assert Path("out", name).read_bytes() == Path("whole", name).read_bytes()


def test_segment_pairs_by_exact_name_and_spares_its_input(run, grid):
    Path("truth/a/001.star").rename("truth/a/001_autopick.star")
    Path("truth/b/001.star").rename("truth/b/0011.star")
    status, lines = run("segment --picks truth --diameter 230 --out out", "grid")
    assert (status, len(lines)) == (1, 3)
    assert "has no picks file" in lines[0]
    assert "no micrograph named b/0011" in lines[1]
    assert spem.read_picks("out/a/001.star").table.score.notna().all()
    before = Path("out/a/001.star").read_bytes()
    status, lines = run("segment --picks out --diameter 300 --out out", "grid")
    assert (status, any("001.star: is the input too" in line for line in lines)) == (1, True)
    assert Path("out/a/001.star").read_bytes() == before


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("pick grid/a --diameter 9000 --out out", 1, "does not fit"),
        ("pick missing.mrc --diameter 200 --out out", 1, "missing.mrc: No such file"),
        ("pick truth --diameter 200 --out out", 1, "no micrographs in truth"),
        ("pick grid --diameter -1 --out out", 2, "diameter should be greater than 0"),
        ("pick grid --diameter 200 --method best --out out", 2, "templates"),
        ("segment grid --picks truth --out out", 2, "diameter"),
        ("simulate --out grid", 1, "holds other files"),
        ("simulate --size 64 --out out", 1, "the image only 141 Å"),
    ],
)
def test_bad_input_gets_one_line_and_no_output(run, grid, line, status, cause):
    code, lines = run(line)
    assert (code, len(lines)) == (status, 1)
    assert cause in lines[0]
    assert not Path("out").exists()


def test_a_result_that_cannot_be_written_is_named_and_the_rest_finish(run, grid):
    Path("out").mkdir()
    Path("out/a").write_text("a file, where a folder is needed")
    status, lines = run(PICK, "grid")
    assert (status, lines[-1]) == (1, "spem: out: 1 written, 1 failed")
    assert lines[0].startswith(f"spem: {Path('out/a/001.star')}: ")
    assert len(spem.read_picks("out/b/001.star"))
