"""Bring another program's coordinates onto a micrograph. Nothing is ever guessed."""

from typing import Annotated

import numpy as np

from napari_spem.data import Micrograph, Picks
from napari_spem.errors import InputError
from napari_spem.steps.parameters import Parameters, option


class PlaceParameters(Parameters):
    scale: Annotated[
        float,
        option(
            "Binning",
            "Micrograph pixels to one of those that were picked on.",
            basic=True,
            ge=0.01,
            le=100,
        ),
    ] = 1
    flip_y: Annotated[bool, option("Flip y", "Count rows from the other edge.", basic=True)] = False
    flip_x: Annotated[bool, option("Flip x", "Count columns from the other edge.", basic=True)] = (
        False
    )
    swap: Annotated[bool, option("Swap x and y", "Before any flip.", basic=True)] = False

    def move(self, xy: np.ndarray, shape: tuple[int, ...] | None) -> np.ndarray:
        """(n, 2). A flip needs the micrograph's (height, width)."""
        xy, flips = (xy[:, ::-1] if self.swap else xy) * self.scale, [self.flip_x, self.flip_y]
        if not any(flips):
            return xy
        if shape is None:
            raise InputError("a flip needs the micrograph's size; give it (--micrograph)")
        return np.where(flips, np.subtract(shape[::-1], 1) - xy, xy)

    def turn(self, angle_deg: np.ndarray) -> np.ndarray:
        """Of an ellipse's axis."""
        angle_deg = 90 - angle_deg if self.swap else angle_deg
        return (-angle_deg if self.flip_x != self.flip_y else angle_deg) % 180


def run(picks: Picks, parameters: PlaceParameters, shape: tuple[int, ...] | None) -> Picks:
    x, y = parameters.move(picks.xy, shape).T
    table = picks.table.assign(
        x=x, y=y, axis_angle=parameters.turn(picks.table.axis_angle.to_numpy())
    )
    return Picks(table, picks.pixel_size and picks.pixel_size / parameters.scale)


def check_picks_belong(micrograph: Micrograph, picks: Picks) -> None:
    height, width = micrograph.pixels.shape
    outside = ((picks.xy < -0.5) | (picks.xy > [width, height])).any(1)
    if outside.sum() > len(picks) / 2:
        raise InputError(
            f"{micrograph.name}: {outside.sum()} of {len(picks)} picks lie outside its {width} × "
            f"{height} pixels; they belong to another image or another binning"
        )


def check_same_binning(micrograph: Micrograph, picks: Picks, pixel_size: float) -> None:
    if picks.pixel_size and not 0.8 < picks.pixel_size / pixel_size < 1.25:
        raise InputError(
            f"{micrograph.name}: has pixels of {pixel_size:g} Å, "
            f"but its picks are in pixels of {picks.pixel_size:g} Å"
        )
