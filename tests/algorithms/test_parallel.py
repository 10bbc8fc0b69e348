import multiprocessing
import threading

import numpy as np
import pytest

from napari_spem.runtime.parallel import (
    in_batches,
    in_tasks,
    limit_threads,
    parallel_map,
    thread_count,
)


@pytest.mark.parametrize(("items", "cores_each"), [(1, 6), (2, 3), (4, 1), (20, 1)])
def test_fewer_items_than_cores_share_them_out(items, cores_each):
    with limit_threads(6):
        found = list(parallel_map(lambda item: (item, thread_count()), range(items)))
    assert found == [(item, cores_each) for item in range(items)]


def test_nothing_runs_on_once_a_map_is_closed():
    started, ended = [], []

    def task(item):
        started.append(item)
        threading.Event().wait(0.02)
        ended.append(item)

    with limit_threads(2):
        results = parallel_map(task, range(100))
        next(results)
        results.close()
    assert sorted(started) == sorted(ended) and len(started) <= 5


def test_a_task_can_close_its_own_map():
    abandoned, closed = threading.Event(), threading.Event()

    def task(item):
        if item == 1 and abandoned.wait(5):
            results.close()
            closed.set()

    with limit_threads(2):
        results = parallel_map(task, range(2))
        next(results)
        abandoned.set()
        assert closed.wait(5)


def squares(count):
    with limit_threads(2):
        return list(parallel_map(lambda item: item**2, range(count)))


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_has_threads_of_its_own():
    assert squares(9)[-1] == 64
    child = multiprocessing.get_context("fork").Process(target=squares, args=(9,), daemon=True)
    child.start()
    child.join(10)
    assert child.exitcode == 0


@pytest.mark.parametrize("seed", range(5))
def test_batches_hold_everything_in_order_and_no_more_than_allowed(seed):
    count, most = np.random.default_rng(seed).integers(1, [500, 40])
    for split in in_batches, in_tasks:
        parts = split(np.arange(count), most)
        assert np.concatenate(parts).tolist() == list(range(count))
        assert all(0 < len(part) <= most for part in parts)
