"""Which micrograph a table's row, or a picks file's own name, refers to."""

import re
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import TypeVar

from napari_spem.io.files import (
    IMAGE_SUFFIXES,
    absolute,
    exists,
    same_file,
    shared_parts,
    split_suffix,
)

Rival = TypeVar("Rival")
PICKS_ENDINGS = ("_autopick", "_manualpick")  # which RELION puts after the micrograph's name
_NAMED_SUFFIXES = (*IMAGE_SUFFIXES, ".eer", ".hdf", ".img")  # a table may name what was converted
_CRYOSPARC_ID = re.compile(r"^\d{21}_")  # which it puts before the name of what it imports


def without_picks_ending(path: Path) -> Path:
    """`a/001_autopick.star` as `a/001.star`."""
    for ending in PICKS_ENDINGS:
        if path.stem.endswith(ending):
            return path.with_name(path.stem.removesuffix(ending) + path.suffix)
    return path


def name_without_suffix(name: str | Path) -> PurePosixPath:
    """An image's name as any table gives it. Topaz's have no suffix, but may have dots."""
    path = PurePosixPath(str(name).replace("\\", "/"))
    if not path.name:
        return path
    stem, suffix = split_suffix(Path(path.name))
    return path.parent / _CRYOSPARC_ID.sub("", stem if suffix in _NAMED_SUFFIXES else path.name)


def likeness(name: str | Path, listed: Path, micrograph: Path) -> int:
    """How well a table's `name`, which leads to the file `listed`, fits a micrograph; 0 if not.

    It is the number of last parts that they share. The very file comes before any namesake, and
    `a/001.mrc` does not fit its twin `b/001.mrc`.
    """
    listed, micrograph = absolute(listed), absolute(micrograph)
    named = name_without_suffix(name)
    shared = shared_parts(named, name_without_suffix(micrograph))
    if listed == micrograph:
        return shared + len(micrograph.parts)
    folders_differ = shared == 1 and len(named.parts) > 1
    neighbours = folders_differ and listed.parent.parent == micrograph.parent.parent
    if neighbours and exists(listed) and not same_file(listed, micrograph):
        return 0
    return shared


def likest(rivals: Mapping[Rival, int]) -> list[Rival]:
    """Those of the highest likeness: none if none fits, and several if they tie."""
    best = max(rivals.values(), default=0)
    return [rival for rival, value in rivals.items() if value == best and best > 0]
