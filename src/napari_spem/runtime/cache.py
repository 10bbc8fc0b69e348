"""Results that are computed once, whichever thread asks first."""

from collections.abc import Callable, Hashable
from threading import Lock
from typing import Any, TypeVar

Result = TypeVar("Result")


class SharedCache:
    """Unlike `functools.cache`, it makes a second thread wait, and it can be sent to a worker."""

    def __init__(self) -> None:
        self._results: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, Lock] = {}

    def get(self, key: Hashable, compute: Callable[[], Result]) -> Result:
        with self._locks.setdefault(key, Lock()):
            if key not in self._results:
                self._results[key] = compute()
        return self._results[key]

    def __getstate__(self) -> dict[str, Any]:
        return {"_results": self._results, "_locks": {}}
