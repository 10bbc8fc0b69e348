"""Estimate a micrograph's contrast transfer function."""

from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
from pydantic import model_validator

from napari_spem.algorithms.ctf import spectrum as spectra
from napari_spem.algorithms.ctf.diagnostic import spectrum_beside_model
from napari_spem.algorithms.ctf.fit import RingFit, fit_ctf
from napari_spem.algorithms.ctf.model import Ctf
from napari_spem.data import CORRECTION_LABEL, Micrograph
from napari_spem.errors import InputError
from napari_spem.kinds import micrograph_outputs
from napari_spem.steps import suggestions
from napari_spem.steps.declaration import MICROGRAPHS, Step
from napari_spem.steps.optics import OPTICS_LABELS, OpticsParameters, ctf_columns
from napari_spem.steps.parameters import PixelSize, Seed, known_pixel_size, option
from napari_spem.steps.references import SORZANO
from napari_spem.steps.stage_cache import NO_CACHE, StageCache

SMALLEST_IMAGE_PX = 128
_FAINT_EVIDENCE = 10.0  # noise sigmas
# In a raw image, power that stands far above the noise comes with clear rings.
_STEEPEST_FALL, _CLEAR_SCORE = 60, 0.5  # a CCD alone gives a fall of about 20
_OF_THE_FIT = (
    *OPTICS_LABELS,
    *("phase_shift", "low_resolution", "high_resolution", "min_defocus", "max_defocus"),
)


class CtfParameters(OpticsParameters):
    pixel_size: PixelSize = None
    spectrum: Annotated[
        bool,
        option("Input is a spectrum", "The inputs are centred amplitude spectra, not micrographs."),
    ] = False
    phase_shift: Annotated[bool, option("Phase plate", "Also fit a phase shift.")] = False
    low_resolution: Annotated[
        float, option("Fit from (Å)", "The lowest resolution fitted, in Å.", ge=5, le=500)
    ] = 30
    high_resolution: Annotated[
        float,
        option(
            "Fit to (Å)",
            "The highest resolution fitted, in Å.",
            ge=spectra.FINEST_RESOLUTION,
            le=100,
        ),
    ] = 4
    min_defocus: Annotated[
        float, option("Least defocus (Å)", "The lowest defocus searched, in Å.", ge=500, le=2e5)
    ] = 2500
    max_defocus: Annotated[
        float, option("Most defocus (Å)", "The highest defocus searched, in Å.", ge=500, le=2e5)
    ] = 60_000
    seed: Seed = 0

    @model_validator(mode="after")
    def _ranges_run_the_right_way(self) -> Self:
        if self.high_resolution >= self.low_resolution:
            raise ValueError("high resolution should be fewer Å than low resolution")
        if self.min_defocus >= self.max_defocus:
            raise ValueError("min defocus should be less than max defocus")
        return self


@dataclass(frozen=True)
class CtfEstimate:
    fit: RingFit
    spectrum: spectra.Spectrum
    pixel_size: float

    @property
    def ctf(self) -> Ctf:
        return self.fit.ctf

    @property
    def score(self) -> float:
        return self.fit.score

    @property
    def resolution(self) -> float:
        """In Å: how far out the spectrum follows the rings."""
        return self.fit.resolution

    @property
    def shown_to(self) -> float:
        """The highest frequency worth looking at, in 1/Å."""
        return min(self.spectrum.limit, max(1.1 / self.resolution, 0.1))

    def picture(self, size_px: int) -> np.ndarray:
        """The spectrum beside the model. Beyond 5 Å a small picture cannot show rings apart."""
        return spectrum_beside_model(self.spectrum, self.ctf, min(self.shown_to, 0.2), size_px)

    @property
    def metadata(self) -> dict[str, Any]:
        """The estimate as a row of a micrographs STAR file."""
        return ctf_columns(self.ctf) | {
            "rlnCtfAstigmatism": self.ctf.defocus_u - self.ctf.defocus_v,
            "rlnCtfFigureOfMerit": self.score,
            "rlnCtfMaxResolution": self.resolution,
            # Not rlnCtfBfactor, by which RELION would damp the particles' signal.
            "spemEnvelopeBfactor": self.ctf.b_factor,
            "spemCtfEvidence": self.fit.evidence,
            "rlnMicrographPixelSize": self.pixel_size,
        }


