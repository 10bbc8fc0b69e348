"""Least-squares ellipses, many at a time."""

from dataclasses import dataclass

import numpy as np

from napari_spem.algorithms.statistics import SIGMA_PER_MAD

SIDE_VIEW_RATIO = 1.08  # an outline is elongated when major / minor exceeds this


@dataclass(frozen=True)
class Ellipses:
    centre_xy: np.ndarray  # (n, 2)
    axes_px: np.ndarray  # (n, 2) full major and minor axis
    angle_deg: np.ndarray  # (n,) of the major axis, from 0 to 180

    @classmethod
    def none(cls) -> "Ellipses":
        return cls(np.empty((0, 2)), np.empty((0, 2)), np.empty(0))

    def __getitem__(self, index: np.ndarray) -> "Ellipses":
        return Ellipses(self.centre_xy[index], self.axes_px[index], self.angle_deg[index])

    def points(self, count: int, size: float = 1.0) -> np.ndarray:
        """Place (n, count, 2) points round each ellipse times `size`, from its major axis."""
        turn = np.arange(count) * 2 * np.pi / count
        flat = self.axes_px[:, :1] * np.cos(turn) + 1j * self.axes_px[:, 1:] * np.sin(turn)
        offsets = size / 2 * flat * np.exp(1j * np.radians(self.angle_deg))[:, None]
        return self.centre_xy[:, None] + np.stack([offsets.real, offsets.imag], 2)

    def to_frame(self, points: np.ndarray) -> np.ndarray:
        """Map (n, m, 2) points to complex (n, m), where each ellipse is the unit circle."""
        offsets = (points - self.centre_xy[:, None]) @ np.array([1, 1j])
        turned = offsets * np.exp(-1j * np.radians(self.angle_deg))[:, None]
        return 2 * turned.real / self.axes_px[:, :1] + 2j * turned.imag / self.axes_px[:, 1:]


def fit_ellipses(points: np.ndarray, weights: np.ndarray | None = None) -> Ellipses:
    """Fit a direct least-squares ellipse to each set of (n, m, 2) points.

    Fitzgibbon, Pilu and Fisher 1999 (IEEE TPAMI 21:476), in the stable form of Halíř and Flusser.
    """
    mean = points.mean(1, dtype=float)
    offsets = points - mean[:, None]
    scale = np.maximum(np.sqrt((offsets**2).mean((1, 2))), 1e-9)
    x, y = np.moveaxis(offsets / scale[:, None, None], -1, 0)
    design = np.stack([x * x, x * y, y * y, x, y, np.ones_like(x)], 1)
    weighted = design if weights is None else design * weights[:, None]
    # The ridge keeps points on a line or on one spot from making the system singular.
    scatter = weighted @ design.swapaxes(1, 2) + 1e-10 * np.eye(6)
    to_linear = -np.linalg.solve(scatter[:, 3:, 3:], scatter[:, 3:, :3])
    reduced = scatter[:, :3, :3] + scatter[:, :3, 3:] @ to_linear
    inverse_constraint = np.array([[0, 0, 0.5], [0, -1, 0], [0.5, 0, 0]])
    vectors = np.linalg.eig(inverse_constraint @ reduced)[1].real
    elliptic = (4 * vectors[:, 0] * vectors[:, 2] - vectors[:, 1] ** 2).argmax(1)
    quadratic = vectors[np.arange(len(points)), :, elliptic]
    quadratic *= np.sign(quadratic[:, :1] + quadratic[:, 2:])
    a, b, c = quadratic.T
    d, e, f = (to_linear @ quadratic[:, :, None])[:, :, 0].T

    centre = np.stack([b * e - 2 * c * d, b * d - 2 * a * e], 1) / (4 * a * c - b * b)[:, None]
    level = -(f + (d * centre[:, 0] + e * centre[:, 1]) / 2)
    curvatures = (a + c)[:, None] / 2 + np.hypot(a - c, b)[:, None] * [-0.5, 0.5]
    axes = 2 * np.sqrt(np.abs(level[:, None] / curvatures))
    angle_deg = np.degrees(np.arctan2(-b, c - a)) / 2 % 180
    return Ellipses(mean + centre * scale[:, None], axes * scale[:, None], angle_deg)


def fit_ellipses_robustly(points: np.ndarray) -> Ellipses:
    """Fit ellipses, then again without the points over three robust sigmas from the curve."""
    ellipses = fit_ellipses(points)
    for _ in range(2):
        residual = np.abs(np.abs(ellipses.to_frame(points)) - 1)
        sigma = SIGMA_PER_MAD * np.median(residual, axis=1, keepdims=True)
        ellipses = fit_ellipses(points, residual <= 3 * np.maximum(sigma, 0.01))
    return ellipses
