"""Finding the very stacks that a table of particles was made from.

A table that we write ends with a comment for each stack: its name in the rows, its path from the
table, and its fingerprint. Other programs pass over those lines.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote

from napari_spem.errors import InputError
from napari_spem.io.files import (
    absolute,
    exists,
    naming_errors,
    path_for_relion,
    places_of,
    relative_path,
)
from napari_spem.io.identity import BINDING_MARK, fingerprint
from napari_spem.io.locating import locate_one

_BINDING = re.compile(BINDING_MARK.encode() + rb" (\S+),(\S+),(\w+)")
# Version 0.3.0 bound no table, but the stacks of a run folder's own tables are always here.
_RUN_STACKS = "extracted/particles/"
_RUN_TABLE_FOLDERS = ("extracted", "classes", "first_map", "refined")


@dataclass(frozen=True)
class StackFile:
    """A stack's file, as it was when it was opened."""

    path: Path  # absolute
    fingerprint: str
    stamp: tuple[int, int]

    @classmethod
    def of(cls, path: Path) -> "StackFile":
        stamp = _stamp(path)
        return cls(absolute(path), fingerprint(path), stamp)

    def check_unchanged(self) -> None:
        if _stamp(self.path) != self.stamp and fingerprint(self.path) != self.fingerprint:
            raise InputError(f"{self.path}: was replaced while its particles were in use")


def binding_lines(table: Path, stacks: Iterable[StackFile]) -> list[str]:
    """The comments that bind the file `table` to stacks that it names from the working folder."""
    return [_line(path_for_relion(it.path), it.path, it.fingerprint, table) for it in stacks]


def carried_bindings(table: Path, copy: Path) -> list[str]:
    """The same, for a copy of `table` in another place."""
    bindings = read_bindings(table).items()
    return [_line(name, table.parent / way, mark, copy) for name, (way, mark) in bindings]


def _line(name: str, stack: Path, mark: str, table: Path) -> str:
    return f"{BINDING_MARK} {_quoted(name)},{_quoted(relative_path(stack, table.parent))},{mark}"


def read_bindings(table: Path) -> dict[str, tuple[str, str]]:
    """By a stack's name in the rows: its path from the table, and its fingerprint."""
    if ".star" not in [suffix.lower() for suffix in table.suffixes]:
        return {}
    with naming_errors(table):
        lines = _BINDING.findall(table.read_bytes())
    texts = ([unquote(part, errors="surrogateescape") for part in line] for line in lines)
    return {name: (from_table, mark) for name, from_table, mark in texts}


def find_stacks(names: Sequence[str], table: Path) -> list[StackFile]:
    """The file of each name. Raises if any is missing, replaced, or one of two that differ."""
    bindings = read_bindings(table)
    found = [
        _bound(name, *bindings[name], table) if name in bindings else _unbound(name, table)
        for name in names
    ]
    if missing := [name for name, file in zip(names, found, strict=True) if file is None]:
        others = f" and {len(missing) - 1:,} more" if len(missing) > 1 else ""
        raise InputError(f"{table}: cannot find the stack {missing[0]}{others}")
    return [file for file in found if file]


def _bound(name: str, from_table: str, mark: str, table: Path) -> StackFile | None:
    namesake = None
    for path in _places(name, from_table, table):
        if (file := StackFile.of(path)).fingerprint == mark:
            return file
        namesake = namesake or path
    if namesake:
        raise InputError(
            f"{table}: {path_for_relion(namesake)} is not the stack that this table was made "
            f"from; make the table again, or delete its {BINDING_MARK} lines to use that stack"
        )
    return None


def _places(name: str, from_table: str, table: Path) -> Iterable[Path]:
    """Beside the table first, so that a copy of a folder uses its own stacks."""
    if exists(beside := table.parent / from_table):
        yield absolute(beside) if exists(absolute(beside)) else beside.resolve()
    yield from places_of(name, table)


def _unbound(name: str, table: Path) -> StackFile | None:
    folder = absolute(table).parent
    if _RUN_STACKS in name and folder.name in _RUN_TABLE_FOLDERS:
        own = folder.parent / name[name.rindex(_RUN_STACKS) :]
        if exists(folder.parent / "review.toml") and exists(own):
            return StackFile.of(own)
    path = locate_one(name, table)
    return StackFile.of(path) if exists(path) else None


def _stamp(path: Path) -> tuple[int, int]:
    with naming_errors(path):
        status = path.stat()
    return status.st_size, status.st_mtime_ns


def _quoted(path: str) -> str:
    # RELION takes `data_` anywhere in a line, even in a comment, for the start of a block.
    return quote(path, errors="surrogateescape").replace("data_", "data%5F")
