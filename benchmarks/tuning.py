"""What each of the default picker's constants is worth: mean F1 with it moved by a fifth."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np
from measure import row, table

from napari_spem.algorithms.picking import tuning
from napari_spem.algorithms.picking.agreement import pair_points
from napari_spem.algorithms.picking.junk import find_junk
from napari_spem.algorithms.picking.network.inputs import DIAMETER_PX
from napari_spem.algorithms.picking.peaks import nearest_pixels
from napari_spem.algorithms.picking.templates import picker, scoring
from napari_spem.algorithms.picking.working_image import WorkingImage
from napari_spem.algorithms.simulate.grids.conditions import random_hard_case
from napari_spem.algorithms.simulate.grids.grid import Grid, simulate_grid
from napari_spem.runtime.parallel import parallel_map


def simulate(seed: int) -> Grid:
    rng = np.random.default_rng([2027, seed])
    conditions, molecule = random_hard_case(rng)
    conditions = replace(conditions, coverage=max(conditions.coverage, 0.05))
    return simulate_grid(conditions, 320, DIAMETER_PX, rng, molecule)


def picks(grid: Grid) -> np.ndarray:
    image = WorkingImage(grid.pixels, DIAMETER_PX, 1)
    if not (model := picker.learn_model([image])):
        return np.empty((0, 2))
    found = picker.pick_with_model(image, model)
    return found.xy[
        (found.score >= scoring.THRESHOLD) & ~find_junk(image)[nearest_pixels(found.xy)]
    ]


def f1(grid: Grid, found_xy: np.ndarray) -> float:
    true_xy = grid.particles.centre_xy
    true_xy = true_xy[~grid.junk[nearest_pixels(true_xy.clip(0, len(grid.junk) - 1))]]
    hits = len(pair_points(found_xy, true_xy, DIAMETER_PX / 4))
    return 2 * hits / max(len(found_xy) + len(true_xy), 1)


if __name__ == "__main__":
    grids = [simulate(seed) for seed in range(40)]
    usual = list(parallel_map(picks, grids))
    mean_f1 = np.mean(list(map(f1, grids, usual)))
    table("Constant", "Value", f"Change in F1 from {mean_f1:.3f}", "Picks that change, %")
    for name, value in [(name, it) for name, it in vars(tuning).items() if name.isupper()]:
        for moved in value * 0.8, value * 1.2:
            with patch.object(tuning, name, moved := round(moved) if type(value) is int else moved):
                found = list(parallel_map(picks, grids))
            same = sum(len(pair_points(*both, 3)) for both in zip(usual, found, strict=True))
            changed = 100 * (1 - 2 * same / sum(map(len, usual + found)))
            row(name, moved, f"{np.mean(list(map(f1, grids, found))) - mean_f1:+.3f}", changed)
