"""Teach the picker from picks."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from napari_spem.algorithms.picking import teaching
from napari_spem.algorithms.picking.templates.patches import DIAMETER_PX, away_from_edge
from napari_spem.data import ORIGIN_LABELS, BinnedMask, Micrograph, PickerModel, Picks
from napari_spem.errors import InputError
from napari_spem.kinds import inputs, outputs
from napari_spem.runtime.progress import Progress, part_of, silent
from napari_spem.steps import segment, suggestions
from napari_spem.steps.declaration import MICROGRAPHS, PICKS, Step
from napari_spem.steps.edits import CLEARANCE, clear_of, marked
from napari_spem.steps.lessons import gather_lessons
from napari_spem.steps.place import check_picks_belong, check_same_binning
from napari_spem.steps.segment import SegmentParameters
from napari_spem.tables import numbers

_PREPARING_SHARE = 0.2  # of the progress bar
_EXTRACTED_FROM = 0.75  # diameters from the edge, nearer than which a usual box has no room


def run(
    micrographs: Sequence[Micrograph],
    picks: Sequence[Picks],
    parameters: SegmentParameters,
    progress: Progress = silent,
    regions: Sequence[BinnedMask | None] = (),
) -> PickerModel:
    """Learn from every particle of each micrograph, or of its region.

    Rows marked `deleted` are examples of what is no particle.
    """
    if len(micrographs) != len(picks) or not micrographs:
        raise InputError(f"give picks for each micrograph, not {len(picks)} for {len(micrographs)}")
    given = [*zip(micrographs, picks, regions or [None] * len(picks), strict=True)]
    lessons: list[teaching.Lesson] = []
    for micrograph, own, region in given[: teaching.MOST_LESSONS]:
        progress(_PREPARING_SHARE * len(lessons), len(given))
        lessons.append(_lesson(micrograph, own, region, parameters))
    taught = teaching.teach(lessons, parameters.seed, part_of(progress, _PREPARING_SHARE, 1))
    return PickerModel(
        taught.model,
        parameters.diameter,
        float(taught.f1_before),
        float(taught.f1_after),
        bool(taught.helps),
        sum(len(lesson.xy) for lesson in lessons),
        len(lessons),
        taught.kept_share,
    )


def _lesson(
    micrograph: Micrograph, picks: Picks, region: BinnedMask | None, parameters: SegmentParameters
) -> teaching.Lesson:
    check_picks_belong(micrograph, picks)
    prepared = segment.prepare(micrograph, parameters, DIAMETER_PX)
    image, deleted = prepared.image, marked(picks.table, "deleted")
    check_same_binning(micrograph, picks, prepared.pixel_size)
    # An aligned particle sits at its box's centre less its origin.
    kept = picks.table[~deleted]
    origins = np.stack([numbers(kept, it, micrograph.name, default=0) for it in ORIGIN_LABELS], 1)
    xy = picks.xy[~deleted] - origins / prepared.pixel_size
    # A pick that was only nudged leaves a deleted one behind, on the same particle.
    clearance_px = CLEARANCE * parameters.diameter / prepared.pixel_size
    unwanted = clear_of(replace(picks, table=picks.table[deleted]), xy, clearance_px)

    shape, inside = image.pixels.shape, None
    grid_xy = np.indices(shape)[::-1].reshape(2, -1).T
    if region:
        inside = region.covers(image.to_micrograph(grid_xy)).reshape(shape)
    elif "rlnClassNumber" in kept or ORIGIN_LABELS[0] in kept:  # extracted particles
        inside = away_from_edge(grid_xy, shape, _EXTRACTED_FROM).reshape(shape)
    wanted_xy, unwanted_xy = (
        _within(image.from_micrograph(it), inside, shape) for it in (xy, unwanted.xy)
    )
    return teaching.Lesson(image, wanted_xy, inside, unwanted_xy)


def _within(xy: np.ndarray, inside: np.ndarray | None, shape: tuple[int, ...]) -> np.ndarray:
    """Those of (n, 2) working pixels that lie on the image, and in its region."""
    xy = xy[((xy >= -0.5) & (xy < np.subtract(shape[::-1], 0.5))).all(1)]
    return xy if inside is None else xy[BinnedMask(inside, 1).covers(xy)]


STEP = Step(
    "train",
    SegmentParameters,
    (
        replace(MICROGRAPHS, also=(inputs.DENOISED,), argument="micrographs"),
        replace(
            PICKS, help="Every particle of some of them: a folder of picks, or kept particles."
        ),
    ),
    outputs.MODEL,
    run,
    title="Teach",
    doing="Learning",
    heading="Taught picker",
    folder="taught",
    swept_first=("diameter",),
    gather=gather_lessons,
    suggests=suggestions.handed_on("diameter", "pixel_size", "polarity"),
    hands_on=suggestions.same_names("diameter", "pixel_size", "polarity"),
    doc="""
    Returns
    -------
    PickerModel
        What `pick` takes as `model`. Its `summary` says whether the lesson `helps`. For a list of
        micrographs give a list of picks; for their paths, a folder or a particles file will do.

    Examples
    --------
    >>> first, second = spem.simulate_micrographs(count=2, size=1024, pixel_size=5, snr=0.2)
    >>> model = spem.train(first.micrograph, first.truth, diameter=350)
    >>> picks = spem.pick(second.micrograph, model=model)
    >>> bool(spem.score(picks, second.truth, diameter=350).f1["all"] > 0.9)
    True
    """,
)
