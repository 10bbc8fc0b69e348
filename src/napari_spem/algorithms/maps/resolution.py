"""What two independent half maps say of their sum: its resolution, and how to filter it."""

from dataclasses import dataclass

import numpy as np

from napari_spem.algorithms.fourier import gaussian_transfer, soft_disc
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
    """The map's envelope, widened and with a smooth edge."""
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
    """The mask's effect is measured and removed by phase randomisation (Chen et al. 2013)."""
    rng, unmasked = np.random.default_rng(seed), shells.correlation(*halves)
    start = int(np.ceil(crossing(unmasked, _RANDOMISED_BELOW)))

    def randomised(half: np.ndarray) -> np.ndarray:
        noise = shells.spectrum(rng.standard_normal(half.shape, np.float32))
        phases = np.where(shells.radii >= start, noise / (np.abs(noise) + 1e-20), 1)
        return shells.volume(shells.spectrum(half) * phases)

    masked = shells.correlation(*(half * mask for half in halves))
    artefact = shells.correlation(*(randomised(half) * mask for half in halves))
    removed = ((masked - artefact) / np.maximum(1 - artefact, 1e-6)).clip(-1, 1)
    # The mask mixes neighbouring shells, so the first few random ones still correlate.
    corrected = np.where(np.arange(shells.count) < start + 2, masked, removed)
    return Curves(unmasked, masked, artefact, corrected)


def fit_b_factor(shells: Shells, masked: np.ndarray, curves: Curves, pixel_size: float) -> float:
    """The sharpening, in Å², that flattens the signal's amplitudes (Rosenthal and Henderson 2003).

    It is 0 where the map reaches too little beyond 10 Å to tell, and is never positive.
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
    """Weighted by the FSC, scaled by `exp(-B k² / 4)`, and cut off at the resolution."""
    frequency = np.minimum(np.arange(shells.count), curves.radius) / (shells.box_px * pixel_size)
    gains = _signal_share(curves) * np.exp(np.minimum(b_factor / -4 * frequency**2, 30))
    return shells.filtered(volume, gains * shells.low_pass(curves.radius + 1))


def _signal_share(curves: Curves) -> np.ndarray:
    """The correlation of the whole map with a noise-free one."""
    fsc = curves.corrected.clip(0)
    return np.sqrt(2 * fsc / (1 + fsc))
