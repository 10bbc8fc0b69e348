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


def write_toml(path: Path, values: Mapping[str, Any]) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(tomli_w.dumps(values).encode("utf-8", "surrogateescape"))
