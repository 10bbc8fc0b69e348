"""Where the alignment engine computes: on the CPU, or on a GPU through CuPy.

The engine's functions compute where their arrays lie, so there is one code for both, and nothing
global to switch. Only `Device.run` moves work to the GPU, and what it returns is back in memory.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib import import_module
from typing import Any, TypeVar

import numpy as np
import scipy

from napari_spem.errors import InputError
from napari_spem.runtime.parallel import (
    distributed_map,
    in_batches,
    in_tasks,
    parallel_map,
    with_cores,
)

Item = TypeVar("Item")
Result = TypeVar("Result")


class Device:
    """The CPU."""

    batch = 1  # times as much work at once as fits a core's cache

    def run(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """Call `function` with its array arguments here. It may return an array or a tuple."""
        return function(*arguments)

    def distributed_map(
        self, function: Callable[[Item], Result], items: Iterable[Item]
    ) -> Iterator[Result]:
        """Results in order, from every core and machine that can reach this device."""
        return distributed_map(function, items)

    def tasks(self, items: np.ndarray, most: int) -> list[np.ndarray]:
        """Work that is all done here, of which a core would take `most` items at a time."""
        return in_tasks(items, most)


class Gpu(Device):
    """The first CUDA device. The threads that call it take turns."""

    batch = 4  # starting a kernel takes longer than a CPU's batch does

    @classmethod
    def checked(cls) -> "Gpu":
        try:
            import_module("cupy").cuda.runtime.getDeviceCount()
        except ImportError:
            raise InputError("a GPU needs CuPy; install napari-spem's gpu extra") from None
        except RuntimeError as error:
            raise InputError(f"no NVIDIA GPU can be used: {error}") from None
        return cls()

    def run(self, function: Callable[..., Result], *arguments: Any) -> Result:
        def call() -> Any:
            put = import_module("cupy").asarray
            result = function(*(put(it) if isinstance(it, np.ndarray) else it for it in arguments))
            return tuple(map(to_host, result)) if isinstance(result, tuple) else to_host(result)

        try:
            return _gpu_thread().submit(with_cores, 1, call).result()
        except MemoryError:
            raise InputError("the GPU's memory is full; free it, or run without the GPU") from None

    def distributed_map(
        self, function: Callable[[Item], Result], items: Iterable[Item]
    ) -> Iterator[Result]:
        return parallel_map(function, items)

    def tasks(self, items: np.ndarray, most: int) -> list[np.ndarray]:
        return in_batches(items, most * self.batch)


CPU = Device()


def device_of(array: Any) -> Device:
    return Gpu() if _on_gpu(array) else CPU


def array_namespace(array: Any) -> Any:
    """NumPy, or its twin for the GPU. Only the functions that make new arrays need this."""
    return import_module("cupy") if _on_gpu(array) else np


def fft_namespace(array: Any) -> Any:
    return import_module("cupyx.scipy.fft") if _on_gpu(array) else scipy.fft


def to_device(constant: Any, like: Any) -> Any:
    """A dense or sparse `constant`, on the device that `like` lies on."""
    if not _on_gpu(like):
        return constant
    if scipy.sparse.issparse(constant):
        return import_module("cupyx.scipy.sparse").csr_matrix(constant)
    return array_namespace(like).asarray(constant)


def to_host(array: Any) -> Any:
    return array.get() if _on_gpu(array) else array


def _on_gpu(array: Any) -> bool:
    return hasattr(array, "__cuda_array_interface__")


@cache
def _gpu_thread() -> ThreadPoolExecutor:
    """One for good, because CuPy makes its cuBLAS handles and FFT plans anew in each thread."""
    return ThreadPoolExecutor(1)
