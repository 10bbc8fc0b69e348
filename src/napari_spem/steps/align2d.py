"""Align particles of one view to their average."""

from typing import Annotated, Literal

from napari_spem.data import Particles
from napari_spem.kinds import outputs
from napari_spem.steps import suggestions
from napari_spem.steps.classify2d import Classification2d
from napari_spem.steps.declaration import PARTICLES, Step
from napari_spem.steps.parameters import option
from napari_spem.steps.references import SORZANO
from napari_spem.steps.stacks import AligningParameters


class Align2dParameters(AligningParameters):
    method: Annotated[
        Literal["likelihood", "correlation"],
        option(
            "Method", "likelihood weighs every pose; correlation takes only the best.", basic=True
        ),
    ] = "likelihood"


def start(particles: Particles, parameters: Align2dParameters) -> Classification2d:
    return Classification2d(particles, parameters, 1, parameters.method == "likelihood")


STEP = Step(
    "align2d",
    Align2dParameters,
    (PARTICLES,),
    outputs.CLASSES,
    start,
    title="Align",
    doing="Aligning",
    heading="Aligned average",
    folder="aligned",
    swept_first=("method",),
    suggests={"diameter": suggestions.mask_diameter},
    hands_on={"diameter": "mask_diameter"},
    doc=f"""
    Returns
    -------
    Classes
        One class: the particles with their psi and origins, and their average.
    {SORZANO}
    Examples
    --------
    >>> particles = spem.simulate_particles(count=40, box=32, snr=1)
    >>> spem.align2d(particles, diameter=460).table.spemParticleCount.tolist()
    [40]
    """,
)
