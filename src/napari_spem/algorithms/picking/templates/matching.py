"""Matching a bank of templates to a whitened micrograph."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from napari_spem.algorithms.fourier import blur, centred_axis, radius_grid
from napari_spem.algorithms.interpolation import parabola_offset
from napari_spem.algorithms.picking.contours import sample_rays
from napari_spem.algorithms.picking.peaks import local_maxima, thin
from napari_spem.algorithms.picking.templates.bank import ANGLE_COUNT, Bank, correlate_in_tiles
from napari_spem.algorithms.picking.templates.patches import (
    BOX_PX,
    DIAMETER_PX,
    MASK,
    away_from_edge,
    nearest_pixels,
    patch_windows,
)
from napari_spem.algorithms.statistics import robust_sigma, subsample
from napari_spem.runtime.parallel import in_batches, parallel_map

_LOWEST_Z = 2.0
_NOISE_PEAK_Z = 3.0
_WEAKEST_RIM = 0.4  # of the median sector's amplitude, in a whole particle
_PATCHES_PER_BLOCK = 512
_PIXELS_PER_BLOCK = 1024
Columns = tuple[np.ndarray, ...]


@dataclass(frozen=True)
class Matches:
    """Peaks of one micrograph. All but the last two fields are (n,) or (n, 2)."""

    xy: np.ndarray
    template: np.ndarray
    psi_deg: np.ndarray
    z: np.ndarray  # evidence for any template at any angle, in noise sigmas
    correlation: np.ndarray  # normalised, with the best template
    clutter: np.ndarray  # log variance of what that template leaves unexplained
    rim_gap: np.ndarray  # how surely a sector of its rim is missing
    overrun: np.ndarray  # how well it also fits most of a width away, as on a longer stack
    texture: np.ndarray  # fine detail above the micrograph's usual, in sigmas
    straightness: np.ndarray  # 1 where all edges nearby are parallel
    resels: float  # the area in units of the noise's correlation length squared
    z_map: np.ndarray  # (h, w) of the best template and angle


def match_templates(whitened: np.ndarray, bank: Bank) -> Matches:
    """Find and measure every peak of the bank's correlation with (h, w)."""
    sigmas, roughness = _noise_response(whitened, bank)
    mixing = bank.mixing / np.repeat(sigmas, ANGLE_COUNT)[:, None]
    z_map = _best_z_map(whitened, bank.components, mixing)
    xy, _ = local_maxima(z_map, _LOWEST_Z)
    xy = xy[away_from_edge(xy, whitened.shape, 0.35)]

    windows = patch_windows(whitened)
    row, psi_deg, z = _measure_patches(
        windows, xy, lambda patches, _: _fit(patches @ bank.components.T @ mixing.T, bank)
    )
    kept = thin(xy, z, bank.spacing_px)
    xy, row = xy[kept], row[kept]
    correlation, clutter, weakest_rim = _measure_patches(
        windows, xy, lambda patches, at: _compare(patches, bank.rotated[row[at]])
    )
    beside = sample_rays(z_map, xy, np.linspace(0.7, 1, 6) * bank.spacing_px)
    return Matches(
        xy=xy,
        template=row // ANGLE_COUNT,
        psi_deg=psi_deg[kept],
        z=z[kept],
        correlation=correlation,
        clutter=clutter,
        rim_gap=(_WEAKEST_RIM - weakest_rim) * z[kept],
        overrun=(beside.max((1, 2)) - _NOISE_PEAK_Z) / z_map[nearest_pixels(xy)],
        texture=_texture(whitened, xy),
        straightness=_straightness(whitened, xy),
        resels=whitened.size * roughness,
        z_map=z_map,
    )


