"""Work that `distributed_map` sends to a dask cluster. Its workers share our files."""

import asyncio
import logging
import pickle
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, wait
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any

from napari_spem.errors import ClusterError, InputError
from napari_spem.runtime.parallel import keep_to_one_core, use_workers

CONNECT_SECONDS = 10
ANSWER_SECONDS = 30  # a scheduler that is silent for longer counts as lost
NO_WORKERS_SECONDS = 600  # their jobs may be in a queue
POLL_SECONDS = 1.0
CLOSE_SECONDS = 3


@contextmanager
def cluster_at(address: str | None) -> Iterator[None]:
    """Use the workers of that scheduler within this block; None is this machine's threads."""
    if address is None:
        yield
        return
    try:
        from distributed import Client
        from distributed.utils import silence_logging_cmgr
    except ImportError:
        raise InputError('a scheduler needs dask; install "napari-spem[cluster]"') from None
    with silence_logging_cmgr(logging.CRITICAL + 1):  # it logs pages about what we say in a line
        try:
            client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError):
            raise ClusterError(f"{address}: no dask scheduler answers there") from None
        try:
            with use_workers(_DaskWorkers(client, address)):
                yield
        finally:
            with suppress(OSError):  # a frozen scheduler does not say goodbye
                client.close(CLOSE_SECONDS)


class _DaskWorkers:
    """A client's workers. dask itself would wait for ever, so every wait here looks at them."""

    def __init__(self, client: Any, address: str) -> None:
        self._client = client
        self._address = address
        self._threads = 0
        self._counted_at = -float("inf")

    @property
    def count(self) -> int:
        return self._count_threads() or 1

    def submitter(self, function: Callable[[Any], Any]) -> Callable[[Any], Any]:
        """Starts `function` on an item. It travels once to each worker, with its arrays.

        It goes as a task, not as scattered data, so that losing a worker does not lose it.
        """
        import cloudpickle
        import dask

        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "100GB"}):
            shared = self._submit(bytes, cloudpickle.dumps(function))
        return lambda item: self._submit(_call, shared, item)

    def wait_for(self, task: Any) -> Future[Any]:
        """The task's own result or error, once it is here. The cluster's faults are raised."""
        from distributed import KilledWorker

        async def fetch() -> Any:
            return await task

        # Not `task.result(timeout)`, which would break off a large result on its way here.
        outcome = asyncio.run_coroutine_threadsafe(fetch(), self._client.loop.asyncio_loop)
        try:
            self._watch_until_done(outcome)
        finally:
            outcome.cancel()
        error = CancelledError() if outcome.cancelled() else outcome.exception()
        if isinstance(error, KilledWorker):
            raise ClusterError(
                f"{self._address}: every dask worker that took one of the tasks died; "
                "they may need more memory"
            )
        if isinstance(error, CancelledError | OSError) and task.status != "error":
            raise self._lost()
        return outcome

    def _watch_until_done(self, outcome: Future[Any]) -> None:
        """Wait for as long as the scheduler answers, and has workers or may yet get some."""
        patience, deadline = f"{NO_WORKERS_SECONDS / 60:g} minutes", None
        while not wait([outcome], POLL_SECONDS).done:
            if self._count_threads():
                deadline = None
            elif deadline is None:
                deadline = time.monotonic() + NO_WORKERS_SECONDS
                logging.getLogger("napari_spem").warning(
                    "%s: the dask scheduler has no workers; waiting up to %s for one",
                    self._address,
                    patience,
                )
            elif time.monotonic() > deadline:
                raise ClusterError(
                    f"{self._address}: the dask scheduler has had no workers for {patience}"
                )

    def _count_threads(self) -> int:
        """Those of all workers, which come and go. The scheduler is asked at most once a poll."""
        if time.monotonic() - self._counted_at >= POLL_SECONDS:
            with self._noticing_loss():
                threads = self._client.nthreads(callback_timeout=ANSWER_SECONDS)
            self._threads, self._counted_at = sum(threads.values()), time.monotonic()
        return self._threads

    def _submit(self, *call: Any) -> Any:
        with self._noticing_loss():
            return self._client.submit(*call, pure=False)

    @contextmanager
    def _noticing_loss(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            # A client that has lost its scheduler raises all kinds.
            if isinstance(error, OSError | CancelledError) or self._client.status != "running":
                raise self._lost() from None
            raise

    def _lost(self) -> ClusterError:
        return ClusterError(
            f"{self._address}: the dask scheduler has stopped answering; "
            "once it is back, the same command carries on"
        )


@lru_cache(2)
def _load(pickled: bytes) -> Callable[[Any], Any]:
    return pickle.loads(pickled)


def _call(pickled: bytes, item: Any) -> Any:
    keep_to_one_core()
    return _load(pickled)(item)
