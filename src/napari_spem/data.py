"""What steps take and give. Pixel sizes are in Å, and None where they are unknown."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
import pandas as pd

UNKNOWN_VIEW = "unknown"
ELLIPSE_COLUMNS = ["major_axis", "minor_axis", "axis_angle"]
PICK_COLUMNS = ["x", "y", "score", *ELLIPSE_COLUMNS, "view"]
ANGLE_LABELS = ["rlnAngleRot", "rlnAngleTilt", "rlnAnglePsi"]
ORIGIN_LABELS = ["rlnOriginXAngst", "rlnOriginYAngst"]


class Pixels(Protocol):
    """An array, or something that reads parts of one on demand."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    def __len__(self) -> int: ...
    def __getitem__(self, key: Any) -> Any: ...


@dataclass(frozen=True)
class Micrograph:
    pixels: Pixels  # (y, x)
    pixel_size: float | None
    name: str = "micrograph"


@dataclass(frozen=True)
class Stack:
    pixels: Pixels  # (n, y, x)
    pixel_size: float | None
    name: str = "stack"


@dataclass(frozen=True)
class Volume:
    pixels: Pixels  # (z, y, x)
    pixel_size: float | None
    name: str = "map"
    origin: tuple[float, float, float] = (0.0, 0.0, 0.0)  # Å of the first voxel, as (z, y, x)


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
        table = table.astype(dict.fromkeys(PICK_COLUMNS[:-1], float) | {"view": object})
        return cls(table.fillna({"view": UNKNOWN_VIEW}), pixel_size)

    def __len__(self) -> int:
        return len(self.table)

    @property
    def xy(self) -> np.ndarray:
        """(n, 2)."""
        return self.table[["x", "y"]].to_numpy(float)

    def above(self, threshold: float) -> "Picks":
        """Those whose score is at least `threshold`, and those that have none."""
        return replace(
            self, table=self.table[~(self.table.score < threshold)].reset_index(drop=True)
        )


@dataclass(frozen=True)
class Particles:
    """Boxed particles, protein positive, with RELION's two tables under RELION's labels."""

    images: Pixels  # (n, box, box)
    table: pd.DataFrame
    optics: pd.DataFrame

    def __len__(self) -> int:
        return len(self.table)

    @property
    def pixel_size(self) -> float:
        return float(self.optics["rlnImagePixelSize"].iloc[0])
