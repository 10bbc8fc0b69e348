"""The junk mask, the limits on ellipses and the estimated diameter, from files to files."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import napari_spem as spem
from napari_spem.io.files import JOURNAL_NAME
from napari_spem.io.junk import write_painting
from napari_spem.io.toml import read_toml
from napari_spem.steps import diameter
from napari_spem.workflow import watching
from napari_spem.workflow.edits import read_for_editing
from napari_spem.workflow.folder import RunFolder

RUN = "run recipe.toml grid --out run"
EXTRACT = "[extract]\nvoltage = 300\ncs = 2.7\namplitude_contrast = 0.1\n"


@pytest.fixture
def grid(run, solid, with_carbon):
    spem.write_image("grid/a.mrc", solid[0].micrograph)
    spem.write_image("grid/carbon.mrc", with_carbon.micrograph)


def records(folder):
    return list(map(json.loads, Path(folder, JOURNAL_NAME).read_text().split("\n")[1:]))


def said_diameter(lines):
    (number,) = re.findall(r"no diameter was given; it is taken to be (\d+) Å", str(lines))
    return int(number)


@pytest.mark.parametrize("method", ["templates", "border", "blob"])
def test_every_picker_stays_off_the_carbon_and_loses_nothing_else(with_carbon, method):
    options = {"diameter": 230, "method": method, "threshold": -1e6}
    masked = spem.pick(with_carbon.micrograph, **options)
    every = spem.pick(with_carbon.micrograph, **options, junk_mask=False)
    mask = masked.junk.mask
    assert every.junk is None and (every.xy[:, 0] > 590).any()
    assert not (masked.xy[:, 0] > 590).any()
    margin_px = 1.5 * 230 / 5
    assert mask.share == pytest.approx(1 - (540 - margin_px) / 768, abs=0.03)
    assert masked.xy == pytest.approx(every.xy[~mask.covers(every.xy)])


def test_a_painting_drops_and_restores_picks_at_any_diameter_and_method(run, grid, with_carbon):
    painted = np.zeros((384, 384), np.int8)
    painted[:, :100], painted[:, 250:] = 1, -1
    write_painting(Path("out/.edits/carbon.npz"), painted)
    for options in {"diameter": 230, "method": "blob"}, {"diameter": 200, "threshold": 0}:
        flags = " ".join(f"--{name} {value}" for name, value in options.items())
        assert run(f"pick grid/carbon.mrc {flags} --out out")[0] == 0
        found = spem.read_picks("out/carbon.star").xy[:, 0]
        every = spem.pick(with_carbon.micrograph, **options, junk_mask=False).xy[:, 0]
        assert found.min() >= 199.5 > every.min()
        assert (found > 500).sum() == (every > 500).sum() > 0

    line = "pick grid/carbon.mrc --diameter 230 --method blob --no-junk-mask --out out"
    run(line)
    assert spem.read_picks("out/carbon.star").xy[:, 0].min() >= 199.5
    Path("out/.edits/carbon.npz").unlink()
    assert run(line)[1] == ["spem: out: 1 written"]
    assert spem.read_picks("out/carbon.star").xy[:, 0].min() < 199.5
    assert not Path("out/.junk/carbon.npz").exists()


def test_a_damaged_or_foreign_painting_stops_only_its_micrograph(run, grid):
    line = "pick grid --diameter 230 --method blob --out out"
    write_painting(Path("out/.edits/a.npz"), np.ones((300, 384), np.int8))
    status, lines = run(line)
    assert (status, "another size" in lines[0], lines[1:]) == (
        1,
        True,
        ["spem: out: 1 written, 1 failed"],
    )
    Path("out/.edits/a.npz").write_text("not arrays")
    assert "a.npz: is not a junk mask" in run(line)[1][0]


def test_a_pick_typed_into_the_file_on_junk_counts_as_placed_by_hand(run, grid):
    run("pick grid/carbon.mrc --diameter 230 --method blob --out out")
    kept = spem.read_picks("out/carbon.star")
    typed = kept.table.copy()
    typed.loc[0, "x"] = 700
    spem.write_picks("out/carbon.star", replace(kept, table=typed))
    table = read_for_editing(Path("out"), "carbon", (768, 768)).table
    assert table.x[table.by_hand].tolist() == [700] and len(table) > len(kept)


def test_a_recipe_rejects_by_junk_and_the_report_gives_its_share(run, grid):
    picking = "version = 2\n[pick]\ndiameter = 230\nmethod = 'blob'\n"
    Path("recipe.toml").write_text(f"{picking}[select]\nmax_junk = 20\n{EXTRACT}")
    assert run(RUN)[0] == run("report run")[0] == 0
    shares = RunFolder(Path("run")).plan().measures().junk
    assert shares["a"] < 20 and shares["carbon"] == pytest.approx(30, abs=8)
    names = spem.read_particles("run/extracted/particles.star").table.rlnMicrographName
    assert set(names) == {"grid/a.mrc"}
    assert f"{shares['carbon']:.0f}% junk" in Path("run/report.html").read_text()

    Path("recipe.toml").write_text(f"{picking}junk_mask = false\n")
    run(RUN)
    assert RunFolder(Path("run")).plan().measures().junk.isna().all()


def test_picks_of_0_3_0_stay_and_nothing_says_that_they_were_masked(run, released):
    for line, folder in (
        ("run recipe.toml mics --out run", "run/picks"),
        ("pick mics --diameter 230 --out picks", "picks"),
    ):
        for _ in range(2):
            status, lines = run(line)
            assert status == 0 and "earlier version made them, without a junk mask" in str(lines)
        upgraded = [it["settings"] for it in records(folder) if it.get("upgrade")]
        assert upgraded and not any("junk_mask" in it for it in upgraded)
    assert "junk" not in Path("run/picks/parameters.toml").read_text()
    assert RunFolder(Path("run")).plan().measures().junk.isna().all()


def test_limits_keep_just_the_picks_of_that_size_and_view(run, klh):
    spem.write_image("a.mrc", klh[0].micrograph)
    line = "pick a.mrc --diameter 350 --method border --out out"
    run(line)
    every = spem.read_picks("out/a.star").table
    long, wide = every.major_axis.median().round(1), every.minor_axis.quantile(0.8).round(1)
    for flags, kept in (
        ("--view side", every.view == "side"),
        (f"--min-major-axis {long} --max-minor-axis {wide}", None),
    ):
        kept = (every.major_axis >= long) & (every.minor_axis <= wide) if kept is None else kept
        assert run(f"{line} {flags}")[0] == 0 and 0 < kept.sum() < len(every)
        assert spem.read_picks("out/a.star").xy.tolist() == every[kept][["x", "y"]].values.tolist()
    status, (said,) = run(f"{line} --min-minor-axis 300 --max-minor-axis 200")
    assert (status, said) == (2, "spem: min minor axis should not exceed max minor axis")


def test_the_diameter_is_estimated_once_and_picks_as_a_given_one(run, grid, solid, monkeypatch):
    status, lines = run("pick grid --out out")
    found = said_diameter(lines)
    assert status == 0 and found == pytest.approx(230, rel=0.25)
    run(f"pick grid --diameter {found} --out given")
    assert Path("out/a.star").read_bytes() == Path("given/a.star").read_bytes()
    assert records("out")[0]["estimated"] == {"diameter": found}

    monkeypatch.setattr(diameter, "estimate_diameter", lambda *_: pytest.fail("estimated again"))
    spem.write_image("grid/0.mrc", solid[1].micrograph)
    for options, counts in (
        ("", "1 written, 2 already done"),
        ("", "3 already done"),
        ("--threshold 2", "3 written"),
    ):
        _, lines = run(f"pick grid --out out {options}")
        assert (said_diameter(lines), lines[-1]) == (found, f"spem: out: {counts}")


def test_with_no_clear_particle_one_line_says_so(run):
    noise = np.random.default_rng(0).poisson(30, (2, 700, 900))
    for name, pixels in zip("ab", noise, strict=True):
        spem.write_image(f"holes/{name}.mrc", spem.Micrograph(pixels, 5))
    status, (said,) = run("pick holes --out out")
    assert (status, "no clear particle" in said, Path("out").exists()) == (1, True, False)
    with pytest.raises(spem.InputError, match="no clear particle"):
        spem.pick(noise[0], pixel_size=5)
    with pytest.raises(spem.InputError, match="pixel size is unknown"):
        spem.pick(noise[0])


def test_the_estimate_passes_on_in_a_recipe_and_in_a_copy_of_its_run(run, grid):
    steps = f"[pick]\n[segment]\n{EXTRACT}[classify2d]\n"
    Path("recipe.toml").write_text(f"version = 2\n{steps}")
    status, lines = run(RUN)
    found = said_diameter(lines)
    settings = {
        key: read_toml(Path("run", folder, "parameters.toml"))[key]
        for key, folder in [
            ("segment", "outlined"),
            ("extract", "extracted"),
            ("classify2d", "classes"),
        ]
    }
    assert (status, settings["segment"]["diameter"]) == (0, found)
    assert settings["classify2d"]["diameter"] == round(1.2 * found)
    assert 1.5 < settings["extract"]["box"] * 5 / found < 1.8
    shutil.copytree("run", "copy")
    status, lines = run("run copy/recipe.toml")
    assert (status, "written" in str(lines), said_diameter(lines)) == (0, False, found)
    run("report copy")
    assert f"taken to be {found} Å" in Path("copy/report.html").read_text()


def test_watching_waits_for_a_clear_particle_and_then_keeps_its_diameter(run, solid, monkeypatch):
    hole = spem.Micrograph(np.random.default_rng(0).poisson(30, (768, 768)), 5)
    to_come = {"a": hole, "b": solid[0].micrograph, "c": solid[1].micrograph}

    def arrive(self, _):
        for name, micrograph in to_come.items():
            spem.write_image(f"grid/{name}.mrc", micrograph)
            yield self._folder.sources()

    monkeypatch.setattr(watching.Arrivals, "until_quiet", arrive)
    Path("grid").mkdir()
    Path("recipe.toml").write_text(f"version = 2\n[pick]\n{EXTRACT}")
    status, lines = run(f"{RUN} --watch 0")
    assert status == 0 and "no clear particle" in lines[0]
    made = {
        name: it["estimated"]
        for it in records("run/picks")
        for name in it["files"]
        if "estimated" in it
    }
    assert [made[f"{name}.star"] for name in "bc"] == [made["a.star"]] * 2
    assert len(spem.read_particles("run/extracted/particles.star")) > len(solid[0].truth)
