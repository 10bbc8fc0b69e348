"""A map's resolution and sharpening, from its two independent halves."""

from dataclasses import dataclass

import numpy as np

from napari_spem.algorithms.fourier import gaussian_transfer, soft_disc, unit_phases
from napari_spem.algorithms.maps.shells import Shells, crossing
from napari_spem.algorithms.statistics import otsu_threshold, subsample

GOLD_STANDARD = 0.143
_RANDOMISED_BELOW = 0.8
_GUINIER_FROM = 10.0  # Å; at lower resolution the shape, not the B-factor, sets the fall-off
_FEWEST_GUINIER_SHELLS = 5


@dataclass(frozen=True)
class Curves:
    """Fourier shell correlations, a value for each shell."""

    unmasked: np.ndarray
    masked: np.ndarray
    randomised: np.ndarray  # masked, with random phases at high resolution: the mask's own share
    corrected: np.ndarray

    @property
    def radius(self) -> float:
        """The resolution, in cycles per box."""
        return crossing(self.corrected, GOLD_STANDARD)


def soft_mask(shells: Shells, volume: np.ndarray, pixel_size: float) -> np.ndarray:
    """A (box, box, box) mask from 0 to 1: the map's envelope, widened and with a smooth edge."""
    box, sigma_px = len(volume), max(1.5, 4 / pixel_size)
    blur = gaussian_transfer(shells.radii / box, sigma_px)
    within = soft_disc(box, 0.46 * box, 0.5 * box, 3)

    def blurred(values: np.ndarray) -> np.ndarray:
        return shells.volume(shells.spectrum(values) * blur)

    smooth = blurred(volume) * within
    solid = smooth > otsu_threshold(subsample(smooth).clip(0)) / 2
    return blurred(blurred(solid) > 0.04).clip(0, 1) * within


def half_map_curves(
    shells: Shells, halves: tuple[np.ndarray, np.ndarray], mask: np.ndarray, seed: int = 0
) -> Curves:
    """Measure the FSC of two half maps, with the mask's effect removed.

    That effect is measured by randomising the phases at high resolution [1]_.

    Parameters
    ----------
    shells : Shells
        The Fourier shells of the map's box.
    halves : tuple of two (box, box, box) ndarray
        Unmasked maps from independent halves of the particles.
    mask : (box, box, box) ndarray
        A soft mask, from 0 to 1.
    seed : int, optional
        Seed of the random draws.

    Returns
    -------
    curves : Curves
        The unmasked, masked, randomised and corrected FSC, each (shells,).

    References
    ----------
    .. [1] S. Chen et al., "High-resolution noise substitution to measure overfitting and validate
           resolution in 3D structure determination by single particle electron cryomicroscopy",
           Ultramicroscopy 135:24–35, 2013.

    Examples
    --------
    Halves that share only their first eight shells agree at shell 4, and not at shell 12.

    >>> shells = Shells(32)
    >>> signal, *noise = np.random.default_rng(0).standard_normal((3, 32, 32, 32))
    >>> halves = tuple(5 * shells.filtered(signal, np.arange(16) <= 8) + it for it in noise)
    >>> half_map_curves(shells, halves, soft_disc(32, 10, 16, 3)).corrected[[4, 12]].round(1)
    array([1., 0.])
    """
    rng, spectra = np.random.default_rng(seed), [shells.spectrum(half) for half in halves]
    unmasked = shells.spectral_correlation(*spectra)
    start = int(np.ceil(crossing(unmasked, _RANDOMISED_BELOW)))

    def randomised(spectrum: np.ndarray) -> np.ndarray:
        radians = rng.random(spectrum.shape, np.float32) * np.float32(2 * np.pi)
        # The plane kx = 0 holds each value's conjugate too, which must turn the other way.
        radians[..., 0] -= np.roll(radians[::-1, ::-1, 0], 1, (0, 1))
        radians *= shells.radii >= start
        spectrum *= unit_phases(radians)
        return shells.volume(spectrum)

    artefact = shells.correlation(*(randomised(spectra.pop()) * mask for _ in halves))
    masked = shells.correlation(*(half * mask for half in halves))
    removed = ((masked - artefact) / np.maximum(1 - artefact, 1e-6)).clip(-1, 1)
    # The mask mixes neighbouring shells, so the first few random ones still correlate.
    corrected = np.where(np.arange(shells.count) < start + 2, masked, removed)
    return Curves(unmasked, masked, artefact, corrected)


