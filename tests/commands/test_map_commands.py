import json
import shutil
import subprocess
from pathlib import Path

import mrcfile
import numpy as np
import pytest

import napari_spem as spem
from napari_spem.algorithms.fourier import soft_disc
from napari_spem.algorithms.maps.shells import Shells
from napari_spem.io.star import read_star

REFINE = "refine --reference start.mrc --diameter 260"


def write(made, posed=False):
    spem.write_particles("in.star", made.posed if posed else made.unposed)
    spem.write_image("start.mrc", made.map)


@pytest.mark.skipif(not shutil.which("relion_reconstruct"), reason="needs RELION")
@pytest.mark.parametrize("symmetry", ["C1", "D2"])
def test_relion_reconstructs_our_map_from_our_particles(run, specimen, symmetry):
    write(specimen(symmetry))
    assert run(f"{REFINE} --symmetry {symmetry} --out out", "in.star")[0] == 0
    for ours, subset in ("map", ""), ("half2", "--subset 2"):
        line = (
            f"relion_reconstruct --i out/particles.star --o r.mrc --ctf --sym {symmetry} {subset}"
        )
        subprocess.run(line.split(), check=True, capture_output=True)
        pair = [mrcfile.read(it) * soft_disc(40, 14, 17, 3) for it in (f"out/{ours}.mrc", "r.mrc")]
        # A half leaves cells nearly empty, and the two programs damp those differently.
        assert Shells(40).correlation(*pair)[:18].min() > (0.85 if subset else 0.96)
        assert np.corrcoef(*(it.ravel() for it in pair))[0, 1] > (0.96 if subset else 0.985)


def test_a_killed_refinement_carries_on_to_the_same_poses(run, specimen, execute):
    write(specimen(count=120))
    given, seen = {"particles": "in.star", "reference": "start.mrc"}, []

    def kill(done, total):
        if Path("out/.spem-checkpoint.npz").exists():
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        execute("refine", "out", kill, given, diameter=260)
    assert not list(Path("out").glob("[!.]*"))
    execute("refine", "out", lambda done, total: seen.append(done), given, diameter=260)
    assert min(seen) > 0.1
    run(f"{REFINE} --out whole", "in.star")
    assert mrcfile.read("out/map.mrc") == pytest.approx(mrcfile.read("whole/map.mrc"), abs=2e-3)
    assert run(f"{REFINE} --out out", "in.star")[1] == ["spem: out: 1 already done"]


def test_reconstruct_writes_valid_maps_and_compare_reads_them(run, specimen):
    write(specimen(), posed=True)
    status, lines = run("reconstruct --out out", "in.star")
    blocks = read_star(Path("out/fsc.star"))
    resolution = float(blocks["general"].rlnFinalResolution[0])
    assert (status, lines[0]) == (0, f"spem: resolution {resolution:.1f} Å at an FSC of 0.143")
    assert blocks["fsc"].rlnAngstromResolution[10] == "32"
    assert all(mrcfile.validate(f"out/{it}.mrc") for it in ("map", "half1", "filtered", "mask"))
    run("compare --truth start.mrc --json", "out/half1.mrc", "out/map.mrc")
    half, whole = json.loads(run.output)
    assert 0.8 < half["correlation"] < whole["correlation"]


def test_neither_a_reference_nor_an_edited_map_is_overwritten(run, specimen):
    write(made := specimen(), posed=True)
    run("reconstruct --out out", "in.star")
    status, lines = run("refine --reference out/map.mrc --diameter 260 --out out", "in.star")
    assert status == 1 and "is the input too" in lines[0]
    spem.write_image("out/mask.mrc", made.map)
    status, lines = run("reconstruct --method wbp --out out", "in.star")
    assert status == 1 and "mask.mrc: kept" in lines[0]
    assert np.array_equal(mrcfile.read("out/mask.mrc"), made.map.pixels)


def test_assign_keeps_rows_and_unknown_columns(run, specimen):
    made = specimen(count=40, contrast=1)
    spem.write_particles(
        "in.star",
        spem.Particles(
            made.unposed.images, made.unposed.table.assign(mine="007"), made.unposed.optics
        ),
    )
    spem.write_image("start.mrc", made.map)
    assert run("assign --reference start.mrc --diameter 260 --out out", "in.star")[0] == 0
    found = spem.read_particles("out/particles.star")
    assert set(found.table.mine) == {"007"} and np.median(made.errors(found)[0]) < 2.5
    assert (
        run("assign --reference start.mrc --diameter 260 --symmetry X --out o", "in.star")[0] == 2
    )
