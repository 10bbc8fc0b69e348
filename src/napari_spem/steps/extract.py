"""Turn picks into particles."""

from typing import Annotated, Literal, Self

import numpy as np
import pandas as pd
from pydantic import model_validator

from napari_spem.algorithms.extraction import box_corners, cut_boxes, normalise_particles
from napari_spem.data import CORRECTION_LABEL, Micrograph, Particles, Picks
from napari_spem.errors import InputError
from napari_spem.kinds import micrograph_outputs
from napari_spem.steps import suggestions
from napari_spem.steps.declaration import CTFS, MICROGRAPHS, PICKS, Step
from napari_spem.steps.optics import (
    OPTICS_LABELS,
    OpticsParameters,
    correction_columns,
    ctf_of_rows,
    image_columns,
)
from napari_spem.steps.parameters import PixelSize, Polarity, Seed, known_pixel_size, option
from napari_spem.steps.place import check_picks_belong, check_same_binning
from napari_spem.tables import split_optics

LARGEST_STACK_BYTES = 4 * 2**30
_BACKGROUND_FROM = 0.75  # of the box, as in RELION
# What describes the micrograph alone, and would mislead in a particle's row.
_NOT_INHERITED = ["rlnCtfImage", "rlnCtfPowerSpectrum", "rlnMicrographMetadata", "spemCtfEvidence"]


class ExtractParameters(OpticsParameters):
    box: Annotated[
        int,
        option(
            "Box (px)",
            "The side of the box cut, in the micrograph's pixels.",
            basic=True,
            ge=8,
            le=4096,
        ),
    ]
    rescale: Annotated[
        int | None,
        option("Rescale to (px)", "A smaller side for the particles, in pixels.", basic=True, ge=8),
    ] = None
    diameter: Annotated[
        float | None,
        option(
            "Diameter (Å)", "Outside this is background; three quarters of the box if unset.", gt=0
        ),
    ] = None
    edges: Annotated[
        Literal["skip", "pad"],
        option("At the edge", "What to do with a box that is not wholly inside the micrograph."),
    ] = "skip"
    pixel_size: PixelSize = None
    polarity: Polarity = "dark"
    seed: Seed = 0

    @model_validator(mode="after")
    def _boxes_suit_relion(self) -> Self:
        if self.box % 2 or (self.rescale or 0) % 2:
            raise ValueError("box and rescale should be even, as RELION needs")
        if (self.rescale or 0) > self.box:
            raise ValueError("rescale should not exceed box")
        return self


def run(
    micrograph: Micrograph,
    picks: Picks,
    parameters: ExtractParameters,
    described: pd.DataFrame | None = None,
) -> Particles:
    """Cut protein-bright, normalised particles, each with its micrograph's CTF."""
    rows = describe(micrograph, picks, parameters) if described is None else described
    if rows.empty:
        raise InputError(f"{micrograph.name}: none of its {len(picks)} picks has room for the box")
    return Particles(cut(micrograph, rows, parameters), *split_optics(rows), micrograph.name)


def describe(micrograph: Micrograph, picks: Picks, parameters: ExtractParameters) -> pd.DataFrame:
    """A row, with its optics, for each pick that gives a particle. No pixel is read."""
    pixel_size = known_pixel_size(micrograph, parameters.pixel_size)
    box, side = parameters.box, parameters.rescale or parameters.box
    _check_sizes(micrograph, picks, parameters, pixel_size)
    corners, size_xy = box_corners(picks.xy, box), np.array(micrograph.pixels.shape[::-1])
    if parameters.edges == "skip":
        kept = ((corners >= 0) & (corners + box <= size_xy)).all(1)
    else:
        kept = ((picks.xy >= 0) & (picks.xy < size_xy)).all(1)

    rows = picks.labelled()[kept]
    if "rlnAnglePsi" not in rows:
        # The psi that turns a reference whose long axis is along x onto this ellipse.
        rows = rows.assign(rlnAnglePsi=0 - picks.table.axis_angle[kept].fillna(0))
    inherited = {
        label: value for label, value in micrograph.metadata.items() if label not in _NOT_INHERITED
    }
    inherited |= _optics(micrograph, parameters) | image_columns(pixel_size * box / side, side)
    if correction := micrograph.metadata.get(CORRECTION_LABEL):
        inherited |= correction_columns(correction)
    defaults = {"rlnMicrographName": micrograph.name}
    rows = rows.assign(**(defaults | inherited | {"rlnMicrographPixelSize": pixel_size}))
    rows.attrs["left_out"] = len(picks) - len(rows)
    return rows


