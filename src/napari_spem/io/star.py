"""STAR files as tables of text, so that whatever is not used is written back unchanged."""

import re
import string
from collections.abc import Iterable, Mapping
from pathlib import Path
from urllib.parse import quote, unquote

import numpy as np
import pandas as pd
from gemmi import cif

from napari_spem.errors import InputError
from napari_spem.io.files import read_text, replacing
from napari_spem.io.labels import usual_spelling
from napari_spem.tables import split_optics, with_optics

# RELION leaves names such as "é" or "$a" unquoted, which CIF forbids, so they cross the parser
# percent-encoded.
_PLAIN = "".join(set(string.printable) - set("%$"))
_ONLY_NUMBERS = re.compile("[-+.0-9eE]*")
_NEEDS_QUOTES = re.compile(r"""\s|^$|^[_#'";]|^(?:data|loop|save|stop|global)_""", re.IGNORECASE)


def read_star(path: Path) -> dict[str, pd.DataFrame]:
    """Each block by name, with labels lacking their underscore and values as `str`."""
    return parse_star(read_text(path), path)


def parse_star(text: str, path: Path) -> dict[str, pd.DataFrame]:
    if "%" in text or "$" in text or not text.isascii():
        text = quote(text, _PLAIN, errors="surrogateescape")
    try:
        document = cif.read_string(text, check_level=0)
    except (ValueError, RuntimeError) as error:
        line, _, cause = re.sub(r"^string:(\d*)\S*", r"\1", str(error)).partition(" ")
        if "number of values" in cause:
            cause = "a row is cut short or has too many values"
        raise InputError(f"{path}: not valid STAR from line {line}: {cause}") from None
    plain = not any(mark in text for mark in "'\";%")  # so that no value needs decoding
    blocks = {}
    for block in document:
        name = "optics" if block.name.lower() == "optics" else block.name.strip()
        if name in blocks:
            raise InputError(f"{path}: has the block data_{name} twice, as two files joined would")
        blocks[name] = _block_to_table(block, path, plain)
    return blocks


def write_star(
    path: Path, blocks: Mapping[str, pd.DataFrame], comments: Iterable[str] = ()
) -> None:
    """Write the blocks, and then any lines of comment."""
    text = format_star(blocks) + "".join(f"{line}\n" for line in comments)
    with replacing(path) as scratch:
        scratch.write_bytes(text.encode("utf-8", "surrogateescape"))


def format_star(blocks: Mapping[str, pd.DataFrame]) -> str:
    """The text as RELION 3.1 and later write it. Numbers keep ten significant digits."""
    lines = []
    for name, table in blocks.items():
        lines += ["", "# version 30001", "", f"data_{name}", "", "loop_"]
        lines += [f"_{'_'.join(label.split())} #{number}" for number, label in enumerate(table, 1)]
        lines += map(" ".join, zip(*(_format_column(table[label]) for label in table), strict=True))
    return "\n".join([*lines, "", ""])


def read_rows(path: Path, label: str) -> pd.DataFrame:
    """The block that has this column, with each row's optics."""
    return find_rows(read_star(path), label, path)


def find_rows(blocks: Mapping[str, pd.DataFrame], label: str, path: Path) -> pd.DataFrame:
    """`find_block`, with each row's optics."""
    return with_optics(find_block(blocks, label, path), blocks.get("optics"), path)


def write_rows(path: Path, block: str, rows: pd.DataFrame) -> None:
    """Write rows that carry their optics as RELION's two tables."""
    write_star(path, as_blocks(block, rows))


def as_blocks(block: str, rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Rows that carry their optics, as the optics block and one of that name."""
    table, optics = split_optics(rows)
    return {"optics": optics, block: table}


def find_block(blocks: Mapping[str, pd.DataFrame], label: str, path: Path) -> pd.DataFrame:
    """The last block that has this column."""
    for table in reversed(list(blocks.values())):
        if label in table:
            return table
    raise InputError(f"{path}: has no column {label}" if blocks else f"{path}: is empty")


def _block_to_table(block: cif.Block, path: Path, plain: bool) -> pd.DataFrame:
    loops = [item.loop for item in block if item.loop is not None]
    pairs = [item.pair for item in block if item.pair is not None]
    tags = loops[0].tags if loops else [tag for tag, _ in pairs]
    labels = [usual_spelling(unquote(tag[1:], errors="surrogateescape")) for tag in tags]
    values = loops[0].values if loops else [value for _, value in pairs]
    if len(set(labels)) < len(labels) or len(loops) > 1:
        raise InputError(f"{path}: block data_{block.name.strip()} has a label or a loop twice")
    if not plain:
        values = [_decode(it) if it[0] in "'\";" or "%" in it else it for it in values]
    cells = np.array(values, object).reshape(len(values) // (len(labels) or 1), len(labels))
    return pd.DataFrame(cells, columns=pd.Index(labels, object), dtype=object, copy=False)


def _decode(value: str) -> str:
    return unquote(cif.as_string(value), errors="surrogateescape")


def _format_column(column: pd.Series) -> list[str]:
    if len(column) and not isinstance(column.iloc[0], str):
        column = column.infer_objects()
    if column.dtype.kind in "fiub":
        spec = _number_format(column.dtype)
        return [format(value, spec) for value in column.fillna(0).tolist()]
    texts = list(map(str, column.fillna("").tolist()))
    if _ONLY_NUMBERS.fullmatch("".join(texts)) and all(texts):
        return texts
    return [_quote(text) if _NEEDS_QUOTES.search(text) else text for text in texts]


def _number_format(dtype: np.dtype) -> str:
    if dtype.kind != "f":
        return "d"
    return ".7g" if dtype == np.float32 else ".10g"


def _quote(text: str) -> str:
    mark = "'" if '"' in text else '"'
    return mark + text.replace("\n", " ") + mark
