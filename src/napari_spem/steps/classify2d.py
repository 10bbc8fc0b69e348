"""Sort particles into classes of one view each."""

from typing import Annotated

from napari_spem.algorithms.alignment.classification import Classifier
from napari_spem.data import Particles
from napari_spem.kinds import outputs
from napari_spem.results import Classes
from napari_spem.runtime.progress import Progress, silent
from napari_spem.steps import suggestions
from napari_spem.steps.classes import MOST_CLASSES, make_classes, to_classify
from napari_spem.steps.declaration import PARTICLES, Step
from napari_spem.steps.iterating import IterativeRun
from napari_spem.steps.parameters import option
from napari_spem.steps.references import SORZANO
from napari_spem.steps.stacks import AligningParameters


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
        self,
        particles: Particles,
        parameters: AligningParameters,
        class_count: int,
        likelihood: bool = True,
    ) -> None:
        self.class_count = class_count
        self.prepared = prepared = to_classify(particles, parameters, class_count, parameters.gpu)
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


def start(particles: Particles, parameters: Classify2dParameters) -> Classification2d:
    return Classification2d(particles, parameters, parameters.classes)


STEP = Step(
    "classify2d",
    Classify2dParameters,
    (PARTICLES,),
    outputs.CLASSES,
    start,
    title="Classify",
    doing="Classifying",
    heading="Class averages",
    folder="classes",
    swept_first=("classes",),
    suggests={"diameter": suggestions.mask_diameter, "classes": suggestions.class_count},
    hands_on={"diameter": "mask_diameter"},
    doc=f"""
    Returns
    -------
    Classes
        The particles with their classes, psi and origins, and each class's average.
    {SORZANO}
    Examples
    --------
    >>> particles = spem.simulate_particles(count=40, box=32, snr=1)
    >>> spem.classify2d(particles, classes=2, diameter=460).averages.pixels.shape
    (2, 32, 32)
    """,
)
