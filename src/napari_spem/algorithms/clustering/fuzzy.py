"""Fuzzy C-means, and FuzzySOM, the same on a smooth grid (Sorzano et al., eqs. 23 to 27)."""

import numpy as np

from napari_spem.algorithms.clustering.cmeans import squared_distances
from napari_spem.runtime.progress import Progress, silent

_SETTLED = 1e-4


def memberships(features: np.ndarray, codes: np.ndarray, fuzziness: float) -> np.ndarray:
    """The (n, codes) share of each point in each class, by (25)."""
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
    """Fit code vectors by fuzzy C-means [1]_, or with a penalty by FuzzySOM [2]_.

    Parameters
    ----------
    features : (n, f) ndarray
        The points to classify.
    codes : (c, f) ndarray
        The code vectors to start from.
    fuzziness : float
        The exponent m, above 1. Near 1 the classes are crisp.
    penalty : (c, c) ndarray, optional
        κ times a grid's Laplacian, which draws neighbouring code vectors together.
    rounds : int, optional
        The most updates to make.
    progress : callable, optional
        Called with `(done, total)`. It cancels by raising.

    Returns
    -------
    codes : (c, f) ndarray
        The fitted code vectors.

    References
    ----------
    .. [1] J. C. Bezdek, "Pattern Recognition with Fuzzy Objective Function Algorithms", Plenum
           Press, 1981.
    .. [2] R. D. Pascual-Marqui, A. D. Pascual-Montano, K. Kochi and J. M. Carazo, "Smoothly
           distributed fuzzy c-means: a new self-organizing map", Pattern Recognition 34:2395–2402,
           2001.

    Examples
    --------
    A penalty draws the two code vectors towards each other.

    >>> points, start = np.array([[0.0], [1], [9], [10]]), np.array([[2.0], [7]])
    >>> fuzzy_cmeans(points, start, 1.3).ravel().round(1)
    array([0.5, 9.5])
    >>> fuzzy_cmeans(points, start, 1.3, np.array([[0.5, -0.5], [-0.5, 0.5]])).ravel().round(1)
    array([2., 8.])
    """
    penalty = np.zeros((len(codes),) * 2) if penalty is None else penalty
    for done in range(rounds):
        progress(done, rounds)
        weights = memberships(features, codes, fuzziness) ** fuzziness
        before, codes = codes, solve_codes(features, weights, penalty)
        if np.abs(codes - before).max() <= _SETTLED * features.std():
            break
    return codes