def cut(micrograph: Micrograph, rows: pd.DataFrame, parameters: ExtractParameters) -> np.ndarray:
    """(rows, side, side) for the rows that `describe` gave."""
    side = parameters.rescale or parameters.box
    xy = rows[["rlnCoordinateX", "rlnCoordinateY"]].to_numpy()
    images = cut_boxes(np.asarray(micrograph.pixels), xy, parameters.box, side)
    width = known_pixel_size(micrograph, parameters.pixel_size) * parameters.box
    share = parameters.diameter / width if parameters.diameter else _BACKGROUND_FROM
    normalise_particles(images, share * side / 2, invert=parameters.polarity == "dark")
    return images


def _check_sizes(
    micrograph: Micrograph, picks: Picks, chosen: ExtractParameters, pixel_size: float
) -> None:
    (height, width), name = micrograph.pixels.shape, micrograph.name
    if chosen.box > min(height, width):
        raise InputError(f"{name}: a box of {chosen.box} pixels does not fit in {width} × {height}")
    particle = chosen.diameter or picks.table.major_axis.dropna().median()
    if particle > chosen.box * pixel_size:
        raise InputError(
            f"{name}: a box of {chosen.box} pixels is {chosen.box * pixel_size:.0f} Å, "
            f"and the particles are {particle:.0f} Å"
        )
    if len(picks) * (chosen.rescale or chosen.box) ** 2 * 4 > LARGEST_STACK_BYTES:
        raise InputError(f"{name}: its {len(picks):,} particles would be over the limit of 4 GiB")
    check_same_binning(micrograph, picks, pixel_size)
    check_picks_belong(micrograph, picks)


def _optics(micrograph: Micrograph, parameters: ExtractParameters) -> dict[str, float]:
    """A CTF is only right with the optics and the pixel size that it was fitted with."""
    known, name = micrograph.metadata, micrograph.name
    optics = parameters.optics_columns(known, name)
    if "rlnDefocusU" in known:
        ctf_of_rows(pd.DataFrame([{**optics, **known}]), name)
        labels = OPTICS_LABELS | {"pixel_size": "rlnMicrographPixelSize"}
        for option_name, label in labels.items():
            given = getattr(parameters, option_name)
            if given is None or label not in known:
                continue
            if not np.isclose(given, float(known[label]), rtol=1e-3):
                raise InputError(
                    f"{name}: its CTF was fitted with a {option_name.replace('_', ' ')} of "
                    f"{float(known[label]):g}, not {given:g}"
                )
    return optics


def _count(rows: pd.DataFrame) -> str:
    left_out = rows.attrs["left_out"]
    if rows.empty:
        return f"none of the {left_out:,} picks has room for the box"
    return f"{len(rows):,} particles" + f"; {left_out:,} more too near the edge" * bool(left_out)


STEP = Step(
    "extract",
    ExtractParameters,
    (MICROGRAPHS, PICKS, CTFS),
    micrograph_outputs.PARTICLE_STACKS,
    run,
    title="Extract",
    doing="Extracting",
    heading="Particles",
    folder="extracted",
    swept_first=("box",),
    describe=describe,
    remark=_count,
    suggests=suggestions.handed_on("pixel_size", "polarity", *OPTICS_LABELS)
    | {"box": suggestions.box, "rescale": suggestions.rescale},
    hands_on=suggestions.same_names("box", "pixel_size", "polarity", *OPTICS_LABELS),
    doc="""
    Returns
    -------
    Particles
        Protein-bright boxes with a background of mean 0 and standard deviation 1. Without `ctf`,
        give `voltage`, `cs` and `amplitude_contrast`.

    Examples
    --------
    >>> (made,) = spem.simulate_micrographs(count=1, size=768, pixel_size=5, snr=0.2)
    >>> particles = spem.extract(made.micrograph, made.truth, made, box=96, rescale=48)
    >>> particles.images.shape[1:], particles.pixel_size
    ((48, 48), 10.0)
    """,
)
