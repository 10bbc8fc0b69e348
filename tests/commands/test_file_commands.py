import json
from pathlib import Path

import mrcfile
import numpy as np
import PIL.Image
import pytest

import napari_spem as spem
from napari_spem.io.star import read_star

EXTRACT = (
    "extract --box 64 --pixel-size 5 --voltage 300 --cs 2.7 --amplitude-contrast 0.1 --out out"
)
GROUPS = """data_optics
loop_
_rlnOpticsGroup
_rlnOpticsGroupName
_rlnVoltage
_rlnImagePixelSize
_rlnOddZernike
2 two 200 1.2 [1e-7,0]
5 five 300 1.1 [0,0]
data_particles
loop_
_rlnImageName
_rlnMicrographName
_rlnCoordinateX
_rlnCoordinateY
_rlnOpticsGroup
_theirs
1@grid#2/a.mrcs "my grid/a.mrc" 1.50 2 5 007
2@grid#2/a.mrcs b.mrc 3 4 2 1.2e-7
"""


def coordinates(name=None):
    table = spem.read_particles("out/particles.star").table
    rows = table[table.rlnMicrographName == name] if name else table
    return rows[["rlnCoordinateX", "rlnCoordinateY"]].to_numpy(float).tolist()


@pytest.fixture
def twins(run):
    rng = np.random.default_rng(0)
    for name in "A/001", "B/001", "B/img2", "B/img21":
        spem.write_image(f"grid/{name}.mrc", spem.Micrograph(rng.standard_normal((200, 300)), 5))


def test_info_describes_each_file_and_goes_on_past_a_bad_one(run):
    pixels = np.random.default_rng(0).normal(40, 5, (30, 50))
    pixels[0, :3] = np.nan, np.inf, 30_000
    spem.write_image("a.mrc", spem.Micrograph(pixels, None))
    Path("a.star").write_text(GROUPS)
    status, lines = run("info --json", "a.mrc", "gone.mrc", "a.star")
    image, table = json.loads(run.output)
    assert (status, len(lines)) == (1, 1)
    assert (image["shape"], image["pixel_size"], image["bad_pixels"]) == ([30, 50], None, 3)
    assert (table["kind"], table["rows"], table["optics_groups"]) == ("particles", 2, 2)


def test_unknown_columns_and_optics_groups_survive_star_and_csv(run):
    Path("a.star").write_text(GROUPS)
    for source, target in ("a.star", "b.star"), ("b.star", "c.csv"), ("c.csv", "d.star"):
        assert run("convert", source, target) == (0, [])
    first, last = (read_star(Path(it)) for it in ("a.star", "d.star"))
    for name, table in first.items():
        again = last[name].sort_values("rlnOpticsGroup") if name == "optics" else last[name]
        assert again[table.columns].to_numpy().tolist() == table.to_numpy().tolist()


def test_boxes_come_back_and_flips_and_binning_are_explicit(run, twins):
    Path("a.box").write_text("10\t20\t64\t64\n-5\t68\t64\t64\n")
    run("convert", "a.box", "a.star"), run("convert", "a.star", "b.box")
    assert Path("b.box").read_text() == Path("a.box").read_text()
    assert "--micrograph" in run("convert --flip-y", "a.box", "c.star")[1][0]
    run("convert --flip-y --scale 1.5 --micrograph grid/A/001.mrc", "a.box", "c.txt")
    assert Path("c.txt").read_text().splitlines()[1] == "001\t63\t121"


def test_convert_loses_nothing(run):
    Path("a.star").write_text(GROUPS)
    Path("b.csv").write_text("mine")
    causes = {
        "a.star": "the input too",
        "b.csv": "there already",
        "c.box": "one micrograph's",
        "d.mrc": "can be written as",
    }
    for target, cause in causes.items():
        status, (line,) = run("convert", "a.star", target)
        assert status == 1 and cause in line
    assert sorted(it.read_text() for it in Path().iterdir()) == [GROUPS, "mine"]


