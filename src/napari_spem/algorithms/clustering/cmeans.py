"""C-means, also known as k-means (Sorzano et al., eq. 22)."""

import numpy as np

_MOST_ROUNDS = 100


def cmeans(
    features: np.ndarray, classes: int, rng: np.random.Generator, starts: int = 3
) -> tuple[np.ndarray, np.ndarray]:
    """(n, f) -> centres (classes, f) and labels (n,), the best of several k-means++ starts."""
    runs = [_descend(features, _spread_centres(features, classes, rng)) for _ in range(starts)]
    return min(runs, key=lambda run: float(((features - run[0][run[1]]) ** 2).sum()))


def squared_distances(features: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """(n, f) and (k, f) -> (n, k)."""
    lengths = (features**2).sum(1)[:, None] + (centres**2).sum(1)
    return np.maximum(lengths - 2 * features @ centres.T, 0)


def _spread_centres(features: np.ndarray, classes: int, rng: np.random.Generator) -> np.ndarray:
    """Draw each centre with a chance that grows as its squared distance from those before."""
    chosen, nearest = [int(rng.integers(len(features)))], np.full(len(features), np.inf)
    for _ in range(1, classes):
        nearest = np.minimum(nearest, squared_distances(features, features[chosen[-1:]])[:, 0])
        chosen.append(rng.choice(len(features), p=(nearest + 1e-30) / (nearest + 1e-30).sum()))
    return features[chosen]


def _descend(features: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    labels = np.full(len(features), -1)
    for _ in range(_MOST_ROUNDS):
        previous, labels = labels, squared_distances(features, centres).argmin(1)
        if (labels == previous).all():
            break
        members = (labels == np.arange(len(centres))[:, None]).astype(features.dtype)
        counts = members.sum(1, keepdims=True)
        centres = np.where(counts > 0, members @ features / np.maximum(counts, 1), centres)
    return centres, labels
