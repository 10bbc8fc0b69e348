"""MRC micrographs, stacks and maps."""

import bz2
import gzip
import mmap
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from mrcfile.dtypes import HEADER_DTYPE

from napari_spem.data import CORRECTION_LABEL, Image, Micrograph, Stack, Volume
from napari_spem.errors import InputError
from napari_spem.io.files import naming_errors, replacing, split_suffix
from napari_spem.io.mrc_header import CORRECTION_NOTE, HEADER_BYTES, MrcHeader, parse_header

MRC_SUFFIXES = (".mrc", ".mrcs", ".map")
LARGEST_COMPRESSED_BYTES = 8 * 2**30
_BLOCK_VALUES = 2**19
_DECOMPRESSORS = {".gz": gzip.open, ".bz2": bz2.open}


class MrcPixels:
    """A file's data as (z, y, x), or (y, x) for one image, read only where it is indexed.

    The file is never held open, so it can be replaced or deleted while a layer shows it.
    """

    def __init__(self, path: Path, header: MrcHeader, single_image: bool) -> None:
        self.path, self._header = path.absolute(), header
        self.shape = header.shape[1:] if single_image else header.shape
        self.ndim, self.size = len(self.shape), prod(self.shape)
        # Neither napari's canvas nor a sum does well with float16.
        half = header.dtype.kind == "f"
        self.dtype = np.dtype(np.float32) if half else header.dtype.newbyteorder("=")

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> np.ndarray:
        part = self._mapped()[key]
        # Indexing by an array has copied it already.
        return np.array(part, self.dtype, copy=None if isinstance(key, np.ndarray) else True)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        """All of it: without `copy`, a read-only memory map where the type allows one."""
        return np.array(self._mapped(), dtype or self.dtype, copy=copy or None)

    def _mapped(self) -> np.ndarray:
        header = self._header
        if self.path.suffix.lower() in _DECOMPRESSORS:
            data = self._decompressed
        else:
            with _reading(self.path):
                _check_length(header, self.path.stat().st_size)
                with self.path.open("rb") as file:
                    data = _as_array(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), header)
        if header.four_bit:
            nibbles = np.stack([data & 15, data >> 4], -1)
            data = nibbles.reshape(*data.shape[:2], -1)[..., : header.stored_shape[2]]
        return np.asarray(data).transpose(header.axes).reshape(self.shape)

    @cached_property
    def _decompressed(self) -> np.ndarray:
        header, raw = self._header, bytearray()
        with _reading(self.path), _open(self.path) as stream:
            # In pieces, so that a header which claims too much allocates nothing.
            while len(raw) < header.file_bytes and (piece := stream.read(2**24)):
                raw += piece
            _check_length(header, len(raw))
        return _as_array(raw, header)


def _as_array(raw: Any, header: MrcHeader) -> np.ndarray:
    data = np.frombuffer(raw, header.dtype, prod(header.packed_shape), header.data_offset)
    return data.reshape(header.packed_shape)


def read_mrc(path: Path) -> Image:
    """Check the header against the file, and return its image, stack or map unread."""
    with _reading(path):
        with _open(path) as stream:
            header = parse_header(stream.read(HEADER_BYTES))
        if path.suffix.lower() not in _DECOMPRESSORS:
            _check_length(header, path.stat().st_size)
        elif header.file_bytes > LARGEST_COMPRESSED_BYTES:
            raise InputError(f"would unpack to {header.file_bytes:,} bytes, and the limit is 8 GiB")
    name, suffix = split_suffix(path)
    metadata = {CORRECTION_LABEL: header.correction} if header.correction else {}
    if header.shape[0] == 1 and suffix != ".mrcs":
        return Micrograph(MrcPixels(path, header, True), header.pixel_size, name, metadata)
    pixels = MrcPixels(path, header, False)
    if suffix == ".map" or (suffix != ".mrcs" and _looks_like_map(header)):
        return Volume(pixels, header.pixel_size, name, header.origin)
    return Stack(pixels, header.pixel_size, name, metadata)


def write_mrc(path: Path, image: Image) -> None:
    """Write float32, whole or not at all. A stack is read and written a block at a time."""
    pixels, shape = image.pixels, image.pixels.shape
    step = max(1, _BLOCK_VALUES // prod(shape[1:]))
    blocks = (pixels[start : start + step] for start in range(0, shape[0], step))
    header = _header_for(image)
    low, high, total, squares = np.inf, -np.inf, 0.0, 0.0
    with replacing(path) as scratch, scratch.open("wb") as file, np.errstate(invalid="ignore"):
        file.seek(HEADER_BYTES)
        for block in blocks:
            values = np.ascontiguousarray(block, "<f4").ravel()
            file.write(values.data)
            low, high, mean = (
                np.minimum(low, values.min()),
                np.maximum(high, values.max()),
                values.mean(),
            )
            total += float(mean) * values.size
            squares += (float(np.square(values - mean).mean()) + float(mean) ** 2) * values.size
        mean = total / prod(shape)
        statistics = low, high, mean, np.sqrt(max(squares / prod(shape) - mean**2, 0))
        # MRC2014 marks statistics that are not known by an impossible order.
        known = statistics if np.isfinite(statistics).all() else (0, -1, -2, -1)
        header["dmin"], header["dmax"], header["dmean"], header["rms"] = known
        file.seek(0)
        file.write(header.tobytes())


def _header_for(image: Image) -> np.ndarray:
    header = np.zeros((), HEADER_DTYPE.newbyteorder("<"))
    sizes = (*image.pixels.shape[::-1], 1)[:3]
    intervals = sizes if isinstance(image, Volume) else (*sizes[:2], 1)
    header["nx"], header["ny"], header["nz"] = sizes
    header["mx"], header["my"], header["mz"] = intervals
    header["cella"] = tuple(count * (image.pixel_size or 0.0) for count in intervals)
    header["cellb"], header["mode"], header["nversion"] = (90, 90, 90), 2, 20141
    header["mapc"], header["mapr"], header["maps"] = 1, 2, 3
    header["map"], header["machst"] = b"MAP ", (0x44, 0x44, 0, 0)
    if isinstance(image, Volume):
        header["ispg"], header["origin"] = 1, image.origin[::-1]
    elif correction := image.metadata.get(CORRECTION_LABEL):
        header["nlabl"], header["label"][0] = 1, (CORRECTION_NOTE + correction).ljust(80)
    return header


def _looks_like_map(header: MrcHeader) -> bool:
    """RELION marks its maps as stacks, and many programs mark their stacks as maps."""
    depth, height, width = header.shape
    if depth == height == width:
        return header.space_group != 0 or header.z_intervals == depth
    return header.space_group != 0 and height != width and depth > 0.1 * min(height, width)


def _open(path: Path) -> Any:
    opener: Any = _DECOMPRESSORS.get(path.suffix.lower(), open)
    return opener(path, "rb")


def _check_length(header: MrcHeader, actual_bytes: int) -> None:
    if actual_bytes < header.file_bytes:
        raise InputError(
            f"cut short: its header calls for {header.file_bytes:,} bytes, "
            f"and it has {actual_bytes:,}"
        )


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    with naming_errors(path):
        try:
            yield
        except (EOFError, zlib.error) as error:
            raise InputError(f"{path}: the compressed data is cut short or damaged") from error
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
