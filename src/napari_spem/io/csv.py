"""Tables for spreadsheets."""

from pathlib import Path

import pandas as pd

from napari_spem.io.files import replacing

# A spreadsheet would run text that begins so. A leading apostrophe makes it text, and is not shown.
_FORMULA = r"^(?=[=@\t\r']|[+-](?![\d.]+(?:[eE][+-]?\d+)?$))"


def write_csv(path: Path, table: pd.DataFrame) -> None:
    safe = table.replace(_FORMULA, "'", regex=True)
    safe.columns = table.columns.astype(object).str.replace(_FORMULA, "'", regex=True)
    with replacing(path) as scratch:
        safe.to_csv(scratch, index=False, lineterminator="\n", errors="surrogateescape")
