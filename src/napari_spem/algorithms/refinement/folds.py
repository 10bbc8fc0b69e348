"""Assigning particles against a map that was made without them.

A particle's own noise, left in the map, matches it best where it already lies. With a few thousand
particles that pull is as strong as the signal's, and wrong poses would never move.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from napari_spem.algorithms.reconstruction.backprojector import BackProjector, Terms
from napari_spem.algorithms.reconstruction.sections import Block, Sections
from napari_spem.runtime.progress import Progress, part_of


def reassign_in_folds(
    sections: Sections,
    sums: BackProjector,
    folds: list[np.ndarray],
    assign: Callable[[BackProjector, np.ndarray, Progress], None],
    progress: Progress,
) -> None:
    """Take each fold out of `sums`, let `assign` change its poses in `sections`, and return it."""
    for done, fold in enumerate(folds):
        sums.add(sections.terms(fold, _negated))
        assign(sums, fold, part_of(progress, done / len(folds), (done + 1) / len(folds)))
        sums.add(sections.terms(fold))


def random_folds(indices: np.ndarray, count: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Split (n,) indices into random folds, each in the order in which it lies on disk."""
    return [
        np.sort(it) for it in np.array_split(rng.permutation(indices), min(count, len(indices)))
    ]


def _negated(block: Block) -> Terms:
    terms = block.least_squares()
    return replace(terms, values=-terms.values, weights=-terms.weights)
