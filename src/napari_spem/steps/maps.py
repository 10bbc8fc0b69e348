"""A finished map, with what its half maps say of it."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pandas as pd

from napari_spem.algorithms.maps import resolution
from napari_spem.algorithms.maps.shells import Shells
from napari_spem.algorithms.reconstruction.halves import Maps
from napari_spem.data import Particles, Volume
from napari_spem.errors import InputError
from napari_spem.steps.parameters import option
from napari_spem.steps.poses import on_grid
from napari_spem.steps.stacks import PreparedParticles

BFactor = Annotated[
    float | None,
    option(
        "B-factor (Å²)",
        "Of the map for viewing, in Å²: negative sharpens. Fitted if unset.",
        ge=-5000,
        le=5000,
    ),
]
FSC_LABELS = {
    "corrected": "rlnFourierShellCorrelationCorrected",
    "unmasked": "rlnFourierShellCorrelationUnmaskedMaps",
    "masked": "rlnFourierShellCorrelationMaskedMaps",
    "randomised": "rlnCorrectedFourierShellCorrelationPhaseRandomizedMaskedMaps",
}
UNRESOLVED = 999.0  # Å, as RELION writes it


@dataclass(frozen=True)
class Reconstruction:
    particles: Particles  # with the poses and halves that made it
    map: Volume  # unmasked and unfiltered, like the halves
    halves: tuple[Volume, Volume]
    filtered: Volume  # sharpened and cut off at the resolution, for viewing
    mask: Volume
    fsc: pd.DataFrame  # a row for each shell, under RELION's labels
    resolution: float | None  # Å at 0.143; None if the halves share no more than they started with
    b_factor: float

    @property
    def summary(self) -> str:
        if self.resolution is None:
            return "the halves agree on nothing finer than the reference: no resolution is shown"
        at_limit = self.resolution <= self.fsc.rlnAngstromResolution.iloc[-1] * 1.001
        note = ", which is as fine as these pixels allow" * bool(at_limit)
        return f"resolution {self.resolution:.1f} Å at an FSC of {resolution.GOLD_STANDARD}{note}"


def resharpened(result: Reconstruction, b_factor: float) -> Volume:
    """`filtered`, with another B-factor."""
    voxels, size = np.asarray(result.map.pixels), result.map.pixel_size or 1
    curves = resolution.Curves(
        **{name: result.fsc[label].to_numpy() for name, label in FSC_LABELS.items()}
    )
    return Volume(resolution.sharpen(Shells(len(voxels)), voxels, curves, b_factor, size), size)


def mask_for(prepared: PreparedParticles, mask: Volume) -> np.ndarray:
    values = on_grid(mask, prepared.pixel_size, prepared.source.box_px)
    if not 0.5 < values.max() < 1.5 or values.min() < -0.5:
        raise InputError(f"{mask.name}: a mask must run from 0 to 1")
    return values.clip(0, 1)


def finish_maps(
    particles: Particles,
    maps: Maps,
    pixel_size: float,
    mask: np.ndarray | None,
    b_factor: float | None,
    shared_radius: float = 0,
) -> Reconstruction:
    """Up to `shared_radius` cycles per box both halves came from one reference."""
    shells, width = Shells(len(maps.whole)), len(maps.whole) * pixel_size
    if mask is None:
        mask = resolution.soft_mask(shells, maps.whole, pixel_size)
    curves = resolution.half_map_curves(shells, maps.halves, mask)
    if b_factor is None:
        b_factor = resolution.fit_b_factor(shells, maps.whole * mask, curves, pixel_size)
    numbers = np.arange(shells.count)
    columns = {
        "rlnSpectralIndex": numbers,
        "rlnResolution": numbers / width,
        "rlnAngstromResolution": np.r_[UNRESOLVED, width / numbers[1:]],
    }
    filtered = resolution.sharpen(shells, maps.whole, curves, b_factor, pixel_size)
    return Reconstruction(
        particles,
        Volume(maps.whole, pixel_size, "map"),
        (Volume(maps.halves[0], pixel_size, "half1"), Volume(maps.halves[1], pixel_size, "half2")),
        Volume(filtered, pixel_size, "filtered"),
        Volume(mask, pixel_size, "mask"),
        pd.DataFrame(columns | {label: vars(curves)[name] for name, label in FSC_LABELS.items()}),
        width / curves.radius if curves.radius > shared_radius else None,
        b_factor,
    )
