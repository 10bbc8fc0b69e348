"""Grids of poses that are fine enough for a given resolution."""

from functools import cached_property

import numpy as np

from napari_spem.algorithms.alignment.observations import WORKING_DIAMETER_PX, PolarWorkspace
from napari_spem.algorithms.alignment.search import shift_grid
from napari_spem.algorithms.alignment.source import ParticleSource
from napari_spem.algorithms.assignment.directions import Directions

_STEP_DEG_CYCLES = 135  # the angular step times the cycles across the particle that it resolves
_SHIFTS_PER_PERIOD = 2.6


class Sampling:
    """A workspace that resolves `cycles` across the particle, and the grids that suit it."""

    def __init__(self, source: ParticleSource, cycles: float, group: np.ndarray) -> None:
        working_px = min(source.diameter_px, WORKING_DIAMETER_PX)
        self.cycles = min(cycles, working_px / 2)
        self.workspace = PolarWorkspace(source, 0.5, shrink=working_px / (2 * self.cycles))
        self.radius = self.cycles * source.box_px / source.diameter_px  # cycles per box
        self.step_deg = _STEP_DEG_CYCLES / self.cycles
        self.step_px = source.diameter_px / self.cycles / _SHIFTS_PER_PERIOD
        self._group = group

    @cached_property
    def views_deg(self) -> np.ndarray:
        return Directions(self.step_deg).unique_under(self._group)

    def shifts_px(self, radius_px: float) -> np.ndarray:
        """A (shifts, 2) grid, about half a step at most from any shift within `radius_px`."""
        return shift_grid(max(radius_px - 0.1 * self.step_px, 0), self.step_px)


def coarse_cycles(group: np.ndarray) -> float:
    """The cycles across the particle that an exhaustive search can afford.

    Its cost grows as the sixth power of this, and falls with the group's order.
    """
    return 9.0 * len(group) ** (1 / 6)
