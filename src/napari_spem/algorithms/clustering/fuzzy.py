"""Fuzzy C-means, and FuzzySOM, the same on a smooth grid (Sorzano et al., eqs. 23 to 27)."""

import numpy as np

from napari_spem.algorithms.clustering.cmeans import squared_distances
from napari_spem.runtime.progress import Progress, silent

_SETTLED = 1e-4


def memberships(features: np.ndarray, codes: np.ndarray, fuzziness: float) -> np.ndarray:
    """(n, codes), by (25)."""
    distances = squared_distances(features, codes) + 1e-20
    closeness = (distances.min(1, keepdims=True) / distances) ** (1 / (fuzziness - 1))
    return closeness / closeness.sum(1, keepdims=True)


def solve_codes(features: np.ndarray, weights: np.ndarray, penalty: np.ndarray) -> np.ndarray:
    """The code vectors at which update (27) comes to rest. `penalty` is κ S."""
    system = np.diag(weights.sum(0, dtype=float) + 1e-12) + penalty
    return np.linalg.solve(system, weights.T @ features).astype(features.dtype)


def fuzzy_cmeans(
    features: np.ndarray,
    codes: np.ndarray,
    fuzziness: float,
    penalty: np.ndarray | None = None,
    rounds: int = 200,
    progress: Progress = silent,
) -> np.ndarray:
    """Improve the (c, f) codes. With `penalty`, κ times a grid's Laplacian, this is FuzzySOM."""
    penalty = np.zeros((len(codes),) * 2) if penalty is None else penalty
    for done in range(rounds):
        progress(done, rounds)
        weights = memberships(features, codes, fuzziness) ** fuzziness
        before, codes = codes, solve_codes(features, weights, penalty)
        if np.abs(codes - before).max() <= _SETTLED * features.std():
            break
    return codes
