import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import napari_spem as spem
from napari_spem.io.star import read_rows, read_star, write_rows

OPTICS = "--voltage 120 --cs 2 --amplitude-contrast 0.1"
EXTRACT = "extract --picks truth --box 120 --rescale 40 --out out"


@pytest.fixture
def grid(run, klh):
    for name, made in zip(["a/001", "b/001"], klh, strict=False):
        spem.write_image(f"grid/{name}.mrc", made.micrograph)
        spem.write_picks(f"truth/{name}.star", made.truth)


def rows(path):
    return read_rows(Path(path), "rlnMicrographName")


def test_ctf_lists_what_has_rings_and_names_what_has_none(run, grid, klh):
    spem.write_image(
        "grid/empty.mrc", spem.Micrograph(np.random.default_rng(0).random((600, 600)), 4.4)
    )
    status, lines = run(f"ctf {OPTICS} --out ctf", "grid")
    assert (status, "empty.mrc: no Thon rings" in lines[0]) == (1, True)
    found = rows("ctf/micrographs.star")
    assert found.rlnMicrographName.tolist() == ["grid/a/001.mrc", "grid/b/001.mrc"]
    assert found.rlnDefocusU.astype(float).tolist() == pytest.approx(
        [it.ctf.defocus_u for it in klh[:2]], abs=150
    )
    assert run(f"ctf {OPTICS} --out ctf", "grid")[1][-1] == "spem: ctf: 2 already done, 1 failed"
    assert rows("ctf/micrographs.star").equals(found)


def test_optics_groups_and_unknown_columns_pass_through_ctf_and_extract(run, grid):
    (other,) = spem.simulate_micrographs(count=1, size=900, pixel_size=4.0, voltage=300, seed=5)
    spem.write_image("grid/b/001.mrc", spem.Micrograph(other.micrograph.pixels, None))
    spem.write_picks("truth/b/001.star", other.truth)
    Path("in.star").write_text(
        "data_optics\nloop_\n_rlnOpticsGroup\n_rlnVoltage\n_rlnSphericalAberration\n"
        "_rlnAmplitudeContrast\n_rlnMicrographPixelSize\n5 120 2 0.1 4.4\n2 300 2 0.1 4.0\n"
        "data_micrographs\nloop_\n_rlnMicrographName\n_rlnOpticsGroup\n_myNote\n"
        "grid/a/001.mrc 5 007\ngrid/b/001.mrc 2 x\n"
    )
    assert run("ctf --out ctf", "in.star")[0] == run(EXTRACT, "ctf/micrographs.star")[0] == 0
    groups = rows("out/particles.star").groupby("rlnOpticsGroup").first()
    assert groups.loc["2", ["rlnVoltage", "rlnImagePixelSize", "myNote"]].tolist() == [
        "300",
        "12",
        "x",
    ]
    assert groups.loc["5", ["rlnImagePixelSize", "myNote"]].tolist() == ["13.2", "007"]
    assert float(groups.rlnDefocusU["2"]) == pytest.approx(other.ctf.defocus_u, abs=200)


def test_each_twin_gets_its_own_ctf_and_never_the_other(run, grid):
    run(f"ctf {OPTICS} --out ctf", "grid")
    assert run(f"{EXTRACT} --ctf ctf/micrographs.star", "grid")[0] == 0
    fits, particles = rows("ctf/micrographs.star"), rows("out/particles.star")
    assert (
        particles.groupby("rlnMicrographName").rlnDefocusU.first().tolist()
        == fits.rlnDefocusU.tolist()
    )
    write_rows(Path("half.star"), "micrographs", fits[:1])
    status, lines = run(f"{EXTRACT} --ctf half.star", "grid")
    assert (status, "b/001.mrc: has no row" in lines[0]) == (1, True)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (f"{OPTICS} --box 2000", "does not fit"),
        ("--box 120", "voltage is unknown"),
        ("--box 120 --voltage 120000", "voltage should be less than"),
    ],
)
def test_a_failed_extraction_leaves_the_earlier_one(run, grid, change, cause):
    run(f"{EXTRACT} {OPTICS}", "grid")
    before = {file: file.read_bytes() for file in Path("out").rglob("*.*")}
    status, lines = run(f"extract --picks truth --out out {change}", "grid")
    assert (status > 0, cause in lines[0]) == (True, True)
    assert {file: file.read_bytes() for file in Path("out").rglob("*.*")} == before


def test_changed_picks_are_extracted_again_and_picks_without_a_micrograph_are_named(run, grid, klh):
    run(f"{EXTRACT} {OPTICS}", "grid")
    spem.write_picks(
        "truth/a/001.star", spem.Picks.from_columns({"x": [500, 3], "y": [400, 3]}, None)
    )
    spem.write_picks("truth/c/001.star", klh[2].truth)
    status, lines = run(f"{EXTRACT} {OPTICS}", "grid")
    assert (status, "no micrograph named c/001" in lines[0]) == (1, True)
    assert lines[-1] == "spem: out: 1 written, 1 already done, 1 failed"
    particles = spem.read_particles("out/particles.star")
    alone = spem.extract(
        klh[0].micrograph, spem.read_picks("truth/a/001.star"), klh[0], box=120, rescale=40
    )
    assert np.array_equal(particles.images[:1], alone.images)
    assert particles.table.rlnMicrographName[:2].tolist() == ["grid/a/001.mrc", "grid/b/001.mrc"]


