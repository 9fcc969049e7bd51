"""Scores that are sums of formulas of posteriors, and so have gradients.

A formula takes the mean m and sd s of a posterior at some points, and gives its value with the
derivatives in m and in s.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from krigo import gp
from krigo.arrays import Floats

Formula = Callable[[Floats, Floats], tuple[Floats, Floats | float, Floats | float]]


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
