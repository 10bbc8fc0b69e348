"""From half maps to a mask, an FSC and a map for viewing."""

from dataclasses import replace
from typing import Annotated, Any

import numpy as np
import pandas as pd

from napari_spem.algorithms.maps import resolution
from napari_spem.algorithms.maps.shells import Shells
from napari_spem.algorithms.reconstruction.halves import Maps
from napari_spem.data import Particles, Volume
from napari_spem.errors import InputError
from napari_spem.results import FSC_LABELS, UNRESOLVED, HalfMaps, Reconstruction, SharpenedMap
from napari_spem.steps.parameters import option
from napari_spem.steps.poses import on_grid

BFactor = Annotated[
    float | None,
    option(
        "B-factor (Å²)",
        "Of the map for viewing, in Å²: negative sharpens. Fitted if unset.",
        ge=-5000,
        le=5000,
    ),
]


def mask_on_grid(mask: Volume, pixel_size: float, box_px: int) -> np.ndarray:
    """A person's mask as (box, box, box), from 0 to 1."""
    values = on_grid(mask, pixel_size, box_px)
    if not 0.5 < values.max() < 1.5 or values.min() < -0.5:
        raise InputError(f"{mask.name}: a mask must run from 0 to 1")
    return values.clip(0, 1)


def sharpen(
    maps: HalfMaps, pixel_size: float, mask: Volume | None, b_factor: float | None
) -> SharpenedMap:
    """Mask two cubic half maps, measure their FSC, and sharpen their sum."""
    first, second = (np.asarray(half.pixels, np.float32) for half in maps.halves)
    whole = np.asarray(maps.map.pixels, np.float32) if maps.map else (first + second) / 2
    shells, width = Shells(len(whole)), len(whole) * pixel_size
    if mask is None:
        envelope = resolution.soft_mask(shells, whole, pixel_size)
    else:
        envelope = mask_on_grid(mask, pixel_size, len(whole))
    curves = resolution.half_map_curves(shells, (first, second), envelope)
    if b_factor is None:
        b_factor = resolution.fit_b_factor(shells, whole * envelope, curves, pixel_size)
    numbers = np.arange(shells.count)
    columns = {
        "rlnSpectralIndex": numbers,
        "rlnResolution": numbers / width,
        "rlnAngstromResolution": np.r_[UNRESOLVED, width / numbers[1:]],
    }
    half = maps.halves[0]
    shared = np.inf if half.shared_resolution is None else half.shared_resolution
    shared *= pixel_size / (half.pixel_size or pixel_size)
    reached = width / curves.radius if curves.radius else np.inf
    return SharpenedMap(
        Volume(
            resolution.sharpen(shells, whole, curves, b_factor, pixel_size),
            pixel_size,
            "filtered",
            half.origin,
        ),
        Volume(envelope, pixel_size, "mask", half.origin),
        pd.DataFrame(columns | {label: vars(curves)[name] for name, label in FSC_LABELS.items()}),
        reached if reached < shared else None,
        b_factor,
    )


def finish_maps(
    particles: Particles,
    maps: Maps,
    pixel_size: float,
    mask: Volume | None,
    b_factor: float | None,
    shared_resolution: float | None = None,
) -> Reconstruction:
    """Name and sharpen new maps. Out to `shared_resolution` Å they came from one reference."""
    first, second = (
        Volume(half, pixel_size, f"half{number}", shared_resolution=shared_resolution)
        for number, half in enumerate(maps.halves, 1)
    )
    named = HalfMaps((first, second), Volume(maps.whole, pixel_size, "map"))
    sharpened = sharpen(named, pixel_size, mask, b_factor)
    return Reconstruction(**vars(sharpened), particles=particles, **vars(named))


def sharpen_again(
    result: Reconstruction, parameters: Any, mask: Volume | None = None
) -> Reconstruction:
    """The same maps with another mask, or with the B-factor of `parameters`."""
    assert result.map.pixel_size
    maps = HalfMaps(result.halves, result.map)
    return replace(result, **vars(sharpen(maps, result.map.pixel_size, mask, parameters.b_factor)))
