"""Picks in files: those of one micrograph, or of many by name."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from napari_spem.data import ELLIPSE_COLUMNS, NO_SCORE, PICK_LABELS, Picks
from napari_spem.errors import InputError
from napari_spem.io.files import absolute, exists, locate, name_without_suffix
from napari_spem.io.labels import PIXEL_SIZE_LABEL
from napari_spem.io.star import find_block
from napari_spem.io.tables import NAME, X, Y, main_block, read_table, write_table
from napari_spem.tables import numbers, with_optics

_NUMBER_LABELS = {name: label for name, label in PICK_LABELS.items() if name != "view"}
# They describe an earlier extraction, whose pixels may not be the micrograph's.
_OF_PARTICLES = ["rlnImageName", "rlnOpticsGroup", "rlnOriginX", "rlnOriginY"]
_FILES = "rlnMicrographCoordinates"


class PickSet:
    """A file's picks by the name of their micrograph, which is "" if the file gives none."""

    def __init__(self, path: Path) -> None:
        self.path, blocks = path, read_table(path)
        listed = main_block(blocks, path)
        self._rows = rows = listed if _FILES in listed else find_block(blocks, X, path)
        if "optics" in blocks and PIXEL_SIZE_LABEL not in rows:
            own = with_optics(rows, blocks["optics"], path).get("rlnMicrographPixelSize")
            self._rows = rows = rows if own is None else rows.assign(**{PIXEL_SIZE_LABEL: own})
        named = NAME in rows and len(rows)
        self._groups = rows.groupby(NAME, sort=False).indices if named else {"": slice(None)}
        self.names = list(self._groups)

    def of(self, name: str) -> Picks:
        rows = self._rows.iloc[self._groups[name]]
        if _FILES in rows and len(rows):
            return _to_picks(
                find_block(read_table(file := locate(rows[_FILES].iloc[0], self.path)), X, file),
                file,
            )
        return _to_picks(rows, self.path)

    def pair_with(self, micrographs: Sequence[Path]) -> dict[Path, str]:
        """Each name goes to the one micrograph whose path ends most like it, never to a twin."""
        by_stem: dict[str, list[Path]] = {}
        for path in micrographs:
            by_stem.setdefault(name_without_suffix(path).name, []).append(path)
        claims: dict[Path, list[tuple[int, str]]] = {}
        for name in self.names:
            rivals = by_stem.get(name_without_suffix(name).name, [])
            likeness = [_likeness(name, path, self.path) for path in rivals]
            if (best := max(likeness, default=0)) and likeness.count(best) > 1:
                raise InputError(f"{self.path}: {name} could be {rivals[0]} or {rivals[1]}")
            if best:
                claims.setdefault(rivals[likeness.index(best)], []).append((-best, name))
        for path, (first, *others) in claims.items():
            if others and sorted([first, *others])[0][0] == sorted([first, *others])[1][0]:
                raise InputError(f"{self.path}: both {first[1]} and {others[0][1]} could be {path}")
        return {path: min(names)[1] for path, names in claims.items()}


def read_picks(path: str | PathLike[str], micrograph: str | PathLike[str] | None = None) -> Picks:
    """One micrograph's picks, with any further columns. Name it if the file has several."""
    found = PickSet(Path(path))
    if micrograph is not None and found.names != [""]:
        if not (paired := found.pair_with([Path(micrograph)])):
            raise InputError(f"{path}: has no picks of {micrograph}")
        return found.of(*paired.values())
    if len(found.names) > 1:
        raise InputError(f"{path}: holds the picks of {len(found.names):,} micrographs, not of one")
    return found.of(found.names[0])


def write_picks(
    path: str | PathLike[str], picks: Picks, box: int | None = None, micrograph: str | None = None
) -> None:
    """As `.box`, Topaz `.txt` or `.csv`, or else as STAR that RELION extracts from.

    `box` is the side of `.box` files in pixels, and `micrograph` the name in Topaz's.
    """
    path, table = Path(path), picks.labelled()
    if picks.pixel_size:
        table = table.assign(**{PIXEL_SIZE_LABEL: picks.pixel_size})
    if micrograph and path.suffix.lower() == ".txt":
        table = table.assign(**{NAME: micrograph})
    write_table(path, {"": table}, box)


def _to_picks(table: pd.DataFrame, path: Path) -> Picks:
    present = [label for label in _NUMBER_LABELS.values() if label in table]
    table = table.assign(**{label: numbers(table, label, path) for label in [X, Y, *present]})
    pixel_sizes = numbers(table, PIXEL_SIZE_LABEL, path, default=0)
    unused = [PIXEL_SIZE_LABEL, *(_OF_PARTICLES if "rlnImageName" in table else [])]
    # Another program's column must not pass for one of ours.
    clashing = {name: f"other_{name}" for name in PICK_LABELS}
    table = table.drop(columns=unused, errors="ignore").rename(columns=clashing)
    table = table.rename(columns={label: name for name, label in PICK_LABELS.items()})
    picks = Picks.from_columns(table, max([0.0, *pixel_sizes.tolist()]) or None)
    picks.table.loc[picks.table.score == NO_SCORE, "score"] = np.nan
    picks.table.loc[~(picks.table.minor_axis > 0), ELLIPSE_COLUMNS] = np.nan
    return picks


def _likeness(name: str, micrograph: Path, named_in: Path) -> int:
    """How many last parts they share; 0 if the name is that of a file in a neighbouring folder."""
    own, listed = absolute(micrograph), absolute(locate(name, named_in))
    parts = [name_without_suffix(it).parts[::-1] for it in (name, own)]
    shared = [*(a == b for a, b in zip(*parts, strict=False)), False].index(False)
    twin = shared == 1 < len(parts[0]) and listed.parents[1:2] == own.parents[1:2]
    return 0 if twin and exists(listed) and listed != own else shared
