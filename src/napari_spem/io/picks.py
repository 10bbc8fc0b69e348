"""Picks in files: those of one micrograph, or of many by name."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from napari_spem.data import ELLIPSE_COLUMNS, NO_SCORE, PICK_LABELS, Picks
from napari_spem.errors import InputError
from napari_spem.io.files import locate
from napari_spem.io.labels import NAME, PIXEL_SIZE_LABEL, X, Y
from napari_spem.io.locating import locate_one
from napari_spem.io.pairing import Mention, Namesakes, likest, name_without_suffix
from napari_spem.io.star import find_block
from napari_spem.io.tables import main_block, read_table, write_table
from napari_spem.tables import numbers, with_optics

_NUMBER_LABELS = {name: label for name, label in PICK_LABELS.items() if name != "view"}
# They describe an earlier extraction, whose pixels may not be the micrograph's.
_OF_PARTICLES = ["rlnImageName", "rlnOpticsGroup", "rlnOriginX", "rlnOriginY"]
_FILES = "rlnMicrographCoordinates"


class PickSet:
    """A file's picks by the name of their micrograph, which is "" if the file gives none."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._rows = _read_rows(path)
        self._groups: dict[str, Any] = {"": slice(None)}
        if NAME in self._rows and len(self._rows):
            self._groups = self._rows.groupby(NAME, sort=False).indices
        self.names = list(self._groups)

    def of(self, name: str) -> Picks:
        rows = self._rows.iloc[self._groups[name]]
        if file := self.listed_file(name):
            return _to_picks(find_block(read_table(file), X, file), file)
        return _to_picks(rows, self.path)

    def listed_file(self, name: str) -> Path | None:
        """The file that has a micrograph's picks, if this one is only a list of such files."""
        if _FILES not in self._rows or self._rows.empty:
            return None
        return locate_one(self._rows[_FILES].iloc[self._groups[name]].iloc[0], self.path)

    def pair_with(self, micrographs: Sequence[Path]) -> dict[Path, str]:
        """Each name goes to the one micrograph whose path ends most like it, never to a twin."""
        by_stem: dict[str, list[Path]] = {}
        for path in dict.fromkeys(micrographs):
            by_stem.setdefault(name_without_suffix(path).name, []).append(path)
        namesakes = {
            stem: Namesakes(map(Mention.of_micrograph, paths)) for stem, paths in by_stem.items()
        }

        claims: dict[Path, dict[str, int]] = {}
        for name in self.names:
            stem = name_without_suffix(name).name
            if stem not in namesakes:
                continue
            fits = namesakes[stem].likest(Mention.in_table(name, locate(name, self.path)))
            best = [by_stem[stem][at] for at in fits]
            if len(best) > 1:
                raise InputError(f"{self.path}: {name} could be {best[0]} or {best[1]}")
            if best:
                claims.setdefault(best[0], {})[name] = max(fits.values())

        paired = {}
        for path, claimants in claims.items():
            name, *others = likest(claimants)
            if others:
                raise InputError(f"{self.path}: both {name} and {others[0]} could be {path}")
            paired[path] = name
        return paired


def read_picks(path: str | PathLike[str], micrograph: str | PathLike[str] | None = None) -> Picks:
    """Read one micrograph's picks, with any further columns.

    Parameters
    ----------
    path : PathLike
        A file of RELION, EMAN, crYOLO, Xmipp, Topaz or cryoSPARC, or a CSV.
    micrograph : PathLike, optional
        Which micrograph, if the file has the picks of several.

    Returns
    -------
    Picks
        Centres in pixels, and any ellipses in Å.

    Examples
    --------
    >>> from pathlib import Path
    >>> import napari_spem as spem
    >>> _ = Path("corners.box").write_text("10 20 64 64")
    >>> spem.read_picks("corners.box").xy.tolist()
    [[42.0, 52.0]]
    """
    found = PickSet(Path(path))
    if micrograph is not None and found.names != [""]:
        paired = found.pair_with([Path(micrograph)])
        if not paired:
            raise InputError(f"{path}: has no picks of {micrograph}")
        return found.of(paired[Path(micrograph)])
    if len(found.names) > 1:
        raise InputError(f"{path}: holds the picks of {len(found.names):,} micrographs, not of one")
    return found.of(found.names[0])


def write_picks(
    path: str | PathLike[str], picks: Picks, box: int | None = None, micrograph: str | None = None
) -> None:
    """Write one micrograph's picks in the format of the extension.

    Parameters
    ----------
    path : PathLike
        `.box`, Topaz `.txt` or `.csv`; any other is STAR that RELION extracts from.
    picks : Picks
        Centres in pixels, and any ellipses in Å.
    box : int, optional
        The side of a `.box` file's boxes, in pixels; by the picks' size if unset.
    micrograph : str, optional
        The name in a Topaz file.

    Examples
    --------
    >>> import napari_spem as spem
    >>> spem.write_picks("two.star", spem.Picks.from_columns({"x": [5, 9], "y": [7, 7]}, 1.2))
    >>> spem.info("two.star")["rows"]
    2
    """
    path = Path(path)
    table = picks.labelled()
    if picks.pixel_size:
        table = table.assign(**{PIXEL_SIZE_LABEL: picks.pixel_size})
    if micrograph and path.suffix.lower() == ".txt":
        table = table.assign(**{NAME: micrograph})
    write_table(path, {"": table}, box)


def _read_rows(path: Path) -> pd.DataFrame:
    """The picks, or RELION's list of picks files, with their micrographs' pixel size if known."""
    blocks = read_table(path)
    rows = main_block(blocks, path)
    if _FILES not in rows:
        rows = find_block(blocks, X, path)
    if "optics" in blocks and PIXEL_SIZE_LABEL not in rows:
        pixel_sizes = with_optics(rows, blocks["optics"], path).get("rlnMicrographPixelSize")
        if pixel_sizes is not None:
            rows = rows.assign(**{PIXEL_SIZE_LABEL: pixel_sizes})
    return rows


def _to_picks(table: pd.DataFrame, path: Path) -> Picks:
    present = [label for label in _NUMBER_LABELS.values() if label in table]
    table = table.assign(**{label: numbers(table, label, path) for label in [X, Y, *present]})
    pixel_sizes = numbers(table, PIXEL_SIZE_LABEL, path, default=0)
    unused = [PIXEL_SIZE_LABEL, *(_OF_PARTICLES if "rlnImageName" in table else [])]
    # Another program's column must not pass for one of ours.
    clashing = {name: f"other_{name}" for name in PICK_LABELS}
    table = table.drop(columns=unused, errors="ignore").rename(columns=clashing)
    table = table.rename(columns={label: name for name, label in PICK_LABELS.items()})
    picks = Picks.from_columns(table, float(pixel_sizes.max(initial=0)) or None)
    picks.table.loc[picks.table.score == NO_SCORE, "score"] = np.nan
    picks.table.loc[~(picks.table.minor_axis > 0), ELLIPSE_COLUMNS] = np.nan
    return picks
