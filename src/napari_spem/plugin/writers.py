"""What napari calls to save an image layer."""

from pathlib import Path
from typing import Any

from napari.layers import Layer

from napari_spem.data import Image, Volume
from napari_spem.errors import InputError
from napari_spem.io.images import write_image
from napari_spem.plugin.images import layer_pixel_size, layer_to_image
from napari_spem.plugin.messages import report


def write_image_layer(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    """A 3D layer is a map if it has a length along its first axis too, and else a stack."""
    layer = Layer.create(data, attributes, "image")
    try:
        if layer.ndim > 3:
            raise InputError(f"{layer.name}: MRC holds at most three dimensions, not {layer.ndim}")
        image: Image = layer_to_image(layer)
        in_space = layer_pixel_size(layer) and layer.units[0] == layer.units[-1]
        if layer.ndim == 3 and (in_space or Path(path).suffix == ".map"):
            origin = layer.translate * (image.pixel_size or 0) / layer.scale
            image = Volume(image.pixels, image.pixel_size, layer.name, tuple(origin))
        write_image(path, image)
    except InputError as error:
        report(str(error))
        return []
    return [path]
