"""Picks in delimited text, as programs and spreadsheets save them."""

import csv
import re
from pathlib import Path

import pandas as pd

from napari_spem.data import PICK_LABELS
from napari_spem.errors import InputError
from napari_spem.io.files import replacing
from napari_spem.io.labels import NAME, X, Y, usual_spelling

# A spreadsheet would run text that begins so. It hides a leading apostrophe, which makes it text.
_FORMULA = r"^(?=[=@\t\r']|[+-](?![\d.]+(?:[eE][+-]?\d+)?$))"
_ESCAPE = r"^'(?=[=@\t\r'+-])"
_DELIMITERS = (";", "\t", " ", ",", "|")
_NUMBER = re.compile(r"[+-]?(\d+\.?|\d*[.,]\d+)([eE][+-]?\d+)?")
_MOST_TITLE_ROWS = 20
_LABELS = PICK_LABELS | {
    **dict.fromkeys(["x_coord", "axis_1", "xcoor", "coordinatex"], X),
    **dict.fromkeys(["y_coord", "axis_0", "ycoor", "coordinatey"], Y),
    **dict.fromkeys(["image_name", "micrograph"], NAME),
}


def parse_delimited(text: str, path: Path, unnamed: list[str]) -> pd.DataFrame:
    """Text under RELION's labels. `unnamed` are the labels of a file that has no header."""
    numbered = {
        number: line
        for number, line in enumerate(text.split("\n"), 1)
        if line.strip(' \t,;"') and not line.startswith("# ")
    }
    if not numbered:
        return pd.DataFrame(columns=unnamed, dtype=object)
    lines = list(numbered.values())
    try:
        start, delimiter, labels = _find_start(lines[:_MOST_TITLE_ROWS], path)
        rows = _split(lines[start:], delimiter)
    except csv.Error as error:
        raise InputError(f"{path}: {error}") from None
    labels = labels or _labels_without_header(rows[0], unnamed)
    for number, row in zip(list(numbered)[start:], rows, strict=False):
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
    if delimiter != "," and "," in text:
        table = _with_decimal_points(table, delimiter, path)
    return table


def write_csv(path: Path, table: pd.DataFrame, delimiter: str = ",", header: bool = True) -> None:
    safe = table.replace(_FORMULA, "'", regex=True) if delimiter == "," else table.copy()
    safe.columns = table.columns.astype(object).str.replace(_FORMULA, "'", regex=True)
    with replacing(path) as scratch:
        options = {"lineterminator": "\n", "errors": "surrogateescape", "float_format": "%.10g"}
        safe.to_csv(scratch, sep=delimiter, header=header, index=False, **options)


def _split(lines: list[str], delimiter: str) -> list[list[str]]:
    if delimiter == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    ended = (line + "\n" for line in lines)  # a quoted cell may go on in the next line
    reader = csv.reader(ended, delimiter=delimiter, skipinitialspace=True, strict=True)
    return [[value.strip() for value in row] for row in reader]


def _find_start(lines: list[str], path: Path) -> tuple[int, str, list[str]]:
    """The first line of values, the delimiter, and the labels of the header if there is one."""
    for index, line in enumerate(lines):
        for delimiter in _DELIMITERS:
            (values,) = csv.reader([line], delimiter=delimiter, skipinitialspace=True)
            fields = [value.strip() for value in values]
            labels = [_label_of(it) for it in fields]
            if X in labels and Y in labels:
                return index + 1, delimiter, labels
            filled = line.split() if delimiter in " \t" else [it for it in fields if it]
            if len(filled) > 1 and all(_NUMBER.fullmatch(it.strip('"')) for it in filled):
                if index:  # what stands above is a header that names other things
                    raise InputError(
                        f"{path}: has no columns x and y; its header is {lines[index - 1][:60]!r}"
                    )
                return 0, " " if delimiter == "\t" else delimiter, []
    raise InputError(f"{path}: has no columns x and y; it begins {lines[0][:60]!r}")


def _labels_without_header(first_row: list[str], unnamed: list[str]) -> list[str]:
    """One for each value, less the empty ones that a trailing delimiter leaves."""
    width = len(first_row)
    while width and not first_row[width - 1]:
        width -= 1
    return unnamed[:width] + [f"column{at + 1}" for at in range(len(unnamed), width)]


def _label_of(heading: str) -> str:
    heading = re.sub(_ESCAPE, "", heading)
    without_unit = re.sub(r"\s*[(\[](px|pixels?)[)\]]$", "", heading.lower())
    plain = re.sub(r"[\s-]+", "_", without_unit)
    if plain == "index":
        return plain
    return _LABELS.get(plain.lstrip("_#"), usual_spelling(heading))


def _with_decimal_points(table: pd.DataFrame, delimiter: str, path: Path) -> pd.DataFrame:
    numeric = [label for label in table if all(map(_NUMBER.fullmatch, filter(None, table[label])))]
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
