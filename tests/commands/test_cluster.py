"""A real dask cluster on loopback, whose workers have another working folder."""

import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import napari_spem as spem
from napari_spem.algorithms.assignment import matcher
from napari_spem.runtime.dask_cluster import cluster_at

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder, dask = tmp_path_factory.mktemp("cluster"), [sys.executable, "-m", "dask"]
    common = [
        "--scheduler-file",
        "at.json",
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
    ]
    lines = [["scheduler", "--port", "0"], *[["worker", "--nthreads", "1", "--no-nanny"]] * 2]
    processes = [
        subprocess.Popen([*dask, *it, *common], cwd=folder, stderr=subprocess.DEVNULL)
        for it in lines
    ]
    try:
        with distributed.Client(
            scheduler_file=folder / "at.json", set_as_default=False, timeout=60
        ) as client:
            client.wait_for_workers(2, 60)
            yield json.loads((folder / "at.json").read_text())["address"], processes[1:], client
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_killing_a_worker_changes_no_result(run, solid, cluster, execute):
    address, workers, client = cluster
    for number in range(12):
        spem.write_image(f"grid/{number}.mrc", solid[number % 2].micrograph)

    def kill(done, total):
        if done / total > 0.3 and workers[0].poll() is None:
            workers[0].kill()
            workers[0].wait()

    with cluster_at(address):
        report = execute("pick", "far", kill, {"micrographs": "grid"}, diameter=230)
    assert (report.written, report.failures, len(client.nthreads())) == (12, [], 1)
    run("pick --diameter 230 --out near", "grid")
    for number in range(12):
        far, near = (spem.read_picks(f"{it}/{number}.star").xy for it in ("far", "near"))
        assert far == pytest.approx(near, abs=0.01)


@pytest.mark.parametrize(
    "line",
    ["refine --reference map.mrc --diameter 260", "classify2d --classes 2 --diameter 260"],
)
def test_particle_blocks_give_the_same_poses_on_a_cluster(
    run, specimen, cluster, line, monkeypatch
):
    monkeypatch.setattr(matcher, "_WORTH_SENDING", 0)
    (address, _, client), made = cluster, specimen(count=60, contrast=1)
    spem.write_particles("in.star", made.unposed)
    spem.write_image("map.mrc", made.map)
    with distributed.get_task_stream(client) as stream:
        assert run(f"{line} --scheduler {address} --out far", "in.star")[0] == 0
        time.sleep(0.2)
    run(f"{line} --out near", "in.star")
    far, near = (
        spem.read_particles(f"{it}/particles.star").table.rlnAnglePsi for it in ("far", "near")
    )
    assert len(stream.data) > 10
    assert np.median(np.abs(far.astype(float) - near.astype(float))) < 0.05


def test_recipes_and_sweeps_run_there_too(run, klh, cluster):
    spem.write_image("grid/a.mrc", klh[0].micrograph)
    Path("recipe.toml").write_text(
        "version = 1\n[ctf]\nvoltage = 120\ncs = 2\namplitude_contrast = 0.1\n"
        "[pick]\ndiameter = 350\n[extract]\nbox = 110\n"
    )
    results = []
    for out, where in ("far", f"--scheduler {cluster[0]}"), ("near", ""):
        assert run(f"run {where} --out {out}", "recipe.toml", "grid")[0] == 0
        run(f"sweep {where} --vary diameter=300,350 --out {out}/sweep", "pick", "grid")
        results.append(
            (np.asarray(spem.read_particles(f"{out}/extracted/particles.star").images), run.output)
        )
    assert (
        results[0][0] == pytest.approx(results[1][0], abs=1e-3) and results[0][1] == results[1][1]
    )
