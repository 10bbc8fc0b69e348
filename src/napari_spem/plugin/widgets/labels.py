"""Text that widgets show."""

import pandas as pd
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QLabel

from napari_spem.plugin.messages import report, without_flags


class StatusLabel(QLabel):
    def __init__(self) -> None:
        super().__init__(wordWrap=True)
        self.setTextFormat(Qt.TextFormat.PlainText)  # a file's name is not HTML

    def setText(self, text: str) -> None:
        super().setText(without_flags(text))

    def show_error(self, message: str) -> None:
        self.setText(message)
        report(message)


class FiguresTable(QLabel):
    def show_figures(self, table: pd.DataFrame) -> None:
        html = table.to_html(border=0, float_format="{:.4g}".format, na_rep="–", justify="right")
        self.setText("<style>td, th {padding: 2px 6px; text-align: right}</style>" + html)
