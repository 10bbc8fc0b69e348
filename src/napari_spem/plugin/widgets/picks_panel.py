"""Threshold, size limits, junk, undo and saving, for the picks that a person is looking at."""

from functools import partial
from pathlib import Path
from typing import Any, get_args

import numpy as np
from qtpy.QtGui import QColor
from qtpy.QtWidgets import (
    QComboBox,
    QFileDialog,
    QHBoxLayout,
    QLabel,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from napari_spem.io.picks import write_picks
from napari_spem.plugin.picks.layers import VIEW_COLOURS, ColourBy, PickLayers
from napari_spem.plugin.widgets.axes import AxesPanel
from napari_spem.plugin.widgets.layer_choice import LayerChoice
from napari_spem.plugin.widgets.step import StepWidget
from napari_spem.plugin.widgets.threshold import ThresholdSlider


class PicksPanel(QWidget):
    picks: Any = None

    def __init__(self, owner: StepWidget, micrograph: LayerChoice) -> None:
        super().__init__(owner)
        self._owner, self._micrograph = owner, micrograph
        self.summary, self.threshold, self.colour = QLabel(), ThresholdSlider(), QComboBox()
        self.colour.addItems([f"Colour by {column}" for column in get_args(ColourBy)])
        self.undo, self.redo, self.save = map(QPushButton, ("Undo", "Redo", "Save…"))
        self.undo.setToolTip("Ctrl+Z, while the picks, ellipses or junk are the selected layer")
        self.axes, self.junk_share = AxesPanel(), QLabel()

        layout, row, junk_row = QVBoxLayout(self), QHBoxLayout(), QHBoxLayout()
        junk_row.addWidget(self.junk_share)
        self.paint, self.erase = (
            owner.add_button(mode.capitalize(), partial(self._use_brush, mode), tooltip, junk_row)
            for mode, tooltip in (
                ("paint", "Brush over junk that was missed, to drop its picks."),
                ("erase", "Brush over what is no junk, to bring its picks back."),
            )
        )
        layout.setContentsMargins(0, 0, 0, 0)
        for widget in self.colour, self.undo, self.redo:
            row.addWidget(widget)
        layout.addWidget(self.summary)
        layout.addWidget(self.threshold)
        layout.addLayout(junk_row)
        layout.addWidget(self.axes)
        layout.addLayout(row)
        layout.addWidget(self.save)

        self.threshold.moved.connect(self._set_threshold)
        self.axes.limited.connect(self._set_limits)
        self.colour.activated.connect(lambda at: self.picks.set_colour_by(get_args(ColourBy)[at]))
        self.undo.clicked.connect(lambda: self.picks.undo())
        self.redo.clicked.connect(lambda: self.picks.redo())
        self.save.clicked.connect(self._save)
        micrograph.currentIndexChanged.connect(self._follow)
        owner.viewer.layers.selection.events.active.connect(self._follow)
        owner.viewer.layers.events.removed.connect(self._follow)
        self._follow()

    def _follow(self) -> None:
        viewer = self._owner.viewer
        if self.picks:
            self.picks.changed.disconnect(self._show_table)
        selected = PickLayers.of(viewer, viewer.layers.selection.active)
        if selected and selected.micrograph not in (None, self._micrograph.layer):
            selected = None
        self.picks = selected or PickLayers.of(viewer, self._micrograph.layer)
        self.setVisible(self.picks is not None)
        if self.picks:
            self.picks.changed.connect(self._show_table)
            self._show_table()

    def _show_table(self) -> None:
        table = self.picks.table
        self.threshold.show_scores(table.scores, table.threshold)
        self.colour.setCurrentIndex(get_args(ColourBy).index(self.picks.colour_by))
        self.undo.setEnabled(table.can_undo)
        self.redo.setEnabled(table.can_redo)
        for widget in self.junk_share, self.paint, self.erase:
            widget.setVisible(table.junk is not None)
        is_known = table.junk and table.junk.is_known
        self.junk_share.setText(f"Junk: {table.junk.mask.share:.0%}" if is_known else "Junk")
        self._show_counts()

    def _set_threshold(self, threshold: float) -> None:
        self.picks.set_threshold(threshold)
        self._show_counts()

    def _set_limits(self, values: dict[str, Any]) -> None:
        self.picks.set_limits(self.picks.table.limits.model_copy(update=values))
        self._show_counts()

    def _use_brush(self, mode: str) -> None:
        self.picks.add_to(self._owner.viewer)
        layer = self.picks.junk
        self._owner.viewer.layers.selection.active = layer
        layer.visible, layer.selected_label, layer.mode = True, 1, mode

    def _show_counts(self) -> None:
        table, shown = self.picks.table, self.picks.points.features
        self.axes.show_picks(table.before_limits, shown, table.limits)
        views, threshold = shown["view"], table.threshold
        counts = [
            f'<font color="{QColor.fromRgbF(*colour).name()}">{sum(views == view)} {view}</font>'
            for view, colour in VIEW_COLOURS.items()
        ]
        score = f"; score ≥ {threshold:.2f}" if np.isfinite(threshold) else ""
        self.summary.setText(f"<b>{len(views):,} picks</b>: {', '.join(counts)}{score}")

    def _save(self) -> None:
        image = self.picks.micrograph
        name = self.picks.points.name if image is None else image.name
        source = None if image is None else image.source.path
        folder = Path(source).parent if source else Path()
        path, _ = QFileDialog.getSaveFileName(
            self,
            "Save picks",
            str(folder / f"{name}.star"),
            "STAR (*.star);;EMAN (*.box);;Topaz (*.txt);;CSV (*.csv)",
        )
        if path:
            with self._owner.reporting():
                write_picks(path, self.picks.table.picks, micrograph=name)
                self.picks.note_saved(path)
                self._owner.status.setText(f"Saved {len(self.picks.points.data):,} picks to {path}")
