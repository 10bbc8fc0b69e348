"""Fitting the CTF to a spectrum: background + envelope × rings."""

from dataclasses import dataclass, replace

import numpy as np

from napari_spem.algorithms.ctf.model import Ctf, electron_wavelength
from napari_spem.algorithms.ctf.profile import Profile
from napari_spem.algorithms.ctf.samples import Samples, take_samples
from napari_spem.algorithms.ctf.search import USUAL_ASTIGMATISM, search_ctf, with_defocus
from napari_spem.algorithms.ctf.spectrum import Spectrum

# In noise sigmas. The best of all CTFs reaches about 4 on pure noise.
_LEAST_EVIDENCE = 4.7
_FEWEST_SAMPLES = 500
_LONGEST_MOVE = 5000.0  # Å from the search's best; real rings would have held the fit there


@dataclass(frozen=True)
class RingFit:
    """A CTF that was fitted to Thon rings, and how well it fits."""

    ctf: Ctf  # whose B factor is that of the rings' contrast against the background
    evidence: float  # in noise sigmas
    resolution: float  # Å
    score: float  # correlation of `observed` and `model` within the fitted range
    # The spectrum less its background, averaged along the rings, and its fit.
    frequencies: np.ndarray
    observed: np.ndarray
    model: np.ndarray


def fit_ctf(
    spectrum: Spectrum,
    optics: Ctf,
    resolutions: tuple[float, float],
    defoci: tuple[float, float],
    phase_plate: bool = False,
) -> RingFit | None:
    """Fit defocus, astigmatism and envelope to a spectrum's Thon rings.

    A grid search is followed by Gauss–Newton steps over a widening band.

    Parameters
    ----------
    spectrum : Spectrum
        A micrograph's power spectrum, from `periodogram`.
    optics : Ctf
        The microscope's voltage, spherical aberration and amplitude contrast.
    resolutions : (float, float)
        The lower and the higher resolution of the band to fit, in Å.
    defoci : (float, float)
        The least and the greatest defocus to search, in Å.
    phase_plate : bool, optional
        Fit a phase shift too.

    Returns
    -------
    fit : RingFit or None
        None if no rings stand out from the noise.

    Examples
    --------
    >>> from napari_spem.algorithms.ctf.spectrum import periodogram
    >>> from napari_spem.algorithms.simulate.imaging import form_images
    >>> true = Ctf(15_000, 15_000, 0, voltage_kv=300, cs_mm=2.7, amplitude_contrast=0.1)
    >>> ice = form_images(np.zeros((512, 512), np.float32), true, 2, 1, np.random.default_rng(0))
    >>> optics = replace(true, defocus_u=0, defocus_v=0)
    >>> fit = fit_ctf(periodogram(ice, 2), optics, (30, 5), (5_000, 40_000))
    >>> round(fit.ctf.defocus_u, -2)
    15000.0
    """
    low, high = spectrum.band(resolutions)
    samples = take_samples(spectrum).between(low, np.inf)
    fitted = samples.between(low, high)
    if len(fitted.k) < _FEWEST_SAMPLES:
        return None
    first, evidence = search_ctf(fitted, optics, defoci, phase_plate)
    if evidence < _LEAST_EVIDENCE:
        return None
    ctf = first
    for share in 0.6, 0.8, 1, 1, 1, 1:
        ctf = _refine(ctf, samples.between(low, low + share * (high - low)), phase_plate)
        move = np.hypot(ctf.defocus_u - first.defocus_u, ctf.defocus_v - first.defocus_v)
        if not move < _LONGEST_MOVE:
            return None

    profile = Profile(samples, ctf)
    b_factor, envelope = profile.fit_envelope()
    # Real rings that are strong near the origin also show further out.
    if profile.outer_evidence(envelope) < min(evidence / 4 - 1, 4):
        return None
    model, filled = envelope * profile.rings, (profile.counts > 0) & (profile.trust > 0)
    weights = profile.counts * profile.trust * (profile.frequencies < high)
    covariance = np.cov(profile.oscillation, model, aweights=weights)
    return RingFit(
        replace(ctf, b_factor=b_factor),
        evidence,
        1 / profile.last_frequency(),
        float(covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1])),
        profile.frequencies[filled],
        profile.oscillation[filled],
        model[filled],
    )


def _refine(ctf: Ctf, samples: Samples, phase_plate: bool) -> Ctf:
    """One Gauss–Newton step, with the background and the envelope fitted anew."""
    profile = Profile(samples, ctf)
    amplitude = profile.fit_envelope()[1].astype(np.float32)[profile.bin]
    model = profile.background[profile.bin] - amplitude * np.cos(2 * profile.phase)
    # Clipping keeps spots of crystalline ice from steering the step.
    residual = np.clip(samples.value - model, -4, 4)
    per_angstrom = np.pi * float(electron_wavelength(ctf.voltage_kv))
    kx2, ky2 = per_angstrom * samples.kx**2, per_angstrom * samples.ky**2
    terms = [kx2 + ky2, kx2 - ky2, 2 * per_angstrom * samples.kx * samples.ky]
    terms += [np.ones_like(kx2)] * phase_plate
    jacobian = (np.stack(terms) * (2 * amplitude * np.sin(2 * profile.phase))).astype(float)
    weighted = jacobian * profile.trust[profile.bin]

    half = complex((ctf.defocus_u - ctf.defocus_v) / 2 * np.exp(2j * np.radians(ctf.angle_deg)))
    # A weak pull towards no astigmatism, which only faint rings feel.
    prior = np.array([0, 1, 1, 0])[: len(terms)] * 2 / (USUAL_ASTIGMATISM**2 + abs(half) ** 2)
    pull = prior * np.array([0, half.real, half.imag, 0])[: len(terms)]
    step = np.linalg.lstsq(weighted @ jacobian.T + np.diag(prior), weighted @ residual - pull)[0]
    mean = float((ctf.defocus_u + ctf.defocus_v) / 2 + step[0])
    moved = with_defocus(ctf, mean, half + complex(step[1], step[2]))
    if not phase_plate:
        return moved
    # The rings cannot tell a shift from one 180° away, which would invert the contrast.
    return replace(
        moved, phase_shift_deg=(ctf.phase_shift_deg + np.degrees(step[3]) + 15) % 180 - 15
    )
