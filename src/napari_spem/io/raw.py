"""Files that hold their pixels as a plain array after a header: MRC, SPIDER and DM."""

import bz2
import gzip
import mmap
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from math import prod
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from napari_spem.data import CORRECTION_LABEL, Image, Micrograph, Stack, Volume
from napari_spem.errors import InputError
from napari_spem.io.files import naming_errors, split_suffix
from napari_spem.io.gatan import GATAN_SUFFIXES, parse_gatan
from napari_spem.io.layout import Layout
from napari_spem.io.mrc_header import HEADER_BYTES, parse_header
from napari_spem.io.spider import SPIDER_SUFFIXES, parse_spider
from napari_spem.lazy_arrays import LazyArray, index_images

LARGEST_COMPRESSED_BYTES = 8 * 2**30
_DECOMPRESSORS = {".gz": gzip.open, ".bz2": bz2.open}


class RawPixels(LazyArray):
    """A file's data as (z, y, x), or (y, x) for one image, read only where it is indexed.

    The file is never held open, so it can be replaced or deleted while a layer shows it.
    """

    def __init__(self, path: Path, header: Layout, single_image: bool) -> None:
        # Neither napari's canvas nor a sum does well with float16.
        dtype = np.float32 if header.dtype.kind == "f" else header.dtype.newbyteorder("=")
        super().__init__(header.shape[1:] if single_image else header.shape, dtype)
        self.path = path.absolute()
        self._header = header

    def __getitem__(self, key: Any) -> np.ndarray:
        with _unpacking(self.path):
            if self._header.four_bit and self.ndim == 3 and self._header.axes[0] == 0:
                # Unpacking copies, so a movie gives only the frames that are asked for.
                return index_images(key, len(self), lambda at: self._arranged(self._stored()[at]))
            part = self._whole()[key]
            # Indexing by an array has copied it already.
            return np.array(part, self.dtype, copy=None if isinstance(key, np.ndarray) else True)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        """All of it: without `copy`, a read-only memory map where the type allows one.

        A map holds the file open, so whoever keeps many images should keep copies.
        """
        with _unpacking(self.path):
            return np.array(self._whole(), dtype or self.dtype, copy=copy or None)

    def _whole(self) -> np.ndarray:
        return self._arranged(self._stored()).reshape(self.shape)

    def _stored(self) -> np.ndarray:
        if _is_compressed(self.path):
            return self._decompressed
        with _reading(self.path):
            _check_length(self._header, self.path.stat().st_size)
            with self.path.open("rb") as file:
                return _as_array(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), self._header)

    def _arranged(self, sections: np.ndarray) -> np.ndarray:
        """Stored sections as (z, y, x)."""
        header = self._header
        if header.four_bit:
            count, rows, packed_columns = sections.shape
            nibbles = np.stack([sections & 15, sections >> 4], -1)
            sections = nibbles.reshape(count, rows, 2 * packed_columns)
            sections = sections[..., : header.stored_shape[2]]
        return sections[:, header.skipped_rows :].transpose(header.axes)

    @cached_property
    def _decompressed(self) -> np.ndarray:
        header = self._header
        raw = bytearray()
        with _reading(self.path), _open(self.path) as stream:
            # In pieces, so that a header which claims too much allocates nothing.
            while len(raw) < header.file_bytes and (piece := stream.read(2**24)):
                raw += piece
            _check_length(header, len(raw))
        return _as_array(raw, header)


def _as_array(raw: Any, header: Layout) -> np.ndarray:
    data = np.frombuffer(raw, header.dtype, prod(header.packed_shape), header.data_offset)
    return data.reshape(header.packed_shape)


def read_raw(path: Path) -> Image:
    """Check the header against the file, and return its image, stack or map unread."""
    name, suffix = split_suffix(path)
    with _reading(path):
        with _open(path) as stream:
            header = _read_header(stream, suffix)
        if not _is_compressed(path):
            _check_length(header, path.stat().st_size)
        elif header.file_bytes > LARGEST_COMPRESSED_BYTES:
            raise InputError(f"would unpack to {header.file_bytes:,} bytes, and the limit is 8 GiB")
    metadata = {CORRECTION_LABEL: header.correction} if header.correction else {}
    single_image = header.shape[0] == 1 and suffix != ".mrcs"
    pixels = RawPixels(path, header, single_image)
    if single_image:
        return Micrograph(pixels, header.pixel_size, name, metadata)
    if suffix == ".map" or (suffix != ".mrcs" and header.is_map):
        return Volume(pixels, header.pixel_size, name, header.origin, header.shared_resolution)
    return Stack(pixels, header.pixel_size, name, metadata)


def _read_header(stream: BinaryIO, suffix: str) -> Layout:
    if suffix in GATAN_SUFFIXES:
        return parse_gatan(stream)
    start = stream.read(HEADER_BYTES)
    return parse_spider(start) if suffix in SPIDER_SUFFIXES else parse_header(start)


def _is_compressed(path: Path) -> bool:
    return path.suffix.lower() in _DECOMPRESSORS


def _open(path: Path) -> Any:
    opener: Any = _DECOMPRESSORS.get(path.suffix.lower(), open)
    return opener(path, "rb")


def _check_length(header: Layout, actual_bytes: int) -> None:
    if actual_bytes < header.file_bytes:
        raise InputError(
            f"cut short: its header calls for {header.file_bytes:,} bytes, "
            f"and it has {actual_bytes:,}"
        )


@contextmanager
def _unpacking(path: Path) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise InputError(f"{path}: there is not enough memory to unpack it") from None


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    with naming_errors(path):
        try:
            yield
        except (EOFError, zlib.error) as error:
            raise InputError(f"{path}: the compressed data is cut short or damaged") from error
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
