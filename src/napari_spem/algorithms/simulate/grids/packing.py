"""Where particles lie: from scattered, through touching, to close-packed."""

import numpy as np

from napari_spem.algorithms.picking.ellipses import Ellipses
from napari_spem.algorithms.picking.peaks import close_pairs, keep_first

_PUSHES = 12


def pack(
    outlines: Ellipses, size_px: int, closeness: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Scatter ellipses and push them apart, until they are `closeness` times touching distance.

    It returns their (n, 2) centres, and the (n,) mask of those that found room.
    """
    count, longest_px = len(outlines.angle_deg), outlines.axes_px.max()
    xy = rng.uniform(0, size_px, (count, 2))
    if rng.random() < 0.35:  # sticky particles gather
        groups = max(1, count // int(rng.integers(2, 10)))
        xy = xy[rng.integers(groups, size=count)] + rng.normal(0, 0.7 * longest_px, (count, 2))
    for _ in range(_PUSHES):
        xy %= size_px
        pairs = close_pairs(xy, closeness * longest_px)
        apart = (xy[pairs[:, 0]] - xy[pairs[:, 1]]) @ np.array([1, 1j])
        facing = np.angle(apart)[:, None] - np.radians(outlines.angle_deg)[pairs]
        axes = outlines.axes_px[pairs]
        reach = np.hypot(axes[..., 0] * np.cos(facing), axes[..., 1] * np.sin(facing))
        overlap = np.maximum(closeness * reach.mean(1) / np.maximum(abs(apart), 1e-3) - 1, 0)
        push = np.stack([apart.real, apart.imag], 1) * (overlap / 2)[:, None]
        np.add.at(xy, pairs[:, 0], push)
        np.add.at(xy, pairs[:, 1], -push)
    return xy, keep_first(count, pairs[overlap > 0.2])
