"""Where a file keeps its pixels, whatever its header looked like."""

from dataclasses import dataclass
from math import prod

import numpy as np

_FINEST_PIXEL_SIZE = 0.05  # Å


@dataclass(frozen=True)
class Layout:
    stored_shape: tuple[int, int, int]  # sections, rows, columns
    dtype: np.dtype
    data_offset: int
    pixel_size: float | None
    is_map: bool = False  # as far as the header says
    axes: tuple[int, int, int] = (0, 1, 2)  # the stored axes that are z, y and x
    four_bit: bool = False
    skipped_rows: int = 0  # at the start of each section
    origin: tuple[float, float, float] = (0, 0, 0)  # Å as (z, y, x)
    correction: str | None = None  # of the CTF
    shared_resolution: float | None = None  # as `Volume` has it

    @property
    def shape(self) -> tuple[int, ...]:
        sections, rows, columns = self.stored_shape
        return tuple((sections, rows - self.skipped_rows, columns)[axis] for axis in self.axes)

    @property
    def packed_shape(self) -> tuple[int, int, int]:
        sections, rows, columns = self.stored_shape
        return sections, rows, (columns + 1) // 2 if self.four_bit else columns

    @property
    def file_bytes(self) -> int:
        return self.data_offset + prod(self.packed_shape) * self.dtype.itemsize


def plausible_pixel_size(size: float, coarsest: float = 1e5) -> float | None:
    size = float(f"{size:.6g}")
    return size if _FINEST_PIXEL_SIZE <= size <= coarsest else None
