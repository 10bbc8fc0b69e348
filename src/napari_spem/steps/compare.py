"""Figures of merit of maps against a known one."""

from collections.abc import Iterable
from typing import Annotated

import pandas as pd

from napari_spem.algorithms.fourier import soft_disc
from napari_spem.algorithms.maps.merit import measure_merit
from napari_spem.data import Volume
from napari_spem.steps.parameters import Parameters, PixelSize, known_pixel_size, option
from napari_spem.steps.poses import on_grid

HEADINGS = {
    "correlation": "Correlation",
    "protein_error": "Protein error",
    "solvent_error": "Solvent error",
    "mean_fsc": "Mean FSC",
    "resolution": "FSC 0.5 (Å)",
}


class CompareParameters(Parameters):
    diameter: Annotated[
        float | None,
        option(
            "Diameter (Å)",
            "Of the ball that is compared, in Å; nearly the box's if unset.",
            basic=True,
            gt=0,
            le=1e5,
        ),
    ] = None
    pixel_size: PixelSize = None


def run(maps: Iterable[Volume], truth: Volume, parameters: CompareParameters) -> pd.DataFrame:
    """A row for each map, by name. The truth is resampled to each, but is not turned or moved."""
    rows = []
    for volume in maps:
        size, box = known_pixel_size(volume, parameters.pixel_size), max(volume.pixels.shape)
        radius = max(min((parameters.diameter or 1e9) / size / 2, 0.45 * box), 3)
        merit = measure_merit(
            on_grid(Volume(volume.pixels, size, volume.name), size, box),
            on_grid(truth, size, box),
            soft_disc(box, 0.95 * radius, 1.05 * radius, 3),
        )
        figures = [getattr(merit, name) for name in list(HEADINGS)[:-1]]
        rows.append([volume.name, *figures, box * size / merit.radius])
    return pd.DataFrame(rows, columns=["map", *HEADINGS]).set_index("map")
