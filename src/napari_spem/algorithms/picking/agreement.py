"""Pairing picks with reference picks."""

import numpy as np
import scipy


def pair_points(found_xy: np.ndarray, true_xy: np.ndarray, distance_px: float) -> np.ndarray:
    """Pair points one to one: as many as possible, and then as close as possible.

    It returns (pairs, 2) indices into the found and the true points.
    """
    if not (len(found_xy) and len(true_xy)):
        return np.empty((0, 2), int)
    near = scipy.spatial.KDTree(found_xy).sparse_distance_matrix(
        scipy.spatial.KDTree(true_xy), distance_px, output_type="ndarray"
    )
    # Each found point also gets a costly partner of its own, so that a full matching exists.
    alone = np.arange(len(found_xy))
    costs = np.r_[1 + near["v"] / distance_px, np.full(len(alone), 2.0 * len(alone) + 2)]
    edges = np.r_[near["i"], alone], np.r_[near["j"], len(true_xy) + alone]
    graph = scipy.sparse.csr_matrix((costs, edges))
    pairs = np.stack(scipy.sparse.csgraph.min_weight_full_bipartite_matching(graph), 1)
    return pairs[pairs[:, 1] < len(true_xy)]
