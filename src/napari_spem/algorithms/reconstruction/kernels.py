"""Trilinear interpolation on the half of a Fourier transform that `rfftn` gives.

`k` is (2, samples) in cells, and a sample of the section `matrix` lies at `k.T @ matrix[:2]`.
Grids are passed flat, with `side` cells along z and y. Samples beyond Nyquist count as zero.
"""

from typing import Any

import numpy as np
from numba import njit

from napari_spem.algorithms.reconstruction.simd import add_scaled, mix_four
from napari_spem.runtime.compiled import kernel

_kernel: Any = kernel(fastmath=True, error_model="numpy")
_inlined: Any = njit(inline="always", fastmath=True)
_ONE: Any = np.float32(1)
_ZERO: Any = np.float32(0)
_RUN = 128  # samples that are located at a time, by a loop that compiles to vector instructions
# The scratch of such a run holds these rows, each `_RUN` long.
_FX, _FY, _FZ, _SIGN, _X, _Y, _Z = range(0, 7 * _RUN, _RUN)
_ROW, _PLANE, _NEXT_ROW, _NEXT_PLANE = range(0, 4 * _RUN, _RUN)
Four = tuple[float, float, float, float]


@_inlined
def _wrapped(index: float, side: float) -> float:
    return index + (side if index < _ZERO else _ZERO)


