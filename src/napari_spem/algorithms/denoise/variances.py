"""Splitting each wavelet scale's variance into signal and noise (Sorzano et al., eqs. 5 to 9)."""

import numpy as np
from scipy.optimize import minimize

_TIE_BREAK = 1e-5
_TOLERANCE = 1e-7


def split_variances(
    shares: np.ndarray, variances: np.ndarray, white: float, snr_range: tuple[float, float]
) -> tuple[np.ndarray, np.ndarray]:
    """Each scale's signal and noise variance, fine first, by sequential quadratic programming.

    `shares` are the scales' shares of the coefficients. The paper's least squares fixes only the
    sum at each scale, so a small further cost takes, of all the splits that fit as well, the one
    whose noise is nearest to white noise of variance `white`.
    """
    total = shares @ variances
    if not total > 0:
        return np.zeros(len(shares)), np.zeros(len(shares))
    measured, white = np.maximum(variances / total, 1e-9), white / total
    rising = np.maximum.accumulate(measured)
    start = _feasible_start(shares, rising / (shares @ rising), white, snr_range)

    # The variables are signal and noise over `rising`, so that all are of order one.
    def cost(x: np.ndarray) -> float:
        signal, noise = x.reshape(2, -1) * rising
        misfit = shares * (signal + noise - measured)
        return float(misfit @ misfit + _TIE_BREAK * shares @ (noise - white) ** 2)

    def margins(x: np.ndarray) -> np.ndarray:
        signal, noise = x.reshape(2, -1) * rising
        return constraint_margins(signal, noise, shares, snr_range)

    def balance(x: np.ndarray) -> float:
        return float(shares @ (x.reshape(2, -1) * rising).sum(0) - 1)

    steps = [(start / rising).ravel()]
    minimize(
        cost,
        steps[0],
        method="SLSQP",
        constraints=[{"type": "ineq", "fun": margins}, {"type": "eq", "fun": balance}],
        callback=lambda x: steps.append(x.copy()),
        options={"ftol": 1e-11, "maxiter": 60},
    )
    # (8) is not convex, so the last step need not be the best, or even feasible.
    feasible = [x for x in steps[1:] if min(margins(x).min(), -abs(balance(x))) > -_TOLERANCE]
    signal, noise = (
        np.maximum(min([steps[0], *feasible], key=cost).reshape(2, -1), 0) * rising * total
    )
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


def _feasible_start(
    shares: np.ndarray, sums: np.ndarray, white: float, snr_range: tuple[float, float]
) -> np.ndarray:
    """Signal and noise: noise fills each scale to one level, as near `white` as (7) allows."""
    levels = np.r_[0, sums]
    filled = np.minimum(levels[:, None], sums) @ shares
    wanted = np.clip(np.minimum(white, sums) @ shares, *(1 / (1 + snr) for snr in snr_range[::-1]))
    noise = np.minimum(np.interp(wanted, filled, levels), sums)
    return np.stack([sums - noise, noise])
