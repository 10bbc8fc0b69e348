"""Matching a bank of templates to a micrograph, and measuring each match."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from napari_spem.algorithms.fourier import centred_axis, radius_grid
from napari_spem.algorithms.interpolation import parabola_offset
from napari_spem.algorithms.picking import tuning
from napari_spem.algorithms.picking.junk import find_junk
from napari_spem.algorithms.picking.network.survey import at_points, survey
from napari_spem.algorithms.picking.peaks import local_maxima, nearest_pixels, thin
from napari_spem.algorithms.picking.templates.bank import ANGLE_COUNT, Bank
from napari_spem.algorithms.picking.templates.evidence import (
    LEAST_CHANCE,
    evidence_map,
    texture_map,
)
from napari_spem.algorithms.picking.templates.patches import (
    BOX_PX,
    DIAMETER_PX,
    MASK,
    away_from_edge,
    patch_windows,
)
from napari_spem.algorithms.picking.working_image import WorkingImage
from napari_spem.algorithms.statistics import robust_sigma
from napari_spem.runtime.parallel import in_batches, parallel_map

# The columns of `Matches.measures`. The scoring is trained on them, in this order.
MEASURES = (
    "evidence",  # of the templates and the network together; matches are its peaks
    "log z",  # for any template at any angle, in noise sigmas
    "correlation",  # normalised, with the best template
    "clutter",  # log variance of what that template leaves unexplained
    "weakest rim",  # the amplitude of the rim's weakest sector, over the median sector's
    "overrun",  # how well templates also fit half a diameter away, as on a longer stack
    "centre",  # the network's chance of a particle here
    "log centre",
    "texture",  # fine detail, in sigmas above the micrograph's usual
    "log junk",  # the network's chance of junk here
    "log major",  # the axes of the network's outline, in diameters
    "log minor",
    "log share",  # how common the best template is
    "log rival distance",  # to the nearest better match, in diameters
    "rival lead",  # that match's further evidence
    "relative log z",  # less that of this micrograph's particles, which defocus and ice change
    "relative correlation",
    "crowding",  # the log of the network's chances over the whole micrograph
    "skew",  # of the micrograph's correlations; that of noise is 0
)
OWN_MEASURES = MEASURES.index("crowding")  # the later ones are those of the whole micrograph
_LEAST_EVIDENCE = -1.5  # far below any threshold; it only saves time
_PATCHES_PER_BLOCK = 512
Columns = tuple[np.ndarray, ...]


@dataclass(frozen=True)
class Matches:
    """The places in one micrograph that may hold a particle, by falling evidence."""

    xy: np.ndarray  # (n, 2)
    template: np.ndarray  # (n,)
    psi_deg: np.ndarray  # (n,)
    measures: np.ndarray  # (n, MEASURES)
    on_junk: np.ndarray  # (n,)
    z_map: np.ndarray  # (h, w) of the best template and angle

    def __getitem__(self, measure: str) -> np.ndarray:
        return self.measures[:, MEASURES.index(measure)]


def match_templates(image: WorkingImage, bank: Bank) -> Matches:
    """Find and measure the places where the templates fit and the network sees a centre."""
    seen, junk = survey(image), find_junk(image)
    sigmas, skew = _noise_response(seen.whitened, junk, bank)
    z_map = bank.best_z_map(seen.whitened, sigmas)
    texture = texture_map(seen.whitened)
    xy, evidence = local_maxima(evidence_map(seen, junk, z_map, texture), _LEAST_EVIDENCE)
    kept = thin(xy, evidence, tuning.SPACING * DIAMETER_PX)
    kept = kept[away_from_edge(xy[kept], z_map.shape, 0.35)]
    xy, evidence = xy[kept], evidence[kept]
    at = nearest_pixels(xy)

    def measure(patches: np.ndarray) -> Columns:
        row, psi_deg, z = _fit(patches @ bank.rotated.T / np.repeat(sigmas, ANGLE_COUNT), bank)
        return row // ANGLE_COUNT, psi_deg, z, *_compare(patches, bank.rotated[row])

    template, psi_deg, z, correlation, *compared = _measure_patches(seen.whitened, xy, measure)
    strengths = np.array([np.log(z + 1), correlation])
    weights = seen.centres[at] ** 2 * ~junk[at]
    usual_strengths = strengths @ weights / (weights.sum() + 1e-9)
    columns = [
        np.arcsinh(evidence / 3),
        *strengths,
        *compared,
        (_highest_beside(z_map, xy) + 1) / (np.maximum(z_map[at], 0) + 1),
        seen.centres[at],
        np.log(seen.centres[at] + LEAST_CHANCE),
        texture[at],
        np.log(at_points(seen.junk[None], xy)[0] + LEAST_CHANCE),
        *np.log(seen.ellipses(xy).axes_px.T / DIAMETER_PX),
        np.log(bank.shares[template]),
        *_nearest_rivals(xy, evidence),
        *(strengths - usual_strengths[:, None]),
        np.log(np.mean(seen.centres[::2, ::2] ** 2 * ~junk[::2, ::2]) + 1e-5),
        np.arcsinh(3 * skew),
    ]
    measures = np.stack(np.broadcast_arrays(*columns), 1, dtype=np.float32)
    return Matches(xy, template, psi_deg, measures, junk[at], z_map)


def _noise_response(whitened: np.ndarray, junk: np.ndarray, bank: Bank) -> tuple[np.ndarray, float]:
    """Each template's robust sigma of correlation, and their skewness, away from junk."""
    step = max(5, int(np.sqrt(whitened.size / 2000)))
    clear = ~junk[::step, ::step]
    patches = patch_windows(whitened)[::step, ::step][clear if clear.mean() > 0.1 else np.s_[:]]
    values = bank.images.reshape(-1, BOX_PX**2) @ patches.reshape(-1, BOX_PX**2).T
    sigmas = np.array([max(robust_sigma(it), 0.05 * it.std(), 1e-6) for it in values], np.float32)
    standard = np.clip((values - np.median(values, 1, keepdims=True)) / sigmas[:, None], -4, 4)
    return sigmas, float((standard**3).mean(1) @ bank.shares)


