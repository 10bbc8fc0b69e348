"""Reading and writing any file: plain errors, and no half-written results."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath

from napari_spem.errors import InputError

JOURNAL_NAME = ".spem-journal.jsonl"  # in each folder that a step has written in
COMPRESSED_SUFFIXES = (".gz", ".bz2")
MICROGRAPH_SUFFIXES = (
    ".mrc",
    ".tif",
    ".tiff",
    ".dm4",
    ".dm3",
    ".spi",
    ".xmp",
    ".png",
    ".jpg",
    ".jpeg",
)
IMAGE_SUFFIXES = (*MICROGRAPH_SUFFIXES, ".mrcs", ".map", ".stk", ".vol")


def split_suffix(path: Path) -> tuple[str, str]:
    """The name without its extension, and that in lower case; `.gz` and `.bz2` are dropped."""
    plain = path.with_suffix("") if path.suffix.lower() in COMPRESSED_SUFFIXES else path
    return plain.stem, plain.suffix.lower()


@contextmanager
def naming_errors(path: Path) -> Iterator[None]:
    """Turn what the system says of a file into one line that names it."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from error


def read_text(path: Path, largest_bytes: int = 4 * 2**30) -> str:
    """UTF-8, with or without a BOM, and with any line ends. Other bytes are kept as they are."""
    with naming_errors(path):
        if path.stat().st_size > largest_bytes:
            raise InputError(f"{path}: is over the limit of {largest_bytes >> 20:,} MiB")
        text = path.read_text("utf-8-sig", "surrogateescape")
    if "\0" in text:
        raise InputError(f"{path}: is not UTF-8 text; if it is UTF-16, save it again as UTF-8")
    return text


def scratch_for(path: Path) -> Path:
    """Hidden, and always the same, so that the next run clears away what a kill left."""
    return path.with_name(f".{path.name}.part").absolute()


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """The scratch file of `path`, which is gone after the block. Errors name `path` instead."""
    scratch = scratch_for(path)
    try:
        yield scratch
    except InputError as error:
        raise InputError(str(error).replace(str(scratch), str(path))) from error.__cause__
    finally:
        with suppress(OSError):  # what stopped the writing, such as a read-only disk
            scratch.unlink()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch file that takes the place of `path` if the block ends well.

    A reader that has the old file open or mapped keeps it.
    """
    with drafting(path) as scratch, naming_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        scratch.replace(path)


def absolute(path: Path) -> Path:
    """Without `..`, but with links kept, because data sets are often folders of links."""
    return Path(os.path.normpath(path.absolute()))


def shared_parts(first: PurePath, second: PurePath) -> int:
    """How many last parts two paths share."""
    count = 0
    for ours, theirs in zip(reversed(first.parts), reversed(second.parts), strict=False):
        if ours != theirs:
            break
        count += 1
    return count


def shared_ending(first: Path, second: Path) -> int:
    """`shared_parts` of two files, not minding their extensions."""
    return shared_parts(*(path.parent / split_suffix(path)[0] for path in (first, second)))


def path_for_relion(path: Path) -> str:
    """Relative to the working folder if it lies below it, else absolute; with forward slashes."""
    path = absolute(path)
    return (path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path).as_posix()


def relative_path(path: Path, folder: Path) -> str:
    """The way from `folder` to `path`, with forward slashes; absolute if it is on another drive."""
    path, folder = absolute(path), absolute(folder)
    return Path(os.path.relpath(path, folder) if path.anchor == folder.anchor else path).as_posix()


def check_output_folder(folder: Path) -> None:
    if folder.is_file():
        raise InputError(f"{folder}: the output must be a folder, and this is a file")


def exists(path: Path) -> bool:
    """Unlike `Path.exists`, false too for a name that no file could have."""
    return os.path.exists(path)  # noqa: PTH110


def same_file(first: Path, second: Path) -> bool:
    """False if either is not there."""
    return exists(first) and exists(second) and first.samefile(second)


def spare_inputs(target: Path, inputs: Iterable[Path]) -> None:
    """Refuse an output that is one of the inputs."""
    if any(same_file(target, path) for path in inputs):
        raise InputError(f"{target}: is the input too; choose another output folder")


def places_of(name: str, named_in: Path) -> Iterator[Path]:
    """The files that a table's name leads to: from the working folder, then the table's and up."""
    names = dict.fromkeys([name, name.replace("\\", "/")])
    folders = [Path(), *absolute(named_in).parents]
    return filter(exists, (folder / each for each in names for folder in folders))


def locate(name: str, named_in: Path) -> Path:
    """The first of `places_of`, or else the name itself."""
    return next(places_of(name, named_in), Path(name))
