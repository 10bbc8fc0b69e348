"""What steps take and give. Pixel sizes are in Å, and None where they are unknown."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from napari_spem.errors import InputError
from napari_spem.lazy_arrays import Pixels
from napari_spem.tables import with_optics

UNKNOWN_VIEW = "unknown"
ELLIPSE_COLUMNS = ["major_axis", "minor_axis", "axis_angle"]
PICK_LABELS = {
    "x": "rlnCoordinateX",
    "y": "rlnCoordinateY",
    "score": "rlnAutopickFigureOfMerit",
    "major_axis": "spemMajorAxis",
    "minor_axis": "spemMinorAxis",
    "axis_angle": "spemAxisAngle",
    "by_hand": "spemByHand",
    "deleted": "spemDeleted",
    "view": "spemView",
}
NO_SCORE = -999.0  # in a STAR file, as RELION's own manual picker writes it
NUMBER_COLUMNS = ["x", "y", "score", *ELLIPSE_COLUMNS]
PICK_COLUMNS = [*NUMBER_COLUMNS, "view"]
CORRECTION_LABEL = "spemCtfCorrection"  # "phase-flip" or "wiener", once an image has had one
DEFOCUS_LABELS = ["rlnDefocusU", "rlnDefocusV", "rlnDefocusAngle"]
ANGLE_LABELS = ["rlnAngleRot", "rlnAngleTilt", "rlnAnglePsi"]
ORIGIN_LABELS = ["rlnOriginXAngst", "rlnOriginYAngst"]
_MASK_SIDE_PX = 512  # at most; stored paintings depend on it


@dataclass(frozen=True)
class Micrograph:
    pixels: Pixels  # (y, x)
    pixel_size: float | None
    name: str = "micrograph"
    # Its row of a micrographs STAR file, with its optics group's columns: the CTF, for one.
    metadata: Mapping[str, Any] = field(default_factory=dict)

    def with_metadata(self, values: Mapping[str, Any]) -> "Micrograph":
        return replace(self, metadata={**self.metadata, **values})


@dataclass(frozen=True)
class Stack:
    pixels: Pixels  # (n, y, x)
    pixel_size: float | None
    name: str = "stack"
    metadata: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Volume:
    pixels: Pixels  # (z, y, x)
    pixel_size: float | None
    name: str = "map"
    origin: tuple[float, float, float] = (0.0, 0.0, 0.0)  # Å of the first voxel, as (z, y, x)
    # Of a half map: out to this many Å, it came from the same reference as the other half.
    shared_resolution: float | None = None


Image = Micrograph | Stack | Volume


@dataclass(frozen=True, eq=False)
class BinnedMask:
    """A part of a micrograph, on a grid that depends only on the micrograph's size."""

    pixels: np.ndarray  # bool (h, w)
    binning: int  # micrograph pixels to one of these

    @classmethod
    def blank(cls, shape: tuple[int, ...]) -> "BinnedMask":
        """Nothing of a micrograph of that (height, width)."""
        binning = -(-max(shape) // _MASK_SIDE_PX)
        return cls(np.zeros([-(-side // binning) for side in shape], bool), binning)

    @property
    def share(self) -> float:
        """Of the micrograph's area, from 0 to 1."""
        return float(self.pixels.mean())

    def covers(self, xy: np.ndarray) -> np.ndarray:
        """(...) for (..., 2) points in the micrograph's pixels."""
        cells = ((xy + 0.5) // self.binning).astype(int)
        cells = cells.clip(0, np.subtract(self.pixels.shape[::-1], 1))
        return self.pixels[cells[..., 1], cells[..., 0]]


@dataclass(frozen=True, eq=False)
class Junk:
    """Where a micrograph is not to be picked."""

    found: BinnedMask
    # int8, on the same grid: 1 where a person painted junk, and -1 where they erased it
    painted: np.ndarray | None = None
    hidden: pd.DataFrame = field(default_factory=pd.DataFrame)  # the picks that it took away
    was_sought: bool = True

    @classmethod
    def blank(cls, shape: tuple[int, ...]) -> "Junk":
        """That of a micrograph of this (height, width) on which none was looked for."""
        return cls(BinnedMask.blank(shape), was_sought=False)

    @property
    def is_known(self) -> bool:
        """Whether it says anything of the micrograph."""
        return self.was_sought or self.painted is not None

    @cached_property
    def mask(self) -> BinnedMask:
        """What was found, with the painting applied."""
        if self.painted is None:
            return self.found
        pixels = np.where(self.painted, self.painted > 0, self.found.pixels)
        return replace(self.found, pixels=pixels)

    def with_painting(self, painted: np.ndarray | None, name: str) -> "Junk":
        """With a painting that was stored for the micrograph `name`."""
        if painted is not None and painted.shape != self.found.pixels.shape:
            raise InputError(f"{name}: its junk was painted on a micrograph of another size")
        return replace(self, painted=painted)


@dataclass(frozen=True)
class Picks:
    """One micrograph's particles, a row each.

    `x` and `y` are 0-based pixels. `major_axis` and `minor_axis` are full lengths in Å, and
    `axis_angle` is degrees from +x towards +y. What has not been measured is NaN. Other columns
    are carried along. `junk` is the mask that they were just picked with, if any.
    """

    table: pd.DataFrame
    pixel_size: float | None
    junk: Junk | None = None

    @classmethod
    def from_columns(
        cls, columns: Mapping[str, Any] | pd.DataFrame, pixel_size: float | None
    ) -> "Picks":
        """Picks from `x`, `y` and any further columns."""
        table = pd.DataFrame(columns).reset_index(drop=True)
        table = table.reindex(
            columns=[*PICK_COLUMNS, *table.columns.difference(PICK_COLUMNS, sort=False)]
        )
        table = table.astype(dict.fromkeys(NUMBER_COLUMNS, float) | {"view": object})
        return cls(table.fillna({"view": UNKNOWN_VIEW}), pixel_size)

    def __len__(self) -> int:
        return len(self.table)

    @property
    def xy(self) -> np.ndarray:
        """(n, 2)."""
        return self.table[["x", "y"]].to_numpy(float)

    def labelled(self) -> pd.DataFrame:
        """The table under its STAR labels."""
        table = self.table.fillna({"score": NO_SCORE}).round(dict.fromkeys(NUMBER_COLUMNS, 6))
        return table.rename(columns=lambda name: PICK_LABELS.get(name, "_".join(str(name).split())))

    def above(self, threshold: float) -> "Picks":
        """Those whose score is at least `threshold`, and those that have none."""
        return replace(
            self, table=self.table[~(self.table.score < threshold)].reset_index(drop=True)
        )


@dataclass(frozen=True)
class Edits:
    """What a person changed on one micrograph."""

    picks: Picks | None  # rows marked `by_hand` or `deleted`
    painted: np.ndarray | None  # as `Junk` has it


@dataclass(frozen=True)
class PickerModel:
    """A picker that was taught by picks, and how well it and the untaught one agree with those."""

    templates: Any  # the algorithm's `TemplateModel`
    diameter: float  # Å
    f1_before: float
    f1_after: float  # on parts of the lesson that it had not seen
    helps: bool  # if not, it picks as the untaught picker does
    pick_count: int
    micrograph_count: int
    kept_share: float  # its picks in the lesson, over the untaught picker's
    name: str = "model"

    @property
    def summary(self) -> str:
        micrographs = f"{self.micrograph_count} micrograph{'s' * (self.micrograph_count != 1)}"
        lesson = f"{self.pick_count:,} picks on {micrographs}"
        figures = f"(F1) is {self.f1_before:.2f} untaught and {self.f1_after:.2f} taught"
        if_partial = "if some particles were left unpicked, pick them all, or draw a region"
        if not self.helps:
            line = f"the {lesson} did not help, and change nothing: agreement with them {figures}"
            return f"{line}; {if_partial}" if self.f1_before < 0.5 else line
        line = f"learnt from {lesson}: agreement with them {figures}"
        if self.kept_share < 0.5:
            return f"{line}. It now picks only {self.kept_share:.0%} as many; {if_partial}"
        return line


@dataclass(frozen=True)
class Particles:
    """Boxed particles, protein positive, with RELION's two tables under RELION's labels.

    Values that came from a file are still text, so that they are written back unchanged.
    """

    images: Pixels  # (n, box, box)
    table: pd.DataFrame
    optics: pd.DataFrame
    name: str = "particles"

    def __len__(self) -> int:
        return len(self.table)

    @property
    def pixel_size(self) -> float:
        """That of the first optics group."""
        return float(self.optics["rlnImagePixelSize"].iloc[0])

    def with_pixel_size(self, pixel_size: float | None) -> "Particles":
        """Every optics group at that size; None leaves them as they are."""
        if not pixel_size:
            return self
        return replace(self, optics=self.optics.assign(rlnImagePixelSize=pixel_size))

    @property
    def rows(self) -> pd.DataFrame:
        """`table`, with the columns of each row's optics group."""
        return with_optics(self.table, self.optics, self.name)
