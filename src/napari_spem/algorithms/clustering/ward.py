"""Ward's hierarchical ascendant classification (Sorzano et al., eqs. 18 to 21)."""

import numpy as np
from scipy.cluster import hierarchy

from napari_spem.runtime.compiled import kernel
from napari_spem.runtime.progress import Progress, silent


def ward_linkage(points: np.ndarray, sizes: np.ndarray, progress: Progress = silent) -> np.ndarray:
    """Merge points by Ward's criterion [1]_, along nearest-neighbour chains.

    Distances come from the centroids (eq. 21 of [2]_), so no matrix of them is stored.

    Parameters
    ----------
    points : (n, f) ndarray
        The leaves.
    sizes : (n,) ndarray
        The number of particles that each leaf stands for.
    progress : callable, optional
        Called with `(done, total)`. It cancels by raising.

    Returns
    -------
    linkage : (n - 1, 4) ndarray
        SciPy's linkage matrix, whose heights here are each merge's growth in the sum of squares
        within classes.

    References
    ----------
    .. [1] J. H. Ward, "Hierarchical grouping to optimize an objective function", Journal of the
           American Statistical Association 58:236–244, 1963.
    .. [2] C. O. S. Sorzano, R. Marabini, A. Pascual-Montano, S. H. W. Scheres and J. M. Carazo,
           "Optimization problems in electron microscopy of single particles", Annals of Operations
           Research 148:133–165, 2006.

    Examples
    --------
    >>> ward_linkage(np.array([[0.0], [2], [10]]), np.ones(3)).round(1)
    array([[ 0.,  1.,  2.,  2.],
           [ 2.,  3., 54.,  3.]])
    """
    count = len(points)
    centroids, sizes = np.array(points.T, np.float32, order="C"), np.array(sizes, np.float32)
    leaf, costs, merges = list(range(count)), np.empty(count, np.float32), []
    chain: list[int] = []
    for alive in range(count, 1, -1):
        progress(count - alive, count)
        while True:
            chain = chain or [0]
            _merge_costs(centroids, sizes, alive, chain[-1], costs)
            nearest = int(costs[:alive].argmin())
            if len(chain) > 1 and costs[chain[-2]] <= costs[nearest] * (1 + 1e-6):
                break
            chain.append(nearest)
        merges.append((float(costs[chain[-2]]), leaf[chain[-1]], leaf[chain[-2]]))
        kept, gone = sorted(chain[-2:])
        total, last = sizes[kept] + sizes[gone], alive - 1
        centroids[:, kept] += (centroids[:, gone] - centroids[:, kept]) * (sizes[gone] / total)
        # The last cluster fills the gap, so the search stays contiguous.
        sizes[kept], sizes[gone], leaf[gone] = total, sizes[last], leaf[last]
        centroids[:, gone] = centroids[:, last]
        chain = [gone if at == last else at for at in chain[:-2]]

    sets, node = hierarchy.DisjointSet(range(count)), list(range(count))
    rows: list[tuple[float, ...]] = []
    for cost, first, second in sorted(merges, key=lambda merge: merge[0]):
        children = node[sets[first]], node[sets[second]]
        sets.merge(first, second)
        node[sets[first]] = count + len(rows)
        rows.append((*sorted(children), cost, sets.subset_size(first)))
    return np.array(rows, float).reshape(-1, 4)


@kernel(fastmath={"reassoc", "contract"}, error_model="numpy")
def _merge_costs(
    centroids: np.ndarray, sizes: np.ndarray, alive: int, one: int, costs: np.ndarray
) -> None:
    for other in range(alive):
        costs[other] = 0
    for feature in range(len(centroids)):
        row, own = centroids[feature], centroids[feature, one]
        for other in range(alive):
            costs[other] += (row[other] - own) * (row[other] - own)
    size = sizes[one]
    for other in range(alive):
        costs[other] *= size * sizes[other] / (size + sizes[other])
    costs[one] = np.inf
