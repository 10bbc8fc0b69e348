from pathlib import Path

import pytest

from napari_spem import InputError
from napari_spem.io.pairing import without_picks_ending
from napari_spem.io.picks import PickSet
from napari_spem.io.sources import RowsByMicrograph

IMPORTED = "grid/{:021}_001.mrc".format


@pytest.fixture
def table(tmp_path, monkeypatch):
    """Writes a STAR file with a row for each name, which is both picks and micrographs."""
    monkeypatch.chdir(tmp_path)

    def table(*names):
        rows = "".join(f"{name} {at} 0\n" for at, name in enumerate(names))
        labels = "_rlnMicrographName\n_rlnCoordinateX\n_rlnCoordinateY\n"
        Path("all.star").write_text(f"data_\nloop_\n{labels}{rows}")
        return Path("all.star")

    return table


def touch(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()


@pytest.mark.parametrize(
    ("names", "micrograph", "expected"),
    [
        (["old/b/001.mrc", "old/a/001.mrc"], "grid/a/001.tif", "old/a/001.mrc"),
        (["old/001.hdf", "old/002.hdf"], "grid/a/001.mrc", "old/001.hdf"),
        (["grid/a/001.tif", "grid/a/001.mrc"], "grid/a/001.mrc", "grid/a/001.mrc"),
        (
            ["J2/000090334788266266069_001.mrc"],
            "grid/a/001.mrc",
            "J2/000090334788266266069_001.mrc",
        ),
        ([IMPORTED(1), IMPORTED(2)], IMPORTED(2), IMPORTED(2)),
    ],
)
def test_picks_and_rows_go_to_the_same_micrograph(table, names, micrograph, expected):
    touch(micrograph)
    star, micrograph = table(*names), Path(micrograph)
    assert PickSet(star).pair_with([micrograph]) == {micrograph: expected}
    assert RowsByMicrograph(star).of(micrograph)["rlnMicrographName"] == expected


def test_a_twin_is_refused_but_a_link_is_not_a_twin(table):
    touch("raw/001.mrc", "twin/001.mrc")
    star, twin, link = table("raw/001.mrc"), Path("twin/001.mrc"), Path("links/001.mrc")
    link.parent.mkdir()
    link.hardlink_to("raw/001.mrc")
    assert PickSet(star).pair_with([twin, link]) == {link: "raw/001.mrc"}
    assert RowsByMicrograph(star).of(link)["rlnMicrographName"] == "raw/001.mrc"
    with pytest.raises(InputError, match="which lists raw"):
        RowsByMicrograph(star).of(twin)


def test_a_tie_names_the_two_that_tie(table):
    micrographs = [Path(f"{folder}/001.mrc") for folder in ("x/b", "x/a", "y/a")]
    with pytest.raises(InputError, match=r"could be x.a.001\.mrc or y.a.001\.mrc"):
        PickSet(table("a/001.mrc")).pair_with(micrographs)


def test_relions_endings_come_off_the_end_alone():
    names = ["a/1_autopick.star", "1.2_manualpick.box", "1_autopick_2.star", ""]
    plain = ["a/1.star", "1.2.box", "1_autopick_2.star", ""]
    assert [without_picks_ending(Path(name)) for name in names] == list(map(Path, plain))