def fit_b_factor(shells: Shells, masked: np.ndarray, curves: Curves, pixel_size: float) -> float:
    """Fit the B-factor that flattens the signal's amplitudes beyond 10 Å [1]_.

    Parameters
    ----------
    shells : Shells
        The Fourier shells of the map's box.
    masked : (box, box, box) ndarray
        The whole map, under its mask.
    curves : Curves
        The FSC of its halves.
    pixel_size : float
        In Å.

    Returns
    -------
    b_factor : float
        In Å², and never positive. It is 0 where the map reaches too little beyond 10 Å to tell.

    References
    ----------
    .. [1] P. B. Rosenthal and R. Henderson, "Optimal determination of particle orientation,
           absolute hand, and contrast loss in single-particle electron cryomicroscopy", Journal of
           Molecular Biology 333:721–745, 2003.

    Examples
    --------
    >>> shells, atoms = Shells(48), np.random.default_rng(0).standard_normal((48, 48, 48))
    >>> dulled = shells.filtered(atoms, np.exp(-100 / 4 * (np.arange(24) / (48 * 1.5)) ** 2))
    >>> round(fit_b_factor(shells, dulled, Curves(*np.ones((4, 24))), 1.5), -1)
    -100.0
    """
    spectrum, numbers = shells.spectrum(masked), np.arange(shells.count)
    frequency = numbers / (shells.box_px * pixel_size)
    used = (frequency >= 1 / _GUINIER_FROM) & (numbers <= curves.radius)
    if used.sum() < _FEWEST_GUINIER_SHELLS:
        return 0.0
    ones = np.ones_like(spectrum)
    power = shells.products(spectrum, spectrum) / shells.products(ones, ones)
    amplitudes = np.sqrt(power) * _signal_share(curves)
    return min(4 * float(np.polyfit(frequency[used] ** 2, np.log(amplitudes[used]), 1)[0]), 0.0)


def sharpen(
    shells: Shells, volume: np.ndarray, curves: Curves, b_factor: float, pixel_size: float
) -> np.ndarray:
    """Weight a map by its FSC, scale it by `exp(-B k² / 4)`, and cut it at its resolution [1]_.

    Parameters
    ----------
    shells : Shells
        The Fourier shells of the map's box.
    volume : (box, box, box) ndarray
        The map, as (z, y, x).
    curves : Curves
        The FSC of its halves.
    b_factor : float
        In Å². A negative one sharpens.
    pixel_size : float
        In Å.

    Returns
    -------
    sharpened : (box, box, box) ndarray
        The map for viewing.

    References
    ----------
    .. [1] P. B. Rosenthal and R. Henderson, "Optimal determination of particle orientation,
           absolute hand, and contrast loss in single-particle electron cryomicroscopy", Journal of
           Molecular Biology 333:721–745, 2003.
    """
    frequency = np.minimum(np.arange(shells.count), curves.radius) / (shells.box_px * pixel_size)
    gains = _signal_share(curves) * np.exp(np.minimum(b_factor / -4 * frequency**2, 30))
    return shells.filtered(volume, gains * shells.low_pass(curves.radius + 1))


def _signal_share(curves: Curves) -> np.ndarray:
    """The correlation of the whole map with a noise-free one."""
    fsc = curves.corrected.clip(0)
    return np.sqrt(2 * fsc / (1 + fsc))
