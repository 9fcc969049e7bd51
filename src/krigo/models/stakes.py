"""What is lost by deciding on the mean of a normal variable, and how that grows with its variance.

Symbols
    d, s    a gap, and its sd
    φ, Φ    the standard normal density and distribution
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from krigo.arrays import Floats, Ints
from krigo.gp.normal import log_density
from krigo.models.minimum import TINY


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

    def slopes(self, variance: Floats) -> Floats:
        """Of the loss in each variance."""
        slope = self.weight * loss_slope(self.gap, variance)
        return slope / np.sqrt(variance + TINY) if self.per_sd else slope

    def take(self, rows: Ints, points: Ints, weight: Floats) -> "Stakes":
        gap, variance, own = (each[rows, points] for each in self[:3])
        return Stakes(gap, variance, weight * own, self.per_sd)


def m_gap(m: Floats, v: Floats) -> Floats:
    """M = min m_ℓ − E[min μ_ℓ], the expected loss of choosing the leader of (k, p) normals.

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
