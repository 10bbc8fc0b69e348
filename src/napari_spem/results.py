"""What the steps on particles give."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from napari_spem.data import Particles, Stack, Volume

CLASS_LABELS = ["rlnClassNumber", "spemParticleCount", "rlnEstimatedResolution"]
FSC_LABELS = {
    "corrected": "rlnFourierShellCorrelationCorrected",
    "unmasked": "rlnFourierShellCorrelationUnmaskedMaps",
    "masked": "rlnFourierShellCorrelationMaskedMaps",
    "randomised": "rlnCorrectedFourierShellCorrelationPhaseRandomizedMaskedMaps",
}
SCORE_LABEL = "spemMatchScore"
UNRESOLVED = 999.0  # Å, as RELION writes it


@dataclass(frozen=True)
class Classes:
    """Classes of particles. Class k, from 1, is image k - 1 of `averages`.

    An average lies in the frame that its members' psi and origins refer to.
    """

    particles: Particles
    averages: Stack
    table: pd.DataFrame  # `CLASS_LABELS`, with the resolution in Å

    @property
    def labels(self) -> np.ndarray:
        return self.particles.table.rlnClassNumber.to_numpy(int)

    @property
    def captions(self) -> list[str]:
        rows = zip(self.table.spemParticleCount, self.table.rlnEstimatedResolution, strict=True)
        return [
            f"n = {count:,}" + (f"\n{at:.0f} Å" if np.isfinite(at) else "") for count, at in rows
        ]

    @property
    def summary(self) -> str:
        used = (self.table.spemParticleCount > 0).sum()
        return f"{len(self.particles):,} particles in {used} class{'es' * int(used != 1)}"


@dataclass(frozen=True)
class Selection:
    """Some of a set of particles."""

    particles: Particles
    kept: np.ndarray  # (n,) mask


@dataclass(frozen=True)
class InitialModel:
    """A first map. Its hand is arbitrary, and so is its orientation, but for symmetry axes."""

    particles: Particles
    map: Volume
    filtered: Volume  # at the resolution that was used
    confirmed: bool | None  # whether two starts found it; None if that is not on record

    @property
    def summary(self) -> str:
        if self.confirmed is None:
            return "its hand is arbitrary"
        if self.confirmed:
            return "two starts agree on this map; its hand is arbitrary"
        return "no two starts agreed, so look at the map and try more (--starts)"


@dataclass(frozen=True)
class HalfMaps:
    """The maps of two independent halves of the particles, unmasked and unfiltered."""

    halves: tuple[Volume, Volume]
    map: Volume | None = None  # of all the particles, where that is known


@dataclass(frozen=True)
class SharpenedMap:
    """A map for viewing, and what its half maps say of it."""

    filtered: Volume  # sharpened, and cut off at the resolution
    mask: Volume
    fsc: pd.DataFrame  # a row for each shell, under RELION's labels
    resolution: float | None  # Å at 0.143; None if the halves share no more than they started with
    b_factor: float

    @property
    def summary(self) -> str:
        if self.resolution is None:
            return "the halves agree on nothing finer than the reference: no resolution is shown"
        at_limit = self.resolution <= self.fsc.rlnAngstromResolution.iloc[-1] * 1.001
        note = ", which is as fine as these pixels allow" * bool(at_limit)
        return f"resolution {self.resolution:.1f} Å at an FSC of 0.143{note}"


@dataclass(frozen=True)
class Reconstruction(SharpenedMap):
    """A map and its halves, with the particles that made them."""

    particles: Particles  # with their poses and halves
    map: Volume  # unmasked and unfiltered, like the halves
    halves: tuple[Volume, Volume]
