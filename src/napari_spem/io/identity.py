"""Telling one file from another by what it holds, whatever its name and date."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import xxhash

from napari_spem.io.files import naming_errors

BINDING_MARK = "#spemStack"  # begins each line by which a table is bound to a stack
_BINDING = re.compile(BINDING_MARK.encode() + rb" [^\n]*\n?")
_STACK_NAME = re.compile(rb'@(?:[^"\n]*(?="(?:\s|$))|\S+)')
_SMALLEST_REMEMBERED_BYTES = 2**16  # less is read as quickly as it is looked up
_PIECE_BYTES, _BYTES_PER_PIECE, _MOST_PIECES = 2**12, 2**22, 256
_LARGEST_WHOLE_FINGERPRINT_BYTES = 2**18

# Digests by `_stamp`. A changed stamp only makes a file be read again: it decides nothing.
_remembered: dict[str, str] = {}


def digest(path: Path) -> str:
    """A hash of the whole file.

    A table's does not depend on the paths by which it names its stacks, so that it is the same
    table in a folder that has moved.
    """
    with naming_errors(path):
        stamp = _stamp(path)
        if stamp in _remembered:
            return _remembered[stamp]
        if ".star" in path.suffixes:
            found = xxhash.xxh3_128_hexdigest(_without_stack_paths(path.read_bytes()))
        else:
            with path.open("rb") as file:
                found = hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()
        if stamp and stamp == _stamp(path):
            _remembered[stamp] = found
    return found


def fingerprint(path: Path) -> str:
    """A hash of an image file's size, its header and pieces from all through it.

    It is quick for any size. Our own stacks have a hash of all their pixels in the header.
    """
    with naming_errors(path), path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        if size <= _LARGEST_WHOLE_FINGERPRINT_BYTES:
            return xxhash.xxh3_64_hexdigest(file.read())
        gaps = min(3 + size // _BYTES_PER_PIECE, _MOST_PIECES)
        pieces = xxhash.xxh3_64(b"%d " % size)
        for number in range(gaps + 1):
            file.seek((size - _PIECE_BYTES) * number // gaps)
            pieces.update(file.read(_PIECE_BYTES))
    return pieces.hexdigest()


def digest_of(values: object) -> str:
    """A hash of numbers, text, and lists and dicts of them."""
    return xxhash.xxh3_128_hexdigest(json.dumps(values, sort_keys=True, default=str).encode())


def remembered(paths: Iterable[Path]) -> dict[str, str]:
    """What is known of these files as they now are, for another process to `remember`."""
    stamps = (_stamp(path) for path in paths if os.path.exists(path))  # noqa: PTH110
    return {stamp: _remembered[stamp] for stamp in stamps if stamp in _remembered}


def remember(digests: Mapping[str, str]) -> None:
    _remembered.update(digests)


def note_digest(path: Path, known: str) -> None:
    """Spare reading a file that was hashed just before it took this name."""
    if stamp := _stamp(path):
        _remembered[stamp] = known


def _stamp(path: Path) -> str:
    """Changes with any write, even one that puts the date back. Empty for a small file."""
    status = path.stat()
    if status.st_size < _SMALLEST_REMEMBERED_BYTES:
        return ""
    file = status.st_ino or path.absolute()  # some network drives number no files
    return f"{file} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _without_stack_paths(table: bytes) -> bytes:
    """Each stack's path becomes its number, in order of appearance."""
    if b"_rlnImageName" not in table and b"_rlnReferenceImage" not in table:
        return table
    numbers: dict[bytes, bytes] = {}

    def number(path: re.Match[bytes]) -> bytes:
        return numbers.get(path[0]) or numbers.setdefault(path[0], b"@%d" % len(numbers))

    return _STACK_NAME.sub(number, _BINDING.sub(b"", table)).replace(b'"', b"")
