from pathlib import Path

import numpy as np
import pytest

import napari_spem as spem

CLASSIFY = "classify2d --classes 3 --diameter 260"


def test_a_killed_run_carries_on_from_its_last_iteration_to_the_same_result(run, unposed, execute):
    spem.write_particles("in.star", unposed)
    given, options, shares = {"particles": "in.star"}, {"classes": 3, "diameter": 260}, []

    def kill(done, total):
        if done / total > 0.25:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        execute("classify2d", "out", kill, given, **options)
    assert sorted(it.name for it in Path("out").iterdir()) == [".spem-checkpoint.npz", ".spem-lock"]
    execute("classify2d", "out", lambda done, total: shares.append(done / total), given, **options)
    assert min(share for share in shares if share) > 0.25
    assert run(f"{CLASSIFY} --out whole", "in.star")[0] == 0
    for name in "particles.star", "classes.mrcs":
        assert Path("out", name).read_bytes() == Path("whole", name).read_bytes()
    assert run(f"{CLASSIFY} --out out", "in.star") == (0, ["spem: out: 1 already done"])


def test_rows_and_optics_are_kept_and_images_resolve_from_the_working_folder(
    run, three_views, monkeypatch
):
    Path("project").mkdir()
    monkeypatch.chdir("project")
    spem.write_particles("in.star", three_views)
    monkeypatch.chdir("..")
    assert run("cluster --diameter 260 --out out", "project/in.star")[0] == 0
    before, after = (
        spem.read_particles("project/in.star"),
        spem.read_particles("out/particles.star"),
    )
    assert after.table.rlnImageName[0] == "000001@project/in.mrcs"
    assert after.table.drop(columns=["rlnImageName", "rlnClassNumber"]).equals(
        before.table.drop(columns="rlnImageName")
    )
    assert after.optics.equals(before.optics)
    assert run("cluster --diameter 260 --classes 2 --out out", "out/particles.star")[0] == 1
    assert spem.read_particles("out/particles.star").table.equals(after.table)


def test_a_bare_stack_needs_only_its_pixel_size(run, unposed):
    spem.write_image("bare.mrcs", spem.Stack(unposed.images[:60], None))
    status, (line,) = run("align2d --diameter 260 --out out", "bare.mrcs")
    assert (status, "pixel size is unknown" in line, Path("out").exists()) == (1, True, False)
    assert run("align2d --diameter 260 --pixel-size 8 --out out", "bare.mrcs")[0] == 0
    particles = spem.read_particles("out/particles.star")
    assert (particles.pixel_size, np.array_equal(particles.images, unposed.images[:60])) == (
        8,
        True,
    )


@pytest.mark.parametrize("content", [b"", bytes(4096)])
def test_a_checkpoint_that_a_power_cut_emptied_is_passed_over(run, unposed, content):
    spem.write_image("bare.mrcs", spem.Stack(unposed.images[:30], 8))
    Path("out").mkdir()
    Path("out/.spem-checkpoint.npz").write_bytes(content)
    assert run("align2d --diameter 260 --out out", "bare.mrcs") == (
        0,
        ["spem: 30 particles in 1 class", "spem: out: 1 written"],
    )
    assert len(spem.read_particles("out/particles.star")) == 30
