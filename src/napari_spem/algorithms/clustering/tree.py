"""A hierarchy of merges, and cutting it into classes."""

from dataclasses import dataclass

import numpy as np
import scipy

_MOST_SUGGESTED = 50


@dataclass(frozen=True)
class Tree:
    """A dendrogram whose leaves each hold one point or more."""

    linkage: np.ndarray  # SciPy's (leaves - 1, 4), with aggregation indices as the heights
    leaf_of: np.ndarray  # (n,) each point's leaf

    def cut(self, classes: int) -> np.ndarray:
        """Cut it into `classes`, and return (n,) labels from 0 in the dendrogram's order."""
        # By the order of the merges, so that equal heights cannot give fewer classes.
        order = np.arange(len(self.linkage), dtype=float)
        labels = scipy.cluster.hierarchy.fcluster(
            self.linkage, len(order) - classes + 0.5, "monocrit", monocrit=order
        )
        return labels[self.leaf_of] - 1

    def suggested_classes(self) -> int:
        """The cut under the last merge whose aggregation index stands well above the next."""
        top = self.linkage[::-1, 2][: min(_MOST_SUGGESTED, len(self.linkage) // 2 + 1)]
        falls = top[:-1] / np.maximum(top[1:], 1e-30)
        return int(np.flatnonzero(falls >= min(falls.max(), 2))[-1]) + 2 if len(falls) else 1
