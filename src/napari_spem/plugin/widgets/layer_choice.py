"""A drop-down list of layers."""

from collections.abc import Callable
from typing import Any

from napari.layers import Image as ImageLayer
from qtpy.QtWidgets import QComboBox

from napari_spem.errors import InputError


class LayerChoice(QComboBox):
    """One of the layers that `candidates` lists. With `follow`, the one that is selected."""

    def __init__(
        self, viewer: Any, candidates: Callable[[Any], list[Any]], what: str, follow: bool = True
    ) -> None:
        super().__init__()
        self._follow = follow
        self._viewer, self._candidates, self._what = viewer, candidates, what
        self._layers: list[Any] = []
        self._data: Any = None  # the browser gives one layer each micrograph in turn
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        events = viewer.layers.events
        for event in (
            events.inserted,
            events.removed,
            events.renamed,
            viewer.layers.selection.events.active,
        ):
            event.connect(self._refill)
        self._refill()

    @property
    def layer(self) -> Any:
        return self._layers[self.currentIndex()] if self._layers else None

    def choose(self, layer: Any) -> None:
        self.setCurrentIndex(self._layers.index(layer))

    def required(self) -> Any:
        if self.layer is None:
            raise InputError(f"open {self._what} first")
        return self.layer

    def _refill(self) -> None:
        before, self._layers = self.layer, self._candidates(self._viewer)
        preferred = [self._follow and self._viewer.layers.selection.active, before, *self._layers]
        self.blockSignals(True)
        self.clear()
        self.addItems([layer.name for layer in self._layers])
        self.setCurrentIndex(
            next((self._layers.index(it) for it in preferred if it in self._layers), -1)
        )
        self.blockSignals(False)
        data, self._data = self._data, getattr(self.layer, "data", None)
        if self.layer is not before or (self._data is not data and isinstance(before, ImageLayer)):
            self.currentIndexChanged.emit(self.currentIndex())
