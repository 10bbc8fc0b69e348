"""Align particles to one average, or sort them into classes of one view each."""

from collections.abc import Callable
from typing import Annotated, Literal

from napari_spem.algorithms.alignment.classification import Classifier, Iteration, State
from napari_spem.algorithms.progress import Progress, part_of, silent
from napari_spem.data import Particles
from napari_spem.steps.parameters import option
from napari_spem.steps.stacks import MOST_CLASSES, Classes, Posed, StackParameters


class Align2dParameters(StackParameters):
    method: Annotated[
        Literal["likelihood", "correlation"],
        option(
            "Method", "likelihood weighs every pose; correlation takes only the best.", basic=True
        ),
    ] = "likelihood"


class Classify2dParameters(StackParameters):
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


class Run2d:
    """One alignment or classification, whose result so far can be had at any time."""

    def __init__(
        self, particles: Particles, parameters: Align2dParameters | Classify2dParameters
    ) -> None:
        self.class_count = getattr(parameters, "classes", 1)
        self.posed = posed = Posed(particles, parameters, self.class_count)
        likelihood = getattr(parameters, "method", "likelihood") == "likelihood"
        self._classifier = Classifier(
            posed.source, self.class_count, posed.origin_px, likelihood, parameters.seed
        )
        self.state: State = self._classifier.first_state()

    def finish(
        self, progress: Progress = silent, watch: Callable[[Iteration], None] | None = None
    ) -> Classes:
        """Carry on from `state`. `watch` sees each iteration."""
        share = 0.0

        def report(*_: float) -> None:
            progress(0.9 * share, 1)

        for iteration in self._classifier.iterate(self.state, report):
            self.state, share = iteration.state, iteration.share_done
            if watch:
                watch(iteration)
        return self.result(part_of(progress, 0.9, 1))

    def result(self, progress: Progress = silent) -> Classes:
        """A particle that has not been reached yet is in class 0."""
        state = self.state
        return self.posed.classes(
            state.labels, self.class_count, (state.psi_deg, state.origin_px), progress
        )
