"""The exhaustive first search for defocus, astigmatism and phase shift."""

from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from napari_spem.algorithms.ctf.model import Ctf, electron_wavelength
from napari_spem.algorithms.ctf.samples import Samples

LARGEST_ASTIGMATISM = 6000.0  # Å between the two defoci
_SECTORS = 24
_DEFOCUS_STEP = 60.0
_BACKGROUND_DEGREE = 7
USUAL_ASTIGMATISM = 500.0  # half the difference; it only breaks near ties


def search_ctf(
    samples: Samples, optics: Ctf, defoci: tuple[float, float], phase_plate: bool
) -> tuple[Ctf, float]:
    """The best CTF on a grid, and the evidence for its rings in noise sigmas.

    Each sector of the spectrum is scored against every defocus in one matrix product. An astigmatic
    CTF's score is then a sum over sectors, each read at its own defocus.
    """
    halves = _astigmatism_grid()
    reach = int(np.abs(halves).max() / _DEFOCUS_STEP) + 1
    grid = np.arange(defoci[0], defoci[1] + _DEFOCUS_STEP, _DEFOCUS_STEP)
    padded = defoci[0] + _DEFOCUS_STEP * np.arange(-reach, len(grid) + reach)
    scores = _sector_scores(samples, optics, padded, phase_plate)

    twice_theta = (np.arange(_SECTORS) + 0.5) * 2 * np.pi / _SECTORS - np.pi
    departures = (halves[:, None] * np.exp(-1j * twice_theta)).real
    offsets = np.rint(departures / _DEFOCUS_STEP).astype(int)
    windows = sliding_window_view(scores, len(grid), axis=1)
    totals = np.zeros((len(halves), len(grid)), scores.dtype)
    for sector in range(_SECTORS):
        totals += windows[sector, offsets[:, sector] + reach]
    z = np.abs(totals) if phase_plate else np.maximum(totals, 0)
    log_odds = z**2 / 2 - 2 * np.log1p(np.abs(halves)[:, None] ** 2 / USUAL_ASTIGMATISM**2)
    log_odds[np.abs(halves)[:, None] > grid / 2] = -np.inf
    best = np.unravel_index(log_odds.argmax(), z.shape)
    phase_deg = np.angle(totals[best], deg=True) / 2 % 180 if phase_plate else 0.0
    found = with_defocus(optics, float(grid[best[1]]), halves[best[0]])
    return replace(found, phase_shift_deg=phase_deg), float(np.sqrt(2 * max(log_odds[best], 0)))


def with_defocus(ctf: Ctf, mean: float, half: complex) -> Ctf:
    """Set a CTF's defoci from their mean, and from half their difference at twice their angle."""
    angle_deg = float(np.angle(half, deg=True)) / 2 % 180
    return replace(ctf, defocus_u=mean + abs(half), defocus_v=mean - abs(half), angle_deg=angle_deg)


def _astigmatism_grid() -> np.ndarray:
    """The astigmatisms to try, as complex half differences of the defoci, denser near zero."""
    points, radius = [np.zeros(1, complex)], 0.0
    while radius < LARGEST_ASTIGMATISM / 2:
        step = max(130.0, 0.16 * radius)
        radius += step
        points.append(
            radius * np.exp(2j * np.pi * np.linspace(0, 1, round(6.3 * radius / step), False))
        )
    return np.concatenate(points)


def _sector_scores(
    samples: Samples, optics: Ctf, defoci: np.ndarray, phase_plate: bool
) -> np.ndarray:
    """The (sectors, defoci) scores, complex for a phase plate, whose sum has unit noise."""
    squares = samples.k**2
    # Four bins to a ring at the highest defocus.
    bins = int(np.ptp(squares) * electron_wavelength(optics.voltage_kv) * defoci[-1] * 4) + 32
    edges = np.linspace(squares.min(), squares.max() * 1.0001, bins + 1)
    shell = ((squares - edges[0]) / (edges[1] - edges[0])).astype(int)
    sector = np.minimum((np.arctan2(samples.ky, samples.kx) / np.pi + 0.5) * _SECTORS, _SECTORS - 1)
    cell = sector.astype(int) * bins + shell
    sums, counts = (
        np.bincount(cell, weights, _SECTORS * bins).reshape(_SECTORS, bins)
        for weights in (samples.value, None)
    )
    k = np.sqrt((edges[:-1] + edges[1:]) / 2).astype(np.float32)
    root = np.sqrt(np.maximum(counts.sum(0), 1e-3)).astype(np.float32)

    # Whatever a smooth background could explain is taken from the data and the model alike.
    trend = np.polynomial.legendre.legvander(np.interp(k, k[[0, -1]], [-1, 1]), _BACKGROUND_DEGREE)
    trend = np.linalg.qr(trend * root[:, None])[0].astype(np.float32)
    background = trend @ (trend.T @ (sums.sum(0) / root)) / root
    data = ((sums - counts * background) / root).astype(np.float32)
    ctfs = replace(optics, defocus_u=defoci[:, None], defocus_v=defoci[:, None])
    twice_phase = 2 * ctfs.phase(k, np.zeros_like(k))
    rings = -np.cos(twice_phase) + 1j * np.sin(twice_phase) if phase_plate else -np.cos(twice_phase)
    rings = rings * (root * np.exp(-40 * k**2))
    rings -= rings @ trend @ trend.T
    rings /= np.linalg.norm(rings.real, axis=1, keepdims=True)
    return data @ rings.T
