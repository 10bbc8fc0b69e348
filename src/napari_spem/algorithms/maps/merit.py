"""Figures of merit of a map against a known one (Sorzano et al., problem 6)."""

from dataclasses import dataclass

import numpy as np

from napari_spem.algorithms.maps.shells import Shells, crossing
from napari_spem.algorithms.statistics import otsu_threshold


@dataclass(frozen=True)
class Merit:
    correlation: float
    # Root mean squares over the truth's standard deviation, with the map at the truth's variance.
    protein_error: float
    solvent_error: float
    fsc: np.ndarray

    @property
    def mean_fsc(self) -> float:
        return float(self.fsc[1:].mean())

    @property
    def radius(self) -> float:
        """Cycles per box at 0.5, the threshold for a comparison with a noise-free map."""
        return crossing(self.fsc, 0.5)


def measure_merit(volume: np.ndarray, truth: np.ndarray, mask: np.ndarray) -> Merit:
    """Under the soft `mask`. Neither map's grey scale counts."""
    inside = mask > 0.5
    found, true = ((it - it[inside].mean()) / (it[inside].std() + 1e-30) for it in (volume, truth))
    protein, squares = true > otsu_threshold(true[inside]), (found - true) ** 2
    return Merit(
        float((found * true)[inside].mean()),
        float(squares[inside & protein].mean() ** 0.5),
        float(squares[inside & ~protein].mean() ** 0.5),
        Shells(len(volume)).correlation(found * mask, true * mask),
    )
