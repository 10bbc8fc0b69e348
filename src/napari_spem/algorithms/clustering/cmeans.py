"""C-means, also known as k-means (Sorzano et al., eq. 22)."""

from functools import partial

import numpy as np

from napari_spem.runtime.parallel import parallel_map

_MOST_ROUNDS = 100
_DRAWS = 6


def cmeans(
    features: np.ndarray, classes: int, rng: np.random.Generator, starts: int = 3
) -> tuple[np.ndarray, np.ndarray]:
    """(n, f) -> centres (classes, f) and labels (n,), the best of several k-means++ starts."""
    first_centres = [_spread_centres(features, classes, rng) for _ in range(starts)]
    runs = parallel_map(partial(_descend, features), first_centres)
    return min(runs, key=lambda run: float(((features - run[0][run[1]]) ** 2).sum()))


def squared_distances(features: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """(n, f) and (k, f) -> (n, k)."""
    lengths = (features**2).sum(1)[:, None] + (centres**2).sum(1)
    return np.maximum(lengths - 2 * features @ centres.T, 0)


def nearest_centres(features: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """(n,) labels, found in blocks that stay in the cache."""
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