def test_nothing_is_corrected_twice_by_any_route(run, grid):
    run(f"ctf {OPTICS} --out ctf", "grid")
    assert run("correct --out flipped", "ctf/micrographs.star")[0] == 0
    assert "already CTF-corrected" in run("correct --out again", "flipped/micrographs.star")[1][0]
    # The images say so themselves, even when denoised and paired with the first STAR file.
    run("denoise --out denoised", "flipped")
    assert run(f"{EXTRACT} --ctf ctf/micrographs.star", "denoised")[0] == 0
    assert read_star(Path("out/particles.star"))["optics"].rlnCtfDataArePhaseFlipped.tolist() == [
        "1"
    ]
    assert "already CTF-corrected" in run("correct --out again", "out/particles.star")[1][0]
    assert not Path("again").exists()


def test_particles_are_corrected_and_their_input_spared(run):
    run("simulate --kind particles --count 30 --out made")
    assert run("correct --method wiener --out out", "made/particles.star")[0] == 0
    expected = spem.correct_ctf(spem.read_particles("made/particles.star"), method="wiener")
    assert np.array_equal(spem.read_particles("out/particles.star").images, expected.images)
    assert run("correct --out made", "made/particles.star")[0] == 1


@pytest.mark.parametrize(
    "line",
    [
        "ctf ctf/micrographs.star --out ctf",
        "correct ctf/micrographs.star --out ctf",
        "correct out/particles.star --out out",
        "extract ctf/micrographs.star --picks out/particles.star --box 160 --out out",
    ],
)
def test_a_list_that_an_earlier_command_wrote_is_spared_as_an_input(run, grid, line):
    run(f"ctf {OPTICS} --out ctf", "grid")
    run(EXTRACT, "ctf/micrographs.star")
    before = {file: file.read_bytes() for file in Path().rglob("*.star")}
    status, lines = run(line)
    assert (status, len(lines), "is the input too" in lines[0]) == (1, 1, True)
    assert {file: file.read_bytes() for file in Path().rglob("*.star")} == before


@pytest.mark.parametrize("text", ["", "data_ctf\nloop_\n_rlnDefocusU\n"])
def test_a_spoilt_fit_is_named_and_the_others_are_listed(run, grid, text):
    run(f"ctf {OPTICS} --out ctf", "grid")
    Path("ctf/fits/a/001.star").write_text(text)
    status, lines = run(f"ctf {OPTICS} --out ctf", "grid")
    assert (status, str(Path("ctf/fits/a/001.star")) in lines[0]) == (1, True)
    assert rows("ctf/micrographs.star").rlnMicrographName.tolist() == ["grid/b/001.mrc"]


def test_denoise_takes_stacks_and_never_overwrites_its_input(run, grid, klh):
    spem.write_image("grid/stack.mrcs", spem.Stack(np.random.default_rng(0).random((3, 32, 32)), 2))
    assert run("denoise --out out", "grid")[0] == 0
    written = np.asarray(spem.read_image("out/a/001.mrc").pixels)
    assert np.abs(written - spem.denoise(klh[0].micrograph).pixels).max() < 1e-3
    assert spem.read_image("out/stack.mrcs").pixels.shape == (3, 32, 32)
    status, lines = run("denoise --method diffusion --out out", "out")
    assert (status, len(lines), "is the input too" in lines[0]) == (1, 3, True)


@pytest.mark.skipif(not shutil.which("relion_preprocess"), reason="RELION is not installed")
def test_relion_reads_our_ctfs_and_particles_and_cuts_the_same_boxes(run, grid):
    run(f"ctf {OPTICS} --out ctf", "grid")
    run("pick --diameter 350 --method border --out picks/grid", "grid")
    run(
        "extract --picks picks/grid --box 120 --rescale 40 --edges pad --out out",
        "ctf/micrographs.star",
    )
    for line in (
        "relion_preprocess --i ctf/micrographs.star --coord_dir picks/ --coord_suffix .star "
        "--extract --extract_size 120 --scale 40 --norm --bg_radius 15 --white_dust -1 "
        "--black_dust -1 --invert_contrast --part_dir relion/ --part_star relion/particles.star",
        "relion_stack_create --i out/particles.star --o restacked",
    ):
        subprocess.run(line.split(), check=True, capture_output=True)
    ours, theirs = (spem.read_particles(f"{folder}/particles.star") for folder in ("out", "relion"))
    assert np.array_equal(spem.read_image("restacked.mrcs").pixels, ours.images)
    assert np.median(np.abs(ours.images[:] - theirs.images[:])) < 0.03
    assert ours.table.rlnDefocusU.astype(float).tolist() == pytest.approx(
        theirs.table.rlnDefocusU.astype(float).tolist()
    )
