"""The steps on micrographs, as a sweep runs them."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.spatial import Delaunay

from napari_spem.data import Picks
from napari_spem.io.images import read_stack
from napari_spem.previews.pictures import Picture, picture_of_part, sheet
from napari_spem.steps import correct, ctf, denoise, extract, pick, score, segment
from napari_spem.sweeps.trial import Inputs, Outcome, Subject, Trial

# The options that each shared stage depends on.
_PREPARING = ("diameter", "pixel_size", "polarity", "method")
_LEARNING = (*_PREPARING, "templates", "shape", "seed")
_PICKING = (*_LEARNING, "closed_rim", "variant", "divergence")
_SURVEYING = ("method", "wavelet", "pixel_size")
_SHEET_PARTICLES = 25


def _pick(inputs: Inputs, p: pick.PickParameters) -> Outcome:
    subjects = list(enumerate(inputs.subjects))
    prepared = [
        inputs.stage(("prepare", at), p, _PREPARING, partial(pick.prepare, each.micrograph, p))
        for at, each in subjects
    ]

    def learn() -> pick.Picker:
        return pick.learn(prepared, p, read_stack(p.templates) if p.templates else None)

    learnt = inputs.stage("learn", p, _LEARNING, learn)
    picker = replace(learnt, parameters=p.model_copy(update={"threshold": None}))
    results = [
        inputs.stage(("pick", at), p, _PICKING, partial(picker.run, prepared[at]))
        for at, _ in subjects
    ]
    picks = [
        it.picks if p.threshold is None else it.candidates.above(p.threshold) for it in results
    ]
    return _of_picks(inputs, picks, p.diameter)


def _segment(inputs: Inputs, p: segment.SegmentParameters) -> Outcome:
    picks = [
        segment.run(it.micrograph, it.picks, p) for it in inputs.subjects if it.picks is not None
    ]
    outcome = _of_picks(inputs, picks, p.diameter)
    axes = np.concatenate([it.table.major_axis for it in outcome.picks])
    return replace(outcome, measures={"Major axis (Å)": _mean(axes)} | outcome.measures)


def _of_picks(inputs: Inputs, picks: list[Picks], diameter: float) -> Outcome:
    subjects = inputs.subjects
    picks = [_in_region(*each) for each in zip(picks, subjects, strict=True)]
    scores = np.concatenate([it.table.score for it in picks])
    measures = {"Picks": len(scores), "Mean score": _mean(scores)}
    pairs = [
        (found, _in_region(it.truth, it))
        for found, it in zip(picks, subjects, strict=True)
        if it.truth
    ]
    pairs = [(found, truth) for found, truth in pairs if len(truth)]
    if pairs:
        measures |= _agreement(pairs, diameter)
    pictures = [
        inputs.stages.get(("picture", at), partial(_picture, it)) for at, it in enumerate(subjects)
    ]
    return Outcome(pictures, measures, picks)


def _agreement(found_and_true: list[tuple[Picks, Picks]], diameter: float) -> dict[str, float]:
    # By the truth's own size where it has one, so that a wider diameter gains no leeway.
    axes = np.concatenate([truth.table.major_axis.dropna() for _, truth in found_and_true])
    size = float(np.median(axes)) if len(axes) else diameter
    scoring = score.ScoreParameters(diameter=size)
    judged = [
        (among(found, truth.xy, scoring.tolerance * size / (found.pixel_size or 1)), truth)
        for found, truth in found_and_true
    ]
    agreement = score.run(judged, scoring).loc["all"]
    return {"F1": agreement.f1, "Centre error (Å)": agreement.centre_error}


def _in_region(picks: Picks, subject: Subject) -> Picks:
    rows, columns = subject.region
    low, high = [columns.start, rows.start], [columns.stop or np.inf, rows.stop or np.inf]
    return replace(picks, table=picks.table[((picks.xy >= low) & (picks.xy < high)).all(1)])


def among(picks: Picks, points_xy: np.ndarray, margin_px: float) -> Picks:
    """Those within the points' convex hull, widened. Beyond it no one has looked."""
    turns = np.arange(8) * np.pi / 4
    ring = margin_px * np.c_[np.cos(turns), np.sin(turns)]
    hull = Delaunay((points_xy[:, None] + ring).reshape(-1, 2))
    return replace(picks, table=picks.table[hull.find_simplex(picks.xy) >= 0])


def _picture(subject: Subject) -> Picture:
    return picture_of_part(np.asarray(subject.micrograph.pixels)[subject.region], subject.region)


def _denoise(inputs: Inputs, p: denoise.DenoiseParameters) -> Outcome:
    pictures, left = [], []
    for at, subject in enumerate(inputs.subjects):
        image = subject.micrograph
        survey = inputs.stage(("survey", at), p, _SURVEYING, partial(denoise.survey_of, image, p))
        part = np.asarray(image.pixels)[subject.region]
        result = denoise.denoiser_for(image, survey, p).apply(part[None])[0]
        pictures.append(picture_of_part(result, subject.region, smooth=False))
        left.append(result.var() / (np.nanvar(part, dtype=np.float32) or 1))
    return Outcome(pictures, {"Variance left": _mean(left)})


def _ctf(inputs: Inputs, p: ctf.CtfParameters) -> Outcome:
    estimates = []
    for at, subject in enumerate(inputs.subjects):
        measure = partial(ctf.spectrum_of, subject.micrograph, p)
        spectrum = inputs.stage(("spectrum", at), p, ("pixel_size", "spectrum"), measure)
        estimates.append(ctf.run(subject.micrograph, p, spectrum))
    measures = {
        "Fit score": _mean([it.score for it in estimates]),
        "Rings to (Å)": _mean([it.resolution for it in estimates]),
        "Defocus (Å)": _mean([(it.ctf.defocus_u + it.ctf.defocus_v) / 2 for it in estimates]),
    }
    return Outcome([Picture(it.picture(400)) for it in estimates], measures)


def _correct(inputs: Inputs, p: correct.CorrectParameters) -> Outcome:
    images = [correct.correct_micrograph(it.micrograph, p) for it in inputs.subjects]
    parts = [
        replace(it, micrograph=image) for it, image in zip(inputs.subjects, images, strict=True)
    ]
    spread = _mean([np.std(np.asarray(it.pixels)) for it in images])
    return Outcome(list(map(_picture, parts)), {"Standard deviation": spread})


def _extract(inputs: Inputs, p: extract.ExtractParameters) -> Outcome:
    stacks = [
        extract.run(it.micrograph, _in_region(it.picks, it), p)
        for it in inputs.subjects
        if it.picks is not None
    ]
    sheets = [sheet(np.asarray(it.images[:_SHEET_PARTICLES])) for it in stacks]
    return Outcome([picture_of_part(it) for it in sheets], {"Particles": sum(map(len, stacks))})


def _mean(values: Any) -> float:
    return float(np.mean(values)) if len(values) else np.nan


TRIALS = {
    "pick": Trial(pick.PickParameters, _pick, "micrographs", ["threshold", "closed_rim"]),
    "segment": Trial(segment.SegmentParameters, _segment, "picks"),
    "denoise": Trial(denoise.DenoiseParameters, _denoise, "micrographs"),
    "ctf": Trial(ctf.CtfParameters, _ctf, "micrographs"),
    "correct": Trial(correct.CorrectParameters, _correct, "micrographs"),
    "extract": Trial(extract.ExtractParameters, _extract, "picks"),
}