@_kernel
def _locate(
    axes: np.ndarray,
    kx: np.ndarray,
    ky: np.ndarray,
    kz: float,
    side: int,
    places: np.ndarray,
    indices: np.ndarray,
) -> None:
    """Fill the scratch. The sign is -1 where the conjugate is stored, and 0 beyond Nyquist."""
    xx, xy, xz, yx, yy, yz = axes[0, 0], axes[0, 1], axes[0, 2], axes[1, 0], axes[1, 1], axes[1, 2]
    zx, zy, zz = kz * axes[2, 0], kz * axes[2, 1], kz * axes[2, 2]
    limit, n, width = np.float32(0.2499 * side * side), np.float32(side), np.float32(side // 2 + 1)
    area = np.int32(n * width)
    for s in range(min(len(kx), _RUN)):
        x, y, z = (
            kx[s] * xx + ky[s] * yx + zx,
            kx[s] * xy + ky[s] * yy + zy,
            kx[s] * xz + ky[s] * yz + zz,
        )
        sign = np.copysign(_ONE, x) * np.float32(x * x + y * y + z * z < limit)
        x, y, z = x * sign, y * sign, z * sign
        column, row, plane = np.floor(x), np.floor(y), np.floor(z)
        places[_FX + s], places[_FY + s], places[_FZ + s] = x - column, y - row, z - plane
        places[_SIGN + s], places[_X + s], places[_Y + s], places[_Z + s] = sign, x, y, z
        indices[_ROW + s] = _wrapped(row, n) * width + column
        indices[_NEXT_ROW + s] = _wrapped(row + _ONE, n) * width + column
        indices[_PLANE + s] = np.int32(_wrapped(plane, n)) * area
        indices[_NEXT_PLANE + s] = np.int32(_wrapped(plane + _ONE, n)) * area


@_inlined
def _scratch() -> tuple[np.ndarray, np.ndarray]:
    return np.empty(7 * _RUN, np.float32), np.empty(4 * _RUN, np.int32)


@_inlined
def _corners(indices: np.ndarray, s: int, floats: int) -> tuple[int, int, int, int]:
    """The starts of the four pairs of cells round a sample, for cells of that many floats."""
    row, next_row = indices[_ROW + s], indices[_NEXT_ROW + s]
    plane, next_plane = indices[_PLANE + s], indices[_NEXT_PLANE + s]
    return (
        floats * (plane + row),
        floats * (plane + next_row),
        floats * (next_plane + row),
        floats * (next_plane + next_row),
    )


@_inlined
def _shares(fy: float, fz: float) -> Four:
    return (_ONE - fz) * (_ONE - fy), (_ONE - fz) * fy, fz * (_ONE - fy), fz * fy


@_inlined
def _between(pair: Four, fx: float) -> tuple[float, float]:
    return pair[0] + fx * (pair[2] - pair[0]), pair[1] + fx * (pair[3] - pair[1])


@_kernel
def extract(grid: np.ndarray, side: int, matrices: np.ndarray, k: np.ndarray) -> np.ndarray:
    """Interpolate (n, 2 * samples) sections at (n, 3, 3) rotations, all as (re, im) pairs."""
    out, (places, indices) = np.empty((len(matrices), 2 * k.shape[1]), np.float32), _scratch()
    for n in range(len(matrices)):
        for start in range(0, k.shape[1], _RUN):
            kx, ky = k[0, start : start + _RUN], k[1, start : start + _RUN]
            row = out[n, 2 * start :]
            _locate(matrices[n], kx, ky, _ZERO, side, places, indices)
            for s in range(len(kx)):
                shares, sign = _shares(places[_FY + s], places[_FZ + s]), places[_SIGN + s]
                re, im = _between(mix_four(grid, _corners(indices, s, 2), shares), places[_FX + s])
                row[2 * s], row[2 * s + 1] = re * abs(sign), im * sign
    return out


@_kernel
def extract_with_slopes(
    grid: np.ndarray,
    side: int,
    matrices: np.ndarray,
    k: np.ndarray,
    gains: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill (n, 6 or more, 2 * samples), each row times the (n, samples) `gains`.

    The rows are the section; its derivatives as it turns about the map's x, y and z; and the
    section times `i kx` and `i ky`, which are its derivatives as it shifts.
    """
    places, indices = _scratch()
    for n in range(len(matrices)):
        for start in range(0, k.shape[1], _RUN):
            kx, ky = k[0, start : start + _RUN], k[1, start : start + _RUN]
            _locate(matrices[n], kx, ky, _ZERO, side, places, indices)
            for s in range(len(kx)):
                fx, fy, fz = places[_FX + s], places[_FY + s], places[_FZ + s]
                corners, at = _corners(indices, s, 2), np.uint64(start + s)
                pair = mix_four(grid, corners, _shares(fy, fz))
                re_y, im_y = _between(mix_four(grid, corners, (fz - _ONE, _ONE - fz, -fz, fz)), fx)
                re_z, im_z = _between(mix_four(grid, corners, (fy - _ONE, -fy, _ONE - fy, fy)), fx)
                (re, im), re_x, im_x = _between(pair, fx), pair[2] - pair[0], pair[3] - pair[1]
                signed = gains[n, at] * places[_SIGN + s]
                gain, a, b = signed * places[_SIGN + s], at + at, at + at + np.uint64(1)
                x, y, z = places[_X + s], places[_Y + s], places[_Z + s]
                re, im = re * gain, im * signed
                out[n, 0, a], out[n, 0, b] = re, im
                out[n, 1, a] = (y * re_z - z * re_y) * gain
                out[n, 1, b] = (y * im_z - z * im_y) * signed
                out[n, 2, a] = (z * re_x - x * re_z) * gain
                out[n, 2, b] = (z * im_x - x * im_z) * signed
                out[n, 3, a] = (x * re_y - y * re_x) * gain
                out[n, 3, b] = (x * im_y - y * im_x) * signed
                out[n, 4, a], out[n, 4, b] = -kx[s] * im, kx[s] * re
                out[n, 5, a], out[n, 5, b] = -ky[s] * im, ky[s] * re


@_kernel
def insert(
    cells: np.ndarray,
    side: int,
    matrices: np.ndarray,
    k: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    first: int,
    last: int,
) -> None:
    """The adjoint of `extract` for the samples from `first` up to `last`, on (re, im, weight)."""
    places, indices = _scratch()
    for n in range(len(matrices)):
        for start in range(first, last, _RUN):
            stop = min(start + _RUN, last)
            _locate(matrices[n], k[0, start:stop], k[1, start:stop], _ZERO, side, places, indices)
            for s in range(stop - start):
                sign, far, at = places[_SIGN + s], places[_FX + s], np.uint64(start + s)
                if sign:
                    re, im, w = values[n, at].real, values[n, at].imag * sign, weights[n, at]
                    near, corners = _ONE - far, _corners(indices, s, 3)
                    pair = (near * re, near * im, near * w, far * re, far * im, far * w)
                    shares = _shares(places[_FY + s], places[_FZ + s])
                    for corner in range(4):
                        add_scaled(cells, corners[corner], shares[corner], pair)


@_kernel
def add_turned(
    cells: np.ndarray, side: int, rotations: np.ndarray, out: np.ndarray, plane: int
) -> None:
    """Add to one plane of `out` (side, side, half, 3) the `cells` under each rotation."""
    (places, indices), kz = _scratch(), np.float32(plane - side * (2 * plane > side))
    columns = np.arange(side // 2).astype(np.float32)
    for row in range(side):
        ky = np.full(_RUN, row - side * (2 * row > side), np.float32)
        reach = int(np.sqrt(max(side * side / 4 - ky[0] ** 2 - kz**2, 0)))
        for rotation in rotations:
            for start in range(0, reach, _RUN):
                kx, line = columns[start : min(start + _RUN, reach)], out[plane, row, start:]
                _locate(rotation, kx, ky, kz, side, places, indices)
                for s in range(len(kx)):
                    (a, b, c, d), sign = _corners(indices, s, 3), places[_SIGN + s]
                    shares, fx = _shares(places[_FY + s], places[_FZ + s]), places[_FX + s]
                    near = mix_four(cells, (a, b, c, d), shares)
                    far = mix_four(cells, (a + 2, b + 2, c + 2, d + 2), shares)
                    line[s, 0] += (near[0] + fx * (far[1] - near[0])) * abs(sign)
                    line[s, 1] += (near[1] + fx * (far[2] - near[1])) * sign
                    line[s, 2] += (near[2] + fx * (far[3] - near[2])) * abs(sign)
