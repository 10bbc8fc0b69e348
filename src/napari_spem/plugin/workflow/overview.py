"""The page that shows a whole data set: a table, a plot that is linked to it, and thresholds."""

from typing import Any

import numpy as np
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QComboBox, QHBoxLayout, QLabel, QScrollArea, QVBoxLayout, QWidget

from napari_spem.errors import InputError
from napari_spem.plugin.widgets.form import Form
from napari_spem.plugin.widgets.plots import Plot
from napari_spem.plugin.workflow.browser import Browser
from napari_spem.plugin.workflow.table import MicrographTable
from napari_spem.previews.figures import BLUE, LOST, ORANGE
from napari_spem.steps.select import MEASURES, STEP, SelectParameters

_NUMBER = "Number"
_REST_MS = 250  # the plot waits for this, so that it does not slow stepping
_CLICK_PX = 12


class Overview(QScrollArea):
    title = STEP.title

    def __init__(self, browser: Browser) -> None:
        super().__init__()
        self._browser, self._xy = browser, np.empty((0, 2))
        self.table, self.plot = MicrographTable(browser), Plot(140)
        self.form = Form(SelectParameters)
        self.table.setMinimumHeight(140)
        self.plot.setToolTip("Click a dot to see that micrograph.")
        self.x, self.y = QComboBox(), QComboBox()
        for box, first in (self.x, "defocus"), (self.y, "resolution"):
            box.addItem(_NUMBER)
            for name, label in MEASURES.items():
                box.addItem(label, name)
            box.setCurrentIndex(box.findData(first))
            box.activated.connect(self._draw)
        for name in self.form.fields:
            self.form.set_hint(name, "any")
            self.form.fields[name].native.editingFinished.connect(self._set_thresholds)

        content, axes = QWidget(), QHBoxLayout()
        for widget in self.y, QLabel("against"), self.x:
            axes.addWidget(widget, not isinstance(widget, QLabel))
        layout = QVBoxLayout(content)
        layout.addWidget(self.table, 1)
        layout.addLayout(axes)
        layout.addWidget(self.plot)
        layout.addWidget(self.form)
        self.setWidget(content)
        self.setWidgetResizable(True)
        self.setFrameShape(QScrollArea.Shape.NoFrame)

        self._resting = QTimer(self, singleShot=True, interval=_REST_MS)
        self._resting.timeout.connect(self._draw)
        browser.changed.connect(self._resting.start)
        browser.moved.connect(self._resting.start)
        self.plot.mpl_connect("button_press_event", self._click)

    def _set_thresholds(self) -> None:
        try:
            self._browser.set_thresholds(self.form.parameters())
        except InputError as error:
            self._browser.failed.emit(str(error))

    def _draw(self) -> None:
        browser, measures = self._browser, self._browser.measures
        columns = [
            measures[box.currentData()] if box.currentData() else np.arange(len(measures)) + 1.0
            for box in (self.x, self.y)
        ]
        self._xy = xy = np.stack(columns, 1)
        if not np.isfinite(xy).all(1).any():
            self.plot.hide()
            return
        self.plot.start(self.x.currentText(), self.y.currentText())
        size = 6 if len(xy) < 500 else 2
        for rows, colour in (browser.accepted, BLUE), (~browser.accepted, LOST):
            self.plot.axes.plot(*xy[rows].T, ".", color=colour, markersize=size)
        self.plot.axes.plot(*xy[browser.current], "o", color=ORANGE, fillstyle="none", markersize=9)

    def _click(self, event: Any) -> None:
        on_screen = self.plot.axes.transData.transform(self._xy)
        distances = np.nan_to_num(np.hypot(*(on_screen - [event.x, event.y]).T), nan=np.inf)
        near = distances.min(initial=np.inf) < _CLICK_PX * self.devicePixelRatio()
        if near and len(distances) == len(self._browser.sources):  # or the plot is out of date
            self._browser.go_to(int(distances.argmin()))
