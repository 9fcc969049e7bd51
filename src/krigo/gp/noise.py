"""Noise that varies with the input, learned by smoothing local variance estimates.

The smoother is a weighted arithmetic mean of variances. Unlike one of their logarithms, it is
unbiased whatever the shape of the noise, and a variance of zero is just a small value.

Under skewed noise a stretch that was lucky has both a low mean and a low variance, and weights
that followed it would bias the fit. So estimates count for only as much as their kurtosis allows.

Symbols
    s   (n,) a variance estimate at each site, over a trend whose log is quadratic in each column
    ν   (n,) its degrees of freedom
    κ   degrees of freedom given to the pooled variance, which rules far from all sites
    f   the smooth variance: (Σ ρ ν s + κ·pooled) / (Σ ρ ν + κ), with Gaussian weights ρ
"""

from dataclasses import dataclass

import numpy as np

from krigo.arrays import Bools, Floats
from krigo.gp.kernel import FAMILIES
from krigo.gp.metric import Derivatives, Metric
from krigo.gp.newton import damped_newton
from krigo.gp.priors import BANDWIDTH_SD, NOISE_TREND_SD
from krigo.gp.sites import Sites
from krigo.gp.tails import (
    HEAVY_KURTOSIS,
    LEAST_SITES,
    MOST_FREEDOM,
    excess_kurtosis,
    overdispersion,
    rests_on_outliers,
    unseen_share,
)

_WEIGHTS = FAMILIES["squared-exponential"]
_LOG_BANDWIDTH_BOUNDS = (np.log(0.01), np.log(10.0))
_LOG_PRIOR_FREEDOM_BOUNDS = (np.log(1e-3), np.log(100.0))


@dataclass(frozen=True, eq=False)
class SmoothNoise:
    metric: Metric
    prior_freedom: float  # κ
    x: Floats
    estimate: Floats  # s
    freedom: Floats  # ν
    log_trend: Floats

    def __call__(self, x: Floats) -> Floats:
        fitted, total = self.average(_WEIGHTS.correlation(self.metric(x, self.x)))
        # A variance known to ν degrees of freedom has a posterior mean of ν/(ν − 2) times that.
        return np.asarray(
            fitted * (1 + 2 / np.maximum(total - 2, 2)) * _trend_factor(self.log_trend, x)
        )

    @property
    def pooled(self) -> float:
        return float(self.freedom @ self.estimate / self.freedom.sum())

    def average(self, weights: Floats) -> tuple[Floats, Floats]:
        """f, and its denominator."""
        total = weights @ self.freedom + self.prior_freedom
        return (
            weights @ (self.freedom * self.estimate) + self.prior_freedom * self.pooled
        ) / total, total

    def misfit(self, fitted: Floats | float) -> float:
        """The −log likelihood of scaled χ² estimates: ½ Σ ν (s/f + log f)."""
        return float(0.5 * self.freedom @ (self.estimate / fitted + np.log(fitted / self.pooled)))

    def cross_validate(self) -> tuple[Floats, Floats]:
        """f at each site from the others, and the derivatives of log f in (log θ, log κ)."""
        derivatives = Derivatives(self.metric, self.x)
        weights = _WEIGHTS.correlation(derivatives.q)
        np.fill_diagonal(weights, 0)
        fitted, total = self.average(weights)
        # dfᵢ/dρᵢⱼ = νⱼ (sⱼ − fᵢ)/totalᵢ and dρ/dq = −ρ/2
        weights *= self.estimate - fitted[:, None]
        by_length = -0.5 * derivatives.times(weights, self.freedom)[:, : self.x.shape[1]]
        slopes = np.column_stack([by_length, self.prior_freedom * (self.pooled - fitted)])
        return fitted, slopes / (total * fitted)[:, None]


def smooth_noise(
    x: Floats, estimate: Floats, freedom: Floats, categorical: Bools, *, insist: bool, skewed: bool
) -> SmoothNoise | None:
    """The smoother that cross-validates best, or None if constant noise does about as well."""
    informative = freedom > 0
    x, estimate, freedom = x[informative], estimate[informative], freedom[informative]
    if len(x) < LEAST_SITES or not estimate.any():
        return None
    pooled = float(np.average(estimate, weights=freedom))
    # A variance of zero is no certainty: a rare event may be a sample or two away.
    nonzero = np.where(estimate > 0, estimate, 2 * pooled / (freedom + 1))
    capped = freedom / (1 + freedom / MOST_FREEDOM)
    as_normal = _smoothed(x, nonzero, capped, categorical, insist)
    if as_normal is None or not skewed:
        return as_normal
    kurtosis = excess_kurtosis(estimate / pooled, freedom)
    if not rests_on_outliers(x, estimate, freedom):
        # Variation that a fit leaves out looks like kurtosis, so believe the fit that shows less.
        held_out = as_normal.estimate / as_normal.cross_validate()[0]
        kurtosis = min(kurtosis, excess_kurtosis(held_out, freedom))
    if kurtosis < HEAVY_KURTOSIS:
        return as_normal
    # The samples' kurtosis falls well short of the true one, so it is doubled here.
    worth = capped / (1 + capped * kurtosis / (freedom + 1))
    return _smoothed(
        x, nonzero + pooled * unseen_share(kurtosis, freedom), worth, categorical, insist
    )


