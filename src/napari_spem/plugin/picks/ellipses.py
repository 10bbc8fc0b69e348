"""The Shapes layer of a table of picks, redrawn only where it differs."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from napari.layers import Shapes

from napari_spem.algorithms.picking.ellipses import Ellipses
from napari_spem.data import ELLIPSE_COLUMNS
from napari_spem.steps.segment import ellipse_columns

MOST_ELLIPSES = 4000  # napari needs about 100 kB for each
_ELLIPSES_PER_STEP = 100  # about 50 ms
_GEOMETRY = ["x", "y", *ELLIPSE_COLUMNS]


class EllipseLayer:
    def __init__(self, **options: Any) -> None:
        self.layer = Shapes(ndim=2, face_color="transparent", opacity=0.9, **options)
        self.layer.features = {"id": np.empty(0, int)}
        self.layer.feature_defaults = {"id": -1}
        self._drawn: dict[int, tuple[float, ...]] = {}

    def draw_some(self, rows: pd.DataFrame, colours: np.ndarray, pixel_size: float | None) -> bool:
        """Bring the layer one short step nearer to `rows`. Return whether it is there."""
        drawable = np.flatnonzero(rows.minor_axis.notna() & bool(pixel_size))[:MOST_ELLIPSES]
        looks = np.c_[rows[_GEOMETRY].to_numpy(float), colours][drawable]
        looks[:, 2:4] /= pixel_size or 1
        wanted = dict(zip(rows.index[drawable].tolist(), map(tuple, looks.tolist()), strict=True))
        ids = self.layer.features["id"].tolist()
        kept = [id_ for id_ in ids if id_ in wanted and wanted[id_] == self._drawn.get(id_)]
        self._drawn = {id_: wanted[id_] for id_ in kept}
        if len(kept) < len(ids):
            self.layer.remove([at for at, id_ in enumerate(ids) if id_ not in self._drawn])
        missing = [id_ for id_ in wanted if id_ not in self._drawn]
        if new := missing[:_ELLIPSES_PER_STEP]:
            look = np.array([wanted[id_] for id_ in new])
            # Wide enough to see when the whole micrograph is on screen.
            width = float(max(0.03 * np.median(looks[:, 2]), looks[:, :2].max() / 700))
            self.layer.add_ellipses(list(_corners(look)), edge_color=look[:, 5:], edge_width=width)
            self.layer.features = {"id": np.array(kept + new)}
            self.layer.feature_defaults = {"id": -1}
            self.layer.current_edge_width = width
            self._drawn |= {id_: wanted[id_] for id_ in new}
        return len(missing) <= _ELLIPSES_PER_STEP

    def report_edits(self, pixel_size: float, edit: Callable[..., None]) -> None:
        """Call `edit(deleted, changed, added)` if a person has made the layer differ."""
        ids = self.layer.features["id"].astype(int)
        known = (ids.isin(self._drawn) & ~ids.duplicated()).to_numpy()
        boxes = [_as_box(shape) for shape in self.layer.data]
        corners = np.reshape(boxes, (-1, 4, 2))
        before = _corners(np.reshape([self._drawn[id_][:5] for id_ in ids[known]], (-1, 5)))
        moved = np.abs(corners[known] - before).max((1, 2), initial=0) > 0.01
        deleted = self._drawn.keys() - set(ids)
        changed = _geometry(corners[known][moved], pixel_size)
        changed.index = ids[known][moved].to_numpy()
        added = _geometry(corners[~known], pixel_size)
        if deleted or len(changed) or len(added):
            gone = deleted | set(changed.index)
            self._drawn = {id_: look for id_, look in self._drawn.items() if id_ not in gone}
            self.layer.features = {"id": np.where(known, ids, -1)}
            edit(deleted, changed, added[added.minor_axis > 0])


def _corners(looks: np.ndarray) -> np.ndarray:
    """(n, 5+) x, y, axes in pixels and angle -> (n, 4, 2) napari's box round each, as (y, x)."""
    ends = Ellipses(looks[:, :2], looks[:, 2:4], looks[:, 4]).points(4)
    return (ends + np.roll(ends, -1, 1) - looks[:, None, :2])[..., ::-1]


def _as_box(shape: np.ndarray) -> np.ndarray:
    """An ellipse's or rectangle's own corners; for another shape, those of its bounds."""
    if len(shape) == 4:
        return shape
    (top, left), (bottom, right) = shape.min(0), shape.max(0)
    return np.array([[top, left], [top, right], [bottom, right], [bottom, left]])


def _geometry(corners: np.ndarray, pixel_size: float) -> pd.DataFrame:
    """The inverse of `_corners`, as columns of `Picks`. It holds for a sheared box too."""
    xy = corners[..., ::-1].astype(float)
    directions, lengths, _ = np.linalg.svd(np.stack([xy[:, 0] - xy[:, 1], xy[:, 0] - xy[:, 3]], 2))
    angle_deg = np.degrees(np.arctan2(directions[:, 1, 0], directions[:, 0, 0])) % 180
    major, minor = lengths.T * pixel_size
    x, y = xy.mean(1).T
    return pd.DataFrame({"x": x, "y": y} | ellipse_columns(major, minor, angle_deg))
