"""Finding the file that a table names, where two projects may both have one of that name."""

from pathlib import Path

from napari_spem.errors import InputError
from napari_spem.io.files import absolute, exists, places_of
from napari_spem.io.identity import digest


def locate_one(name: str, table: Path) -> Path:
    """The file from the working folder, or else from the table's folder or the nearest above it.

    Raises if both lead to files, and those differ.
    """
    places = places_of(name, table)
    first = next(places, Path(name))
    if first.is_absolute() or not exists(first):
        return first
    own = next(places, first)
    if first.samefile(own):
        return first
    if first.is_file() and own.is_file() and digest(first) == digest(own):
        return own
    raise InputError(
        f"{table}: {name} could be {absolute(first)} or {own}, which differ; "
        "work in the folder of the table's own project, or rename one of them"
    )
