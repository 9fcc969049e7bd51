"""A ranking's loss: by how much the chosen alternative's mean exceeds the lowest.

Symbols
    m, v    (k, p) the mean and variance of each of k alternatives at each of p points
    φ, Φ    the standard normal density and distribution
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from krigo.arrays import Floats, Ints
from krigo.gp.normal import log_density
from krigo.models.minimum import TINY, margin, probabilities, with_student_tails
from krigo.models.posterior import MultiPosterior
from krigo.ranking.setup import Stream
from krigo.search.domain import Domain
from krigo.search.quadrature import Quadrature, refined


def density(z: Floats) -> Floats:
    return np.exp(log_density(np.minimum(np.abs(z), 37)))  # further out it is subnormal, and slow


def shortfall(gap: Floats, sd: Floats) -> Floats:
    """G(d, s) = E[max(0, sZ − d)] = s φ(d/s) − d Φ(−d/s)."""
    z = gap / sd
    return np.maximum(sd * density(z) - gap * ndtr(-z), 0)


def loss_slope(gap: Floats, variance: Floats) -> Floats:
    """dG(d, s)/d(s²) = φ(d/s)/2s."""
    sd = np.sqrt(variance + TINY)
    return np.asarray(density(gap / sd) / (2 * sd))


class Stakes(NamedTuple):
    """Quantities whose sign decides the choice. Arrays have a row for each alternative."""

    gap: Floats  # each one's distance from 0
    variance: Floats
    weight: Floats
    per_sd: bool = False  # whether the loss is the share of wrong choices, whatever their gaps

    def slopes(self, variance: Floats, share: float) -> Floats:
        """Of the loss in each variance, of which this share will be resolved."""
        slope = self.weight * loss_slope(self.gap, share * variance)
        return slope / np.sqrt(variance + TINY) if self.per_sd else slope

    def take(self, rows: Ints, points: Ints, weight: Floats) -> "Stakes":
        gap, variance, own = (each[rows, points] for each in self[:3])
        return Stakes(gap, variance, weight * own, self.per_sd)


def m_gap(m: Floats, v: Floats) -> Floats:
    """M = min m_ℓ − E[min μ_ℓ], the expected loss of choosing the leader.

    Exact for two alternatives. More are folded in one at a time, with each minimum taken for
    normal (Clark, 1961), which is most accurate in ascending order of mean.
    """
    if len(m) == 2:
        return shortfall(np.abs(m[0] - m[1]), np.sqrt(v[0] + v[1] + TINY))
    order = m.argsort(0)
    m, v = np.take_along_axis(m, order, 0), np.take_along_axis(v, order, 0)
    loss, variance = np.zeros(m.shape[1:]), v[0]
    for rival, rival_variance in zip(m[1:] - m[0], v[1:], strict=True):
        # The running minimum has mean −loss, so it leads by d. With g = G(d, s), the new one
        # has mean −loss − g and variance v₁ + (v₂ − v₁) Φ(−d/s) − g (d + g).
        d, sd = rival + loss, np.sqrt(variance + rival_variance + TINY)
        g = shortfall(d, sd)
        variance = np.maximum(
            variance + (rival_variance - variance) * ndtr(-d / sd) - g * (d + g), 0
        )
        loss = loss + g
    return loss


def fine_sizes(domain: Domain) -> tuple[int, int]:
    """The points in each level, and in doubt, of a quadrature that is good to a few per cent."""
    # On a line the first points are evenly spaced, and a few do better than many at random.
    return 4096, 40 if domain.dimension == 1 else 600


def integrate(domain: Domain, posterior: MultiPosterior, seed: int) -> Quadrature:
    rng = Stream.QUADRATURE.rng(seed)
    return refined(domain, posterior.contrasts, margin, *fine_sizes(domain), rng)


def expected_loss(quadrature: Quadrature) -> float:
    return float(quadrature.weight @ m_gap(quadrature.mean.T, quadrature.variance.T))


def error_probability(quadrature: Quadrature, freedom: float = math.inf) -> float:
    doubtful = quadrature.take(quadrature.margin < 7)
    p = with_student_tails(probabilities(doubtful.mean.T, doubtful.variance.T), freedom)
    return float(doubtful.weight @ (1 - p[doubtful.mean.argmin(1), np.arange(p.shape[1])]))


def shares(quadrature: Quadrature) -> Floats:
    """How much of the inputs each alternative wins."""
    winner, k = quadrature.mean.argmin(1), quadrature.mean.shape[1]
    return np.asarray(np.bincount(winner, quadrature.weight, k), dtype=float)
