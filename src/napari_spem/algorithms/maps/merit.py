"""Figures of merit of a map against a known one (Sorzano et al., problem 6)."""

from dataclasses import dataclass

import numpy as np

from napari_spem.algorithms.maps.shells import Shells, crossing
from napari_spem.algorithms.statistics import otsu_threshold


@dataclass(frozen=True)
class Merit:
    """The figures of merit of one map."""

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
        """The cycles per box at an FSC of 0.5, the threshold against a noise-free map."""
        return crossing(self.fsc, 0.5)


def measure_merit(volume: np.ndarray, truth: np.ndarray, mask: np.ndarray) -> Merit:
    """Measure a map against the true one. Neither map's grey scale counts.

    Parameters
    ----------
    volume : (box, box, box) ndarray
        The map, as (z, y, x).
    truth : (box, box, box) ndarray
        The known map, on the same grid.
    mask : (box, box, box) ndarray
        The region to compare, from 0 to 1.

    Returns
    -------
    merit : Merit
        The correlation, the errors in protein and solvent, and the FSC.

    Examples
    --------
    >>> truth = np.random.default_rng(0).random((16, 16, 16))
    >>> round(measure_merit(3 * truth + 1, truth, np.ones_like(truth)).correlation, 3)
    1.0
    """
    inside = mask > 0.5
    found, true = ((it - it[inside].mean()) / (it[inside].std() + 1e-30) for it in (volume, truth))
    protein, squares = true > otsu_threshold(true[inside]), (found - true) ** 2
    return Merit(
        float((found * true)[inside].mean()),
        float(squares[inside & protein].mean() ** 0.5),
        float(squares[inside & ~protein].mean() ** 0.5),
        Shells(len(volume)).correlation(found * mask, true * mask),
    )
