"""Mask two half maps, measure their FSC, and sharpen their sum."""

from dataclasses import replace
from typing import Annotated, Any

import numpy as np
import pandas as pd

from napari_spem.algorithms.maps import resolution
from napari_spem.algorithms.maps.shells import Shells
from napari_spem.algorithms.reconstruction.halves import Maps
from napari_spem.data import Particles, Volume
from napari_spem.errors import InputError
from napari_spem.kinds import inputs, outputs
from napari_spem.results import FSC_LABELS, UNRESOLVED, HalfMaps, Reconstruction, SharpenedMap
from napari_spem.steps.declaration import MASK, Input, Step
from napari_spem.steps.parameters import Parameters, PixelSize, known_pixel_size, option
from napari_spem.steps.poses import LARGEST_MAP_PX, on_grid

_SMALLEST_BOX_PX = 12
_B_FACTOR = "B-factor (Å²)", "Of the map for viewing, in Å²: negative sharpens. Fitted if unset."
BFactor = Annotated[float | None, option(*_B_FACTOR, ge=-5000, le=5000)]


class PostprocessParameters(Parameters):
    b_factor: Annotated[float | None, option(*_B_FACTOR, basic=True, ge=-5000, le=5000)] = None
    pixel_size: PixelSize = None


def run(
    half_maps: HalfMaps, parameters: PostprocessParameters, mask: Volume | None = None
) -> SharpenedMap:
    """Check that the two are independent halves on one grid, and `sharpen` them."""
    first, second = half_maps.halves
    both, box = f"{first.name} and {second.name}", len(first.pixels)
    if first.pixels.shape != second.pixels.shape or set(first.pixels.shape) != {box}:
        shapes = " and ".join(" × ".join(map(str, it.pixels.shape)) for it in half_maps.halves)
        raise InputError(f"{both}: half maps must be cubes of one size, and these are {shapes}")
    pixel_size, other = (known_pixel_size(it, parameters.pixel_size) for it in half_maps.halves)
    if not np.isclose(pixel_size, other, rtol=1e-3):
        raise InputError(f"{both}: have pixels of {pixel_size:g} and {other:g} Å")
    if not _SMALLEST_BOX_PX <= box <= LARGEST_MAP_PX:
        raise InputError(f"{both}: a box may be {_SMALLEST_BOX_PX} to {LARGEST_MAP_PX} voxels")
    voxels = [np.asarray(half.pixels) for half in half_maps.halves]
    for half, values in zip(half_maps.halves, voxels, strict=True):
        if not (np.isfinite(span := np.ptp(values)) and span):
            raise InputError(f"{half.name}: the map is blank or holds values that are not numbers")
    if np.array_equal(voxels[0], voxels[1]):
        raise InputError(f"{both}: are the same map; give those of two halves of the particles")
    return sharpen(half_maps, pixel_size, mask, parameters.b_factor)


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
    whole = _whole(maps)
    shells, width = Shells(len(whole)), len(whole) * pixel_size
    if mask is None:
        envelope = resolution.soft_mask(shells, whole, pixel_size)
    else:
        envelope = mask_on_grid(mask, pixel_size, len(whole))
    curves = resolution.half_map_curves(shells, (first, second), envelope)
    filtered, b_factor = _filter(shells, whole, envelope, curves, b_factor, pixel_size)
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
        Volume(filtered, pixel_size, "filtered", half.origin),
        Volume(envelope, pixel_size, "mask", half.origin),
        pd.DataFrame(columns | {label: vars(curves)[name] for name, label in FSC_LABELS.items()}),
        reached if reached < shared else None,
        b_factor,
    )


def change_b_factor(
    result: SharpenedMap, half_maps: HalfMaps, parameters: PostprocessParameters
) -> SharpenedMap:
    """Sharpen again with the mask and the FSC that `result` has."""
    pixel_size = known_pixel_size(result.filtered, None)
    whole, mask = _whole(half_maps), np.asarray(result.mask.pixels)
    curves = resolution.Curves(**{name: result.fsc[it].values for name, it in FSC_LABELS.items()})
    shells = Shells(len(whole))
    filtered, b_factor = _filter(shells, whole, mask, curves, parameters.b_factor, pixel_size)
    return replace(result, filtered=replace(result.filtered, pixels=filtered), b_factor=b_factor)


def _whole(maps: HalfMaps) -> np.ndarray:
    if maps.map:
        return np.asarray(maps.map.pixels, np.float32)
    first, second = (np.asarray(half.pixels, np.float32) for half in maps.halves)
    return (first + second) / 2


def _filter(
    shells: Shells,
    whole: np.ndarray,
    mask: np.ndarray,
    curves: resolution.Curves,
    b_factor: float | None,
    pixel_size: float,
) -> tuple[np.ndarray, float]:
    """The sharpened map, and its B-factor, which is fitted if it is not given."""
    if b_factor is None:
        b_factor = resolution.fit_b_factor(shells, whole * mask, curves, pixel_size)
    return resolution.sharpen(shells, whole, curves, b_factor, pixel_size), b_factor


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


STEP = Step(
    "postprocess",
    PostprocessParameters,
    (Input("half_maps", inputs.HALF_MAPS, "Two unmasked, unfiltered half maps."), MASK),
    outputs.SHARPENED_MAP,
    run,
    title="Sharpen",
    doing="Sharpening",
    heading="Sharpened map",
    folder="sharpened",
    swept_first=("b_factor",),
    cheap=("b_factor",),
    adjust=change_b_factor,
    doc="""
    Returns
    -------
    SharpenedMap
        The `filtered` map, its `mask`, the `fsc`, the `resolution` in Å, and the `b_factor` in Å².

    References
    ----------
    .. [1] P. B. Rosenthal and R. Henderson, "Optimal determination of particle orientation,
           absolute hand, and contrast loss in single-particle electron cryomicroscopy", Journal of
           Molecular Biology 333, 721-745 (2003).

    Examples
    --------
    >>> particles = spem.simulate_particles(specimen="asymmetric", count=60, box=24, snr=2)
    >>> maps = spem.reconstruct(particles)
    >>> sharper = spem.postprocess(maps, b_factor=-500)
    >>> bool(sharper.filtered.pixels.std() > maps.filtered.pixels.std())
    True
    """,
)
