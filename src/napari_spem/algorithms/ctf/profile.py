"""A spectrum averaged along a CTF's own rings, where its background and envelope are plain."""

import numpy as np

from napari_spem.algorithms.ctf.model import Ctf, electron_wavelength
from napari_spem.algorithms.ctf.samples import Samples

_BINS_PER_RING = 16
_TRUSTED_Z = 10.0  # no ring is known better than this, however strong: the model is not exact
# Envelopes are k^-power · exp(-B k² / 2). The power is the specimen's own fall, which is steep.
_POWERS, _B_FACTORS = (
    axis.reshape(-1, 1) for axis in np.meshgrid([0.0, 1, 2, 3], np.geomspace(10, 2000, 24))
)
_ENVELOPE_LOG_PRIOR = -(np.log(_B_FACTORS / 80) ** 2).ravel() - _POWERS.ravel()


class Profile:
    """A spectrum's means in bins of equal CTF phase. `phase` and `bin` are over its samples."""

    def __init__(self, samples: Samples, ctf: Ctf) -> None:
        self.phase = ctf.phase(samples.kx, samples.ky)
        # Spherical aberration turns the phase back at high frequencies; rings count on regardless.
        wavelength = electron_wavelength(ctf.voltage_kv)
        aberration = np.float32(np.pi / 2 * 1e7 * ctf.cs_mm * wavelength**3) * samples.k**4
        past_turn = aberration - (self.phase - ctf.phase(*np.zeros((2, 1), np.float32)))
        rings = (self.phase + np.maximum(past_turn, 0) ** 2 / (2 * aberration + 1e-20)) / np.pi
        self.bin = ((rings - np.floor(rings.min())) * _BINS_PER_RING).astype(int)
        size = (self.bin.max() // _BINS_PER_RING + 1) * _BINS_PER_RING
        self.counts = np.bincount(self.bin, minlength=size)

        def mean(values: np.ndarray) -> np.ndarray:
            return np.bincount(self.bin, values, size) / np.maximum(self.counts, 1)

        self.frequencies = mean(samples.k)
        observed, rings = mean(samples.value), mean(-np.cos(2 * self.phase))
        self.background = self._ring_mean(observed).astype(np.float32)
        self.oscillation, self.rings = observed - self.background, rings - self._ring_mean(rings)
        match, norm = (
            (self.counts * self.rings * other).reshape(-1, _BINS_PER_RING).sum(1)
            for other in (self.oscillation, self.rings)
        )
        self._ring_z = match / np.sqrt(norm + 1e-20)
        # The first ring is mostly the specimen's own structure, and its background is steep.
        self._ring = (np.arange(size) - self.bin.min()) / _BINS_PER_RING
        strength = np.repeat(self._ring_z / _TRUSTED_Z, _BINS_PER_RING)
        self.trust = np.clip(self._ring - 0.3, 0, 1) / (1 + strength**2)

    def fit_envelope(self) -> tuple[float, np.ndarray]:
        """The B factor and the rings' amplitude in each bin, as posterior means over envelopes."""
        k = np.maximum(self.frequencies, 0.02)
        shapes = np.exp(-np.minimum(_B_FACTORS * k**2 / 2, 30)) * (10 * k) ** -_POWERS
        weights = self.counts * self.trust * self.rings
        match = np.maximum(shapes @ (weights * self.oscillation), 0)
        norm = shapes**2 @ (weights * self.rings) + 1e-20
        log_posterior = match**2 / norm / 2 + _ENVELOPE_LOG_PRIOR
        posterior = np.exp(log_posterior - log_posterior.max())
        posterior /= posterior.sum()
        return float(posterior @ _B_FACTORS.ravel()), (posterior * match / norm) @ shapes

    def outer_evidence(self, envelope: np.ndarray) -> float:
        """The evidence, in noise sigmas, for the rings past the first one and a half.

        A specimen's own bumps can mimic those.
        """
        expected = envelope * self.rings
        weights = self.counts * expected * (self._ring > 1.5)
        return float(weights @ self.oscillation / np.sqrt(weights @ expected + 1e-30))

    def last_frequency(self) -> float:
        """The frequency, in 1/Å, at which the spectrum stops following the rings."""
        # A change point: each ring adds its z, less a toll that noise does not pay.
        count = int(np.cumsum(np.minimum(self._ring_z, 3) - 0.8).argmax()) + 1
        return float(self.frequencies[: count * _BINS_PER_RING].max())

    def _ring_mean(self, values: np.ndarray) -> np.ndarray:
        """The mean over one ring either side, in which the rings themselves cancel."""
        window, filled = np.bartlett(2 * _BINS_PER_RING + 1), self.counts > 0
        total, weight = (
            np.convolve(part, window)[_BINS_PER_RING:-_BINS_PER_RING]
            for part in (values * filled, filled)
        )
        return total / np.maximum(weight, 1e-9)
