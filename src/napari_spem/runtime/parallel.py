"""Independent pieces of work, on threads or a cluster. NumPy, SciPy and numba release the GIL."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from contextvars import ContextVar
from functools import cache, partial
from threading import get_ident
from typing import Any, Protocol, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")


class Workers(Protocol):
    """Other machines. `submitter(function)(item)` starts a task, and `wait_for` finishes it."""

    @property
    def count(self) -> int: ...
    def submitter(self, function: Callable[[Any], Any]) -> Callable[[Any], Any]: ...
    def wait_for(self, task: Any) -> Future[Any]: ...


_workers: ContextVar[Workers | None] = ContextVar("workers", default=None)
_thread_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)
_idle_pools: dict[int, list[ThreadPoolExecutor]] = {}  # by their number of threads
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle_pools.clear)  # a child has none of their threads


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
def repeatable() -> Iterator[None]:
    """Matrix products on one core, where they round the same way however many cores there are."""
    with _blas().limit(limits=1):
        yield


def keep_to_one_core() -> None:
    """For good: in a thread of another machine's pool."""
    _thread_limit.set(1)
    _blas().limit(limits=1)


@contextmanager
def use_workers(workers: Workers) -> Iterator[None]:
    token = _workers.set(workers)
    try:
        yield
    finally:
        _workers.reset(token)


def parallel_map(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Results in order, from this machine's threads."""
    if thread_count() == 1:
        yield from map(function, items)
    elif isinstance(items, Sized) and len(items) == 1:
        yield from map(repeatable()(function), items)
    else:
        with closing(_on_threads(function, items)) as futures:
            yield from (future.result() for future in futures)


def distributed_map(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`parallel_map` for work that is worth sending to other machines, if there are any."""
    if _workers.get() is None:
        return parallel_map(function, items)
    return (future.result() for future in distributed_futures(function, items))


def distributed_futures(
    function: Callable[[Item], Result], items: Iterable[Item]
) -> Generator[Future[Result], None, None]:
    """`distributed_map`, for a caller that goes on when an item fails.

    A `ClusterError` comes from the iteration, never from a future, so it cannot pass for an item's.
    """
    if workers := _workers.get():
        tasks = _ahead(workers.submitter(function), items, lambda: workers.count)
        return (workers.wait_for(task) for task in tasks)
    return _on_threads(function, items)


def _on_threads(
    function: Callable[[Item], Result], items: Iterable[Item]
) -> Generator[Future[Result], None, None]:
    """Fewer items than cores share those out."""
    cores = thread_count()
    threads = min(cores, len(items) or 1) if isinstance(items, Sized) else cores
    task = partial(with_cores, cores // threads, function)
    with repeatable(), _borrowed_pool(cores) as submit:
        yield from _ahead(partial(submit, task), items, lambda: threads)


def with_cores(count: int, function: Callable[..., Result], *arguments: Any) -> Result:
    """A task of a pool, which keeps to that many cores."""
    _thread_limit.set(count)
    return function(*arguments)


@contextmanager
def _borrowed_pool(threads: int) -> Iterator[Callable[..., Future[Any]]]:
    """Its `submit`. Leaving drops the tasks not yet started, and waits for the others.

    Pools are kept, because starting their threads takes longer than many a map's work.
    """
    idle, unfinished = _idle_pools.setdefault(threads, []), set()
    try:
        pool = idle.pop()
    except IndexError:
        pool = ThreadPoolExecutor(threads)

    def submit(*call: Any) -> Future[Any]:
        unfinished.add(future := pool.submit(*call))
        future.add_done_callback(unfinished.discard)
        return future

    borrower = get_ident()
    try:
        yield submit
    finally:
        running = [future for future in unfinished.copy() if not future.cancel()]
        # The garbage collector may close an abandoned map from within one of its own tasks.
        if get_ident() == borrower:
            wait(running)
            idle.append(pool)


def _ahead(
    submit: Callable[[Item], Any], items: Iterable[Item], workers: Callable[[], int]
) -> Generator[Any, None, None]:
    """Futures in order. Only a few are started ahead, so memory does not grow with `items`."""
    running: deque[Any] = deque()
    for item in items:
        running.append(submit(item))
        while len(running) > 2 * workers():
            yield running.popleft()
    while running:
        yield running.popleft()


def parallel_each(function: Callable[[Item], object], items: Iterable[Item]) -> None:
    """For work that fills an array, in parts that do not overlap."""
    deque(parallel_map(function, items), maxlen=0)


def in_batches(items: np.ndarray, most: int) -> list[np.ndarray]:
    """As few as hold at most `most` items each, and as equal as can be."""
    return np.array_split(items, max(1, -(-len(items) // most)))


def in_tasks(items: np.ndarray, most: int) -> list[np.ndarray]:
    """`in_batches`, but a multiple of four of them, so that cores finish together."""
    return np.array_split(items, min(4 * -(-len(items) // (4 * most)), len(items)))


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController()
