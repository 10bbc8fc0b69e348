"""The browser's micrographs as a sortable table."""

from typing import Any

import numpy as np
from qtpy.QtCore import QAbstractTableModel, Qt
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QAbstractItemView, QHeaderView, QTableView

from napari_spem.plugin.workflow.browser import Browser
from napari_spem.previews.figures import LOST
from napari_spem.steps.select import MEASURES

_HEADINGS = ["Name", "Defocus", "Astig.", "Fit", "Picks", "Score", "Junk"]
_FORMATS = [",.0f", ",.0f", ".1f", ".0f", ".2f", ".0f"]
_WIDTHS_PX = [58, 46, 36, 40, 42, 38]
_Role = Qt.ItemDataRole


class _Model(QAbstractTableModel):
    def __init__(self, browser: Browser) -> None:
        super().__init__(browser)
        self._browser, self._order, self._values = (
            browser,
            np.empty(0, int),
            np.empty((0, len(MEASURES))),
        )

    def refresh(self) -> None:
        order, self._values = self._browser.order, self._browser.measures.to_numpy()
        if np.array_equal(order, self._order):
            self.dataChanged.emit(self.index(0, 0), self.index(len(order) - 1, len(_FORMATS)))
        else:
            self.beginResetModel()
            self._order = order
            self.endResetModel()

    def rowCount(self, parent: Any = None) -> int:
        return len(self._order)

    def columnCount(self, parent: Any = None) -> int:
        return len(_HEADINGS)

    def headerData(self, section: int, orientation: Any, role: int = _Role.DisplayRole) -> Any:
        texts = {_Role.DisplayRole: _HEADINGS, _Role.ToolTipRole: ["Name", *MEASURES.values()]}
        if role in texts and orientation == Qt.Orientation.Horizontal:
            return texts[role][section]
        return None

    def data(self, index: Any, role: int = _Role.DisplayRole) -> Any:
        row, column, browser = self._order[index.row()], index.column(), self._browser
        if role == _Role.DisplayRole and column:
            value = self._values[row, column - 1]
            return format(value, _FORMATS[column - 1]) if np.isfinite(value) else ""
        if role == _Role.DisplayRole:
            name = browser.sources[row].name
            return name + {True: " ✓", False: " ✗", None: ""}[browser.verdicts.get(name)]
        if role == _Role.ForegroundRole and not browser.accepted[row]:
            return QColor(LOST)
        if role == _Role.TextAlignmentRole and column:
            return int(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        return None

    def sort(self, column: int, order: Any = Qt.SortOrder.AscendingOrder) -> None:
        if self._browser.sources:
            self._browser.sort([None, *MEASURES][column], order == Qt.SortOrder.DescendingOrder)


class MicrographTable(QTableView):
    def __init__(self, browser: Browser) -> None:
        super().__init__()
        self._browser, self._model = browser, _Model(browser)
        self.setModel(self._model)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setTextElideMode(Qt.TextElideMode.ElideLeft)
        self.setWordWrap(False)
        self.setShowGrid(False)
        self.setStyleSheet(
            "QTableView {font-size: 8pt} QHeaderView::section {font-size: 8pt; padding: 2px 0}"
        )
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(19)
        self.horizontalHeader().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        for column, width in enumerate(_WIDTHS_PX, 1):
            self.setColumnWidth(column, width)
        self.sortByColumn(0, Qt.SortOrder.AscendingOrder)
        self.setSortingEnabled(True)
        self.setToolTip(
            "Red is rejected. ✓ and ✗ are your verdicts, which overrule the thresholds."
        )
        self.selectionModel().currentRowChanged.connect(self._go)
        browser.changed.connect(self._refresh)
        browser.moved.connect(self._follow)

    @property
    def selected(self) -> list[int]:
        """Indices into the browser's sources."""
        return [self._browser.order[it.row()] for it in self.selectionModel().selectedRows()]

    def _refresh(self) -> None:
        self._model.refresh()
        self._follow()

    def _go(self, index: Any) -> None:
        browser = self._browser
        if index.isValid() and browser.order[index.row()] != browser.current:
            browser.go_to(int(browser.order[index.row()]))

    def _follow(self) -> None:
        if self._browser.current >= 0 and self.currentIndex().row() != self._browser.place:
            self.setCurrentIndex(self._model.index(self._browser.place, 0))
