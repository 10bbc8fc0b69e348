"""Which micrographs a command was given, and the name of each one's results."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from napari_spem.data import Micrograph
from napari_spem.errors import InputError
from napari_spem.io.files import (
    MICROGRAPH_SUFFIXES,
    absolute,
    path_for_relion,
    split_suffix,
)
from napari_spem.io.images import read_micrograph
from napari_spem.io.labels import NAME
from napari_spem.io.locating import locate_one
from napari_spem.io.pairing import Mention, Namesakes, name_without_suffix
from napari_spem.io.star import find_rows, read_star
from napari_spem.io.tables import Blocks
from napari_spem.tables import numbers

_SAME_FORMAT = {".mrcs": ".mrc", ".tiff": ".tif", ".dm3": ".dm4", ".xmp": ".spi", ".jpeg": ".jpg"}


@dataclass(frozen=True)
class Source:
    """A micrograph on disk. `name` is its path below the inputs' common folder, less the suffix."""

    path: Path
    name: str
    row: Mapping[str, Any] = field(default_factory=dict, compare=False)  # of a STAR file
    home: Path = field(default_factory=Path.cwd, compare=False)  # what paths are relative to

    @property
    def pixel_size(self) -> float | None:
        """That of the STAR file, which overrides the header's."""
        return max(float(self.row.get("rlnMicrographPixelSize", 0)), 0) or None

    def reach(self, path: Path) -> Path:
        """The same file for a worker whose working folder is another."""
        return path if Path.cwd() == self.home else self.home / path

    def read(self) -> Micrograph:
        image = read_micrograph(self.reach(self.path))
        metadata = {**self.row, **image.metadata, NAME: path_for_relion(self.path)}
        return replace(image, pixel_size=self.pixel_size or image.pixel_size, metadata=metadata)


Micrographs = Sequence[Path] | Sequence[Source]
Listed = tuple[Path, Mapping[str, Any]]  # a micrograph, and its row of a STAR file if it has one


def find_micrographs(
    inputs: Micrographs, skip: Path | None = None, also: tuple[str, ...] = ()
) -> list[Source]:
    """Expand files, folders and micrographs STAR files. Folders are searched except for `skip`."""
    paths = [each for each in inputs if isinstance(each, Path)]
    found_already = [each for each in inputs if isinstance(each, Source)]
    if found_already:
        return found_already
    listed: list[Listed] = []
    for path in paths:
        if path.is_dir():
            listed += [(file, {}) for file in _images_below(path, also, skip)]
        elif path.suffix.lower() == ".star":
            listed += _listed_in(read_star(path), path)
        else:
            listed.append((path, {}))
    return _named(listed, paths)


def _named(listed: list[Listed], inputs: list[Path]) -> list[Source]:
    if not listed:
        raise InputError(f"no micrographs in {', '.join(map(str, inputs)) or 'the input'}")
    folders = [absolute(path) for path in inputs if path.is_dir()]
    root = Path(os.path.commonpath(folders + [absolute(path).parent for path, _ in listed]))
    sources: dict[str, Source] = {}
    for path, row in listed:
        name = name_below(root, path)
        first = sources.setdefault(name, Source(path, name, row))
        if absolute(first.path) != absolute(path):
            raise InputError(f"{first.path} and {path} would share the result name {name}")
    return sorted(sources.values(), key=lambda source: source.name)


def _images_below(folder: Path, also: tuple[str, ...], skip: Path | None) -> list[Path]:
    """Those of the best format there, because others beside them are previews or raw movies."""
    by_format: dict[str, list[Path]] = {}
    for file in files_below(folder, (*MICROGRAPH_SUFFIXES, *also), skip):
        _, suffix = split_suffix(file)
        by_format.setdefault(_SAME_FORMAT.get(suffix, suffix), []).append(file)
    return next((by_format[suffix] for suffix in MICROGRAPH_SUFFIXES if suffix in by_format), [])


def files_below(folder: Path, suffixes: tuple[str, ...], skip: Path | None = None) -> list[Path]:
    """Files with those suffixes, compressed or not. Links are followed; hidden names are not."""
    found = []
    seen = set()
    if skip and skip.resolve() != folder.resolve():
        seen.add(skip.resolve())
    for parent, subfolders, files in os.walk(folder, followlinks=True):
        real = Path(parent).resolve()
        if real in seen:
            subfolders.clear()
            continue
        seen.add(real)
        subfolders[:] = _visible(subfolders)
        paths = [Path(parent, name) for name in _visible(files)]
        found += [path for path in paths if split_suffix(path)[1] in suffixes]
    return found


def _visible(names: list[str]) -> list[str]:
    return sorted(name for name in names if not name.startswith("."))


def name_below(root: Path, path: Path) -> str:
    return (absolute(path).parent.relative_to(absolute(root)) / split_suffix(path)[0]).as_posix()


def _listed_in(blocks: Blocks, star: Path) -> list[Listed]:
    rows = find_rows(blocks, NAME, star)
    if "rlnImageName" in rows:
        raise InputError(f"{star}: lists particles, not micrographs")
    numbers(rows, "rlnMicrographPixelSize", star, default=0)
    return [(locate_one(row[NAME], star), row) for row in rows.to_dict("records")]


class RowsByMicrograph:
    """Finds a micrograph's row in a STAR file, even if the files have moved since."""

    def __init__(self, star: Path) -> None:
        self._star = star
        self._by_name: dict[str, list[Listed]] = {}
        for path, row in _listed_in(read_star(star), star):
            self._by_name.setdefault(name_without_suffix(path).name, []).append((path, row))
        self._namesakes = {
            name: Namesakes(Mention.in_table(absolute(path), path) for path, _ in listed)
            for name, listed in self._by_name.items()
        }

    def of(self, path: Path) -> Mapping[str, Any]:
        """The row that names this file, or else the one that shares the most folders with it."""
        name = name_without_suffix(path).name
        if name not in self._by_name:
            raise InputError(f"{path}: has no row in {self._star}")
        files_and_rows = self._by_name[name]
        best = list(self._namesakes[name].likest(Mention.of_micrograph(path)))
        if not best:
            first, _ = files_and_rows[0]
            raise InputError(f"{path}: has no row in {self._star}, which lists {first}")
        if len(best) > 1:
            raise InputError(f"{path}: several rows of {self._star} have its name")
        _, row = files_and_rows[best[0]]
        return row
