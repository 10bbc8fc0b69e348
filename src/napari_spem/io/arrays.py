"""Named arrays in an `.npz` file, which is read as data and never as a pickle."""

import zlib
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path
from tokenize import TokenError
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np

from napari_spem.errors import InputError
from napari_spem.io.files import naming_errors, replacing

LARGEST_BYTES = 64 * 2**20
# A header may claim any shape, and a member may be encrypted or packed by an unknown method.
_DAMAGE = (BadZipFile, zlib.error, EOFError, ValueError, TokenError, MemoryError, RuntimeError)


def read_arrays(path: Path, what: str) -> dict[str, np.ndarray]:
    """Read every array. `what` names the kind of file in an error, as in "a junk mask"."""
    with naming_errors(path):
        try:
            with ZipFile(path) as archive:
                if sum(it.file_size for it in archive.infolist()) <= LARGEST_BYTES:
                    return {
                        it.removesuffix(".npy"): _read(archive, it) for it in archive.namelist()
                    }
        except _DAMAGE:
            raise InputError(f"{path}: is not {what}, or is damaged or cut short") from None
    raise InputError(f"{path}: is over {LARGEST_BYTES >> 20} MiB, and so is not {what}")


def pack_arrays(arrays: Mapping[str, Any]) -> bytes:
    """The content of their file, which is the same for the same arrays."""
    np.savez_compressed(buffer := BytesIO(), **arrays)
    return buffer.getvalue()


def write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(pack_arrays(arrays))


def _read(archive: ZipFile, name: str) -> np.ndarray:
    with archive.open(name) as member:
        return np.lib.format.read_array(member, allow_pickle=False)
