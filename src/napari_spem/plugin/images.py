"""Micrographs, stacks and maps as image layers, and image layers as micrographs."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import napari
import numpy as np
from napari.layers import Image as ImageLayer

from napari_spem.algorithms.fourier import blur
from napari_spem.algorithms.resampling import bin_mean, bin_without_bad_pixels
from napari_spem.algorithms.statistics import subsample
from napari_spem.data import Image, Micrograph, Pixels, Stack, Volume
from napari_spem.io.files import path_for_relion, shared_ending
from napari_spem.io.images import read_micrograph
from napari_spem.io.pairing import without_picks_ending
from napari_spem.io.pictures import PicturePixels
from napari_spem.lazy_arrays import LazyArray

METADATA = "spem"  # the key, in a layer's metadata, of the image's own: its CTF, for one
DERIVED = "spem_derived"  # marks the metadata of an image that is only there to be looked at
_SMALLEST_LEVEL_PX = 512
_PLACEMENT = ("scale", "translate", "rotate", "shear", "affine", "units")


def image_to_layer(image: Image, smooth: bool = True) -> tuple[Any, dict[str, Any], str]:
    """napari's layer data for it, in Å where the pixel size is known."""
    options: dict[str, Any] = {"name": image.name, "colormap": "gray", "rgb": False}
    options |= placement_in_angstroms(image.pixel_size, len(image.pixels.shape))
    if not isinstance(image, Volume):
        options["metadata"] = {METADATA: dict(image.metadata)}
    data: Any = image.pixels
    if isinstance(image, Micrograph):
        levels = build_pyramid(image.pixels, smooth)
        data = levels if len(levels) > 1 else np.array(image.pixels)
        shown = subsample(np.asarray(levels[-1] if smooth else levels[0]))
        options |= {"multiscale": len(levels) > 1, "interpolation2d": "linear"}
    else:
        shown = subsample(image.pixels[len(image.pixels) // 2])
    if isinstance(image, Stack) and image.pixel_size:
        options |= {"scale": (1, *options["scale"][1:]), "units": ("pixel", "angstrom", "angstrom")}
    if isinstance(image, Volume) and image.pixel_size:
        options["translate"] = image.origin
    return data, options | {"contrast_limits": contrast_limits(shown)}, "image"


class _Smoothed(LazyArray):
    """A level of the pyramid, blurred only where napari looks at it."""

    def __init__(self, pixels: np.ndarray) -> None:
        self._pixels = pixels
        super().__init__(pixels.shape, pixels.dtype)

    def __getitem__(self, key: Any) -> Any:
        part = self._pixels[key]
        return _Smoothed(part) if np.ndim(part) == 2 else part

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(blur(self._pixels, np.clip(max(self.shape) / 600, 1, 2)), dtype)


def build_pyramid(pixels: Pixels, smooth: bool) -> list[Any]:
    """The image, then halvings of it, which `smooth` blurs so that particles show through noise.

    napari would otherwise subsample, which keeps all the noise.
    """
    binned = np.asarray(pixels)
    # What had to be decoded is kept; what is mapped from a file is not held open.
    levels: list[Any] = [binned if isinstance(pixels, PicturePixels) else pixels]
    while max(binned.shape) > _SMALLEST_LEVEL_PX and min(binned.shape) > 1:
        binned = bin_without_bad_pixels(binned, 2) if len(levels) == 1 else bin_mean(binned, 2)
        levels.append(_Smoothed(binned) if smooth else binned)
    return levels


def contrast_limits(values: np.ndarray) -> tuple[float, float]:
    """Limits that neither frost nor a hot pixel sets."""
    low, high = np.percentile(values, [0.2, 99.8]).tolist() if values.size else (0.0, 0.0)
    margin = 0.15 * (high - low) or max(1.0, 0.01 * abs(high))
    return low - margin, high + margin


def placement_in_angstroms(pixel_size: float | None, dimensions: int = 2) -> dict[str, Any]:
    if pixel_size is None:
        return {}
    return {"scale": (pixel_size,) * dimensions, "units": ("angstrom",) * dimensions}


def placement_on(layer: Any, zoom: Any = 1.0) -> dict[str, Any]:
    """Options that lay a layer over `layer`, with pixels `zoom` times as wide."""
    options = {name: getattr(layer, name) for name in _PLACEMENT}
    corner = layer.rotate @ (layer.scale * (np.asarray(zoom) - 1) / 2)
    return options | {"scale": layer.scale * zoom, "translate": layer.translate + corner}


def unwrapped(viewer: Any) -> Any:
    """napari hands widgets a proxy, through which a layer is never the same object twice."""
    return getattr(viewer, "__wrapped__", viewer)


def open_micrograph(viewer: Any, path: Path) -> Any:
    """Add its layer. Unlike `viewer.open`, this raises `InputError` for a bad file."""
    data, options, _ = image_to_layer(read_micrograph(path))
    layer = viewer.add_image(data, **(options | {"name": path.stem}))
    remember(layer, {"rlnMicrographName": path_for_relion(path)})
    return layer


def show_scale_bar(viewer: Any = None) -> None:
    if viewer := viewer or napari.current_viewer():
        viewer.canvas.overlays.scale_bar.visible = True


def image_layers(viewer: Any) -> list[Any]:
    """The micrographs and stacks of any reader, topmost first."""
    return [
        layer
        for layer in reversed(viewer.layers)
        if isinstance(layer, ImageLayer) and layer.ndim <= 3 and DERIVED not in layer.metadata
    ]


def micrograph_layers(viewer: Any) -> list[Any]:
    return [layer for layer in image_layers(viewer) if layer.ndim == 2]


def path_of_layer(layer: Any) -> Path:
    """The file that an image came from, or else a name for one."""
    named = layer.metadata.get(METADATA, {}).get("rlnMicrographName")
    return Path(named or layer.source.path or f"{layer.name}.mrc")


def micrograph_beneath(viewer: Any, picks_path: Path | None = None) -> Any:
    """The layer whose file is named most like `picks_path`, or else the topmost one that shows."""
    wanted = without_picks_ending(picks_path or Path())

    def likeness(layer: Any) -> tuple[int, bool]:
        return shared_ending(path_of_layer(layer), wanted) if picks_path else 0, layer.visible

    return max(micrograph_layers(viewer), key=likeness, default=None)


def layer_pixel_size(layer: Any) -> float | None:
    """Å per pixel if the layer has a unit of length. A bare scale is not taken for Å."""
    unit = layer.units[-1]
    if unit.dimensionality != {"[length]": 1}:
        return None
    return float(f"{(abs(layer.scale[-1]) * unit).m_as('angstrom'):.6g}")


def full_pixels(layer: Any) -> Any:
    return layer.data[0] if layer.multiscale else layer.data


def layer_to_micrograph(layer: Any) -> Micrograph:
    pixels = full_pixels(layer)
    if layer.rgb:
        pixels = np.mean(pixels[..., :3], -1, np.float32)
    name = path_for_relion(Path(layer.source.path)) if layer.source.path else layer.name
    metadata = {"rlnMicrographName": name, **layer.metadata.get(METADATA, {})}
    return Micrograph(pixels, layer_pixel_size(layer), layer.name, metadata)


def remember(layer: Any, values: Mapping[str, Any]) -> None:
    """Add to what `layer_to_micrograph` gives as this layer's metadata."""
    known = {**layer.metadata.get(METADATA, {}), **values}
    layer.metadata = layer.metadata | {METADATA: known}  # assigned, so that napari announces it


def layer_to_image(layer: Any) -> Micrograph | Stack:
    """A 2D layer as a micrograph, and a 3D one as a stack."""
    if layer.ndim == 2:
        return layer_to_micrograph(layer)
    metadata = layer.metadata.get(METADATA, {})
    return Stack(full_pixels(layer), layer_pixel_size(layer), layer.name, metadata)
