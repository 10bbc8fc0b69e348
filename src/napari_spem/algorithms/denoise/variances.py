"""Splitting each wavelet scale's variance into signal and noise (Sorzano et al., eqs. 5 to 9)."""

import numpy as np
import scipy

_TOLERANCE = 1e-7


def split_variances(
    shares: np.ndarray, variances: np.ndarray, white: float, snr_range: tuple[float, float]
) -> tuple[np.ndarray, np.ndarray]:
    """Split each wavelet scale's variance into signal and noise (eqs. 5 to 9 of [1]_).

    It uses sequential quadratic programming. The paper's least squares fixes only the sum at each
    scale. Of all the solutions that fit equally well, this is the one whose noise is nearest to
    white.

    Parameters
    ----------
    shares : (scales,) ndarray
        Each scale's share of the coefficients, fine first.
    variances : (scales,) ndarray
        Each scale's variance.
    white : float
        The variance of that white noise.
    snr_range : (float, float)
        The least and the greatest ratio of signal to noise variance in the whole image.

    Returns
    -------
    signal, noise : (scales,) ndarray
        The two variances at each scale.

    References
    ----------
    .. [1] C. O. S. Sorzano, R. Marabini, A. Pascual-Montano, S. H. W. Scheres and J. M. Carazo,
           "Optimization problems in electron microscopy of single particles", Annals of Operations
           Research 148:133–165, 2006.

    Examples
    --------
    >>> signal, noise = split_variances(np.array([0.75, 0.25]), np.array([1.0, 3]), 1, (0.01, 10))
    >>> signal.round(2), noise.round(2)
    (array([0., 2.]), array([1., 1.]))
    """
    total = shares @ variances
    if not total > 0:
        return np.zeros(len(shares)), np.zeros(len(shares))
    measured, white = np.maximum(variances / total, 1e-9), white / total
    rising = np.maximum.accumulate(measured)
    start = _whitest_split(shares, rising / (shares @ rising), white, snr_range)

    # The variables are the paper's x times its n, which makes the cost's curvature the same in all.
    def split(x: np.ndarray) -> np.ndarray:
        return x.reshape(2, -1) / shares

    def misfit(x: np.ndarray) -> np.ndarray:
        return x.reshape(2, -1).sum(0) - shares * measured

    def cost(x: np.ndarray) -> float:
        return float(misfit(x) @ misfit(x)) / 4

    def margins(x: np.ndarray) -> np.ndarray:
        signal, noise = split(x)
        return constraint_margins(signal, noise, shares, snr_range)

    steps = [(start * shares).ravel()]
    scipy.optimize.minimize(
        cost,
        steps[0],
        jac=lambda x: np.tile(misfit(x), 2) / 2,
        method="SLSQP",
        constraints=[
            {"type": "ineq", "fun": margins},
            {"type": "eq", "fun": lambda x: x.sum() - 1},
        ],
        callback=lambda x: steps.append(x.copy()),
        options={"ftol": 1e-14, "maxiter": 30},
    )
    # (8) is not convex, so the last step need not be the best, or even feasible.
    feasible = [x for x in steps[1:] if min(margins(x).min(), -abs(x.sum() - 1)) > -_TOLERANCE]
    sums = np.maximum.accumulate(split(min([steps[0], *feasible], key=cost)).sum(0))
    signal, noise = _whitest_split(shares, sums, white, snr_range) * total
    return signal, noise


def constraint_margins(
    signal: np.ndarray, noise: np.ndarray, shares: np.ndarray, snr_range: tuple[float, float]
) -> np.ndarray:
    """Values that are all non-negative when the paper's inequalities hold."""
    signal_so_far, noise_so_far = np.cumsum(shares * signal), np.cumsum(shares * noise)
    return np.r_[
        # Variances are positive, and grow with the scale.
        np.diff(signal, prepend=0),
        np.diff(noise, prepend=0),
        # (7) bounds the overall SNR.
        signal_so_far[-1] - snr_range[0] * noise_so_far[-1],
        snr_range[1] * noise_so_far[-1] - signal_so_far[-1],
        # (8): the SNR grows as coarser scales are taken in. Cross-multiplied, it comes to this.
        signal[1:] * noise_so_far[:-1] - noise[1:] * signal_so_far[:-1],
    ]


def _whitest_split(
    shares: np.ndarray, sums: np.ndarray, white: float, snr_range: tuple[float, float]
) -> np.ndarray:
    """Split rising sums into (2, scales) signal and noise that meet every constraint.

    Noise fills each scale up to one level, as near to `white` as (7) allows.
    """
    levels = np.r_[0, sums]
    filled = np.minimum(levels[:, None], sums) @ shares
    least, most = 1 / (1 + snr_range[1]), 1 / (1 + snr_range[0])
    wanted = np.clip(np.minimum(white, sums) @ shares, least, most)
    noise = np.minimum(np.interp(wanted, filled, levels), sums)
    return np.stack([sums - noise, noise])
