"""A particle's outline: its outer edge, and the ellipse that describes it."""

from dataclasses import dataclass, replace

import numpy as np

from napari_spem.algorithms.fourier import blur
from napari_spem.algorithms.picking.contours import (
    RAY_ANGLES,
    best_closed_paths,
    path_points,
    sample_rays,
)
from napari_spem.algorithms.picking.ellipses import Ellipses, fit_ellipses_robustly
from napari_spem.algorithms.picking.working_image import WorkingImage

# Edges are sought between these radii, in particle diameters.
HOLLOW_RADII = (0.33, 0.72)
ANY_RADII = (0.2, 0.72)
_RADIAL_STEP = 1 / 80
_FULL_EDGE = 3.0  # times the image's usual slope
_CENTRES_PER_BLOCK = 256


@dataclass(frozen=True)
class Outlines:
    polygons_xy: np.ndarray  # (n, rays, 2)
    ellipses: Ellipses
    edge_strength: np.ndarray  # (n,) mean along the outline, from 0 to 1


def outline_particles(
    image: WorkingImage, centres_xy: np.ndarray, radii: tuple[float, float] = ANY_RADII
) -> Outlines:
    """Trace each particle's outer edge, as the steepest outward fall round its centre.

    Parameters
    ----------
    image : WorkingImage
        The micrograph.
    centres_xy : (n, 2) ndarray
        The particles' centres as (x, y), in working pixels.
    radii : (float, float), optional
        The least and the greatest radius of an edge, in particle diameters.

    Returns
    -------
    outlines : Outlines
        Polygons and ellipses in working pixels, and the strength of each edge.
    """
    smooth = blur(image.flattened(), 0.05 * image.diameter_px)
    step_px = _RADIAL_STEP * image.diameter_px
    sampled_px = np.arange(radii[0] - _RADIAL_STEP, radii[1] + 1.5 * _RADIAL_STEP, _RADIAL_STEP)
    sampled_px *= image.diameter_px
    usual_slope = float(np.std(smooth[2:] - smooth[:-2])) / 2 or 1.0
    radii_px = np.empty((len(centres_xy), len(RAY_ANGLES)))
    strength = np.empty(len(centres_xy))
    for start in range(0, len(centres_xy), _CENTRES_PER_BLOCK):
        block = slice(start, start + _CENTRES_PER_BLOCK)
        rays = sample_rays(smooth, centres_xy[block], sampled_px)
        edge = (rays[..., :-2] - rays[..., 2:]) * np.float32(1 / (2 * step_px * usual_slope))
        # Little counts beyond a full edge, so that one bright neighbour cannot pull the path away.
        capped = np.minimum(edge, _FULL_EDGE)
        paths = best_closed_paths(0.8 * capped + 0.2 * edge, stiffness=0.15)
        radii_px[block] = sampled_px[1:-1][paths]
        strength[block] = np.take_along_axis(capped, paths[..., None], 2).mean((1, 2))
    return Outlines(
        centres_xy[:, None] + path_points(radii_px),
        describe_outlines(centres_xy, radii_px),
        np.clip(strength / _FULL_EDGE, 0, 1),
    )


def describe_outlines(centres_xy: np.ndarray, radii_px: np.ndarray) -> Ellipses:
    """Ellipses for (n, rays) radii. A near-square's corners fix its axis better than the fit."""
    ellipses = fit_ellipses_robustly(centres_xy[:, None] + path_points(radii_px))
    along_sides_deg = 45 - np.angle(radii_px @ np.exp(-4j * RAY_ANGLES), deg=True) / 4
    turn_deg = (along_sides_deg - ellipses.angle_deg + 45) % 90 - 45
    # A true ellipse has its "corners" on its axes, so its turn is near 45°.
    boxy = (np.abs(turn_deg) < 30) & (ellipses.axes_px[:, 0] < 1.3 * ellipses.axes_px[:, 1])
    return replace(ellipses, angle_deg=(ellipses.angle_deg + boxy * turn_deg) % 180)
