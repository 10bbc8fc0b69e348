"""A person's changes to a micrograph's picks, which outlast any picking.

They are `Picks` whose rows are marked `by_hand` (placed or changed) or `deleted`.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from napari_spem.data import Picks

CLEARANCE = 0.4  # diameters round an edit that picking again leaves alone
SAME_PLACE_PX = 0.01


def clear_of(picks: Picks, edits_xy: np.ndarray, clearance_px: float) -> Picks:
    clear = KDTree(edits_xy).query(picks.xy)[0] > clearance_px
    return replace(picks, table=picks.table[clear])


def with_edits(picks: Picks, edits: Picks, clearance_px: float) -> Picks:
    """What is left of `picks`, then every edit, deleted ones too."""
    rest = clear_of(picks, edits.xy, clearance_px).table
    table = pd.concat([rest[~marked(rest, "by_hand")], edits.table])
    marks = {name: marked(table, name) for name in ("by_hand", "deleted")}
    return Picks.from_columns(table.assign(**marks), picks.pixel_size or edits.pixel_size)


def without_deleted(picks: Picks) -> Picks:
    table = picks.table[~marked(picks.table, "deleted")].drop(columns="deleted", errors="ignore")
    return Picks.from_columns(table, picks.pixel_size)


def marked(table: pd.DataFrame, name: str) -> np.ndarray:
    return table[name].to_numpy(float) > 0 if name in table else np.zeros(len(table), bool)
