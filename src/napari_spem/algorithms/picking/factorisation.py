"""Rank-2 non-negative matrix factorisation: data (channels, n) ≈ basis (channels, 2) @ weights."""

from typing import Literal

import numpy as np

from napari_spem.algorithms.picking.scale_space import ScaleSpace
from napari_spem.runtime.parallel import parallel_map
from napari_spem.runtime.progress import Progress, silent

Divergence = Literal["frobenius", "kullback-leibler", "itakura-saito"]

_SAMPLED_PIXELS = 20_000  # correlates 0.9999 with the factors from every pixel
_STRIP_PIXELS = 2**17
_MULTIPLICATIVE_ROUNDS = 12


def factorise_scale_space(
    space: ScaleSpace, divergence: Divergence, seed: int = 0, progress: Progress = silent
) -> np.ndarray:
    """Factorise into (2, h, w): the fine and the coarse factor. Both hold the particles."""
    sample = space.sample(_SAMPLED_PIXELS, np.random.default_rng(seed))
    # Clipping leaves exact zeros, from which both other divergences are infinitely far.
    floor = 0.0 if divergence == "frobenius" else float(sample.mean())
    basis, _ = factorise(sample + floor, divergence)
    height, width = space.shape
    factors = np.empty((2, height, width), np.float32)
    strip = max(1, _STRIP_PIXELS // width)
    starts = range(0, height, strip)

    def solve(start: int) -> None:
        data = space.rows(start, min(start + strip, height)).reshape(len(basis), -1)
        weights = solve_weights(data + floor, basis, divergence)
        factors[:, start : start + strip] = weights.reshape(2, -1, width)

    for done, _ in enumerate(parallel_map(solve, starts)):
        progress(done, len(starts))
    blank = solve_weights(np.full((len(basis), 1), floor, np.float32), basis, divergence)
    return np.maximum(factors - blank[:, :, None], 0)


def factorise(
    data: np.ndarray, divergence: Divergence = "frobenius", rounds: int = 30
) -> tuple[np.ndarray, np.ndarray]:
    """The basis, with unit columns and the one that favours early channels first, and weights."""
    ramp = np.linspace(0, 1, len(data), dtype=np.float32)
    basis = np.stack([1 - ramp, ramp], 1)
    for _ in range(rounds):
        basis = _unit_columns(_least_squares(data.T, _least_squares(data, basis).T).T)
    if divergence != "frobenius":
        basis = basis + np.float32(1e-3)  # a multiplicative update cannot leave zero
        weights = solve_weights(data, basis, divergence)
        for _ in range(rounds):
            basis = _multiplicative_update(data.T, weights.T, basis.T, divergence).T
            weights = _multiplicative_update(data, basis, weights, divergence)
        basis = _unit_columns(basis)
    mean_channel = ramp @ basis / np.maximum(basis.sum(0), 1e-20)
    basis = basis[:, np.argsort(mean_channel)]
    return basis, solve_weights(data, basis, divergence)


def solve_weights(data: np.ndarray, basis: np.ndarray, divergence: Divergence) -> np.ndarray:
    """The (2, n) non-negative weights that bring `basis @ weights` nearest to `data`."""
    weights = _least_squares(data, basis)
    if divergence != "frobenius":
        weights += 0.05 * weights.sum(0)
        for _ in range(_MULTIPLICATIVE_ROUNDS):
            weights = _multiplicative_update(data, basis, weights, divergence)
    return weights


def _least_squares(data: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Exact non-negative least squares in two unknowns: both, or else the better one alone."""
    gram = (basis.T @ basis).astype(float) + 1e-20 * np.eye(2)
    projections = basis.T @ data
    both = np.linalg.pinv(gram).astype(np.float32) @ projections
    alone = np.maximum(projections, 0) / np.diag(gram).astype(np.float32)[:, None]
    first_is_better = alone[0] * projections[0] >= alone[1] * projections[1]
    alone *= np.stack([first_is_better, ~first_is_better])
    return np.where((both[0] >= 0) & (both[1] >= 0), both, alone)


def _multiplicative_update(
    data: np.ndarray, basis: np.ndarray, weights: np.ndarray, divergence: Divergence
) -> np.ndarray:
    """One step that never raises the divergence (Févotte and Idier 2011, Neural Comput 23:2421)."""
    inverse_model = 1 / np.maximum(basis @ weights, 1e-12)
    ratio = data * inverse_model
    if divergence == "kullback-leibler":
        return weights * (basis.T @ ratio) / np.maximum(basis.sum(0), 1e-12)[:, None]
    gain = basis.T @ (ratio * inverse_model) / np.maximum(basis.T @ inverse_model, 1e-12)
    return weights * np.sqrt(gain)


def _unit_columns(basis: np.ndarray) -> np.ndarray:
    return basis / np.maximum(np.linalg.norm(basis, axis=0), 1e-20)
