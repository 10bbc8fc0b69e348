"""What steps take and give. Pixel sizes are in Å, and None where they are unknown."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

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
_NUMBER_COLUMNS = ["x", "y", "score", *ELLIPSE_COLUMNS]
PICK_COLUMNS = [*_NUMBER_COLUMNS, "view"]
CORRECTION_LABEL = "spemCtfCorrection"  # "phase-flip" or "wiener", once an image has had one
DEFOCUS_LABELS = ["rlnDefocusU", "rlnDefocusV", "rlnDefocusAngle"]
ANGLE_LABELS = ["rlnAngleRot", "rlnAngleTilt", "rlnAnglePsi"]
ORIGIN_LABELS = ["rlnOriginXAngst", "rlnOriginYAngst"]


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


@dataclass(frozen=True)
class Picks:
    """One micrograph's particles, a row each.

    `x` and `y` are 0-based pixels. `major_axis` and `minor_axis` are full lengths in Å, and
    `axis_angle` is degrees from +x towards +y. What has not been measured is NaN. Other columns
    are carried along.
    """

    table: pd.DataFrame
    pixel_size: float | None

    @classmethod
    def from_columns(
        cls, columns: Mapping[str, Any] | pd.DataFrame, pixel_size: float | None
    ) -> "Picks":
        """Picks from `x`, `y` and any further columns."""
        table = pd.DataFrame(columns).reset_index(drop=True)
        table = table.reindex(
            columns=[*PICK_COLUMNS, *table.columns.difference(PICK_COLUMNS, sort=False)]
        )
        table = table.astype(dict.fromkeys(_NUMBER_COLUMNS, float) | {"view": object})
        return cls(table.fillna({"view": UNKNOWN_VIEW}), pixel_size)

    def __len__(self) -> int:
        return len(self.table)

    @property
    def xy(self) -> np.ndarray:
        """(n, 2)."""
        return self.table[["x", "y"]].to_numpy(float)

    def labelled(self) -> pd.DataFrame:
        """The table under its STAR labels."""
        table = self.table.fillna({"score": NO_SCORE}).round(dict.fromkeys(_NUMBER_COLUMNS, 6))
        return table.rename(columns=lambda name: PICK_LABELS.get(name, "_".join(str(name).split())))

    def above(self, threshold: float) -> "Picks":
        """Those whose score is at least `threshold`, and those that have none."""
        return replace(
            self, table=self.table[~(self.table.score < threshold)].reset_index(drop=True)
        )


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
