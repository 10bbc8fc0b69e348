"""What lies on a grid, and how often."""

from dataclasses import dataclass, replace

import numpy as np

from napari_spem.algorithms.simulate.grids.chance import log_uniform
from napari_spem.algorithms.simulate.grids.molecules import Molecule, random_molecule

# How often each kind of junk is in view.
JUNK_SHARES = {
    "frost": 0.45,
    "specks": 0.25,
    "crumbs": 0.3,
    "sponge": 0.14,
    "filaments": 0.13,
    "film": 0.2,
    "tear": 0.03,
    "aggregate": 0.15,
    "broken": 0.35,
    "debris": 0.2,
}


@dataclass(frozen=True)
class Conditions:
    length: float = 1.0  # the particle's longest dimension, over the diameter that was given
    coverage: float = 0.2  # the share of the ice under particles
    signal_to_noise: float = 15.0  # of one particle, to a matched filter
    stain: bool = False
    support: bool = False  # a continuous film under everything
    junk: tuple[str, ...] = ()  # of JUNK_SHARES, or "impurity"


def random_conditions(rng: np.random.Generator) -> Conditions:
    """People give a diameter that is about right, or too large; a ladder of scales gives any."""
    lengths = [(0.7, 1.2), (0.5, 1.6), (0.22, 0.55), (1.5, 3)]
    length = log_uniform(rng, *lengths[rng.choice(4, p=[0.52, 0.3, 0.13, 0.05])])
    coverage = [0, log_uniform(rng, 0.02, 0.2), rng.uniform(0.2, 0.8)][
        rng.choice(3, p=[0.1, 0.3, 0.6])
    ]
    stain = rng.random() < 0.1
    strongest = 120 if stain or rng.random() < 0.08 else 28
    return Conditions(
        length,
        coverage,
        log_uniform(rng, 4, strongest) * length**0.3,
        stain,
        rng.random() < 0.1,
        tuple(kind for kind, share in JUNK_SHARES.items() if rng.random() < share),
    )


def random_hard_case(rng: np.random.Generator) -> tuple[Conditions, Molecule]:
    """As `random_conditions`, with far more of the kinds that are rare and easily mistaken."""
    usual, molecule = random_conditions(rng), random_molecule(rng)
    kind = rng.choice(["usual", "strong", "stacks", "tiny"], p=[0.56, 0.2, 0.12, 0.12])
    if kind == "strong":  # as large or denoised particles are, which must not pass for frost
        sparser = replace(usual, coverage=usual.coverage * log_uniform(rng, 0.15, 1))
        return replace(sparser, signal_to_noise=log_uniform(rng, 25, 400)), molecule
    if kind == "stacks":
        while not molecule.stacks:
            molecule = random_molecule(rng)
        sparse = Conditions(rng.uniform(0.9, 1.5), rng.uniform(0.08, 0.4), rng.uniform(10, 35))
        return replace(sparse, junk=(*usual.junk, "broken")), replace(
            molecule, tilts_deg=(0, 90, 90)
        )
    if kind == "tiny":  # far smaller than was said, and far fainter than any junk
        faint = Conditions(rng.uniform(0.18, 0.45), rng.uniform(0.02, 0.15), rng.uniform(2.5, 6))
        return replace(faint, junk=(*usual.junk, "crumbs")), molecule
    return usual, molecule
