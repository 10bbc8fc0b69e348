"""Phases II and III of Carrasco et al. 2019 as printed, to compare with `border`.

The paper leaves one thing open that decides whether it works at all. Its centroids are found here
in the coarse factor of the bright side, where a hollow particle's inside is one compact region.
"""

import numpy as np
import skimage
from scipy import fft, ndimage

from napari_spem.algorithms.picking.border import factor_stages
from napari_spem.algorithms.picking.candidates import Candidates
from napari_spem.algorithms.picking.contours import path_points, sample_rays
from napari_spem.algorithms.picking.ellipses import fit_ellipses_robustly
from napari_spem.algorithms.picking.factorisation import Divergence, factorise_scale_space
from napari_spem.algorithms.picking.scale_space import build_scale_space
from napari_spem.algorithms.picking.working_image import WorkingImage
from napari_spem.algorithms.statistics import otsu_threshold, subsample
from napari_spem.runtime.progress import Progress, part_of, silent

THRESHOLD = 0.67
_SCALES = 16
_AREAS = (0.005, 0.3)  # square diameters
_BORDER_RADII = (0.2, 0.65)  # diameters


def pick_as_printed(
    image: WorkingImage,
    divergence: Divergence = "frobenius",
    seed: int = 0,
    progress: Progress = silent,
) -> Candidates:
    """Pick hollow particles by the printed steps of [1]_.

    Parameters
    ----------
    image : WorkingImage
        The micrograph, scaled as for `pick_closed_borders`.
    divergence : {"frobenius", "kullback-leibler", "itakura-saito"}, optional
        The cost that the factorisation lowers.
    seed : int, optional
        Seed of the random draws.
    progress : callable, optional
        Called with `(done, total)`. It cancels by raising.

    Returns
    -------
    candidates : Candidates
        Every region, in working pixels, scored from 0 to 1 by the share of its rays that meet a
        border. Those above `THRESHOLD` are likely particles.

    References
    ----------
    .. [1] M. Carrasco, P. Toledo and N. D. Tischler, "Macromolecule particle picking and
           segmentation of a KLH database by unsupervised cryo-EM image processing", Biomolecules
           9:809, 2019.
    """
    space = build_scale_space(image.pixels, _SCALES, part_of(progress, 0, 0.3))
    factors = factorise_scale_space(space, divergence, seed, part_of(progress, 0.3, 0.6))
    insides = factorise_scale_space(space.negated(), divergence, seed, part_of(progress, 0.6, 0.9))
    walls, regions = binarise(factors[0]), binarise(insides[1])
    xy = gated_centroids(regions, *(area * image.diameter_px**2 for area in _AREAS))

    nearest_px, furthest_px = (radius * image.diameter_px for radius in _BORDER_RADII)
    radii_px = np.arange(nearest_px, furthest_px, 0.5)
    rays = sample_rays(walls, xy, radii_px) > 0.5
    impulses_px = first_impulses(rays, radii_px)
    score = np.isfinite(impulses_px).mean(1)
    kept = has_real_cepstrum(rays) & (score >= 0.25)
    xy, score, polygons_px = xy[kept], score[kept], inner_polygons(impulses_px[kept])

    borders = [geodesic_border(walls, *region) for region in zip(xy, polygons_px, strict=True)]
    outlines = keep_fourier_descriptors(np.reshape(borders, (*polygons_px.shape, 2)))
    return Candidates(
        xy,
        score,
        fit_ellipses_robustly(outlines),
        factor_stages(space, factors) | {"walls": walls, "regions": regions},
        {"inner polygons": xy[:, None] + path_points(polygons_px), "outlines": outlines},
    )


def binarise(factor: np.ndarray) -> np.ndarray:
    """The (h, w) mask of where a factor exceeds its own Otsu threshold."""
    return factor > max(otsu_threshold(subsample(factor)), 0)


def gated_centroids(regions: np.ndarray, least_px2: float, most_px2: float) -> np.ndarray:
    """The (n, 2) centroids of the connected regions whose area is in range."""
    labels, _ = ndimage.label(regions, np.ones((3, 3)))
    y, x = np.nonzero(labels)
    area, sum_x, sum_y = (np.bincount(labels[y, x], weight) for weight in (None, x, y))
    kept = (area >= max(least_px2, 1)) & (area <= most_px2)
    return np.stack([sum_x[kept], sum_y[kept]], 1) / area[kept, None]


def first_impulses(rays: np.ndarray, radii_px: np.ndarray) -> np.ndarray:
    """The (n, rays) radius of the first rise of binary (n, rays, radii), or else NaN."""
    rises = rays[..., 1:] & ~rays[..., :-1]
    return np.where(rises.any(2), radii_px[1:][rises.argmax(2)], np.nan)


def has_real_cepstrum(polar_images: np.ndarray) -> np.ndarray:
    """The (n,) mask of the (n, rays, radii) images that meet the paper's condition (5).

    The log magnitude of any real image's spectrum is even, so only a blank image fails.
    """
    magnitude = np.abs(fft.fft2(polar_images.astype(float)))
    floor = 1e-6 * magnitude.max((1, 2), keepdims=True, initial=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        cepstrum = fft.ifft2(np.log(np.maximum(magnitude, floor)))
    return (np.abs(cepstrum.imag) < 1e-6).all((1, 2))


def inner_polygons(impulses_px: np.ndarray) -> np.ndarray:
    """The (n, rays) radii of the polygon inside each border, with gaps closed at the median."""
    median = np.ma.median(np.ma.masked_invalid(impulses_px), 1, keepdims=True).filled(np.nan)
    return np.where(np.isfinite(impulses_px), impulses_px, median)


def geodesic_border(walls: np.ndarray, centre_xy: np.ndarray, polygon_px: np.ndarray) -> np.ndarray:
    """Trace the (rays, 2) outermost wall that the centre reaches within three median radii.

    The inner polygon is erased and paved, so paths cross it and then run along the walls.
    """
    limit_px = 3 * float(np.median(polygon_px))
    reach = int(limit_px) + 1
    offsets = np.indices((2 * reach + 1,) * 2) - reach
    centre_yx = np.rint(centre_xy[::-1])
    near = ndimage.map_coordinates(walls, offsets + centre_yx[:, None, None], order=0)
    turns = np.arctan2(*offsets) / (2 * np.pi)
    ray, radius = np.rint(turns * len(polygon_px)).astype(int) % len(polygon_px), np.hypot(*offsets)
    passable = near | (radius <= polygon_px[ray] + 1)
    distance, _ = skimage.graph.MCP_Geometric(np.where(passable, 1.0, np.inf)).find_costs(
        [(reach, reach)]
    )
    outermost = np.zeros(len(polygon_px))
    np.maximum.at(outermost, ray[distance <= limit_px], radius[distance <= limit_px])
    return centre_yx[::-1] + path_points(np.maximum(outermost, polygon_px))


def keep_fourier_descriptors(borders: np.ndarray, energy: float = 0.98) -> np.ndarray:
    """Redraw (n, points, 2) from the fewest descriptors that hold that share of the energy."""
    descriptors = fft.fft(borders @ np.array([1, 1j]))
    power = np.abs(descriptors[:, 1:]) ** 2
    stronger = (power[:, None] * (power[:, None] > power[:, :, None])).sum(2)
    descriptors[:, 1:] *= stronger < energy * power.sum(1, keepdims=True)
    smooth = fft.ifft(descriptors)
    return np.stack([smooth.real, smooth.imag], 2)
