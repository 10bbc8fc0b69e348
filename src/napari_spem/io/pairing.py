"""Which micrograph a table's row, or a picks file's own name, refers to."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import TypeVar

from napari_spem.io.files import IMAGE_SUFFIXES, absolute, shared_parts, split_suffix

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


@dataclass(frozen=True)
class Mention:
    """An image as a table names it, or as a command was given it."""

    name: PurePosixPath  # without its suffix
    file: Path  # absolute
    identity: tuple[int, int] | None  # which links share; None if the file is not there
    family: Path | None  # the folder above its own, below which a namesake is a twin

    @classmethod
    def of_micrograph(cls, path: Path) -> "Mention":
        file = absolute(path)
        return cls(name_without_suffix(file), file, _identity(file), file.parent.parent)

    @classmethod
    def in_table(cls, name: str | Path, listed: Path) -> "Mention":
        """A table's `name`, which leads to the file `listed`.

        It has twins only if it gives a folder, and the file is still there.
        """
        named, file = name_without_suffix(name), absolute(listed)
        identity = _identity(file)
        family = file.parent.parent if identity and len(named.parts) > 1 else None
        return cls(named, file, identity, family)

    def endings(self) -> list[tuple[str, ...]]:
        """The last parts of its name, from all of them down to one."""
        parts = self.name.parts
        return [parts[start:] for start in range(len(parts))]


def likeness(first: Mention, second: Mention) -> int:
    """How well a table's name and a micrograph fit, in either order; 0 if they do not.

    It is the number of last parts that they share. The very file comes before any namesake, and
    `a/001.mrc` does not fit its twin `b/001.mrc`.
    """
    shared = shared_parts(first.name, second.name)
    if first.file == second.file:
        return shared + len(first.file.parts)
    twins = shared == 1 and first.family == second.family and first.identity != second.identity
    return 0 if twins else shared


class Namesakes:
    """Mentions of one file name, among which the likest is found without trying them all."""

    def __init__(self, mentions: Iterable[Mention]) -> None:
        self._mentions = list(mentions)
        self._by_file: dict[Path, list[int]] = {}
        self._by_ending: dict[tuple[str, ...], list[int]] = {}
        self._by_identity: dict[tuple[int, int] | None, list[int]] = {}
        self._by_family: dict[Path | None, list[int]] = {}
        for at, mention in enumerate(self._mentions):
            self._by_file.setdefault(mention.file, []).append(at)
            self._by_identity.setdefault(mention.identity, []).append(at)
            self._by_family.setdefault(mention.family, []).append(at)
            for ending in mention.endings():
                self._by_ending.setdefault(ending, []).append(at)

    def likest(self, other: Mention) -> dict[int, int]:
        """The index and likeness of the one that fits best, if any; of the first two in a tie."""
        fits = {at: likeness(self._mentions[at], other) for at in sorted(self._contenders(other))}
        return {at: fits[at] for at in likest(fits)[:2]}

    def _contenders(self, other: Mention) -> set[int]:
        """The very file, and the first two of each group whose members fit equally well."""
        endings = (self._by_ending[it] for it in other.endings() if it in self._by_ending)
        groups = [
            next(endings, []),
            # If no folder is shared, all tie but twins, which lie in one family and are no links.
            *islice(self._by_family.values(), 3),
            self._by_identity.get(other.identity, []),
        ]
        return {*self._by_file.get(other.file, []), *(at for group in groups for at in group[:2])}


def likest(rivals: Mapping[Rival, int]) -> list[Rival]:
    """Those of the highest likeness: none if none fits, and several if they tie."""
    best = max(rivals.values(), default=0)
    return [rival for rival, value in rivals.items() if value == best and best > 0]


def _identity(file: Path) -> tuple[int, int] | None:
    try:
        status = file.stat()
    except (OSError, ValueError):  # a table may give a name that no file could have
        return None
    return status.st_dev, status.st_ino
