"""The closed-border picker of Carrasco et al. 2019, for hollow particles.

docs/picking.md says where this reading departs from the printed steps, which are in `paper`.
"""

import numpy as np
from scipy import ndimage

from napari_spem.algorithms.fourier import blur
from napari_spem.algorithms.picking.candidates import Candidates
from napari_spem.algorithms.picking.contours import best_closed_paths, path_points, sample_rays
from napari_spem.algorithms.picking.factorisation import Divergence, factorise_scale_space
from napari_spem.algorithms.picking.outline import HOLLOW_RADII, outline_particles
from napari_spem.algorithms.picking.peaks import local_maxima, thin
from napari_spem.algorithms.picking.scale_space import ScaleSpace, build_scale_space
from napari_spem.algorithms.picking.working_image import WorkingImage
from napari_spem.algorithms.statistics import otsu_threshold, subsample
from napari_spem.runtime.parallel import in_batches, parallel_map
from napari_spem.runtime.progress import Progress, part_of, silent

WORKING_DIAMETER_PX = 40
THRESHOLD = 0.86
_SCALES = 8
_FULL_WALL = 1.5  # times Otsu's threshold; a stronger wall makes up for no gap
_CENTRES_PER_BLOCK = 256


def pick_closed_borders(
    image: WorkingImage,
    divergence: Divergence = "frobenius",
    seed: int = 0,
    progress: Progress = silent,
) -> Candidates:
    """Pick hollow particles as cavities that a wall closes round, after [1]_.

    Parameters
    ----------
    image : WorkingImage
        The micrograph, scaled so that a particle spans `WORKING_DIAMETER_PX`.
    divergence : {"frobenius", "kullback-leibler", "itakura-saito"}, optional
        The cost that the factorisation lowers.
    seed : int, optional
        Seed of the random draws.
    progress : callable, optional
        Called with `(done, total)`. It cancels by raising.

    Returns
    -------
    candidates : Candidates
        Every cavity, in working pixels, scored from 0 to 1 by how fully its wall closes. Those
        above `THRESHOLD` are likely particles.

    References
    ----------
    .. [1] M. Carrasco, P. Toledo and N. D. Tischler, "Macromolecule particle picking and
           segmentation of a KLH database by unsupervised cryo-EM image processing", Biomolecules
           9:809, 2019.
    """
    space = build_scale_space(image.pixels, _SCALES, part_of(progress, 0, 0.4))
    factors = factorise_scale_space(space, divergence, seed, part_of(progress, 0.4, 0.8))
    walls = in_threshold_units(factors.sum(0))
    mask = wall_mask(walls, image.diameter_px)
    depth = cavity_depth(mask, image.diameter_px)
    xy, closure, borders = close_borders(
        walls, cavity_centres(depth, image.diameter_px), image.diameter_px
    )
    outlines = outline_particles(image, xy, HOLLOW_RADII)
    images = factor_stages(space, factors) | {"wall map": walls, "walls": mask, "cavities": depth}
    polygons = {"borders": borders, "outlines": outlines.polygons_xy}
    return Candidates(xy, closure, outlines.ellipses, images, polygons)


def factor_stages(space: ScaleSpace, factors: np.ndarray) -> dict[str, np.ndarray]:
    """The stages that both readings of the paper share, at the middle scale of the many."""
    return {
        "diffused": space.diffused[len(space.diffused) // 2],
        "difference of Gaussians": space.differences[len(space.differences) // 2],
        "fine factor": factors[0],
        "coarse factor": factors[1],
    }


def in_threshold_units(walls: np.ndarray) -> np.ndarray:
    """The wall map over its Otsu threshold. Clipping keeps frost from moving the threshold."""
    values = subsample(walls)
    ceiling = np.percentile(values, 95)
    if ceiling <= 0:
        return np.zeros_like(walls)
    return walls / np.float32(otsu_threshold(np.minimum(values, ceiling)))


def wall_mask(walls: np.ndarray, diameter_px: float) -> np.ndarray:
    """The (h, w) mask of where `walls` exceeds 1, less the specks."""
    labels, _ = ndimage.label(walls > 1, np.ones((3, 3)))
    large = np.bincount(labels.ravel()) >= 0.01 * diameter_px**2
    large[0] = False
    return large[labels]


def cavity_depth(mask: np.ndarray, diameter_px: float) -> np.ndarray:
    """Each pixel's distance from the nearest wall, smoothed."""
    if not mask.any():
        return np.zeros(mask.shape, np.float32)
    return blur(ndimage.distance_transform_edt(~mask).astype(np.float32), diameter_px / 40)


def cavity_centres(depth: np.ndarray, diameter_px: float) -> np.ndarray:
    """The (n, 2) deepest points. Unlike centroids of holes, they survive a broken wall."""
    xy, height = local_maxima(depth, 0.1 * diameter_px)
    kept = thin(xy, height, 0.25 * diameter_px)
    return xy[kept[height[kept] < 0.55 * diameter_px]]


def close_borders(
    walls: np.ndarray, centres_xy: np.ndarray, diameter_px: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Trace the wall round each centre, move to its middle, and keep the best of close ones.

    Returns (n, 2) centres, (n,) closures from 0 to 1, and (n, rays, 2) borders, best first.
    """
    blocks = in_batches(centres_xy, _CENTRES_PER_BLOCK)
    traced = parallel_map(lambda block: _trace_borders(walls, block, diameter_px), blocks)
    xy, closure, borders = (np.concatenate(part) for part in zip(*traced, strict=True))
    kept = thin(xy, closure, 0.7 * diameter_px)
    kept = kept[((xy[kept] >= 0) & (xy[kept] <= np.array(walls.shape[::-1]) - 1)).all(1)]
    return xy[kept], closure[kept], borders[kept]


def _trace_borders(
    walls: np.ndarray, xy: np.ndarray, diameter_px: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    radii_px = np.arange(0.28, 0.62, 1 / 80) * diameter_px
    move = np.zeros_like(xy)
    for _ in range(3):
        xy = xy + move
        rays = sample_rays(walls, xy, radii_px)
        capped = np.minimum(rays, _FULL_WALL)
        paths = best_closed_paths(capped + 0.1 * rays, stiffness=0.05)
        offsets = path_points(radii_px[paths])
        move = 2 * offsets.mean(1)
    closure = np.take_along_axis(capped, paths[..., None], 2).mean((1, 2)) / _FULL_WALL
    return xy, closure, xy[:, None] + offsets
