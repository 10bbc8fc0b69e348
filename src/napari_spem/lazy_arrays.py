"""Arrays that are read or computed only where they are indexed."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from math import prod
from typing import Any, Protocol

import numpy as np
from numpy.typing import DTypeLike


class Pixels(Protocol):
    """An array, or something that reads parts of one on demand."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    def __len__(self) -> int: ...
    def __getitem__(self, key: Any) -> Any: ...


class LazyArray(ABC):
    """What NumPy and napari ask of an array. A subclass says how a part of it is made."""

    def __init__(self, shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> None:
        self.shape, self.ndim, self.size = shape, len(shape), prod(shape)
        self.dtype = np.dtype(dtype)

    @abstractmethod
    def __getitem__(self, key: Any) -> Any: ...

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)


def index_images(key: Any, count: int, load: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """`images[key]` of `count` images, of which `load(indices)` makes only those wanted."""
    first, *rest = key if isinstance(key, tuple) else (key,)
    if first is Ellipsis:
        return load(np.arange(count))[key]
    indices = np.arange(count)[first]
    images = load(np.atleast_1d(indices))
    return images[:, *rest] if np.ndim(indices) else images[0, *rest]


class DerivedImages(LazyArray):
    """(n, y, x) images computed on demand by `derive(images, indices)`, so memory stays flat."""

    def __init__(
        self, source: Pixels, derive: Callable[[np.ndarray, np.ndarray], np.ndarray]
    ) -> None:
        super().__init__(source.shape)
        self.source = source
        self._derive = derive

    @classmethod
    def watched(cls, source: Pixels, progress: Callable[[float, float], None]) -> "DerivedImages":
        """The same images, reporting how far through them a reader is."""

        def report(images: np.ndarray, indices: np.ndarray) -> np.ndarray:
            progress(indices[-1] + 1, len(source))
            return images

        return cls(source, report)

    def __getitem__(self, key: Any) -> np.ndarray:
        def load(indices: np.ndarray) -> np.ndarray:
            return self._derive(np.asarray(self.source[indices], np.float32), indices)

        return index_images(key, len(self), load)


class StackOfOne(LazyArray):
    """A (y, x) image as (1, y, x), read anew each time, so that its file is not held open."""

    def __init__(self, image: Pixels) -> None:
        super().__init__((1, *image.shape))
        self._image = image

    def __getitem__(self, key: Any) -> np.ndarray:
        return np.asarray(self._image[:], self.dtype)[None][key]
