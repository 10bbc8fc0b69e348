"""Make a map from particles that have poses."""

from typing import Annotated, Literal

import numpy as np

from napari_spem.algorithms.reconstruction import data_refinement, direct
from napari_spem.algorithms.reconstruction.algebraic import Algebraic
from napari_spem.algorithms.reconstruction.fourier_samples import FourierSamples
from napari_spem.algorithms.reconstruction.halves import reconstruct_halves
from napari_spem.algorithms.reconstruction.sections import Sections
from napari_spem.algorithms.reconstruction.symmetry import point_group
from napari_spem.algorithms.refinement.mask import particle_mask
from napari_spem.data import Particles, Volume
from napari_spem.kinds import outputs
from napari_spem.results import Reconstruction
from napari_spem.runtime.progress import Progress, part_of, silent
from napari_spem.steps import suggestions
from napari_spem.steps.declaration import MASK, PARTICLES, Step
from napari_spem.steps.parameters import Parameters, PixelSize, Seed, option
from napari_spem.steps.poses import HALF_LABEL, Symmetry, given_poses, open_for_3d, second_half
from napari_spem.steps.postprocess import BFactor, finish_maps, mask_on_grid, sharpen_again
from napari_spem.steps.references import SORZANO

_ALGEBRAIC = "method=art|sirt"
_CHANGES = {"phase-flip": data_refinement.flip_phases, "none": data_refinement.ignore_ctf}


class ReconstructParameters(Parameters):
    method: Annotated[
        Literal["fourier", "wbp", "art", "sirt"],
        option(
            "Method",
            "Direct Fourier inversion, weighted back-projection, block ART or SIRT.",
            basic=True,
        ),
    ] = "fourier"
    symmetry: Symmetry = "C1"
    ctf: Annotated[
        Literal["weighted", "idr", "phase-flip", "none"],
        option(
            "CTF correction",
            "weighted divides by the sum of CTF²; idr is iterative data refinement.",
        ),
    ] = "weighted"
    iterations: Annotated[
        int | None,
        option(
            "Iterations",
            "Passes over the particles; 3 for ART and 10 for SIRT if unset.",
            basic=True,
            when=_ALGEBRAIC,
            ge=1,
            le=1000,
        ),
    ] = None
    relaxation: Annotated[
        float | None,
        option(
            "Relaxation",
            "The share of each correction that is applied; 1.5 over the number of blocks if unset.",
            basic=True,
            when=_ALGEBRAIC,
            gt=0,
            lt=2,
        ),
    ] = None
    blocks: Annotated[
        int,
        option("Blocks", "The map is corrected after each.", when="method=art", ge=2, le=10_000),
    ] = 8
    positive: Annotated[
        bool, option("Positive", "Keep the density from going below zero.", when=_ALGEBRAIC)
    ] = False
    confined: Annotated[
        bool,
        option(
            "Confined", "Keep the density within the mask, or else the diameter.", when=_ALGEBRAIC
        ),
    ] = False
    diameter: Annotated[
        float | None,
        option(
            "Diameter (Å)",
            "Of the ball that confines the density, in Å; the box's if unset.",
            when=_ALGEBRAIC,
            gt=0,
            le=1e5,
        ),
    ] = None
    idr_iterations: Annotated[
        int, option("IDR iterations", "Each remakes the map.", when="ctf=idr", ge=1, le=100)
    ] = 4
    idr_relaxation: Annotated[
        float,
        option("IDR relaxation", "μ, the weight of the measurement.", when="ctf=idr", gt=0, lt=2),
    ] = 1.5
    b_factor: BFactor = None
    pixel_size: PixelSize = None
    seed: Seed = 0


def run(
    particles: Particles,
    parameters: ReconstructParameters,
    mask: Volume | None = None,
    progress: Progress = silent,
) -> Reconstruction:
    """Reconstruct the map and its halves. `mask` takes the place of the automatic one."""
    prepared = open_for_3d(particles, parameters.pixel_size, parameters.diameter)
    source = prepared.source
    own_mask = mask_on_grid(mask, prepared.pixel_size, source.box_px) if mask else None
    poses, second = given_poses(prepared, True), second_half(particles, parameters.seed)
    support = None
    if parameters.confined:
        support = (particle_mask(source, source.box_px) if own_mask is None else own_mask) > 0.5
    maps = reconstruct_halves(
        Sections(source, poses, FourierSamples(source.box_px), _CHANGES.get(parameters.ctf)),
        second,
        point_group(parameters.symmetry),
        _method(parameters, support),
        part_of(progress, 0, 0.95),
    )
    halved = prepared.with_columns(None, **{HALF_LABEL: second + 1})
    return finish_maps(halved, maps, prepared.pixel_size, mask, parameters.b_factor)


def _method(p: ReconstructParameters, support: np.ndarray | None) -> data_refinement.Method:
    method: data_refinement.Method = direct.fourier_inversion
    if p.method == "wbp":
        method = direct.weighted_back_projection
    elif p.method != "fourier":
        blocks, iterations = (p.blocks, 3) if p.method == "art" else (1, 10)
        relaxation = p.relaxation or 1.5 / blocks
        method = Algebraic(
            blocks, p.iterations or iterations, relaxation, p.positive, support, p.seed
        )
    if p.ctf == "idr":
        return data_refinement.DataRefinement(method, p.idr_iterations, p.idr_relaxation)
    return method


STEP = Step(
    "reconstruct",
    ReconstructParameters,
    (PARTICLES, MASK),
    outputs.MAPS,
    run,
    title="Reconstruct",
    doing="Reconstructing",
    heading="Reconstructed map",
    folder="reconstructed",
    swept_first=("method",),
    cheap=("b_factor",),  # not the mask, which may confine the density
    adjust=sharpen_again,
    suggests=suggestions.handed_on("symmetry"),
    hands_on=suggestions.same_names("symmetry"),
    doc=f"""
    Returns
    -------
    Reconstruction
        The map and its halves, their FSC, and the resolution in Å.
    {SORZANO}
    Examples
    --------
    >>> particles = spem.simulate_particles(specimen="asymmetric", count=60, box=24, snr=2)
    >>> truth = spem.simulate_map(specimen="asymmetric")
    >>> bool(spem.compare(spem.reconstruct(particles).filtered, truth).correlation.iloc[0] > 0.9)
    True
    """,
)
