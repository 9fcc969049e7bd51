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

    def slopes(self, variance: Floats, share: float) -> Floats:
        """Of the loss in each variance, of which this share will be resolved."""
        slope = self.weight * loss_slope(self.gap, share * variance)
        return slope / np.sqrt(variance + TINY) if self.per_sd else slope

    def take(self, rows: Ints, points: Ints, weight: Floats) -> "Stakes":
        gap, variance, own = (each[rows, points] for each in self[:3])
        return Stakes(gap, variance, weight * own, self.per_sd)
