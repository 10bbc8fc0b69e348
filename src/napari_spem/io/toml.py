"""TOML files."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w

from napari_spem.errors import InputError
from napari_spem.io.files import read_text, replacing

LARGEST_BYTES = 16 * 2**20


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path, LARGEST_BYTES))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path}: not valid TOML: {error}") from None


def checked_version(version: object, latest: int, path: Path) -> int:
    """The value of a file's `version` key, if this release reads it."""
    if type(version) is not int or version < 1:
        raise InputError(f"{path}: should begin with version = {latest}")
    if version > latest:
        raise InputError(f"{path}: needs a newer napari-spem")
    return version


def write_toml(path: Path, values: Mapping[str, Any]) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(tomli_w.dumps(values).encode("utf-8", "surrogateescape"))


def with_plain_keys(table: Mapping[str, Any], path: Path) -> dict[str, Any]:
    """The table with its keys in lower case, and `_` for `-`."""
    plain = {key.lower().replace("-", "_"): value for key, value in table.items()}
    if len(plain) < len(table):
        raise InputError(f"{path}: a key is there twice, in two spellings")
    return plain
