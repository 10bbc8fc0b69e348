"""Which micrographs a command was given, and the name of each one's results."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from napari_spem.data import Micrograph
from napari_spem.errors import InputError
from napari_spem.io.files import absolute, locate, split_suffix
from napari_spem.io.images import read_micrograph
from napari_spem.io.star import find_block, numbers, read_star, with_optics


@dataclass(frozen=True)
class Source:
    """A micrograph on disk. `name` is its path below the inputs' common folder, less the suffix."""

    path: Path
    name: str
    pixel_size: float | None = None  # from a micrographs STAR file, which overrides the header

    def read(self) -> Micrograph:
        micrograph = read_micrograph(self.path)
        return replace(micrograph, pixel_size=self.pixel_size or micrograph.pixel_size)


def find_micrographs(inputs: Sequence[Path], skip: Path | None = None) -> list[Source]:
    """Expand files, folders and micrographs STAR files. Folders are searched except for `skip`."""
    listed: list[tuple[Path, float | None]] = []
    for path in inputs:
        if path.is_dir():
            listed += [(file, None) for file in files_below(path, (".mrc",), skip)]
        elif path.suffix.lower() == ".star":
            listed += _listed_in(path)
        else:
            listed.append((path, None))
    if not listed:
        raise InputError(f"no micrographs in {', '.join(map(str, inputs)) or 'the input'}")
    folders = [absolute(path) for path in inputs if path.is_dir()]
    root = Path(os.path.commonpath(folders + [absolute(path).parent for path, _ in listed]))
    sources: dict[str, Source] = {}
    for path, pixel_size in listed:
        name = name_below(root, path)
        first = sources.setdefault(name, Source(path, name, pixel_size))
        if absolute(first.path) != absolute(path):
            raise InputError(f"{first.path} and {path} would share the result name {name}")
    return sorted(sources.values(), key=lambda source: source.name)


def files_below(folder: Path, suffixes: tuple[str, ...], skip: Path | None = None) -> list[Path]:
    """Files with those suffixes, compressed or not. Links are followed; hidden names are not."""
    found, seen = [], {skip.resolve()} - {folder.resolve()} if skip else set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        real = Path(parent).resolve()
        folders[:] = [] if real in seen else sorted(name for name in folders if name[0] != ".")
        if real not in seen:
            paths = [Path(parent, name) for name in sorted(files) if name[0] != "."]
            found += [path for path in paths if split_suffix(path)[1] in suffixes]
        seen.add(real)
    return found


def name_below(root: Path, path: Path) -> str:
    return (absolute(path).parent.relative_to(absolute(root)) / split_suffix(path)[0]).as_posix()


def _listed_in(star: Path) -> list[tuple[Path, float | None]]:
    blocks = read_star(star)
    rows = with_optics(find_block(blocks, "rlnMicrographName", star), blocks.get("optics"), star)
    label = "rlnMicrographPixelSize"
    sizes = numbers(rows, label, star).tolist() if label in rows else [0.0] * len(rows)
    names = zip(rows.rlnMicrographName, sizes, strict=True)
    return [(locate(name, star), size if size > 0 else None) for name, size in names]
