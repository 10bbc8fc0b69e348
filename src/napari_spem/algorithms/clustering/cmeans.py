"""C-means, also known as k-means (Sorzano et al., eq. 22)."""

from functools import partial

import numpy as np

from napari_spem.runtime.parallel import parallel_map

_MOST_ROUNDS = 100
_DRAWS = 6


def cmeans(
    features: np.ndarray, classes: int, rng: np.random.Generator, starts: int = 3
) -> tuple[np.ndarray, np.ndarray]:
    """Group points by C-means (eq. 22 of [1]_), from the best of several k-means++ starts [2]_.

    Parameters
    ----------
    features : (n, f) ndarray
        The points to classify.
    classes : int
        The number of classes.
    rng : numpy.random.Generator
        Source of the random draws.
    starts : int, optional
        The number of independent runs.

    Returns
    -------
    centres : (classes, f) ndarray
        The mean of each class.
    labels : (n,) ndarray of int
        Each point's class, from 0.

    References
    ----------
    .. [1] C. O. S. Sorzano, R. Marabini, A. Pascual-Montano, S. H. W. Scheres and J. M. Carazo,
           "Optimization problems in electron microscopy of single particles", Annals of Operations
           Research 148:133–165, 2006.
    .. [2] D. Arthur and S. Vassilvitskii, "k-means++: the advantages of careful seeding",
           Proceedings of the 18th ACM-SIAM Symposium on Discrete Algorithms, 1027–1035, 2007.

    Examples
    --------
    >>> points = np.array([[0.0], [1], [10], [12]])
    >>> centres, labels = cmeans(points, 2, np.random.default_rng(0))
    >>> centres[labels].ravel()
    array([ 0.5,  0.5, 11. , 11. ])
    """
    first_centres = [_spread_centres(features, classes, rng) for _ in range(starts)]
    runs = parallel_map(partial(_descend, features), first_centres)
    return min(runs, key=lambda run: float(((features - run[0][run[1]]) ** 2).sum()))


def squared_distances(features: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """The (n, k) squared distances between (n, f) points and (k, f) centres."""
    lengths = (features**2).sum(1)[:, None] + (centres**2).sum(1)
    return np.maximum(lengths - 2 * features @ centres.T, 0)


def nearest_centres(features: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """The (n,) index of each point's nearest centre, found in blocks that stay in the cache."""
    blocks = np.array_split(features, len(features) * len(centres) // 2**17 + 1)
    half_lengths = (centres**2).sum(1) / 2
    return np.concatenate([(block @ centres.T - half_lengths).argmax(1) for block in blocks])


def _spread_centres(features: np.ndarray, classes: int, rng: np.random.Generator) -> np.ndarray:
    """Draw a few points by their squared distance from the centres so far, and add the best."""
    chosen = [int(rng.integers(len(features)))]
    nearest = squared_distances(features, features[chosen])[:, 0].astype(float) + 1e-30
    for _ in range(1, classes):
        drawn = rng.choice(len(features), _DRAWS, p=nearest / nearest.sum())
        after = np.minimum(nearest, squared_distances(features[drawn], features) + 1e-30)
        best = after.sum(1).argmin()
        chosen.append(int(drawn[best]))
        nearest = after[best]
    return features[chosen]


def _descend(features: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    labels = np.full(len(features), -1)
    for _ in range(_MOST_ROUNDS):
        previous, labels = labels, nearest_centres(features, centres)
        if (labels == previous).all():
            break
        counts = np.bincount(labels, minlength=len(centres))[:, None]
        sums = np.stack([np.bincount(labels, column, len(centres)) for column in features.T], 1)
        centres = np.where(counts > 0, sums / np.maximum(counts, 1), centres).astype(features.dtype)
    return centres, labels
