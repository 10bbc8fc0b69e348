"""The choice of a micrograph, which tells a step's form what that micrograph knows."""

from typing import Any

from napari_spem.io.files import MICROGRAPH_SUFFIXES
from napari_spem.plugin.images import METADATA, image_layers, layer_pixel_size, micrograph_layers
from napari_spem.plugin.widgets.form import Form
from napari_spem.plugin.widgets.layer_choice import LayerChoice
from napari_spem.steps.optics import OPTICS_LABELS

_TYPED_SIZE = "spem_typed_pixel_size"  # in the metadata of a layer that has no size of its own


class MicrographChoice(LayerChoice):
    """Blank fields for the pixel size and the optics show the layer's values, or ask for them."""

    def __init__(self, viewer: Any, form: Form[Any], stacks_too: bool) -> None:
        super().__init__(viewer, image_layers if stacks_too else micrograph_layers, "a micrograph")
        self._form = form
        self._last_sizes: tuple[float | None, float | None] = None, None  # own, and typed
        suffixes = [*MICROGRAPH_SUFFIXES, ".MRC", ".gz", ".bz2", *[".mrcs", ".stk"] * stacks_too]
        self.patterns = " ".join(f"*{it}" for it in suffixes)
        self.currentIndexChanged.connect(self._follow_layer)
        viewer.layers.events.connect(self._on_layer_event)
        self._follow_layer()

    def share_pixel_size(self, typed: float | None) -> None:
        """So that the next step on this layer need not ask for it again."""
        layer = self.layer
        if typed and layer is not None and not layer_pixel_size(layer):
            layer.metadata = layer.metadata | {_TYPED_SIZE: typed}

    def _on_layer_event(self, event: Any) -> None:
        if event.type == "metadata":
            self._follow_layer()

    def _follow_layer(self) -> None:
        layer, known = self.layer, {}
        if layer is not None:
            own, typed = layer_pixel_size(layer), layer.metadata.get(_TYPED_SIZE)
            # What was typed for another kind of image must not stay.
            if (own or typed) and (own, typed) != self._last_sizes:
                self._form.set_values(pixel_size=None if own else typed)
            self._last_sizes = own, typed
            row = layer.metadata.get(METADATA, {})
            known = {name: row.get(it) for name, it in OPTICS_LABELS.items()} | {"pixel_size": own}
        for name in self._form.fields.keys() & {*OPTICS_LABELS, "pixel_size"}:
            self._form.set_hint(name, _hint(known.get(name)))


def _hint(value: Any) -> str:
    try:
        return f"{float(value):g}, from the image"
    except (TypeError, ValueError):  # there is none, or a STAR file's is no number
        return "needed"
