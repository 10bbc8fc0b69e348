"""The steps on particles, as a sweep runs them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from napari_spem.algorithms.maps.display import view_counts
from napari_spem.algorithms.reconstruction.symmetry import point_group
from napari_spem.data import Volume
from napari_spem.previews.pictures import Picture, sheet, sums_and_sections
from napari_spem.steps import cluster, compare, reconstruct
from napari_spem.steps.assign import AssignParameters, PoseAssignment
from napari_spem.steps.classes import Classes
from napari_spem.steps.classify2d import Align2dParameters, Classification2d, Classify2dParameters
from napari_spem.steps.maps import Reconstruction, resharpened
from napari_spem.steps.refine import (
    InitialModelParameters,
    InitialModelSearch,
    Refinement,
    RefineParameters,
)
from napari_spem.sweeps.trial import Inputs, Outcome, Trial


def _classify(inputs: Any, p: Align2dParameters | Classify2dParameters) -> Outcome:
    return _of_classes(Classification2d(inputs.particles, p).finish())


def _cluster(inputs: Any, p: cluster.ClusterParameters) -> Outcome:
    fields = ("diameter", "pixel_size", "components")
    analysis = inputs.stage("analyse", p, fields, lambda: cluster.analyse(inputs.particles, p))
    return _of_classes(cluster.run(inputs.particles, p, analysis=analysis).classes())


def _of_classes(classes: Classes) -> Outcome:
    counts, resolutions = classes.table.spemParticleCount, classes.table.rlnEstimatedResolution
    typical = np.repeat(resolutions.fillna(np.inf).to_numpy(), counts)
    images = np.asarray(classes.averages.pixels)[np.argsort(-counts.to_numpy(), kind="stable")]
    measures = {
        "Resolution (Å)": float(np.median(typical)),
        "Classes used": int((counts > 0).sum()),
    }
    return Outcome([Picture(sheet(images))], measures)


def _assign(inputs: Any, p: AssignParameters) -> Outcome:
    run = PoseAssignment(inputs.particles, p, inputs.reference)
    run.finish()
    views = view_counts(run.state.matrices, point_group(p.symmetry))
    return Outcome([Picture(views / views.max())], {"Mean match": float(run.state.scores.mean())})


def _initial_model(inputs: Any, p: InitialModelParameters) -> Outcome:
    run = InitialModelSearch(inputs.particles, p)
    model = run.finish()
    return Outcome([_picture(model.filtered)], {"Mean match": float(run.state.scores.mean())})


def _reconstruct(inputs: Any, p: reconstruct.ReconstructParameters) -> Outcome:
    return _of_map(inputs, p, lambda plain: reconstruct.run(inputs.particles, plain))


def _refine(inputs: Any, p: RefineParameters) -> Outcome:
    return _of_map(
        inputs, p, lambda plain: Refinement(inputs.particles, plain, inputs.reference).finish()
    )


def _of_map(inputs: Inputs, p: Any, make: Callable[[Any], Reconstruction]) -> Outcome:
    """The map is made once for all the settings that differ only in sharpening."""
    plain = p.model_copy(update={"b_factor": None})
    result: Reconstruction = inputs.stages.get(plain, lambda: make(plain))
    filtered = result.filtered if p.b_factor is None else resharpened(result, p.b_factor)
    measures = {"Resolution (Å)": result.resolution or np.nan}
    if inputs.truth:
        merit = compare.run([result.map], inputs.truth, compare.CompareParameters()).iloc[0]
        measures |= merit.rename(compare.HEADINGS).to_dict()
    return Outcome([_picture(filtered)], measures)


def _picture(volume: Volume) -> Picture:
    return Picture(sums_and_sections(np.asarray(volume.pixels)))


TRIALS = {
    "align2d": Trial(Align2dParameters, _classify, "particles"),
    "classify2d": Trial(Classify2dParameters, _classify, "particles"),
    "cluster": Trial(cluster.ClusterParameters, _cluster, "particles"),
    "initial-model": Trial(InitialModelParameters, _initial_model, "particles"),
    "refine": Trial(RefineParameters, _refine, "reference", ["b_factor"]),
    "assign": Trial(AssignParameters, _assign, "reference"),
    "reconstruct": Trial(
        reconstruct.ReconstructParameters, _reconstruct, "particles", ["b_factor"]
    ),
}
