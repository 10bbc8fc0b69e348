"""Keeping picks off carbon, foil, frost, aggregates and whatever a person paints."""

from dataclasses import replace

import numpy as np
import pandas as pd

from napari_spem.algorithms.picking.junk import find_junk
from napari_spem.algorithms.picking.working_image import WorkingImage
from napari_spem.data import BinnedMask, Junk, Picks
from napari_spem.steps.edits import marked


def found_on(image: WorkingImage, shape: tuple[int, ...]) -> BinnedMask:
    """Find the junk of a working image, whose micrograph has that (height, width)."""
    found, blank = find_junk(image), BinnedMask.blank(shape)
    for axis, count in enumerate(blank.pixels.shape):
        centres = (np.arange(count) + 0.5) * blank.binning / image.scale
        found = found.take(centres.astype(int), axis, mode="clip")
    return replace(blank, pixels=found)


def is_hidden(rows: pd.DataFrame, junk: Junk | None) -> np.ndarray:
    """(n,): which picks have their centre on the junk, and were not placed by hand."""
    if junk is None:
        return np.zeros(len(rows), bool)
    return junk.mask.covers(rows[["x", "y"]].to_numpy(float)) & ~marked(rows, "by_hand")


def off_junk(picks: Picks, junk: Junk | None) -> Picks:
    """The picks that the junk leaves. Their `junk` keeps the others, for erasing to bring back."""
    if junk is None:
        return picks
    hidden = is_hidden(picks.table, junk)
    table = picks.table[~hidden].reset_index(drop=True)
    return replace(picks, table=table, junk=replace(junk, hidden=picks.table[hidden]))