def test_a_folder_of_pictures_is_picked_like_mrc_and_previews_are_passed_over(run, solid):
    pixels = np.asarray(solid[0].micrograph.pixels)
    Path("grid").mkdir()
    PIL.Image.fromarray(pixels).save("grid/a.tif")
    PIL.Image.fromarray(pixels[:99, :99].astype("u1")).save("grid/a.jpg")
    assert (
        "pixel size is unknown" in run("pick --method blob --diameter 230 --out out", "grid")[1][0]
    )
    assert run("pick --method blob --diameter 230 --pixel-size 5 --out out", "grid")[0] == 0
    run("convert --pixel-size 5", "grid/a.tif", "a.mrc")
    assert mrcfile.validate("a.mrc")
    assert spem.read_picks("out/a.star").xy == pytest.approx(
        spem.pick("a.mrc", diameter=230, method="blob").xy
    )


def test_picks_of_any_format_pair_by_exact_name(run, twins):
    files = {
        "A/001.box": "18 28 64 64",
        "B/001.coord": "70 80",
        "B/img2.box": "",
        "notes.txt": "Hello",
    }
    for name, text in files.items():
        Path("picks", name).parent.mkdir(parents=True, exist_ok=True)
        Path("picks", name).write_text(text)
    status, lines = run(f"{EXTRACT} --picks picks", "grid")
    assert status == 1 and "img21.mrc: has no picks file" in lines[0] and "failed" in lines[-1]
    assert (coordinates("grid/A/001.mrc"), coordinates("grid/B/001.mrc")) == (
        [[50, 60]],
        [[70, 80]],
    )


def test_one_file_serves_the_micrographs_that_it_names_and_never_their_twins(run, twins):
    Path("all.csv").write_text("micrograph,x,y\nA\\001.mrc,50,60\nimg2,70,80\ngone,1,1\n")
    status, lines = run(f"{EXTRACT} --picks all.csv", "grid")
    assert (coordinates("grid/A/001.mrc"), coordinates("grid/B/img2.mrc")) == (
        [[50, 60]],
        [[70, 80]],
    )
    assert (status, len(coordinates()), sum("has no picks" in it for it in lines)) == (1, 2, 2)
    assert any("no micrograph named gone" in it for it in lines)
    Path("vague.txt").write_text("image_name\tx_coord\ty_coord\n001\t50\t60\n")
    assert "001 could be" in run(f"{EXTRACT} --picks vague.txt", "grid")[1][0]


def test_relions_list_of_picks_files_is_followed(run, twins):
    spem.write_picks("job/a_autopick.star", spem.Picks.from_columns({"x": [50], "y": [60]}, None))
    labels = "data_coordinate_files\nloop_\n_rlnMicrographName\n_rlnMicrographCoordinates\n"
    Path("job/autopick.star").write_text(f"{labels}grid/B/001.mrc job/a_autopick.star\n")
    run(f"{EXTRACT} --picks job/autopick.star", "grid")
    assert coordinates() == coordinates("grid/B/001.mrc") == [[50, 60]]


def test_every_corner_of_an_oblong_detector_is_picked_as_accurately(run):
    height, width = 1023, 1440
    true = np.array([(x, y) for x in (70.3, 700, width - 71) for y in (69, 500.5, height - 72.6)])
    y, x = np.indices((height, width))
    pixels = -sum(np.exp(-((x - a) ** 2 + (y - b) ** 2) / 300) for a, b in true)
    pixels += np.random.default_rng(0).normal(0, 0.05, pixels.shape)
    # Dense balls with no detail at all look like frost.
    found = spem.pick(pixels, diameter=173, pixel_size=3, method="blob", junk_mask=False).xy
    assert np.linalg.norm(true[:, None] - found, axis=2).min(1).max() < 0.6
