"""Micrographs, stacks and maps as image layers, and image layers as micrographs."""

from pathlib import Path
from typing import Any

import napari
import numpy as np
from napari.layers import Image as ImageLayer

from napari_spem.algorithms.fourier import blur
from napari_spem.algorithms.resampling import bin_mean, bin_without_bad_pixels
from napari_spem.algorithms.statistics import subsample
from napari_spem.data import Image, Micrograph, Pixels, Stack, Volume
from napari_spem.io.files import split_suffix

DERIVED = "spem_derived"  # marks the metadata of an image that is only there to be looked at
_SMALLEST_LEVEL_PX = 512
_LARGEST_SMOOTHED_PX = 1600  # finer levels are only seen when zoomed in
_OVERVIEW_PX = 600  # about as much detail as shows whole particles, but not the noise
_PLACEMENT = ("scale", "translate", "rotate", "shear", "affine", "units")


def image_to_layer(image: Image) -> tuple[Any, dict[str, Any], str]:
    """napari's layer data for it, in Å where the pixel size is known."""
    options: dict[str, Any] = {"name": image.name, "colormap": "gray", "rgb": False}
    options |= placement_in_angstroms(image.pixel_size, len(image.pixels.shape))
    data: Any = image.pixels
    if isinstance(image, Micrograph):
        levels = build_pyramid(image.pixels)
        data, shown = (
            (levels if len(levels) > 1 else np.array(image.pixels)),
            subsample(np.asarray(levels[-1])),
        )
        options |= {"multiscale": len(levels) > 1, "interpolation2d": "linear"}
    else:
        shown = subsample(image.pixels[len(image.pixels) // 2])
    if isinstance(image, Stack) and image.pixel_size:
        options |= {"scale": (1, *options["scale"][1:]), "units": ("pixel", "angstrom", "angstrom")}
    if isinstance(image, Volume) and image.pixel_size:
        options["translate"] = image.origin
    return data, options | {"contrast_limits": contrast_limits(shown)}, "image"


def build_pyramid(pixels: Pixels) -> list[Any]:
    """The image, then halvings of it, smoothed so that particles show through low-dose noise.

    napari would otherwise subsample, which keeps all the noise.
    """
    levels: list[Any] = [pixels]
    binned = np.asarray(pixels)
    while max(binned.shape) > _SMALLEST_LEVEL_PX and min(binned.shape) > 1:
        binned = bin_without_bad_pixels(binned, 2) if len(levels) == 1 else bin_mean(binned, 2)
        side = max(binned.shape)
        levels.append(blur(binned, side / _OVERVIEW_PX) if side <= _LARGEST_SMOOTHED_PX else binned)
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


def show_scale_bar(viewer: Any = None) -> None:
    if viewer := viewer or napari.current_viewer():
        viewer.canvas.overlays.scale_bar.visible = True


def micrograph_layers(viewer: Any) -> list[Any]:
    """The 2D images of any reader, topmost first."""
    return [
        layer
        for layer in reversed(viewer.layers)
        if isinstance(layer, ImageLayer) and layer.ndim == 2 and DERIVED not in layer.metadata
    ]


def micrograph_beneath(viewer: Any, picks_path: Path | None = None) -> Any:
    """The layer whose file is named most like `picks_path`, or else the topmost one that shows."""
    wanted = _reversed_parts(picks_path) if picks_path else []

    def likeness(layer: Any) -> tuple[int, bool]:
        own = _reversed_parts(Path(layer.source.path)) if layer.source.path else [layer.name]
        differs = [a != b for a, b in zip(own, wanted, strict=False)]
        return [*differs, True].index(True), layer.visible

    return max(micrograph_layers(viewer), key=likeness, default=None)


def layer_pixel_size(layer: Any) -> float | None:
    """Å per pixel if the layer has a unit of length. A bare scale is not taken for Å."""
    unit = layer.units[-1]
    if unit.dimensionality != {"[length]": 1}:
        return None
    return float(f"{(abs(layer.scale[-1]) * unit).m_as('angstrom'):.6g}")


def layer_to_micrograph(layer: Any) -> Micrograph:
    pixels = layer.data[0] if layer.multiscale else layer.data
    if layer.rgb:
        pixels = np.mean(pixels[..., :3], -1, np.float32)
    return Micrograph(pixels, layer_pixel_size(layer), layer.name)


def _reversed_parts(path: Path) -> list[str]:
    name = split_suffix(path)[0].removesuffix("_autopick").removesuffix("_manualpick")
    return [name, *reversed(path.parent.parts)]