def _highest_beside(z_map: np.ndarray, xy: np.ndarray) -> np.ndarray:
    """The (n,) highest z on a ring round each point."""
    radii_px = np.linspace(0.4, 0.65, 4) * DIAMETER_PX
    ring = np.outer(radii_px, np.exp(2j * np.pi * np.arange(48) / 48)).ravel()
    points = xy[:, None] + np.stack([ring.real, ring.imag], 1)
    return z_map[nearest_pixels(np.clip(points, 0, np.array(z_map.shape[::-1]) - 1))].max(0)


def _nearest_rivals(xy: np.ndarray, evidence: np.ndarray) -> Columns:
    """How far the nearest better match lies, up to 1.2 diameters, and how much better it is."""
    distance_px, index = KDTree(xy).query(xy, 8)
    distance = np.where(index < np.arange(len(xy))[:, None], distance_px / DIAMETER_PX, np.inf)
    nearest = np.arange(len(xy)), distance.argmin(1)
    rival = np.where(distance[nearest] < 1.2, index[nearest], np.arange(len(xy)))
    return np.log(np.minimum(distance[nearest], 1.2)), np.log1p(evidence[rival] - evidence)


def _measure_patches(
    whitened: np.ndarray, xy: np.ndarray, measure: Callable[[np.ndarray], Columns]
) -> Columns:
    """The results of `measure` on the flat patches round some of the points at a time, joined."""
    windows = patch_windows(whitened)
    parts = parallel_map(
        lambda some: measure(windows[nearest_pixels(some)].reshape(-1, BOX_PX**2)),
        in_batches(xy, _PATCHES_PER_BLOCK),
    )
    return tuple(map(np.concatenate, zip(*parts, strict=True)))


def _fit(z: np.ndarray, bank: Bank) -> Columns:
    """Reduce (n, templates * angles) z to the bank's best row, its psi, and the z of them all.

    Averaging likelihoods, rather than taking the best, keeps many templates from raising the noise.
    """
    log_prior = np.repeat(np.log(bank.shares / ANGLE_COUNT), ANGLE_COUNT).astype(np.float32)
    log_likelihood = np.maximum(z, 0) ** 2 / 2 + log_prior
    row, best = log_likelihood.argmax(1), log_likelihood.max(1)
    total = best + np.log(np.exp(np.maximum(log_likelihood - best[:, None], -30)).sum(1))
    angle = row % ANGLE_COUNT
    around = z[np.arange(len(z)), row - angle + (angle + np.array([[-1], [0], [1]])) % ANGLE_COUNT]
    psi_deg = (angle + parabola_offset(*around)) * 360 / ANGLE_COUNT
    return row, psi_deg, np.sqrt(2 * np.maximum(total, 0))


def _rim_sectors() -> np.ndarray:
    """The (box², 12) masks of sectors of 60°, 30° apart, outside 0.35 diameters."""
    theta = np.arctan2(centred_axis(BOX_PX)[:, None], centred_axis(BOX_PX)).reshape(-1, 1)
    within = np.cos(theta - np.radians(np.arange(0, 360, 30))) > np.cos(np.radians(30))
    return (within & (radius_grid(BOX_PX).reshape(-1, 1) > 0.35 * DIAMETER_PX)).astype(np.float32)


_RIM_SECTORS = _rim_sectors()


def _compare(patches: np.ndarray, templates: np.ndarray) -> Columns:
    """Correlation, clutter and weakest rim sector of flat patches with their posed templates."""
    mask = MASK.ravel()
    variance = np.maximum((patches * patches) @ mask - (patches @ mask) ** 2 / mask.sum(), 1e-6)
    products = patches * templates
    correlation = products.sum(1) / np.sqrt(variance)
    clutter = np.log(variance * np.maximum(1 - correlation**2, 0.01) / mask.sum())
    amplitudes = products @ _RIM_SECTORS / ((templates * templates) @ _RIM_SECTORS + 1e-12)
    weakest_rim = amplitudes.min(1) / np.maximum(np.median(amplitudes, 1), 1e-6)
    return correlation, clutter, np.clip(weakest_rim, -2, 1)
