"""A dask cluster on loopback that has no workers, loses them, or loses its scheduler."""

import json
import logging
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import napari_spem as spem
from napari_spem.errors import ClusterError
from napari_spem.runtime import dask_cluster
from napari_spem.runtime.dask_cluster import cluster_at
from napari_spem.runtime.parallel import distributed_futures, distributed_map

pytest.importorskip("distributed")
LOCAL = "--scheduler-file at.json --host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0"


class Cluster:
    """A scheduler that gives a task up once it has killed one worker."""

    def __init__(self, folder):
        self.folder, self.processes = folder, []
        self.scheduler = self.start("scheduler --port 0")

    def start(self, line):
        process = subprocess.Popen(
            [sys.executable, "-m", "dask", *line.split(), *LOCAL.split()],
            cwd=self.folder,
            env=os.environ | {"DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "0"},
            stderr=subprocess.DEVNULL,
        )
        self.processes.append(process)
        return process

    @property
    def address(self):
        while self.scheduler.poll() is None:
            try:
                return json.loads((self.folder / "at.json").read_bytes())["address"]
            except (OSError, ValueError):
                time.sleep(0.05)
        raise RuntimeError("the scheduler has ended")


@pytest.fixture
def cluster(tmp_path_factory, monkeypatch):
    monkeypatch.setattr(dask_cluster, "POLL_SECONDS", 0.05)
    cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    yield cluster
    for process in cluster.processes:
        process.kill()
        process.wait()


@pytest.fixture
def when_waiting(monkeypatch):
    """Calls a function when the command says that it waits for workers."""

    def when_waiting(act):
        handler = logging.Handler()
        handler.emit = lambda record: act()
        monkeypatch.setattr(logging.getLogger("napari_spem"), "handlers", [handler])

    return when_waiting


@pytest.fixture
def pick(run, solid, cluster):
    for name in "ab":
        spem.write_image(f"grid/{name}.mrc", solid[0].micrograph)
    return f"--diameter 230 --out out --scheduler {cluster.address}"


def test_no_workers_end_a_command_in_one_line(
    run, pick, cluster, monkeypatch, caplog, when_waiting
):
    monkeypatch.setattr(dask_cluster, "NO_WORKERS_SECONDS", 0.06)
    line = f"spem: {cluster.address}: the dask scheduler has had no workers for 0.001 minutes"
    for verb, files in ("pick", ["grid"]), ("sweep --vary diameter=200,230", ["pick", "grid"]):
        caplog.clear()
        options = pick if verb == "pick" else pick.removeprefix("--diameter 230")
        status, lines = run(f"{verb} {options}", *files)
        assert (status, [it for it in lines if "waiting" not in it]) == (1, [line])
        assert sum("has no workers; waiting" in it for it in caplog.messages) == 1

    when_waiting(lambda: signal.raise_signal(signal.SIGINT))
    with pytest.raises(SystemExit, match="130"):
        sys.exit(run(f"pick {pick}", "grid")[0])
    assert not [it for it in caplog.records if it.exc_info]


def test_a_late_worker_is_used_and_a_task_that_kills_it_is_named(cluster, when_waiting):
    when_waiting(lambda: cluster.start("worker --nthreads 1 --no-nanny"))
    with cluster_at(cluster.address):
        assert list(distributed_map(abs, range(-5, 0))) == [5, 4, 3, 2, 1]
        when_waiting(lambda: None)
        (own_fault,) = distributed_futures(os.stat, ["missing"])
        assert isinstance(own_fault.exception(), FileNotFoundError)
        with pytest.raises(ClusterError, match="worker that took one of the tasks died"):
            next(distributed_futures(os._exit, [1]))


@pytest.mark.parametrize("fault", ["kill", "suspend"])
def test_a_lost_scheduler_ends_a_command_in_one_line(
    run, pick, cluster, monkeypatch, when_waiting, fault
):
    def lose():
        getattr(psutil.Process(cluster.scheduler.pid), fault)()
        monkeypatch.setattr(dask_cluster, "ANSWER_SECONDS", 0.2)

    monkeypatch.setattr(dask_cluster, "CLOSE_SECONDS", 0.5)
    when_waiting(lose)
    address = cluster.address
    status, (line,) = run(f"pick {pick}", "grid")
    assert status == 1 and line.startswith(f"spem: {address}: the dask scheduler has stopped")
    assert not list(Path().glob("out/*.star"))
