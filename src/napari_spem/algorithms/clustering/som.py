"""Self-organising maps: Kohonen's, and KerDenSOM (Sorzano et al., eqs. 28 to 30)."""

import numpy as np

from napari_spem.algorithms.clustering.cmeans import squared_distances
from napari_spem.algorithms.clustering.fuzzy import solve_codes
from napari_spem.runtime.progress import Progress, silent

_KOHONEN_STEPS = 20_000
_ANNEALING = np.geomspace(1, 0.002, 10)  # κ, in points per code vector, from smooth to sharp


def grid_positions(rows: int, columns: int) -> np.ndarray:
    """The (rows * columns, 2) positions of a grid's nodes, row by row."""
    return np.indices((rows, columns)).reshape(2, -1).T.astype(float)


def grid_laplacian(positions: np.ndarray) -> np.ndarray:
    """The paper's S = GᵗG, for differences between the four neighbours."""
    neighbours = (np.rint(squared_distances(positions, positions)) == 1).astype(float)
    return np.diag(neighbours.sum(1)) - neighbours


def flat_map(features: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Code vectors spread over the plane of the first two features, as an ordered start."""
    codes = np.tile(features.mean(0), (len(positions), 1))
    across = (positions - positions.mean(0)) / np.maximum(positions.std(0), 1e-9)
    longest_first = np.argsort(-np.ptp(positions, axis=0), kind="stable")[: features.shape[1]]
    codes[:, : len(longest_first)] += (
        across[:, longest_first] * features.std(0)[: len(longest_first)]
    )
    return codes


def kohonen(
    features: np.ndarray,
    codes: np.ndarray,
    positions: np.ndarray,
    rng: np.random.Generator,
    progress: Progress = silent,
) -> np.ndarray:
    """Fit Kohonen's self-organising map [1]_.

    Points are shown one at a time, and the nearest code vector and its neighbours move towards
    each.

    Parameters
    ----------
    features : (n, f) ndarray
        The points to classify.
    codes : (c, f) ndarray
        The code vectors to start from, such as `flat_map` gives.
    positions : (c, 2) ndarray
        Their places on the grid.
    rng : numpy.random.Generator
        Source of the random draws.
    progress : callable, optional
        Called with `(done, total)`. It cancels by raising.

    Returns
    -------
    codes : (c, f) ndarray
        The fitted code vectors.

    References
    ----------
    .. [1] T. Kohonen, "Self-organized formation of topologically correct feature maps", Biological
           Cybernetics 43:59–69, 1982.

    Examples
    --------
    A chain of code vectors puts itself in order along a line.

    >>> line, start = np.linspace(0, 1, 100)[:, None], np.array([[0.2], [0.9], [0.1], [0.8]])
    >>> codes = kohonen(line, start, grid_positions(1, 4), np.random.default_rng(0))
    >>> len(set(np.sign(np.diff(codes.ravel()))))
    1
    """
    codes, apart = codes.copy(), squared_distances(positions, positions)
    rates = np.geomspace(0.3, 0.01, _KOHONEN_STEPS)
    radii = np.geomspace(max(np.ptp(positions) / 2, 1), 0.4, _KOHONEN_STEPS)
    for step, point in enumerate(features[rng.integers(len(features), size=_KOHONEN_STEPS)]):
        progress(step, _KOHONEN_STEPS)
        towards = point - codes
        winner = (towards * towards).sum(1).argmin()
        codes += (rates[step] * np.exp(apart[winner] / (-2 * radii[step] ** 2)))[:, None] * towards
    return codes


def kernel_memberships(features: np.ndarray, codes: np.ndarray, width: float) -> np.ndarray:
    """The (n, codes) shares of each point, by (30) for a Gaussian of variance `width`."""
    distances = squared_distances(features, codes)
    kernel = np.exp(np.maximum((distances.min(1, keepdims=True) - distances) / (2 * width), -30))
    return kernel / kernel.sum(1, keepdims=True)


def fit_density(
    features: np.ndarray, codes: np.ndarray, width: float, penalty: np.ndarray, rounds: int
) -> tuple[np.ndarray, float]:
    """Update the codes and the width by (30), (27) and (29), which raises (28).

    `penalty` is the (c, c) matrix κ S.
    """
    for _ in range(rounds):
        weights = kernel_memberships(features, codes, width)
        codes = solve_codes(features, weights, penalty)
        spread = (weights * squared_distances(features, codes)).sum(dtype=float)
        width = max(float(spread + np.trace(codes.T @ penalty @ codes)) / features.size, 1e-12)
    return codes, width


def kerdensom(
    features: np.ndarray,
    codes: np.ndarray,
    laplacian: np.ndarray,
    rng: np.random.Generator,
    progress: Progress = silent,
) -> np.ndarray:
    """Fit KerDenSOM, a smooth grid of Gaussian kernels, to the points' density [1]_.

    κ is annealed from smooth to sharp, and the map with the least randomised generalised
    cross-validation is kept.

    Parameters
    ----------
    features : (n, f) ndarray
        The points to classify.
    codes : (c, f) ndarray
        The code vectors to start from, such as `flat_map` gives.
    laplacian : (c, c) ndarray
        The grid's, from `grid_laplacian`.
    rng : numpy.random.Generator
        Source of the random draws.
    progress : callable, optional
        Called with `(done, total)`. It cancels by raising.

    Returns
    -------
    codes : (c, f) ndarray
        The kernels' centres.

    References
    ----------
    .. [1] A. Pascual-Montano et al., "A novel neural network technique for analysis and
           classification of EM single-particle images", Journal of Structural Biology 133:233–245,
           2001.

    Examples
    --------
    >>> rng, positions = np.random.default_rng(0), grid_positions(1, 2)
    >>> points = rng.normal([[1, 3], [9, 3]] * 200, 0.5)
    >>> codes = kerdensom(points, flat_map(points, positions), grid_laplacian(positions), rng)
    >>> codes.round()
    array([[1., 3.],
           [9., 3.]])
    """
    width, maps = float(features.var(0).mean()) or 1.0, []
    nudge = rng.standard_normal(features.shape, np.float32) * np.float32(0.01 * width**0.5)
    for done, smoothness in enumerate(_ANNEALING):
        progress(done, len(_ANNEALING))
        penalty = smoothness * len(features) / len(codes) * laplacian
        # A map that smoothness has collapsed cannot unfold again without a little noise.
        codes = codes + rng.standard_normal(codes.shape, np.float32) * np.float32(0.05 * width**0.5)
        codes, width = fit_density(features, codes, width, penalty, 40)
        fitted, nudged = (
            _smoothed(data, *fit_density(data, codes, width, penalty, 5))
            for data in (features, features + nudge)
        )
        # How far the fit follows a nudge estimates the trace of the influence matrix (Girard 1989).
        freedom = np.vdot(nudge, nudged - fitted) / np.vdot(nudge, nudge)
        maps.append((float(((features - fitted) ** 2).mean() / max(1 - freedom, 1e-6) ** 2), codes))
    return min(maps, key=lambda scored: scored[0])[1]


def _smoothed(features: np.ndarray, codes: np.ndarray, width: float) -> np.ndarray:
    return kernel_memberships(features, codes, width) @ codes
