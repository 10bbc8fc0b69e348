"""Running a step at one setting, and picturing and measuring each kind of output."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.spatial import Delaunay

from napari_spem.data import Micrograph, Particles, PickerModel, Picks
from napari_spem.kinds import micrograph_outputs, outputs
from napari_spem.previews.map_views import views_of
from napari_spem.previews.pictures import (
    Picture,
    picture_of_part,
    sheet,
    sheet_of_particles,
    sums_and_sections,
)
from napari_spem.results import SCORE_LABEL, Classes, InitialModel, Reconstruction, SharpenedMap
from napari_spem.steps import compare, score
from napari_spem.steps.computing import compute, compute_each, estimate, spread
from napari_spem.steps.declaration import Step, call
from napari_spem.steps.parameters import Parameters
from napari_spem.steps.stage_cache import StageCache
from napari_spem.sweeps.inputs import Inputs, Outcome, Subject

# The measures by which one setting is better than another, the most telling first, and their signs.
MERITS = {"F1": 1, "Correlation": 1, "Resolution (Å)": -1, "Fit score": 1, "Mean match": 1}
_SHEET_PARTICLES = 25
_NOISY_ABOVE = 0.5  # the share of an image's variance


def try_setting(step: Step, inputs: Inputs, parameters: Parameters) -> Outcome:
    cache = StageCache(inputs.cache)
    run = _on_subjects if step.on_each_micrograph else _on_whole_set
    sample = partial(spread, [it.micrograph for it in inputs.subjects])
    estimating = partial(estimate, step, sample, parameters, **inputs.values)
    estimates = cache.get("estimates", parameters, estimating, step.cheap)
    parameters = parameters.model_copy(update=estimates)
    outcome = _OUTCOMES[step.output](run(step, inputs, parameters, cache), inputs, parameters)
    found = {f"Estimated {name} (Å)": value for name, value in estimates.items()}
    return replace(outcome, measures=outcome.measures | found)


def _on_subjects(
    step: Step, inputs: Inputs, parameters: Parameters, cache: StageCache
) -> list[Any]:
    subjects, context = inputs.subjects, {"parameters": parameters, "cache": cache}
    if in_region := step.in_region:
        return [call(in_region, it.micrograph, region=it.region, **context) for it in subjects]
    own = [
        {**inputs.values, "picks": None if it.picks is None else _in_region(it.picks, it)}
        for it in subjects
    ]
    results = compute_each(step, [it.micrograph for it in subjects], own, parameters, cache=cache)
    return [
        replace(it, pixels=np.asarray(it.pixels)[subject.region])
        if isinstance(it, Micrograph)
        else it
        for it, subject in zip(results, subjects, strict=True)
    ]


def _on_whole_set(step: Step, inputs: Inputs, parameters: Parameters, cache: StageCache) -> Any:
    if not step.adjust:
        return compute(step, inputs.values, parameters, cache=cache)
    fields = step.parameters.model_fields
    plain = parameters.model_copy(
        update={it: fields[it].default for it in step.cheap if it in fields}
    )
    result = cache.get("result", plain, partial(compute, step, inputs.values, plain, cache=cache))
    if parameters == plain:
        return result
    return call(step.adjust, result, **inputs.values, parameters=parameters)


def _of_picks(found: list[Picks], inputs: Inputs, parameters: Any) -> Outcome:
    subjects = inputs.subjects
    picks = [_in_region(*each) for each in zip(found, subjects, strict=True)]
    scores = np.concatenate([it.table.score for it in picks])
    measures = {"Picks": len(scores), "Mean score": _mean(scores)}
    if not hasattr(parameters, "threshold"):  # then only their outlines change
        axes = np.concatenate([it.table.major_axis for it in picks])
        measures = {"Major axis (Å)": _mean(axes)} | measures
    if shares := [it.junk.mask.share for it in found if it.junk]:
        measures["Junk (%)"] = 100 * _mean(shares)
    pairs = [
        (own, _in_region(it.truth, it)) for own, it in zip(picks, subjects, strict=True) if it.truth
    ]
    if pairs := [(own, truth) for own, truth in pairs if len(truth)]:
        measures |= _agreement(pairs, parameters.diameter)
    pictures = [
        inputs.cache.get(("picture", at), partial(_picture, it)) for at, it in enumerate(subjects)
    ]
    return Outcome(pictures, measures, picks, parameters.diameter)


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


def _of_filtered(parts: list[Micrograph], inputs: Inputs, _: object) -> Outcome:
    pictures, left, deviations = [], [], []
    for part, subject in zip(parts, inputs.subjects, strict=True):
        before, after = (
            np.asarray(subject.micrograph.pixels)[subject.region],
            np.asarray(part.pixels),
        )
        left.append(after.var() / (np.nanvar(before, dtype=np.float32) or 1))
        deviations.append(after.std())
        pictures.append(picture_of_part(after, subject.region, smooth=left[-1] > _NOISY_ABOVE))
    return Outcome(
        pictures, {"Variance left": _mean(left), "Standard deviation": _mean(deviations)}
    )


def _of_fits(estimates: list[Any], *_: object) -> Outcome:
    measures = {
        "Fit score": _mean([it.score for it in estimates]),
        "Rings to (Å)": _mean([it.resolution for it in estimates]),
        "Defocus (Å)": _mean([(it.ctf.defocus_u + it.ctf.defocus_v) / 2 for it in estimates]),
    }
    return Outcome([Picture(it.picture(400)) for it in estimates], measures)


def _of_stacks(stacks: list[Particles], *_: object) -> Outcome:
    pictures = [Picture(sheet_of_particles(it, _SHEET_PARTICLES)) for it in stacks]
    return Outcome(pictures, {"Particles": sum(map(len, stacks))})


def _of_model(model: PickerModel, *_: object) -> Outcome:
    measures = {"F1": model.f1_after, "F1 untaught": model.f1_before}
    return Outcome([Picture(sheet(model.templates.bank.images))], measures)


def _of_classes(classes: Classes, *_: object) -> Outcome:
    counts, resolutions = classes.table.spemParticleCount, classes.table.rlnEstimatedResolution
    typical = np.repeat(resolutions.fillna(np.inf).to_numpy(), counts)
    images = np.asarray(classes.averages.pixels)[np.argsort(-counts.to_numpy(), kind="stable")]
    measures = {
        "Resolution (Å)": float(np.median(typical)),
        "Classes used": int((counts > 0).sum()),
    }
    return Outcome([Picture(sheet(images))], measures)


def _of_poses(particles: Particles, _: Inputs, parameters: Any) -> Outcome:
    views = views_of(particles, parameters.symmetry)
    return Outcome([Picture(views / views.max())], _mean_match(particles))


def _of_first_map(model: InitialModel, *_: object) -> Outcome:
    picture = Picture(sums_and_sections(np.asarray(model.filtered.pixels)))
    return Outcome([picture], _mean_match(model.particles))


def _of_map(result: SharpenedMap, inputs: Inputs, _: object) -> Outcome:
    measures = {"Resolution (Å)": result.resolution or np.nan}
    if inputs.truth:
        judged = result.map if isinstance(result, Reconstruction) else result.filtered
        merit = compare.run([judged], inputs.truth, compare.CompareParameters()).iloc[0]
        measures |= merit.rename(compare.HEADINGS).to_dict()
    return Outcome([Picture(sums_and_sections(np.asarray(result.filtered.pixels)))], measures)


def _mean_match(particles: Particles) -> dict[str, float]:
    return {"Mean match": _mean(particles.table[SCORE_LABEL])}


def _mean(values: Any) -> float:
    return float(np.mean(values)) if len(values) else np.nan


MAP_OUTPUTS = (outputs.MAPS, outputs.REFINED_MAPS, outputs.SHARPENED_MAP)
_OUTCOMES: dict[object, Callable[[Any, Inputs, Any], Outcome]] = {
    micrograph_outputs.DENOISED_IMAGES: _of_filtered,
    micrograph_outputs.CORRECTED_MICROGRAPHS: _of_filtered,
    micrograph_outputs.CTF_FITS: _of_fits,
    micrograph_outputs.PICKS_FILES: _of_picks,
    micrograph_outputs.PARTICLE_STACKS: _of_stacks,
    outputs.MODEL: _of_model,
    outputs.CLASSES: _of_classes,
    outputs.POSES: _of_poses,
    outputs.FIRST_MAP: _of_first_map,
    **dict.fromkeys(MAP_OUTPUTS, _of_map),
}
