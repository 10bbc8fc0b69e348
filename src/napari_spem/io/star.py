"""STAR files as tables of text, so that whatever is not used is written back unchanged."""

import re
import string
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote, unquote

import numpy as np
import pandas as pd
from gemmi import cif

from napari_spem.errors import InputError
from napari_spem.io.files import read_text, replacing
from napari_spem.tables import split_optics, with_optics

# RELION leaves names such as "é" or "$a" unquoted, which CIF forbids, so they cross the parser
# percent-encoded.
_PLAIN = "".join(set(string.printable) - set("%$"))
_NEEDS_QUOTES = re.compile(r"""\s|^$|^[_#'";]|^(?:data|loop|save|stop|global)_""", re.IGNORECASE)


def read_star(path: Path) -> dict[str, pd.DataFrame]:
    """Each block by name, with labels lacking their underscore and values as `str`."""
    text = read_text(path)
    if "%" in text or "$" in text or not text.isascii():
        text = quote(text, _PLAIN, errors="surrogateescape")
    try:
        document = cif.read_string(text, check_level=0)
    except (ValueError, RuntimeError) as error:
        line, cause = re.sub(r"^string:(\d*)\S*", r"\1", str(error)).split(" ", 1)
        cause = (
            "a row is cut short or has too many values" if "number of values" in cause else cause
        )
        raise InputError(f"{path}: not valid STAR from line {line}: {cause}") from None
    return {block.name.strip(): _block_to_table(block, path) for block in document}


def write_star(path: Path, blocks: Mapping[str, pd.DataFrame]) -> None:
    """As RELION 3.1 and later write it. Numbers keep ten significant digits."""
    lines = []
    for name, table in blocks.items():
        lines += ["", "# version 30001", "", f"data_{name}", "", "loop_"]
        lines += [f"_{label} #{number}" for number, label in enumerate(table.columns, 1)]
        lines += map(" ".join, zip(*(_format_column(table[label]) for label in table), strict=True))
    with replacing(path) as scratch:
        scratch.write_bytes("\n".join([*lines, "", ""]).encode("utf-8", "surrogateescape"))


def read_rows(path: Path, label: str) -> pd.DataFrame:
    """The block that has this column, with each row's optics."""
    blocks = read_star(path)
    return with_optics(find_block(blocks, label, path), blocks.get("optics"), path)


def write_rows(path: Path, block: str, rows: pd.DataFrame) -> None:
    """Write rows that carry their optics as RELION's two tables."""
    table, optics = split_optics(rows)
    write_star(path, {"optics": optics, block: table})


def find_block(blocks: Mapping[str, pd.DataFrame], label: str, path: Path) -> pd.DataFrame:
    """The last block that has this column."""
    for table in reversed(list(blocks.values())):
        if label in table:
            return table
    raise InputError(f"{path}: has no column {label}" if blocks else f"{path}: is empty")


def _block_to_table(block: cif.Block, path: Path) -> pd.DataFrame:
    loops = [item.loop for item in block if item.loop is not None]
    pairs = [item.pair for item in block if item.pair is not None]
    labels = loops[0].tags if loops else [label for label, _ in pairs]
    values = loops[0].values if loops else [value for _, value in pairs]
    if len(set(labels)) < len(labels):
        raise InputError(f"{path}: block data_{block.name.strip()} has a label twice")
    values = [_decode(value) if value[0] in "'\";" or "%" in value else value for value in values]
    columns = {label[1:]: values[index :: len(labels)] for index, label in enumerate(labels)}
    return pd.DataFrame(columns, dtype=object)


def _decode(value: str) -> str:
    return unquote(cif.as_string(value), errors="surrogateescape")


def _format_column(column: pd.Series) -> list[str]:
    column = column.infer_objects()
    if column.dtype.kind in "fiub":
        digits = ".7g" if column.dtype == np.float32 else ".10g"
        return [format(value, digits) for value in column.fillna(0).tolist()]
    texts = map(str, column.fillna("").tolist())
    return [_quote(text) if _NEEDS_QUOTES.search(text) else text for text in texts]


def _quote(text: str) -> str:
    mark = "'" if '"' in text else '"'
    return mark + text.replace("\n", " ") + mark
