"""Picks as RELION coordinate files."""

from os import PathLike
from pathlib import Path

import numpy as np

from napari_spem.data import ELLIPSE_COLUMNS, NO_SCORE, PICK_LABELS, Picks
from napari_spem.errors import InputError
from napari_spem.io.star import find_block, read_star, write_star
from napari_spem.tables import numbers

_NUMBER_LABELS = {name: label for name, label in PICK_LABELS.items() if name != "view"}
# A column, not an optics table: RELION reads only the first block of a coordinate file.
_PIXEL_SIZE = "spemPixelSize"


def read_picks(path: str | PathLike[str]) -> Picks:
    """One micrograph's picks from a STAR file, with any columns of other programs."""
    path = Path(path)
    table = find_block(read_star(path), "rlnCoordinateX", path)
    if "rlnMicrographName" in table and (count := table.rlnMicrographName.nunique()) > 1:
        raise InputError(f"{path}: holds the picks of {count:,} micrographs, not of one")
    present = [label for label in _NUMBER_LABELS.values() if label in table]
    table = table.assign(
        **{label: numbers(table, label, path) for label in ["rlnCoordinateY", *present]}
    )
    pixel_sizes = numbers(table, _PIXEL_SIZE, path) if _PIXEL_SIZE in table else np.empty(0)
    table = table.drop(columns=_PIXEL_SIZE, errors="ignore")
    table = table.rename(columns={label: name for name, label in PICK_LABELS.items()})
    picks = Picks.from_columns(table, max(pixel_sizes.tolist(), default=0.0) or None)
    picks.table.loc[picks.table.score == NO_SCORE, "score"] = np.nan
    picks.table.loc[~(picks.table.minor_axis > 0), ELLIPSE_COLUMNS] = np.nan
    return picks


def write_picks(path: str | PathLike[str], picks: Picks) -> None:
    """Write a STAR file that RELION extracts from, whole or not at all."""
    table = picks.labelled()
    write_star(
        Path(path),
        {"": table.assign(**{_PIXEL_SIZE: picks.pixel_size}) if picks.pixel_size else table},
    )
