"""The row that steps through micrographs, and accepts or rejects them."""

from collections.abc import Callable
from functools import partial

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QHBoxLayout, QLabel, QPushButton, QSizePolicy, QWidget

from napari_spem.plugin.workflow.browser import Browser


class Navigator(QWidget):
    """Its keys work anywhere in the window while it shows. `selected` gives the table's rows."""

    def __init__(self, browser: Browser, selected: Callable[[], list[int]]) -> None:
        super().__init__()
        self._browser, self._selected, self.label = browser, selected, QLabel()
        self.label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        actions = [
            ("◀", "PgUp", "The micrograph before", partial(browser.step, -1)),
            ("▶", "PgDown", "The next micrograph", partial(browser.step, 1)),
            ("Accept", "Y", "Keep it, whatever the thresholds say", partial(self._judge, True)),
            ("Reject", "N", "Leave its particles out", partial(self._judge, False)),
            ("Clear", "U", "Leave it to the thresholds", partial(self._judge, None)),
        ]
        for text, key, meaning, act in actions:
            button = QPushButton(text)
            button.setShortcut(key)
            button.setToolTip(f"{meaning} ({key})")
            # A key's click is animated, which would add a tenth of a second before `clicked`.
            button.pressed.connect(act)
            layout.addWidget(button)
        layout.insertWidget(1, self.label, 1)
        browser.moved.connect(self._show)
        browser.changed.connect(self._show)

    def _judge(self, accept: bool | None) -> None:
        rows = self._selected()
        self._browser.judge(accept, rows if len(rows) > 1 else None)

    def _show(self) -> None:
        browser = self._browser
        rejected = browser.current >= 0 and not browser.accepted[browser.current]
        place = f"{browser.place + 1:,} of {len(browser.order):,}" if browser.sources else ""
        self.label.setText(place + ", rejected" * bool(rejected))
