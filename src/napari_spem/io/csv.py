"""Picks in delimited text, as programs and spreadsheets save them."""

import csv
import re
from pathlib import Path

import pandas as pd

from napari_spem.data import PICK_LABELS
from napari_spem.errors import InputError
from napari_spem.io.files import replacing
from napari_spem.io.labels import usual_spelling

# A spreadsheet would run text that begins so. It hides a leading apostrophe, which makes it text.
_FORMULA = r"^(?=[=@\t\r']|[+-](?![\d.]+(?:[eE][+-]?\d+)?$))"
_ESCAPE = r"^'(?=[=@\t\r'+-])"
_DELIMITERS = (";", "\t", " ", ",", "|")
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_MOST_TITLE_ROWS = 20
_X, _Y = PICK_LABELS["x"], PICK_LABELS["y"]
_LABELS = PICK_LABELS | {
    **dict.fromkeys(["x_coord", "axis_1", "xcoor", "coordinatex"], _X),
    **dict.fromkeys(["y_coord", "axis_0", "ycoor", "coordinatey"], _Y),
    **dict.fromkeys(["image_name", "micrograph"], "rlnMicrographName"),
}


def parse_delimited(text: str, path: Path, unnamed: list[str]) -> pd.DataFrame:
    """Text under RELION's labels. `unnamed` are the labels of a file that has no header."""
    lines = [
        (number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip(' \t,;"')
    ]
    lines = [(number, line) for number, line in lines if not line.startswith("# ")]
    if not lines:
        return pd.DataFrame(columns=unnamed, dtype=object)
    try:
        start, delimiter, labels = _find_start([line for _, line in lines[:_MOST_TITLE_ROWS]], path)
        numbers = [number for number, _ in lines[start:]]
        rows = _split([line for _, line in lines[start:]], delimiter)
    except csv.Error as error:
        raise InputError(f"{path}: {error}") from None
    if not labels:
        width = len(rows[0])
        while width and not rows[0][width - 1]:
            width -= 1
        labels = [*unnamed, *(f"column{it + 1}" for it in range(len(unnamed), width))][:width]
    for number, row in zip(numbers, rows, strict=False):
        if len(row) < len(labels) or any(row[len(labels) :]):
            raise InputError(f"{path}: line {number} has {len(row)} values, not {len(labels)}")
    table = pd.DataFrame([row[: len(labels)] for row in rows], columns=labels, dtype=object)
    table = table.loc[:, [it not in ("", "index") for it in labels]]
    if twice := table.columns[table.columns.duplicated()].tolist():
        raise InputError(f"{path}: two columns are {twice[0]}")
    if {"axis_2", "axis-2", "vertex-index"} & set(table):
        raise InputError(f"{path}: holds 3D points or shapes, not picks")
    if "'" in text:
        table = table.replace(_ESCAPE, "", regex=True)
    return (
        table
        if delimiter == "," or "," not in text
        else _with_decimal_points(table, delimiter, path)
    )


def write_csv(path: Path, table: pd.DataFrame, delimiter: str = ",", header: bool = True) -> None:
    safe = table.replace(_FORMULA, "'", regex=True) if delimiter == "," else table.copy()
    safe.columns = table.columns.astype(object).str.replace(_FORMULA, "'", regex=True)
    with replacing(path) as scratch:
        options = {"lineterminator": "\n", "errors": "surrogateescape", "float_format": "%.10g"}
        safe.to_csv(scratch, sep=delimiter, header=header, index=False, **options)


def _split(lines: list[str], delimiter: str) -> list[list[str]]:
    if delimiter == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    return [[value.strip() for value in row] for row in reader]


def _find_start(lines: list[str], path: Path) -> tuple[int, str, list[str]]:
    """The first line of values, the delimiter, and the labels of the header if there is one."""
    for index, line in enumerate(lines):
        for delimiter in _DELIMITERS:
            fields = [
                it.strip()
                for it in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            ]
            labels = [_label_of(it) for it in fields]
            if _X in labels and _Y in labels:
                return index + 1, delimiter, labels
            filled = line.split() if delimiter in " \t" else [it for it in fields if it]
            if len(filled) > 1 and all(_NUMBER.fullmatch(it.strip('"')) for it in filled):
                if index:  # what stands above is a header that names other things
                    raise InputError(
                        f"{path}: has no columns x and y; its header is {lines[index - 1][:60]!r}"
                    )
                return 0, " " if delimiter == "\t" else delimiter, []
    raise InputError(f"{path}: has no columns x and y; it begins {lines[0][:60]!r}")


def _label_of(heading: str) -> str:
    heading = re.sub(_ESCAPE, "", heading)
    plain = re.sub(r"[\s-]+", "_", re.sub(r"\s*[(\[](px|pixels?)[)\]]$", "", heading.lower()))
    return _LABELS.get(plain.lstrip("_#"), "index" if plain == "index" else usual_spelling(heading))


def _with_decimal_points(table: pd.DataFrame, delimiter: str, path: Path) -> pd.DataFrame:
    numeric = [
        it
        for it in table
        if table[it].map(lambda value: not value or bool(_NUMBER.fullmatch(value))).all()
    ]
    values = pd.Series(table[numeric].to_numpy().ravel(), dtype=object)
    commas = values[values.str.contains(",")]
    if len(commas):
        # Semicolons are what a spreadsheet uses where the comma is the decimal mark.
        thousands = commas.str.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}").all() and delimiter != ";"
        if thousands or values.str.contains(".", regex=False).any():
            raise InputError(
                f"{path}: the comma in {commas.iloc[0]} may mark decimals or thousands; "
                "save it with decimal points and no other marks"
            )
    return table.assign(**{it: table[it].str.replace(",", ".") for it in numeric})
