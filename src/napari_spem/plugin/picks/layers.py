"""Keeping a Points layer, a Shapes layer, a Labels layer of junk and their table in step."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, Literal
from weakref import WeakSet

import numpy as np
import pandas as pd
from napari.layers import Points
from napari.utils.colormaps import ensure_colormap
from qtpy.QtCore import QObject, QTimer, Signal
from qtpy.QtWidgets import QApplication

from napari_spem.data import BinnedMask
from napari_spem.plugin.images import (
    full_pixels,
    layer_to_micrograph,
    placement_in_angstroms,
    placement_on,
)
from napari_spem.plugin.picks.ellipses import EllipseLayer
from napari_spem.plugin.picks.junk_layer import JunkLayer
from napari_spem.plugin.picks.outliner import Outliner
from napari_spem.plugin.picks.table import PickTable
from napari_spem.steps.pick_parameters import EllipseLimits
from napari_spem.steps.segment import SegmentParameters

ColourBy = Literal["view", "score"]
PIXEL_SIZE_KEY = "spem_pixel_size"  # in the metadata of a Points layer whose data are pixels
# From the Okabe–Ito palette, which colour-blind eyes can tell apart.
VIEW_COLOURS = {"top": (0.34, 0.71, 0.91, 1.0), "side": (0.9, 0.62, 0.0, 1.0)}
_OTHER_COLOUR = (0.8, 0.47, 0.65, 1.0)
_SETTLE_MS = 150
_FINISHED_ACTIONS = ("added", "changed", "removed")


class PickLayers(QObject):
    """The layers hold just the picks that the table shows, so any writer saves the right ones."""

    changed = Signal()  # anything but the threshold and the limits
    saved = Signal()
    _all: ClassVar[WeakSet["PickLayers"]] = WeakSet()

    def __init__(self, table: PickTable, name: str) -> None:
        super().__init__()
        self.table, self._prefix = table, f"{name} " * bool(name)
        self._junk: JunkLayer | None = None  # made once there is junk, and a micrograph for it
        self.micrograph: Any = None
        self._colour_by: ColourBy = "view"
        self._writing = self._hidden_while_sliding = False
        self._ids = pd.Index([])
        placement = placement_in_angstroms(table.pixel_size)
        self.points = Points(ndim=2, name=f"{self._prefix}picks", border_width=0, **placement)
        self.points.canvas_size_limits = (5, 12)
        self._ellipses = EllipseLayer(name=f"{self._prefix}ellipses", **placement)
        self.shapes = self._ellipses.layer
        self._outliner = Outliner(table, self.refresh)
        self._drawing, self._after_redraw = (QTimer(self, singleShot=True) for _ in range(2))
        self._drawing.timeout.connect(self._draw_ellipses)
        self._after_redraw.timeout.connect(self._read_unannounced)

        # Through lambdas, which napari holds strongly, so that this lives as long as its layers.
        self.points.events.data.connect(lambda event: self._on_data(event, self._read_points))
        self.shapes.events.data.connect(lambda event: self._on_data(event, self._read_shapes))
        for layer in self.layers:
            self._listen_to(layer)
        self._all.add(self)
        self.refresh()

    @classmethod
    def of(cls, viewer: Any, layer: Any) -> "PickLayers | None":
        """The picks in `viewer` that `layer` shows, or the topmost that lie on it."""
        found = [
            picks
            for picks in cls._all
            if picks.points in viewer.layers
            and layer is not None
            and layer in (*picks.all_layers, picks.micrograph)
        ]
        return max(found, key=lambda picks: viewer.layers.index(picks.points), default=None)

    @property
    def layers(self) -> list[Any]:
        return [self.shapes, self.points]

    @property
    def junk(self) -> Any:
        """The Labels layer, if there is one."""
        return self._junk and self._junk.layer

    @property
    def all_layers(self) -> list[Any]:
        """From the lowest up."""
        return [self._junk.layer, *self.layers] if self._junk else self.layers

    @property
    def busy(self) -> bool:
        """Whether edits are still being read, or ellipses measured or drawn."""
        timers = self._drawing, self._after_redraw
        return self._outliner.task.busy or any(timer.isActive() for timer in timers)

    @property
    def colour_by(self) -> ColourBy:
        return self._colour_by

    def lay_on(self, micrograph: Any, parameters: SegmentParameters | None = None) -> None:
        """Follow that image layer's placement, and outline new picks from its pixels."""
        if micrograph is not self.micrograph:
            for layer in self.layers:
                for name, value in placement_on(micrograph).items():
                    setattr(layer, name, value)
        self.micrograph = micrograph
        image = layer_to_micrograph(micrograph)
        self.table.pixel_size = self.table.pixel_size or image.pixel_size
        self._outliner.use(image, parameters)
        self.refresh()

    def show_table(
        self, table: PickTable, micrograph: Any, parameters: SegmentParameters | None
    ) -> None:
        """Another micrograph's picks, in the same layers."""
        self._outliner.task.cancel()
        self.table, self._outliner, self._ids = table, Outliner(table, self.refresh), pd.Index([])
        self.lay_on(micrograph, parameters)
        self._draw_later()

    def add_to(self, viewer: Any) -> None:
        above = len(viewer.layers)
        for layer in reversed(self.all_layers):
            if layer not in viewer.layers:
                viewer.layers.insert(above, layer)
            above = viewer.layers.index(layer)
        viewer.layers.selection.active = self.points

    def set_threshold(self, threshold: float) -> None:
        """Points follow at once. Ellipses are slow to draw, so they wait for the slider to rest."""
        self.table.threshold = threshold
        self._write_points()
        self._draw_later()

    def set_limits(self, limits: EllipseLimits) -> None:
        self.table.limits = limits
        self.set_threshold(self.table.threshold)

    def _draw_later(self) -> None:
        if self.shapes.visible:
            self._hidden_while_sliding, self.shapes.visible = True, False
        self._drawing.start(_SETTLE_MS)

    def set_colour_by(self, column: ColourBy) -> None:
        self._colour_by = column
        self.refresh()

    def undo(self) -> None:
        self.table.undo()
        self.refresh()

    def redo(self) -> None:
        self.table.redo()
        self.refresh()

    def note_saved(self, path: str) -> None:
        if Path(path).suffix.lower() in (".star", ".csv"):  # the others drop ellipses and marks
            self.saved.emit()

    def refresh(self) -> None:
        """Show the table as it now is."""
        self._write_points()
        self._write_junk()
        self._outliner.update()
        self._drawing.start(0)
        self.changed.emit()

    def _listen_to(self, layer: Any) -> None:
        layer.events.set_data.connect(lambda: self._read_later())
        layer.bind_key("Control-Z", lambda _: self.undo(), overwrite=True)
        layer.bind_key("Control-Shift-Z", lambda _: self.redo(), overwrite=True)

    def _read_later(self) -> None:
        if not self._writing:
            self._after_redraw.start(0)

    def _on_data(self, event: Any, read: Any) -> None:
        if not self._writing and event.action in _FINISHED_ACTIONS:
            read()

    def _read_unannounced(self) -> None:
        """napari announces a paste only by redrawing, and a stroke before it has been applied."""
        if self._junk and self.table.junk and (pixels := self._junk.repainted) is not None:
            if QApplication.mouseButtons():  # a whole stroke is one step of undo
                self._after_redraw.start(_SETTLE_MS)
            else:
                self.table.paint(pixels)
                self.refresh()
        if len(self.points.data) != len(self._ids):
            self._read_points()
        if self.shapes.mode == "select" and self.shapes.features["id"].duplicated().any():
            self._read_shapes()

    def _read_points(self) -> None:
        now = pd.DataFrame(self.points.data[:, ::-1], columns=["x", "y"], dtype=float)
        ids = self.points.features["id"]
        known = (ids.isin(self._ids) & ~ids.duplicated()).to_numpy()
        kept = now[known].set_axis(ids[known].to_numpy(int))
        moved = (kept - self.table.shown.loc[kept.index, ["x", "y"]]).abs().max(axis=1) > 1e-3
        deleted = self._ids.difference(kept.index)
        if len(deleted) or moved.any() or not known.all():
            self._edit(deleted, kept[moved], now[~known])

    def _read_shapes(self) -> None:
        if self.table.pixel_size:
            with self._own_writing():
                self._ellipses.report_edits(self.table.pixel_size, self._edit)

    def _edit(self, deleted: Any, changed: pd.DataFrame, added: pd.DataFrame) -> None:
        self.table.edit(deleted, changed, added)
        self.refresh()

    def _write_points(self) -> None:
        rows, points = self.table.shown, self.points
        same_rows = rows.index.equals(self._ids)
        with self._own_writing():
            if not same_rows:
                points.selected_data = set()
            yx = rows[["y", "x"]].to_numpy(float, copy=True)
            dragging = same_rows and QApplication.mouseButtons()
            if not dragging and not np.array_equal(yx, points.data):
                points.data = yx
                if not points.visible:  # napari would go on drawing from the old rows
                    points.refresh(force=True)
            points.features = rows.drop(columns=["x", "y"]).assign(id=rows.index)
            points.feature_defaults["id"] = -1
            if len(rows):
                points.face_color = self._colours(rows)
            points.size = points.current_size = self._dot_size_px(rows)
            points.metadata[PIXEL_SIZE_KEY] = self.table.pixel_size
        self._ids = rows.index

    def _write_junk(self) -> None:
        if self.micrograph is None or not (self.table.junk or self._junk):
            return
        shape = full_pixels(self.micrograph).shape[:2]
        mask = self.table.junk.mask if self.table.junk else BinnedMask.blank(shape)
        with self._own_writing():
            if self._junk:
                self._junk.show(mask, self.micrograph)
                return
        self._junk = JunkLayer(f"{self._prefix}junk", mask, self.micrograph)
        self._listen_to(self._junk.layer)
        self._junk.layer.events.paint.connect(lambda: self._read_later())

    def _draw_ellipses(self) -> None:
        # Changing the layer in the middle of a drag on it would pull shapes from under the mouse.
        if self.shapes.mode != "pan_zoom" and QApplication.mouseButtons():
            self._drawing.start(_SETTLE_MS)
            return
        rows = self.table.shown
        with self._own_writing():
            finished = self._ellipses.draw_some(rows, self._colours(rows), self.table.pixel_size)
        if not finished:
            self._drawing.start(0)
        elif self._hidden_while_sliding:
            self._hidden_while_sliding, self.shapes.visible = False, True

    def _colours(self, rows: pd.DataFrame) -> np.ndarray:
        """(n, 4) RGBA."""
        colours = np.tile(_OTHER_COLOUR, (len(rows), 1))
        if self._colour_by == "view":
            for view, colour in VIEW_COLOURS.items():
                colours[rows.view.to_numpy() == view] = colour
        elif (scored := (rows.score.notna() & ~rows.by_hand).to_numpy()).any():
            scores = self.table.scores
            share = (rows.score.to_numpy()[scored] - scores.min()) / (np.ptp(scores) or 1)
            colours[scored] = ensure_colormap("viridis").map(share)
        return colours

    def _dot_size_px(self, rows: pd.DataFrame) -> int:
        axis = rows.minor_axis.median() if rows.minor_axis.notna().any() else None
        if axis and self.table.pixel_size:
            return max(2, round(0.2 * axis / self.table.pixel_size))
        if self.micrograph is None:
            return int(self.points.current_size)
        return max(2, int(self.micrograph.data.shape[0]) // 80)

    @contextmanager
    def _own_writing(self) -> Iterator[None]:
        before, self._writing = self._writing, True
        try:
            yield
        finally:
            self._writing = before
