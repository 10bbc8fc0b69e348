"""The highest point of curves round a circle, from four sums over its first quadrant."""

from typing import Any

import numpy as np
from numba import njit

from napari_spem.runtime.compiled import kernel
from napari_spem.runtime.device import CPU, device_of


def highest_of_curves(sums: np.ndarray) -> np.ndarray:
    """The (curves,) maxima over angles, from (parity, cosine or sine, angles, curves) sums."""
    if device_of(sums) is CPU:
        return _highest_in_one_pass(sums)
    return _best_of_four(*sums[0], *sums[1]).max(0)


def _best_of_four(even_cos: Any, even_sin: Any, odd_cos: Any, odd_sin: Any) -> Any:
    """The highest of a curve at ±θ and π ± θ, which are the same four sums with other signs.

    That saves three quarters of the work.
    """
    forward, backward = abs(odd_cos + odd_sin) + even_sin, abs(odd_cos - odd_sin) - even_sin
    return even_cos + np.maximum(forward, backward)


_inlined_best_of_four = njit(inline="always")(_best_of_four)


@kernel(fastmath=True)
def _highest_in_one_pass(sums: np.ndarray) -> np.ndarray:
    """The maximum over angles, in one pass."""
    highest = np.empty(sums.shape[3], np.float32)
    for angle in range(sums.shape[2]):
        for curve in range(len(highest)):
            best = _inlined_best_of_four(
                sums[0, 0, angle, curve],
                sums[0, 1, angle, curve],
                sums[1, 0, angle, curve],
                sums[1, 1, angle, curve],
            )
            highest[curve] = max(highest[curve], best) if angle else best
    return highest
