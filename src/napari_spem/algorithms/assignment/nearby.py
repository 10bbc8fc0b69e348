"""A grid search round the poses that particles have."""

import numpy as np

from napari_spem.algorithms.alignment.observations import Observations
from napari_spem.algorithms.assignment.candidates import Candidates, Limits
from napari_spem.algorithms.assignment.exhaustive import lengths, shifted_copies
from napari_spem.algorithms.assignment.spaces import ProjectionSpace
from napari_spem.algorithms.conventions import Poses
from napari_spem.runtime.parallel import in_batches

_POSES_PER_BATCH = 200


def search_nearby(
    space: ProjectionSpace,
    observations: Observations,
    poses: Poses,
    turns: np.ndarray,
    shifts_px: np.ndarray,
    limits: Limits,
) -> Candidates:
    """The best of each of (n, kept) poses under (turns, 3, 3) and (shifts, 2), within `limits`."""
    count, kept = poses.matrices.shape[:2]
    rows = np.repeat(np.arange(count), kept)
    flat = Poses(poses.matrices.reshape(-1, 3, 3), poses.origins_px.reshape(-1, 2))
    matrices, origins = np.empty_like(flat.matrices), np.empty_like(flat.origins_px)
    scores = np.empty(len(rows))
    for batch in in_batches(np.arange(len(rows)), -(-_POSES_PER_BATCH // len(turns))):
        own, bounds, each = observations[rows[batch]], limits[rows[batch]], np.arange(len(batch))
        turned = turns @ flat.matrices[batch, None]
        moved = flat.origins_px[batch, None] + shifts_px
        copies = shifted_copies(space.workspace, own.samples, flat.origins_px[batch], shifts_px)
        images = space.of_images(copies.reshape(-1, *copies.shape[2:]))
        images = images.reshape(len(batch), len(shifts_px), -1)
        features, power = (
            part.reshape(len(batch), len(turns), -1)
            for part in space.of_poses(turned.reshape(-1, 3, 3))
        )
        table = images @ features.swapaxes(1, 2) / lengths(own.weights[:, None], power)
        allowed = bounds.allow_origins(moved)[:, :, None] & bounds.allow_matrices(turned)[:, None]
        table = np.where(allowed, table, -np.inf)
        shift, turn = np.divmod(table.reshape(len(batch), -1).argmax(1), len(turns))
        matrices[batch], origins[batch] = turned[each, turn], moved[each, shift]
        scores[batch] = table[each, shift, turn]
    found = Poses(matrices.reshape(count, kept, 3, 3), origins.reshape(count, kept, 2))
    return Candidates(found, scores.reshape(count, kept))
