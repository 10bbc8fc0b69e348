"""The files of a junk mask: what the picker found, and what a person painted."""

from pathlib import Path

import numpy as np
import pandas as pd

from napari_spem.data import NUMBER_COLUMNS, BinnedMask, Junk
from napari_spem.errors import InputError
from napari_spem.io.arrays import pack_arrays, read_arrays, write_arrays
from napari_spem.io.files import naming_errors

_WHAT = "a junk mask"


def pack_junk(junk: Junk) -> bytes:
    """The file of the mask that was found and the picks that are hidden. The painting is apart."""
    arrays = {
        "bits": np.packbits(junk.found.pixels),
        "shape": junk.found.pixels.shape,
        "binning": junk.found.binning,
        "was_sought": junk.was_sought,
        "hidden": junk.hidden.reindex(columns=NUMBER_COLUMNS).to_numpy(float),
        "hidden_views": np.array(junk.hidden.get("view", []), str),
    }
    return pack_arrays(arrays)


def read_junk(path: Path) -> Junk:
    arrays = read_arrays(path, _WHAT)
    try:
        height, width = arrays["shape"]
        pixels = np.unpackbits(arrays["bits"])[: height * width].reshape(height, width) > 0
        hidden = pd.DataFrame(arrays["hidden"], columns=NUMBER_COLUMNS)
        hidden["view"] = arrays["hidden_views"].astype(object)
        found = BinnedMask(pixels, max(int(arrays["binning"]), 1))
        return Junk(found, None, hidden, bool(arrays["was_sought"]))
    except (KeyError, TypeError, ValueError):
        raise InputError(f"{path}: is not {_WHAT}") from None


def write_painting(path: Path, painted: np.ndarray | None) -> None:
    """With no painting there is no file."""
    if painted is not None:
        write_arrays(path, {"painted": painted})
        return
    with naming_errors(path):
        path.unlink(missing_ok=True)


def read_painting(path: Path) -> np.ndarray:
    """(h, w), as `Junk.painted`."""
    painted = read_arrays(path, _WHAT).get("painted")
    if painted is None or painted.ndim != 2 or painted.dtype != np.int8:
        raise InputError(f"{path}: is not {_WHAT}")
    return painted
