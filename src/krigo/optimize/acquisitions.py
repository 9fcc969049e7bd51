"""What a point is worth, as a sum of logarithms, so that nothing underflows.

Each formula takes the mean m and sd s of a model at some points, and gives its value with the
derivatives in m and in s. φ and Φ are the standard normal density and distribution.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import erfcx, expit, log_ndtr

from krigo import gp
from krigo.arrays import Floats
from krigo.gp.normal import LOG_ROOT_TWO_PI

Formula = Callable[[Floats, Floats], tuple[Floats, Floats | float, Floats | float]]


class Band(NamedTuple):
    """A model, and the range that it must lie within."""

    posterior: gp.Posterior
    low: float
    high: float


def _log_density(z: Floats) -> Floats:
    return -0.5 * z * z - LOG_ROOT_TWO_PI


def expected_improvement(best: float, doubt: float = 1.0) -> Formula:
    """log E[max(0, best − f)] = log s + log h(z), for z = (best − m)/s and h = φ + zΦ.

    The sd is first multiplied by `doubt`.
    """

    def formula(m: Floats, s: Floats) -> tuple[Floats, Floats, Floats]:
        s = doubt * s
        z = (best - m) / s
        # With Mills's ratio R = Φ(−|z|)/φ(z), h(−|z|) = φ(z) (1 − |z| R) and h(z) = z + h(−z).
        # 1 − |z| R cancels as it nears 1/z², and that limit takes over at |z| = 10⁴.
        size = np.abs(z)
        mills = math.sqrt(math.pi / 2) * erfcx(size / math.sqrt(2))
        rest = np.where(size < 1e4, 1 - size * mills, 1 / (1 + z * z))
        log_density = _log_density(z)
        density = np.exp(np.maximum(log_density, -700))
        above = size + density * rest  # h(|z|)
        log_h = np.where(z < 0, log_density + np.log(rest), np.log(above))
        # ∂/∂m = −Φ/(sh) and ∂/∂s = φ/(sh)
        by_m = np.where(z < 0, mills / rest, (1 - density * mills) / above)
        by_s = np.where(z < 0, 1 / rest, density / above)
        return np.log(s) + log_h, -by_m / s, doubt * by_s / s

    return formula


def augmented_improvement(best: float, noise_sd: float) -> Formula:
    """Expected improvement × (1 − σ/√(s² + σ²)): a run adds little where s is well below σ."""
    plain = expected_improvement(best)

    def formula(m: Floats, s: Floats) -> tuple[Floats, Floats | float, Floats]:
        value, by_m, by_s = plain(m, s)
        # With q = √(s² + σ²), the factor is s²/(q (q + σ)), which does not cancel.
        q = np.hypot(s, noise_sd)
        factor = np.log(s / q) + np.log(s / (q + noise_sd))
        return value + factor, by_m, by_s + 2 / s - s / q * (1 / q + 1 / (q + noise_sd))

    return formula


def probability_of_improvement(best: float, noise_sd: float) -> Formula:
    """log Φ((best − σ − m)/√(s² + σ²))."""
    below = within(-math.inf, best - noise_sd)

    def formula(m: Floats, s: Floats) -> tuple[Floats, Floats | float, Floats]:
        q = np.hypot(s, noise_sd)
        value, by_m, by_q = below(m, q)
        return value, by_m, by_q * s / q

    return formula


def lower_confidence_bound(best: float, noise_sd: float, spread: float) -> Formula:
    """log softplus(2√(s² + σ²) − m + best): in the bound's order, and never negative.

    Times a probability, a negative bound would reward the points least likely to be feasible.
    """
    width = 0.01 * spread

    def formula(m: Floats, s: Floats) -> tuple[Floats, Floats, Floats]:
        q = np.hypot(s, noise_sd)
        t = (2 * q - m + best) / width
        near = np.maximum(t, -30)  # below this, log softplus(t) is t
        softplus = np.logaddexp(0, near)
        slope = expit(near) / softplus / width
        return np.log(softplus) + t - near, -slope, 2 * slope * s / q

    return formula


def within(low: float, high: float) -> Formula:
    """log P(low ≤ f ≤ high) = log (Φ(b) − Φ(a))."""

    def formula(m: Floats, s: Floats) -> tuple[Floats, Floats, Floats]:
        # Past the middle, reflect the band, so that Φ is small and keeps its precision.
        a, b = (low - m) / s, (high - m) / s
        side = np.where(a > -b, -1.0, 1.0)
        a, b = np.maximum(np.minimum(a, -b), -1e100), np.minimum(b, -a)
        log_b = log_ndtr(b)
        share = np.maximum(-np.expm1(log_ndtr(a) - log_b), 1e-300)
        # φ(b)/Φ(b) through erfcx, since the difference of their logarithms cancels far out.
        pull_b = math.sqrt(2 / math.pi) / erfcx(-np.minimum(b, 30) / math.sqrt(2)) / share
        pull_a = pull_b * np.exp(np.maximum(0.5 * (b - a) * (b + a), -700)) * (a > -1e100)
        by_s = (a * pull_a - b * pull_b) / s
        return log_b + np.log(share), side * (pull_a - pull_b) / s, by_s

    return formula


def lowest(sds: float = 0.0) -> Formula:
    """−(m + sds·s). For a model of log seconds, −m is the log of one over the time."""
    return lambda m, s: (-m - sds * s, -1.0, -sds)


class Term(NamedTuple):
    posterior: gp.Posterior
    formula: Formula

    def sd(self, variance: Floats) -> Floats:
        # Below the jitter a variance is rounding error.
        return np.sqrt(variance + 0.1 * self.posterior.prior.kernel.jitter)


@dataclass(frozen=True, eq=False)
class Score:
    """A sum of terms, each a formula of one model."""

    terms: Sequence[Term]

    def __call__(self, x: Floats) -> Floats:
        total = np.zeros(len(x))
        for term in self.terms:
            mean, variance = term.posterior.predict(x)
            total += term.formula(mean, term.sd(variance))[0]
        return total

    def with_gradient(self, x: Floats) -> tuple[Floats, Floats]:
        total, gradient = np.zeros(len(x)), np.zeros(x.shape)
        for term in self.terms:
            mean, variance, mean_slope, variance_slope = term.posterior.predict_with_gradient(x)
            sd = term.sd(variance)
            value, by_m, by_s = term.formula(mean, sd)
            total += value
            gradient += (by_m * mean_slope.T + by_s / (2 * sd) * variance_slope.T).T
        return total, gradient


def all_within(bands: Iterable[Band]) -> Score:
    """The log probability that every model lies within its band."""
    return Score([Term(posterior, within(low, high)) for posterior, low, high in bands])
