import shutil
import subprocess

import mrcfile
import numpy as np
import pandas as pd
import pytest

from napari_spem import InputError, Picks, read_picks, write_picks
from napari_spem.io.files import replacing
from napari_spem.io.star import read_star, write_star
from napari_spem.tables import with_optics

RELION = "data_\n\nloop_\n_rlnCoordinateY #1\n_rlnCoordinateX #2\n_rlnClassNumber #3\n"
RELION += "52 42.5 007\n300 27 2\n"


@pytest.mark.parametrize("seed", range(5))
def test_any_text_survives_a_round_trip(tmp_path, seed):
    rng, alphabet = np.random.default_rng(seed), [*"ab0.#_;$%'é /@[?", "data_", "loop_", "%41"]
    texts = ["".join(rng.choice(alphabet, rng.integers(0, 6))) for _ in range(300)]
    texts += ["grid#2/a.mrc", "007", "1.2e-7", 'say "so"']
    write_star(tmp_path / "a.star", {"one": pd.DataFrame({"first": texts, "second": texts[::-1]})})
    back = read_star(tmp_path / "a.star")["one"]
    assert (back["first"].tolist(), back["second"].tolist()) == (texts, texts[::-1])


@pytest.mark.parametrize(
    "text",
    [
        RELION,
        RELION.replace("\n", "\r\n"),
        "\ufeff" + RELION,
        f"# é\n{RELION}\n\n",
        RELION.replace(" ", "\t"),
    ],
)
def test_picks_as_people_save_them(tmp_path, text):
    (tmp_path / "a.star").write_bytes(text.encode())
    picks = read_picks(tmp_path / "a.star")
    assert picks.xy.tolist() == [[42.5, 52], [27, 300]]
    assert picks.table.rlnClassNumber.tolist() == ["007", "2"]
    assert picks.pixel_size is None


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (RELION[:-4], "cut short"),
        (RELION.replace("42.5", "42,5"), "rlnCoordinateX in row 1 is '42,5'"),
        (RELION.replace("_rlnCoordinateY", "_other"), "no column rlnCoordinateY"),
        (RELION.replace("ClassNumber", "MicrographName"), "2 micrographs"),
        ("<html>", "not valid STAR from line 1"),
        ("", "is empty"),
    ],
)
def test_bad_picks_get_their_cause(tmp_path, text, cause):
    (tmp_path / "a.star").write_text(text)
    with pytest.raises(InputError, match=f"a.star: .*{cause}"):
        read_picks(tmp_path / "a.star")


@pytest.mark.parametrize("rows", [0, 2])
def test_picks_round_trip_with_what_was_not_measured(tmp_path, rows):
    columns = {
        "x": [1.25, 4000.5], "y": [2.0, 7.125], "score": [-0.5, np.nan], "view": ["side", None],
        "major_axis": [400, np.nan], "minor_axis": [330, np.nan], "axis_angle": [0, np.nan],
    }  # fmt: skip
    picks = Picks.from_columns(pd.DataFrame(columns)[:rows], 2.2)
    write_picks(tmp_path / "a.star", picks)
    back = read_picks(tmp_path / "a.star")
    pd.testing.assert_frame_equal(back.table, picks.table)
    assert back.pixel_size == (2.2 if rows else None)


def test_optics_groups_are_joined_by_number(tmp_path):
    optics = pd.DataFrame({"rlnOpticsGroup": ["5", "2"], "rlnVoltage": ["200", "300"]})
    rows = pd.DataFrame({"rlnOpticsGroup": ["2", "2", "5"]})
    assert with_optics(rows, optics, tmp_path).rlnVoltage.tolist() == ["300", "300", "200"]
    with pytest.raises(InputError, match="group 2 is used but not defined"):
        with_optics(rows, optics[:1], tmp_path)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (target := tmp_path / "a.star").write_text("old")
    with pytest.raises(InputError, match=r"a\.star: No space"), replacing(target) as scratch:
        scratch.write_text("half")
        raise OSError(28, "No space left on device")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.skipif(not shutil.which("relion_preprocess"), reason="RELION is not installed")
def test_relion_extracts_at_our_coordinates(tmp_path):
    image = np.random.default_rng(0).random((100, 140), np.float32)
    mrcfile.write(tmp_path / "a.mrc", image, voxel_size=2)
    write_picks(tmp_path / "a_pick.star", Picks.from_columns({"x": [110.7], "y": [30.2]}, 2.0))
    optics = {"rlnOpticsGroup": 1, "rlnOpticsGroupName": "a", "rlnMicrographPixelSize": 2.0}
    optics |= {"rlnVoltage": 300, "rlnSphericalAberration": 2.7, "rlnAmplitudeContrast": 0.1}
    rows = pd.DataFrame({"rlnMicrographName": ["a.mrc"], "rlnOpticsGroup": 1})
    write_star(tmp_path / "m.star", {"optics": pd.DataFrame([optics]), "micrographs": rows})
    line = "relion_preprocess --i m.star --coord_dir ./ --coord_suffix _pick.star --extract"
    line += " --extract_size 16 --part_dir out/ --part_star out/particles.star"
    subprocess.run(line.split(), cwd=tmp_path, check=True, capture_output=True)
    assert np.array_equal(mrcfile.read(tmp_path / "out/a.mrcs").squeeze(), image[22:38, 102:118])
