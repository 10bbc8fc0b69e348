"""Work that `distributed_map` sends to a dask cluster. Its workers share our files."""

import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from napari_spem.errors import InputError
from napari_spem.runtime.parallel import keep_to_one_core, use_workers

_CONNECT_SECONDS = 10


@contextmanager
def cluster_at(address: str | None) -> Iterator[None]:
    """Use the workers of that scheduler within this block; None is this machine's threads."""
    if address is None:
        yield
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError('a scheduler needs dask; install "napari-spem[cluster]"') from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(f"{address}: no dask scheduler answers there") from None
    with client, use_workers(_DaskWorkers(client)):
        yield


class _DaskWorkers:
    def __init__(self, client: Any) -> None:
        self._client = client

    @property
    def count(self) -> int:
        return sum(self._client.nthreads().values()) or 1

    def submitter(self, function: Callable[[Any], Any]) -> Callable[[Any], Any]:
        """The function, with the arrays that it holds, travels once to each worker.

        It goes as a task, not as scattered data, so that losing a worker does not lose it.
        """
        import cloudpickle
        import dask

        client = self._client
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "100GB"}):
            shared = client.submit(bytes, cloudpickle.dumps(function), pure=False)
        return lambda item: client.submit(_call, shared, item, pure=False)


@lru_cache(2)
def _load(pickled: bytes) -> Callable[[Any], Any]:
    return pickle.loads(pickled)


def _call(pickled: bytes, item: Any) -> Any:
    keep_to_one_core()
    return _load(pickled)(item)