def is_faint(metadata: Any) -> bool:
    """Whether the rings of this estimate's row are so faint that a person should look at them."""
    return float(metadata["spemCtfEvidence"]) < _FAINT_EVIDENCE


def spectrum_of(micrograph: Micrograph, parameters: CtfParameters) -> spectra.Spectrum:
    pixel_size = known_pixel_size(micrograph, parameters.pixel_size)
    if min(micrograph.pixels.shape) < SMALLEST_IMAGE_PX:
        raise InputError(
            f"{micrograph.name}: rings need an image of at least {SMALLEST_IMAGE_PX} pixels"
        )
    if micrograph.metadata.get(CORRECTION_LABEL) == "wiener":
        raise InputError(
            f"{micrograph.name}: a Wiener filter has changed its rings; use the original"
        )
    make_spectrum = spectra.from_amplitudes if parameters.spectrum else spectra.periodogram
    return make_spectrum(np.asarray(micrograph.pixels), pixel_size)


def run(
    micrograph: Micrograph, parameters: CtfParameters, cache: StageCache = NO_CACHE
) -> CtfEstimate:
    """Fit the CTF. Raises `InputError` where there are no rings to fit."""
    pixel_size = known_pixel_size(micrograph, parameters.pixel_size)
    optics = Ctf(0, 0, 0, *parameters.optics_columns(micrograph.metadata, micrograph.name).values())
    spectrum = cache.get(
        ("spectrum", id(micrograph)),
        parameters,
        lambda: spectrum_of(micrograph, parameters),
        ignoring=_OF_THE_FIT,
    )
    resolutions = parameters.low_resolution, parameters.high_resolution
    defoci = parameters.min_defocus, parameters.max_defocus
    fit = fit_ctf(spectrum, optics, resolutions, defoci, parameters.phase_shift)
    if (fit is None or fit.score < _CLEAR_SCORE) and _is_filtered(spectrum, resolutions):
        raise InputError(
            f"{micrograph.name}: its rings have been denoised or filtered away; use the original"
        )
    if fit is None:
        raise InputError(
            f"{micrograph.name}: no Thon rings fit a defocus of {defoci[0] / 1e4:g} to "
            f"{defoci[1] / 1e4:g} µm; if you can see some, check the pixel size and voltage"
        )
    return CtfEstimate(fit, spectrum, pixel_size)


def _is_filtered(spectrum: spectra.Spectrum, resolutions: tuple[float, float]) -> bool:
    low, high = spectrum.band(resolutions)
    return low < high and spectrum.fall(low, high) > _STEEPEST_FALL


def _faint_rings(rows: pd.DataFrame) -> str | None:
    faint = [row["rlnMicrographName"] for row in rows.to_dict("records") if is_faint(row)]
    others = f" and {len(faint) - 1:,} more" if len(faint) > 1 else ""
    return f"{faint[0]}{others}: the rings are faint, so look at the fit" if faint else None


STEP = Step(
    "ctf",
    CtfParameters,
    (MICROGRAPHS,),
    micrograph_outputs.CTF_FITS,
    run,
    title="CTF",
    doing="Fitting rings",
    heading="CTF fits",
    folder="ctf",
    swept_first=("high_resolution",),
    remark=_faint_rings,
    suggests=suggestions.handed_on("pixel_size"),
    hands_on=suggestions.same_names("pixel_size"),
    doc=f"""
    Returns
    -------
    CtfEstimate
        Its `ctf`, with defoci in Å; the fit's `score`, from 0 to 1; and the `resolution` in Å out
        to which the spectrum follows the rings.
    {SORZANO}
    Examples
    --------
    >>> (made,) = spem.simulate_micrographs(count=1, size=768, pixel_size=5, snr=0.2)
    >>> fit = spem.estimate_ctf(made.micrograph, voltage=120, cs=2, amplitude_contrast=0.1)
    >>> bool(abs(fit.ctf.defocus_u - made.ctf.defocus_u) < 300)
    True
    """,
)
