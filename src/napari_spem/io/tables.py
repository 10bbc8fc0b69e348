"""Any program's table of picks, particles or micrographs, as RELION's blocks and labels."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from napari_spem.data import ELLIPSE_COLUMNS, NO_SCORE, PICK_LABELS, UNKNOWN_VIEW
from napari_spem.errors import InputError
from napari_spem.io.cryosparc import read_cryosparc
from napari_spem.io.csv import parse_delimited, write_csv
from napari_spem.io.files import read_text
from napari_spem.io.labels import BOX_LABEL, NAME, PIXEL_SIZE_LABEL, SCORE, X, Y
from napari_spem.io.pairing import name_without_suffix
from napari_spem.io.star import parse_star, write_star
from napari_spem.tables import numbers, split_optics, with_optics

Blocks = dict[str, pd.DataFrame]
_DELIMITED_SUFFIXES = (".box", ".cbox", ".pos", ".coord", ".coords", ".txt", ".tsv", ".csv")
TABLE_SUFFIXES = (".star", *_DELIMITED_SUFFIXES, ".cs")
WRITTEN_SUFFIXES = (".star", ".box", ".txt", ".csv")
_STAR_BLOCK = re.compile(r"^\s*data_\S*\s*$", re.IGNORECASE | re.MULTILINE)
_BOX_PER_AXIS = 1.5
_MEANINGS = {
    "score": dict.fromkeys(["", "nan"], str(NO_SCORE)),
    "view": {"": UNKNOWN_VIEW} | {view: view for view in ("top", "side", UNKNOWN_VIEW)},
    **{name: {"": "0", "nan": "0"} for name in ELLIPSE_COLUMNS},
    **{name: {"": "0", "nan": "0", "false": "0", "true": "1"} for name in ("by_hand", "deleted")},
}


def read_table(path: Path) -> Blocks:
    suffix = path.suffix.lower()
    if suffix == ".cs":
        return _as_blocks(read_cryosparc(path))
    text = read_text(path)
    # Newer .cbox and .pos files are STAR.
    if suffix not in _DELIMITED_SUFFIXES or _STAR_BLOCK.search(text[:2000]):
        blocks = parse_star(text, path)
        return _from_other_star(blocks, path) or blocks
    if suffix in (".box", ".cbox"):
        rows = _parse_boxes(text, path)
    else:
        rows = parse_delimited(text, path, [X, Y, SCORE])
    return _as_blocks(_in_star_spelling(rows))


def main_block(blocks: Mapping[str, pd.DataFrame], path: Path) -> pd.DataFrame:
    """That of the particles, picks or micrographs; or else the last."""
    if not blocks:
        raise InputError(f"{path}: is empty")
    last_first = list(blocks.values())[::-1]
    for label in "rlnImageName", X, NAME:
        for table in last_first:
            if label in table:
                return table
    return last_first[0]


def kind_of(rows: pd.DataFrame) -> str:
    kinds = {
        "rlnImageName": "particles",
        X: "picks",
        "rlnMicrographCoordinates": "picks files",
        NAME: "micrographs",
    }
    return next((kind for label, kind in kinds.items() if label in rows), "table")


def write_table(path: Path, blocks: Mapping[str, pd.DataFrame], box_px: int | None = None) -> None:
    """In the format of the suffix, and as STAR for any other. `box_px` is for `.box`."""
    suffix = path.suffix.lower()
    if suffix == ".star" or suffix not in WRITTEN_SUFFIXES:
        write_star(path, blocks)
        return
    rows = with_optics(main_block(blocks, path), blocks.get("optics"), path)
    if suffix == ".csv":
        write_csv(path, rows.rename(columns={label: name for name, label in PICK_LABELS.items()}))
    elif suffix == ".txt":
        write_csv(path, _as_topaz(rows, path), "\t")
    else:
        write_csv(path, _as_boxes(rows, box_px, path), "\t", header=False)


def _as_topaz(rows: pd.DataFrame, path: Path) -> pd.DataFrame:
    names = rows[NAME] if NAME in rows else pd.Series(path.stem, rows.index)
    stems = {name: name_without_suffix(name).name for name in names.unique()}
    if len(set(stems.values())) < len(stems):
        raise InputError(f"{path}: Topaz knows no folders, and two micrographs share a name")
    columns = {
        "image_name": names.map(stems),
        "x_coord": numbers(rows, X, path),
        "y_coord": numbers(rows, Y, path),
    }
    scores = numbers(rows, SCORE, path, default=NO_SCORE)
    if (scores != NO_SCORE).any():
        columns["score"] = scores
    return pd.DataFrame(columns)


def _as_boxes(rows: pd.DataFrame, box_px: int | None, path: Path) -> pd.DataFrame:
    x, y = numbers(rows, X, path), numbers(rows, Y, path)
    count = rows[NAME].nunique() if NAME in rows else 1
    if count > 1:
        raise InputError(
            f"{path}: a box file holds one micrograph's picks, and these are of {count:,}"
        )
    side = np.broadcast_to(box_px or _box_sizes(rows, path), len(rows))
    return pd.DataFrame({"x": x - side / 2, "y": y - side / 2, "width": side, "height": side})


def _box_sizes(rows: pd.DataFrame, path: Path) -> np.ndarray | float:
    if rows.empty:
        return 0
    if BOX_LABEL in rows:  # picks that were added since have none of their own
        sizes = pd.to_numeric(rows[BOX_LABEL], errors="coerce")
        if (sizes > 0).any():
            return sizes.where(sizes > 0, sizes.max()).to_numpy(float)
    axes = numbers(rows, PICK_LABELS["major_axis"], path, default=0)
    pixels = numbers(rows, PIXEL_SIZE_LABEL, path, default=0)
    if not (axes.any() and pixels.all()):
        raise InputError(f"{path}: these picks have no size; give the box in pixels (--box)")
    return 2 * np.ceil(_BOX_PER_AXIS * np.median((axes / pixels)[axes > 0]) / 2)


def _parse_boxes(text: str, path: Path) -> pd.DataFrame:
    rows = parse_delimited(text, path, [X, Y, "width", "height", SCORE])
    if SCORE in rows and rows[SCORE].isin(["-1", "-2", "-3"]).all():
        rows = rows.drop(columns=SCORE)  # EMAN's mark of the kind of box
    return _corners_to_centres(rows, path)


def _in_star_spelling(rows: pd.DataFrame) -> pd.DataFrame:
    """A spreadsheet has blanks, and words in any case, where a STAR file has neither."""
    for name, meanings in _MEANINGS.items():
        label = PICK_LABELS[name]
        if label in rows:
            values = [meanings.get(value.lower(), value) for value in rows[label]]
            rows[label] = pd.Series(values, rows.index, object)
    return rows


def _as_blocks(rows: pd.DataFrame) -> Blocks:
    if "rlnVoltage" not in rows and "rlnImagePixelSize" not in rows:
        return {"": rows}
    table, optics = split_optics(rows)
    block = "micrographs" if kind_of(rows) == "micrographs" else "particles"
    return {"optics": optics, block: table}


def _from_other_star(blocks: Blocks, path: Path) -> Blocks | None:
    """crYOLO's boxes, or Xmipp's manual and automatic picks together."""
    names = {"xcoor": X, "ycoor": Y, "coordinatex": X, "coordinatey": Y, "confidence": SCORE}
    names |= {it: it for it in ("width", "height", "enabled")}
    found = [
        table.rename(columns=lambda label: names.get(label.lower(), label))
        for table in blocks.values()
        if X not in table and {"xcoor", "coordinatex"} & set(table.columns.str.lower())
    ]
    if not found:
        return None
    if any(table.columns.duplicated().any() for table in found):
        raise InputError(f"{path}: has a label twice")
    rows = pd.concat(found, ignore_index=True).replace("<NA>", None)
    rows = rows.drop(columns=[it for it in rows if len(rows) and rows[it].isna().all()])
    if "CoordinateZ" in rows and len(rows):
        raise InputError(f"{path}: holds picks in a tomogram, not in a micrograph")
    if "enabled" in rows:
        enabled = numbers(rows.fillna({"enabled": 1}), "enabled", path) > 0
        rows = rows[enabled].drop(columns="enabled")
    rows = rows.reset_index(drop=True)
    return {"": _corners_to_centres(rows, path) if "width" in rows else rows}


def _corners_to_centres(rows: pd.DataFrame, path: Path) -> pd.DataFrame:
    if "height" not in rows:
        raise InputError(f"{path}: a box needs four numbers: x, y, width and height")
    x, y, width, height = (numbers(rows, it, path) for it in (X, Y, "width", "height"))
    centres = {X: x + width / 2, Y: y + height / 2, BOX_LABEL: width}
    return rows.drop(columns=["width", "height"]).assign(**centres)
