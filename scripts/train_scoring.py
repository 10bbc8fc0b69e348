"""Train the perceptron that scores the default picker's matches, on simulated data sets.

    pip install torch
    python scripts/train_scoring.py

Run it after `train_network.py`, and after any change to how templates are learnt or matched.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import nn

from napari_spem.algorithms.picking.agreement import pair_points
from napari_spem.algorithms.picking.network.inputs import DIAMETER_PX
from napari_spem.algorithms.picking.templates import picker, scoring
from napari_spem.algorithms.picking.templates.matching import MEASURES, OWN_MEASURES
from napari_spem.algorithms.picking.templates.seeds import network_seeds
from napari_spem.algorithms.picking.working_image import WorkingImage
from napari_spem.algorithms.simulate.grids.conditions import random_conditions, random_hard_case
from napari_spem.algorithms.simulate.grids.grid import simulate_grid
from napari_spem.algorithms.simulate.grids.imaging import random_microscope
from napari_spem.runtime.parallel import parallel_map

FIELD_PX = 384
TRUSTED = "evidence", "relative log z", "overrun", "weakest rim"
MOST_MATCHES = 400  # of a data set, so that crowded ones do not decide everything


def simulate_data_set(seed: tuple[int, int]) -> np.ndarray | None:
    """The scoring's inputs for the matches in two micrographs, and last whether each is right."""
    rng = np.random.default_rng(seed)
    first, molecule = random_hard_case(rng)
    # The network errs more on real grids than on those that it learnt from. So these are dirtier,
    # and hold other molecules, which only the templates can tell from the particle.
    dirt = ("impurity",) * rng.integers(4) + ("broken",) * rng.integers(2)
    first = replace(first, junk=first.junk + dirt)
    second = replace(
        first,
        coverage=first.coverage * rng.uniform(0.3, 1.1) * (rng.random() > 0.15),
        signal_to_noise=first.signal_to_noise * rng.uniform(0.55, 1.3),
        junk=random_conditions(rng).junk + dirt,
    )
    microscope = random_microscope(FIELD_PX, DIAMETER_PX, first.stain, rng)
    grids = [
        simulate_grid(it, FIELD_PX, DIAMETER_PX, rng, molecule, microscope)
        for it in (first, second)
    ]
    images = [WorkingImage(grid.pixels, DIAMETER_PX, 1) for grid in grids]
    # Most micrographs are picked with what was learnt from others.
    seeds_xy = [network_seeds(image) for image in images[: rng.integers(1, 3)]]
    if not (bank := picker.learn_bank(images[: len(seeds_xy)], seeds_xy, 0)):
        return None
    matches = picker.match_all(images, bank)
    counts = list(map(len, seeds_xy))
    if not (typical := scoring.find_typical(matches[: len(counts)], counts, len(bank.images))):
        return None
    rows = []
    for grid, each in zip(grids, matches, strict=True):
        pairs = pair_points(each.xy, grid.particles.centre_xy, DIAMETER_PX / 4)
        right = np.isin(np.arange(len(each.xy)), pairs[:, 0])
        rows.append(np.column_stack([scoring.scoring_inputs(each, typical), right]))
    return rng.permutation(np.vstack(rows))[:MOST_MATCHES]


def train(rows: np.ndarray, seed: int, steps: int = 6000) -> list[np.ndarray]:
    """The layers, as `scoring.layers` gives them."""
    torch.manual_seed(seed)
    inputs, right = torch.from_numpy(rows).split([rows.shape[1] - 1, 1], 1)
    mean, sigma = inputs.mean(0), inputs.std(0) + 0.02
    linear = [nn.Linear(len(mean), 48), nn.Linear(48, 24), nn.Linear(24, 1)]
    model = nn.Sequential(linear[0], nn.ReLU(), linear[1], nn.ReLU(), linear[2])
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, total_steps=steps)
    # Noise keeps it from learning each data set by what its matches share, and from leaning on the
    # network's measures, which are far more reliable on simulations than on real grids.
    noise = torch.full((len(mean),), 0.25)
    of_matches = noise[: 2 * len(MEASURES)].view(2, -1)
    of_matches[:, :OWN_MEASURES] = 3.0
    of_matches[:, [MEASURES.index(name) for name in TRUSTED]] = 0.08
    for _ in range(steps):
        at = torch.randint(len(rows), (512,))
        batch = (inputs[at] - mean) / sigma + noise * torch.randn(len(at), len(mean))
        optimiser.zero_grad()
        nn.functional.binary_cross_entropy_with_logits(model(batch), right[at]).backward()
        optimiser.step()
        schedule.step()
    with torch.no_grad():
        linear[0].weight /= sigma
        linear[0].bias -= linear[0].weight @ mean
        return [torch.vstack([it.weight.T, it.bias]).numpy() for it in linear]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-sets", type=int, default=1500)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path(scoring.__file__).with_suffix(".npz"))
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    seeds = [(arguments.seed, index) for index in range(arguments.data_sets)]
    data_sets = [it for it in parallel_map(simulate_data_set, seeds) if it is not None]
    np.savez(arguments.out, *train(np.vstack(data_sets), arguments.seed))
