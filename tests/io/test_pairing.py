import random
from pathlib import Path

import pytest

from napari_spem import InputError
from napari_spem.io import pairing
from napari_spem.io.files import absolute, locate, same_file, shared_parts
from napari_spem.io.pairing import Mention, Namesakes, name_without_suffix, without_picks_ending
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


def plain_likeness(name, listed, micrograph):
    """The rule for one pair, straight from the files."""
    listed, micrograph, named = absolute(listed), absolute(micrograph), name_without_suffix(name)
    shared = shared_parts(named, name_without_suffix(micrograph))
    if listed == micrograph:
        return shared + len(micrograph.parts)
    folders_differ = shared == 1 and len(named.parts) > 1
    neighbours = folders_differ and listed.parent.parent == micrograph.parent.parent
    return 0 if neighbours and listed.exists() and not same_file(listed, micrograph) else shared


def first_two_best(values):
    return [(at, it) for at, it in enumerate(values) if it == max(values) > 0][:2]


@pytest.mark.parametrize("seed", range(4))
def test_the_index_finds_what_trying_all_pairs_does(table, seed):
    rng, star = random.Random(seed), table()
    folders = ["", *(f"{top}{low}/" for top in ("", "x/", "y/", "z/", "y/x/") for low in "abcd")]
    paths = [f"{folder}sum.{suffix}" for folder in folders for suffix in ("mrc", "tif")]
    files = rng.sample(paths, 32)
    touch(*files)
    for link in files[24:]:
        Path(link).unlink()
        Path(link).hardlink_to(rng.choice(files[:3]))
    spellings = [str, str, str, lambda it: it[:-4], lambda it: f"a/../{it}", Path.cwd().joinpath]

    def some():
        family = rng.choice(["", "x/", "y/", "z/"])
        chosen = rng.choices([it for it in paths if it.startswith(family)], k=rng.randint(1, 5))
        return rng.sample(chosen := chosen + rng.sample(paths, rng.randint(0, 2)), len(chosen))

    for _ in range(60):
        names, micrographs = [str(rng.choice(spellings)(it)) for it in some()], [*map(Path, some())]
        fits = [[plain_likeness(it, locate(it, star), m) for m in micrographs] for it in names]
        listed = [Mention.in_table(it, locate(it, star)) for it in names]
        given = [Mention.of_micrograph(it) for it in micrographs]
        for asked, among, rows in (listed, given, fits), (given, listed, zip(*fits, strict=True)):
            found = [list(Namesakes(among).likest(it).items()) for it in asked]
            assert found == [first_two_best(row) for row in rows]


@pytest.mark.parametrize("folder", ["grid", "moved"])
def test_each_of_many_namesakes_is_compared_with_few(table, monkeypatch, folder):
    micrographs = [Path(f"grid/position{at}/sum.mrc") for at in range(150)]
    names = [f"{folder}/position{at}/sum.mrc" for at in range(50, 200)]
    touch(*(f"grid/position{at}/sum.mrc" for at in range(200)))
    star, compared, likeness = (
        table(*names[: 150 if folder == "grid" else 100]),
        [],
        pairing.likeness,
    )
    monkeypatch.setattr(pairing, "likeness", lambda *pair: compared.append(1) or likeness(*pair))

    expected, rows = dict(zip(micrographs[50:], names, strict=False)), RowsByMicrograph(star)
    assert PickSet(star).pair_with(micrographs) == expected
    assert {it: rows.of(it)["rlnMicrographName"] for it in expected} == expected
    assert 200 <= len(compared) < 2000