def _smoothed(
    x: Floats, estimate: Floats, freedom: Floats, categorical: Bools, insist: bool
) -> SmoothNoise | None:
    d = x.shape[1]
    log_trend = _log_variance_trend(np.where(categorical, 0, x - 0.5), estimate, freedom)
    estimate = estimate / _trend_factor(log_trend, x)
    typical = np.append(np.full(d, np.log(0.2 * np.sqrt(d))), np.log(0.3))

    def smoother(p: Floats) -> SmoothNoise:
        metric = Metric(np.exp(p[:-1]), categorical)
        return SmoothNoise(metric, np.exp(p[-1]), x, estimate, freedom, log_trend)

    def objective(p: Floats) -> tuple[float, Floats, Floats]:
        candidate = smoother(p)
        fitted, slopes = candidate.cross_validate()
        drift = (p - typical) / BANDWIDTH_SD
        return (
            candidate.misfit(fitted) + 0.5 * float(drift @ drift),
            0.5 * (freedom * (1 - estimate / fitted)) @ slopes + drift / BANDWIDTH_SD,
            0.5 * (freedom * slopes.T) @ slopes + np.eye(d + 1) / BANDWIDTH_SD**2,
        )

    low, high = np.transpose([_LOG_BANDWIDTH_BOUNDS] * d + [_LOG_PRIOR_FREEDOM_BOUNDS])
    flat = smoother(high)
    to_beat = flat.misfit(flat.pooled)
    starts = [typical + np.append(np.full(d, shift), 0) for shift in (0.0, -1.0)]
    values = [objective(p)[0] for p in starts]
    if min(values) < to_beat or insist:
        value, p = damped_newton(objective, starts[np.argmin(values)], low, high, 0.3)
        best = smoother(p)
        gain = (to_beat - value) / overdispersion(
            estimate * _trend_factor(log_trend, x) / best(x), freedom
        )
        if gain > 2 or (insist and not log_trend.any()):
            return best
    return flat if log_trend.any() else None


def _log_variance_trend(centred: Floats, estimate: Floats, freedom: Floats) -> Floats:
    """(2, d) the slope and curvature of log variance along each column, where worth having.

    Few noises grow exponentially all the way. A slope alone would overstate the loud end many
    times over, and the samples there would be ignored.
    """
    d, ratio = centred.shape[1], estimate * freedom.sum() / (freedom @ estimate)
    log_trend, to_beat = np.zeros((2, d)), 0.5 * float(freedom @ ratio)
    columns = np.ones((len(centred), 1))
    for degree, powers in enumerate(_powers(centred), 1):
        columns = np.column_stack([columns, powers])
        value, p = log_linear(columns, ratio, freedom, NOISE_TREND_SD)
        if (to_beat - value) / overdispersion(ratio * np.exp(-columns @ p), freedom) <= 1.5 + d / 2:
            break
        log_trend[:degree], to_beat = p[1:].reshape(degree, d), value
    return log_trend


def log_linear(
    columns: Floats, estimate: Floats, freedom: Floats, prior_sd: float
) -> tuple[float, Floats]:
    """The misfit and coefficients of variances e^(columns @ p); the first column is of ones."""
    stiffness = np.append(1e-9, np.full(columns.shape[1] - 1, prior_sd**-2))

    def objective(p: Floats) -> tuple[float, Floats, Floats]:
        log_fitted = columns @ p
        relative = estimate * np.exp(-log_fitted)
        return (
            float(0.5 * freedom @ (relative + log_fitted) + 0.5 * stiffness @ p**2),
            0.5 * (freedom * (1 - relative)) @ columns + stiffness * p,
            0.25 * (freedom * (1 + relative) * columns.T) @ columns + np.diag(stiffness),
        )

    bound = np.full(columns.shape[1], 15.0)
    return damped_newton(objective, 0 * bound, -bound, bound, 0.1)


def _powers(centred: Floats) -> tuple[Floats, Floats]:
    return centred, 2 * centred * centred


def _trend_factor(log_trend: Floats, x: Floats) -> Floats:
    linear, square = _powers(x.clip(0, 1) - 0.5)
    return np.asarray(np.exp(linear @ log_trend[0] + square @ log_trend[1]))


def reconciled(smooth: Floats, sites: Sites) -> Floats:
    """The noise at each site: `smooth`, unless the site's own replicates rule that out.

    The band is wide, but it takes the noise for normal: a site without a rare event would pass
    for a quiet one.
    """
    freedom = np.maximum(sites.size - 1, 1)
    leeway = np.exp(8 / np.sqrt(freedom))
    upper = (sites.scatter + 10 * smooth) / freedom * leeway
    return np.clip(smooth, sites.scatter / freedom / leeway, upper)
