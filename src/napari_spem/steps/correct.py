"""Correct micrographs or particles for their CTF, once."""

from dataclasses import replace
from typing import Annotated, Any

import numpy as np
import pandas as pd

from napari_spem.algorithms.ctf.correction import Correction, correct_ctf
from napari_spem.algorithms.ctf.model import Ctf
from napari_spem.algorithms.resampling import without_bad_pixels
from napari_spem.data import Micrograph, Particles
from napari_spem.errors import InputError
from napari_spem.kinds import micrograph_outputs, outputs
from napari_spem.lazy_arrays import DerivedImages
from napari_spem.steps.declaration import CTFS, MICROGRAPHS, PARTICLES, Step
from napari_spem.steps.optics import correction_columns, correction_of, ctf_of_rows
from napari_spem.steps.parameters import (
    Parameters,
    PixelSize,
    Seed,
    known_pixel_size,
    known_pixel_sizes,
    option,
)
from napari_spem.steps.references import SORZANO


class CorrectParameters(Parameters):
    method: Annotated[
        Correction,
        option(
            "Method",
            "phase-flip restores the signs; wiener also evens out the amplitudes.",
            basic=True,
        ),
    ] = "phase-flip"
    snr: Annotated[
        float,
        option(
            "SNR",
            "Signal over noise power for the Wiener filter; more restores more, with more noise.",
            basic=True,
            when="method=wiener",
            gt=0,
            le=1e6,
        ),
    ] = 5.0
    pixel_size: PixelSize = None
    seed: Seed = 0


def correct_micrograph(micrograph: Micrograph, parameters: CorrectParameters) -> Micrograph:
    """By the CTF in its metadata."""
    ctf = _uncorrected_ctf(pd.DataFrame([micrograph.metadata]), micrograph.name)
    pixel_size = known_pixel_size(micrograph, parameters.pixel_size)
    pixels = without_bad_pixels(np.asarray(micrograph.pixels))[None]
    corrected = correct_ctf(pixels, ctf, pixel_size, parameters.method, parameters.snr)[0]
    image = replace(micrograph, pixels=corrected, pixel_size=pixel_size)
    return image.with_metadata(correction_columns(parameters.method))


def correct_particles(particles: Particles, parameters: CorrectParameters) -> Particles:
    """Each by its own CTF and pixel size. Images are corrected as they are read."""
    particles = particles.with_pixel_size(parameters.pixel_size)
    rows = particles.rows
    ctf = _uncorrected_ctf(rows, particles.name)
    pixel_sizes = known_pixel_sizes(rows, particles.name)[:, None, None]

    def correct(images: np.ndarray, indices: Any) -> np.ndarray:
        own = ctf.select(indices)
        return correct_ctf(images, own, pixel_sizes[indices], parameters.method, parameters.snr)

    optics = particles.optics.assign(**correction_columns(parameters.method))
    return replace(particles, images=DerivedImages(particles.images, correct), optics=optics)


def _uncorrected_ctf(rows: pd.DataFrame, source: str) -> Ctf:
    if done := correction_of(rows, source):
        raise InputError(f"{source}: is already CTF-corrected ({done})")
    return ctf_of_rows(rows, source)


def describe(micrograph: Micrograph, parameters: CorrectParameters) -> dict[str, Any]:
    """The columns that correction changes in a micrograph's row."""
    pixel_size = known_pixel_size(micrograph, parameters.pixel_size)
    return {"rlnMicrographPixelSize": pixel_size, **correction_columns(parameters.method)}


_OF_PARTICLES = Step(
    "correct",
    CorrectParameters,
    (PARTICLES,),
    outputs.STACK,
    correct_particles,
    title="Correct",
    doing="Correcting",
    heading="Corrected for the CTF",
    folder="corrected",
)
STEP = replace(
    _OF_PARTICLES,
    inputs=(
        replace(
            MICROGRAPHS,
            help="A micrographs or particles STAR file that has CTFs; or micrographs, with --ctf.",
            argument="image",
        ),
        CTFS,
    ),
    output=micrograph_outputs.CORRECTED_MICROGRAPHS,
    function=correct_micrograph,
    describe=describe,
    for_particles=_OF_PARTICLES,
    swept_first=("method",),
    doc=f"""
    Returns
    -------
    Micrograph | Particles
        A micrograph corrected by `ctf`, or particles, each by the CTF in its row.
    {SORZANO}
    Examples
    --------
    >>> flipped = spem.correct_ctf(spem.simulate_particles(count=10))
    >>> flipped.optics.spemCtfCorrection.tolist()
    ['phase-flip']
    """,
)