def _noise_response(whitened: np.ndarray, bank: Bank) -> tuple[np.ndarray, float]:
    """Each template's robust correlation sigma, and the mean squared slope of a unit-sigma map."""

    def sample(maps: np.ndarray) -> np.ndarray:
        value, right = maps[:, ::3, :-1:3], maps[:, ::3, 1::3]
        return np.stack([value, right - value]).reshape(2, len(maps), -1)

    samples = [it for _, it in correlate_in_tiles(whitened, bank.images, sample)]
    value, slope = np.concatenate(samples, 2)
    sigmas = np.array([max(robust_sigma(row), 0.05 * row.std(), 1e-6) for row in value], np.float32)
    roughness = slope.var(1) / np.maximum(value.var(1), 1e-12)
    return sigmas, float(np.average(roughness, weights=bank.shares))


def _best_z_map(whitened: np.ndarray, components: np.ndarray, mixing: np.ndarray) -> np.ndarray:
    """Each pixel's highest z over templates and angles."""

    def highest(maps: np.ndarray) -> np.ndarray:
        flat = maps.reshape(len(maps), -1)
        best = np.empty(flat.shape[1], np.float32)
        for start in range(0, len(best), _PIXELS_PER_BLOCK):
            at = slice(start, start + _PIXELS_PER_BLOCK)
            best[at] = (mixing @ flat[:, at]).max(0)
        return best.reshape(maps.shape[1:])

    z_map = np.empty_like(whitened)
    for region, best in correlate_in_tiles(whitened, components, highest):
        z_map[region] = best
    return z_map


def _measure_patches(
    windows: np.ndarray, xy: np.ndarray, measure: Callable[[np.ndarray, np.ndarray], Columns]
) -> Columns:
    """The results of `measure(flat patches round some of the points, their indices)`, joined."""

    def of_block(at: np.ndarray) -> Columns:
        return measure(windows[nearest_pixels(xy[at])].reshape(-1, BOX_PX**2), at)

    parts = parallel_map(of_block, in_batches(np.arange(len(xy)), _PATCHES_PER_BLOCK))
    return tuple(map(np.concatenate, zip(*parts, strict=True)))


def _fit(z: np.ndarray, bank: Bank) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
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


def _compare(patches: np.ndarray, templates: np.ndarray) -> tuple[np.ndarray, ...]:
    """Correlation, clutter and weakest rim sector of flat patches with their posed templates."""
    mask = MASK.ravel()
    variance = np.maximum((patches * patches) @ mask - (patches @ mask) ** 2 / mask.sum(), 1e-6)
    products = patches * templates
    correlation = products.sum(1) / np.sqrt(variance)
    clutter = np.log(variance * np.maximum(1 - correlation**2, 0.01) / mask.sum())
    amplitudes = products @ _RIM_SECTORS / ((templates * templates) @ _RIM_SECTORS + 1e-12)
    weakest_rim = amplitudes.min(1) / np.maximum(np.median(amplitudes, 1), 1e-6)
    return correlation, clutter, np.maximum(weakest_rim, -2)


def _texture(whitened: np.ndarray, xy: np.ndarray) -> np.ndarray:
    """The (n,) power of fine detail at each point, in sigmas above the micrograph's usual.

    Detail that differs from view to view is in no template, but still marks a particle.
    """
    power = blur((whitened - blur(whitened, 0.05 * DIAMETER_PX)) ** 2, 0.2 * DIAMETER_PX)
    usual = subsample(power, 10_000)
    return (power[nearest_pixels(xy)] - np.median(usual)) / (robust_sigma(usual) or np.inf)


def _straightness(whitened: np.ndarray, xy: np.ndarray) -> np.ndarray:
    """The coherence of the structure tensor: high on carbon edges, filaments and streaks."""
    down, right = np.gradient(blur(whitened, 0.04 * DIAMETER_PX))
    along, across, total = (
        blur(product, 0.6 * DIAMETER_PX)[nearest_pixels(xy)]
        for product in (right * right - down * down, 2 * right * down, right * right + down * down)
    )
    return np.hypot(along, across) / np.maximum(total, 1e-12)
