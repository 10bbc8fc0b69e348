"""The options of picking."""

from typing import Annotated, Literal, Self

import numpy as np
import pandas as pd
from pydantic import model_validator

from napari_spem.algorithms.picking.factorisation import Divergence
from napari_spem.algorithms.picking.templates.picker import Shape
from napari_spem.steps.parameters import Parameters, PixelSize, Polarity, Seed, option
from napari_spem.steps.segment import SegmentParameters

AXES = ("major_axis", "minor_axis")
View = Literal["all", "top", "side"]


class EllipseLimits(Parameters):
    """Which picks are kept, by their ellipses."""

    min_major_axis: Annotated[
        float | None, option("Major axis from (Å)", "Drop shorter picks, in Å.", ge=0)
    ] = None
    max_major_axis: Annotated[
        float | None, option("Major axis to (Å)", "Drop longer picks, in Å.", gt=0)
    ] = None
    min_minor_axis: Annotated[
        float | None, option("Minor axis from (Å)", "Drop narrower picks, in Å.", ge=0)
    ] = None
    max_minor_axis: Annotated[
        float | None, option("Minor axis to (Å)", "Drop wider picks, in Å.", gt=0)
    ] = None
    view: Annotated[
        View, option("Views kept", "top keeps only round outlines, and side only elongated ones.")
    ] = "all"

    @model_validator(mode="after")
    def _ranges_are_not_empty(self) -> Self:
        for axis in AXES:
            low, high = self.range_of(axis)
            if low > high:
                name = axis.replace("_", " ")
                raise ValueError(f"min {name} should not exceed max {name}")
        return self

    def range_of(self, axis: str) -> tuple[float, float]:
        """The least and the most length of one of `AXES`, in Å."""
        return getattr(self, f"min_{axis}") or 0, getattr(self, f"max_{axis}") or np.inf

    def passes(self, rows: pd.DataFrame) -> np.ndarray:
        """(n,) for a table of picks. What has not been measured passes."""
        other_view = {"top": "side", "side": "top"}.get(self.view)
        kept = rows.view.to_numpy() != other_view
        for axis in AXES:
            (low, high), lengths = self.range_of(axis), rows[axis].to_numpy(float)
            kept &= ~((lengths < low) | (lengths > high))
        return kept


class _Finding(Parameters):
    diameter: Annotated[
        float | None,
        option(
            "Diameter (Å)",
            "The particle's longest dimension, in Å; the model's, or else estimated, if unset.",
            basic=True,
            gt=0,
            le=1e5,
        ),
    ] = None
    pixel_size: PixelSize = None
    polarity: Polarity = "dark"
    seed: Seed = 0
    method: Annotated[
        Literal["templates", "border", "blob"],
        option(
            "Method",
            "templates learns from the images; border finds hollow particles; blob is quickest.",
            basic=True,
        ),
    ] = "templates"
    threshold: Annotated[
        float | None, option("Threshold", "The lowest score kept, in place of the method's own.")
    ] = None
    junk_mask: Annotated[
        bool,
        option("Avoid junk", "Drop picks on carbon, foil, frost and aggregates.", basic=True),
    ] = True
    shape: Annotated[
        Shape,
        option(
            "Learn from",
            "Seed templates with the network's centres (auto), closed borders (hollow) or blobs.",
            when="method=templates",
        ),
    ] = "auto"
    closed_rim: Annotated[
        bool,
        option(
            "Whole rims only",
            "Score down matches that lack part of their rim, such as pieces of longer stacks.",
            when="method=templates",
        ),
    ] = True
    variant: Annotated[
        Literal["robust", "paper"],
        option("Variant", "paper follows the printed steps, for comparison.", when="method=border"),
    ] = "robust"
    divergence: Annotated[
        Divergence,
        option(
            "Divergence", "What the non-negative factorisation minimises.", when="method=border"
        ),
    ] = "frobenius"


class PickParameters(EllipseLimits, _Finding):
    @property
    def limits(self) -> EllipseLimits:
        return EllipseLimits(**self.model_dump(include=set(EllipseLimits.model_fields)))

    @property
    def outlining(self) -> SegmentParameters:
        """The options that outline a pick at this scale. It raises until there is a diameter."""
        shared = self.model_dump(include=set(SegmentParameters.model_fields))
        return SegmentParameters.checked(**shared)
