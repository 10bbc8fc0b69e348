"""Align particles to one average, or sort them into classes of one view each."""

from typing import Annotated, Literal

from napari_spem.algorithms.alignment.classification import Classifier
from napari_spem.data import Particles
from napari_spem.runtime.progress import Progress, silent
from napari_spem.steps.classes import MOST_CLASSES, Classes, make_classes, to_classify
from napari_spem.steps.iterating import IterativeRun
from napari_spem.steps.parameters import option
from napari_spem.steps.stacks import AligningParameters


class Align2dParameters(AligningParameters):
    method: Annotated[
        Literal["likelihood", "correlation"],
        option(
            "Method", "likelihood weighs every pose; correlation takes only the best.", basic=True
        ),
    ] = "likelihood"


class Classify2dParameters(AligningParameters):
    classes: Annotated[
        int,
        option(
            "Classes",
            "How many; about one to a hundred particles.",
            basic=True,
            ge=1,
            le=MOST_CLASSES,
        ),
    ]


class Classification2d(IterativeRun[Classes]):
    """One alignment or classification, whose result so far can be had at any time."""

    def __init__(
        self, particles: Particles, parameters: Align2dParameters | Classify2dParameters
    ) -> None:
        self.class_count = getattr(parameters, "classes", 1)
        self.prepared = prepared = to_classify(
            particles, parameters, self.class_count, parameters.gpu
        )
        likelihood = getattr(parameters, "method", "likelihood") == "likelihood"
        super().__init__(
            Classifier(
                prepared.source, self.class_count, prepared.origin_px, likelihood, parameters.seed
            )
        )

    def result(self, progress: Progress = silent) -> Classes:
        """A particle that has not been reached yet is in class 0."""
        state = self.state
        return make_classes(
            self.prepared,
            state.labels,
            self.class_count,
            (state.psi_deg, state.origin_px),
            progress,
        )
