"""One thread pool for independent pieces of work. NumPy, SciPy and our kernels release the GIL."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_thread_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)


def thread_count() -> int:
    """The limit set by `limit_threads`, or else the cores that this process may use."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return _thread_limit.get() or usable or 1


@contextmanager
def limit_threads(count: int | None) -> Iterator[None]:
    """Use at most `count` cores within this block; None is all of them."""
    token = _thread_limit.set(count)
    try:
        with _blas().limit(limits=thread_count()):
            yield
    finally:
        _thread_limit.reset(token)


@contextmanager
def thread_pool() -> Iterator[ThreadPoolExecutor]:
    """A pool whose tasks each keep to one core. Leaving it drops the tasks not yet started."""
    pool = ThreadPoolExecutor(thread_count(), initializer=_thread_limit.set, initargs=(1,))
    with _blas().limit(limits=1):
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)


def parallel_map(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Results in order. Only a few are computed ahead, so memory does not grow with `items`."""
    if thread_count() == 1:
        yield from map(function, items)
        return
    with thread_pool() as pool:
        running: deque[Future[Result]] = deque()
        for item in items:
            running.append(pool.submit(function, item))
            if len(running) > 2 * thread_count():
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def parallel_each(function: Callable[[Item], object], items: Iterable[Item]) -> None:
    """For work that fills an array, in parts that do not overlap."""
    deque(parallel_map(function, items), maxlen=0)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController()
