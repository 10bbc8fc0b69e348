"""Outline particles that were picked elsewhere or by hand."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from napari_spem.algorithms.picking.ellipses import SIDE_VIEW_RATIO, Ellipses
from napari_spem.algorithms.picking.outline import outline_particles
from napari_spem.algorithms.picking.working_image import WorkingImage, make_working_image
from napari_spem.data import ELLIPSE_COLUMNS, Micrograph, Picks
from napari_spem.errors import InputError
from napari_spem.kinds import inputs, micrograph_outputs
from napari_spem.steps import suggestions
from napari_spem.steps.declaration import MICROGRAPHS, PICKS, Step
from napari_spem.steps.parameters import (
    Diameter,
    Parameters,
    PixelSize,
    Polarity,
    Seed,
    known_pixel_size,
)
from napari_spem.steps.place import check_picks_belong
from napari_spem.steps.references import CARRASCO

SMALLEST_DIAMETER_PX = 8
FEWEST_DIAMETERS_ACROSS = 2
MOST_DIAMETERS_ACROSS = 150  # as the side of a square of the same area
_WORKING_DIAMETER_PX = 40


class SegmentParameters(Parameters):
    diameter: Diameter
    pixel_size: PixelSize = None
    polarity: Polarity = "dark"
    seed: Seed = 0


@dataclass(frozen=True)
class Prepared:
    """A micrograph at the scale that an algorithm works on."""

    image: WorkingImage
    pixel_size: float  # of the micrograph
    shape: tuple[int, int]  # the same

    def ellipse_columns(self, ellipses: Ellipses) -> dict[str, np.ndarray]:
        major, minor = ellipses.axes_px.T * self.image.scale * self.pixel_size
        return ellipse_columns(major, minor, ellipses.angle_deg)


def ellipse_columns(
    major: np.ndarray, minor: np.ndarray, angle_deg: np.ndarray
) -> dict[str, np.ndarray]:
    """The columns of `Picks` for axes in Å."""
    view = np.where(major > SIDE_VIEW_RATIO * minor, "side", "top").astype(object)
    return {"major_axis": major, "minor_axis": minor, "axis_angle": angle_deg, "view": view}


def prepare(
    micrograph: Micrograph,
    parameters: SegmentParameters,
    working_diameter_px: float = _WORKING_DIAMETER_PX,
) -> Prepared:
    """Check that such a particle fits the micrograph, then shrink it."""
    pixel_size = known_pixel_size(micrograph, parameters.pixel_size)
    diameter_px = parameters.diameter / pixel_size
    height, width = micrograph.pixels.shape
    least = max(SMALLEST_DIAMETER_PX, np.sqrt(height * width) / MOST_DIAMETERS_ACROSS)
    most = min(height, width) / FEWEST_DIAMETERS_ACROSS
    if not least <= diameter_px <= most:
        takes = f"{least * pixel_size:.0f} to {most * pixel_size:.0f} Å" if least < most else "none"
        raise InputError(
            f"{micrograph.name}: a diameter of {parameters.diameter:g} Å does not fit {width} × "
            f"{height} pixels of {pixel_size:g} Å, which take {takes}"
        )
    pixels, dark = np.asarray(micrograph.pixels), parameters.polarity == "dark"
    image = make_working_image(pixels, diameter_px, working_diameter_px, dark)
    return Prepared(image, pixel_size, (height, width))


def run(micrograph: Micrograph, picks: Picks, parameters: SegmentParameters) -> Picks:
    """The same picks at the same places, each with its ellipse and view."""
    check_picks_belong(micrograph, picks)
    return outline(prepare(micrograph, parameters), picks)


def parameters_like(micrograph: Micrograph, picks: Picks) -> SegmentParameters | None:
    """The diameter and polarity that gave these picks their ellipses, or None if they have none."""
    table = picks.table.dropna(subset=ELLIPSE_COLUMNS)
    if table.empty or picks.pixel_size is None:
        return None
    chosen = SegmentParameters.checked(
        diameter=table.major_axis.median(), pixel_size=picks.pixel_size
    )
    image = prepare(micrograph, chosen).image
    ellipses = Ellipses(
        image.from_micrograph(table[["x", "y"]].to_numpy()),
        table[["major_axis", "minor_axis"]].to_numpy() / picks.pixel_size / image.scale,
        table.axis_angle.to_numpy(),
    )
    inside, outside = (
        ndimage.map_coordinates(image.pixels, ellipses.points(32, size).T[::-1], order=1).mean()
        for size in (0.85, 1.15)
    )
    return chosen.model_copy(update={"polarity": "dark" if inside >= outside else "bright"})


def outline(prepared: Prepared, picks: Picks) -> Picks:
    """`run` on a prepared micrograph. A pick with no score gets its edge strength, from 0 to 1."""
    outlines = outline_particles(prepared.image, prepared.image.from_micrograph(picks.xy))
    score = np.where(picks.table.score.isna(), outlines.edge_strength, picks.table.score)
    table = picks.table.assign(score=score, **prepared.ellipse_columns(outlines.ellipses))
    return Picks.from_columns(table, prepared.pixel_size)


STEP = Step(
    "segment",
    SegmentParameters,
    (replace(MICROGRAPHS, also=(inputs.DENOISED,)), PICKS),
    micrograph_outputs.PICKS_FILES,
    run,
    title="Outline",
    doing="Outlining",
    heading="Outlines",
    folder="outlined",
    swept_first=("diameter",),
    reads_whole_row=False,
    suggests=suggestions.handed_on("diameter", "pixel_size", "polarity"),
    hands_on=suggestions.same_names("diameter", "pixel_size", "polarity"),
    doc=f"""
    Returns
    -------
    Picks
        The same picks at the same places, each with its ellipse in Å and its view.
    {CARRASCO}
    Examples
    --------
    >>> (made,) = spem.simulate_micrographs(count=1, size=768, pixel_size=5, snr=0.2)
    >>> outlined = spem.segment(made.micrograph, made.truth.xy, diameter=350)
    >>> bool(300 < outlined.table.major_axis.median() < 450)
    True
    """,
)
