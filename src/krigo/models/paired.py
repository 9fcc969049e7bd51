"""Common random numbers: a Gaussian process for the difference of each pair of alternatives.

On common random numbers a difference may be far less noisy than either level, and how much less
varies from pair to pair and from place to place. A model for each pair follows all of that.

Symbols
    d, v    (k, k, p) the mean and variance of μᵢ − μⱼ at each point
    u       (k, p) variances of independent alternatives that would have such differences
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from krigo import gp
from krigo.arrays import Bools, Floats, Ints
from krigo.models.data import Layout, Series
from krigo.models.minimum import TINY, as_independent, correlated_probabilities
from krigo.models.posterior import Slope
from krigo.models.structure import Structure

Pairs = Sequence[tuple[int, int]]

_BARRED = 1e100  # the mean of an alternative that is not allowed; infinity would give NaN


def regrets(differences: Floats, pairs: Pairs, allowed: Bools) -> Floats:
    """The most by which each alternative exceeds another that is allowed.

    Each contest is decided by its own pair's model, and never by a poorly known third party.
    """
    regret = np.where(allowed, 0.0, _BARRED)
    for (i, j), difference in zip(pairs, differences, strict=True):
        np.maximum(regret[i], difference * allowed[j], out=regret[i])
        np.maximum(regret[j], -difference * allowed[i], out=regret[j])
    return regret


@dataclass(frozen=True, eq=False)
class Paired(Structure):
    """`specs` has one for each pair. An answer adds one for each alternative's own level."""

    count: int  # of alternatives
    pairs: Pairs
    allowed: Callable[[Floats], Bools] | None = None  # (p, d) points in, (k, p) out
    level: gp.ModelSpec | None = None  # of an alternative's own mean, which no choice depends on

    is_paired: ClassVar[bool] = True

    def with_levels(self) -> Self:
        assert self.level is not None
        return replace(self, specs=[*self.specs, *[self.level] * self.count])

    def alternatives_at(self, x: Floats) -> tuple[int, ...]:
        return tuple(np.flatnonzero(self._allowed(x[None])).tolist())

    @cached_property
    def layout(self) -> Layout:
        levels = [Series(alternative=i) for i in range(len(self.specs) - len(self.pairs))]
        return Layout([*(Series(alternative=i, minus=j) for i, j in self.pairs), *levels])

    def contrasts(self, x: Floats, mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
        """Means above the best, and variances that are right for each difference from the best."""
        allowed, n = self._allowed(x), len(self.pairs)
        regret = regrets(self.sign * mean[:n], self.pairs, allowed)
        if self.count == 2:
            return regret, allowed * variance[0] / 2
        return regret, allowed * as_independent(regret, self._between(variance))

    def probabilities(self, x: Floats, mean: Floats, variance: Floats) -> Floats:
        regret = regrets(self.sign * mean[: len(self.pairs)], self.pairs, self._allowed(x))
        return correlated_probabilities(regret, self._between(variance))

    def against_best(
        self, mean: Floats, variance: Floats, allowed: Bools
    ) -> tuple[Ints, Floats, Floats]:
        differences, points = self.sign * mean[: len(self.pairs)], np.arange(mean.shape[1])
        best = regrets(differences, self.pairs, allowed).argmin(0)
        order = np.sign(best - np.arange(self.count)[:, None])  # a pair has its lower member first
        gap = order * self._between(differences)[:, best, points]
        return best, gap, self._between(variance)[:, best, points]

    def per_surface(self, weight: Floats, best: Ints) -> Floats:
        first, second = self._members
        rows = weight[first] * (second[:, None] == best) + weight[second] * (first[:, None] == best)
        return np.asarray(rows)

    def sensitivity(self, slope: Slope, mean: Floats, variance: Floats) -> Floats:
        # A pair's contest matters as far as both are close to the best.
        first, second = self._members
        gap = np.maximum(mean[first], mean[second]) - mean.min(0)
        result = np.zeros((len(self.specs), mean.shape[1]))
        result[: len(first)] = slope(gap, variance[first] + variance[second]) * (gap < _BARRED / 2)
        return result

    def resolvable_loss(self, slope: Slope, mean: Floats, variance: Floats) -> Floats:
        first, second = self._members
        # A wider band suits dynamic programming, whose few rounds must also find the boundaries.
        pairs = self.sensitivity(slope, mean, 2 * variance)[: len(first)]
        return np.asarray((pairs * (variance[first] + variance[second])).sum(0))

    def levels(self, x: Floats, mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
        """Each level is the others' plus the differences, weighted towards the best known."""
        lead = self.sign * self.contrasts(x, mean, variance)[0]
        own_mean, own_sd = mean[len(self.pairs) :], np.sqrt(variance[len(self.pairs) :] + TINY)
        weight = (own_sd.min(0) / own_sd) ** 4
        weight /= weight.sum(0)
        # The errors of a level and of a difference are correlated, here taken as by a half.
        apart = np.sqrt(self._between(variance))
        sd = (weight * np.sqrt(own_sd**2 + own_sd * apart + apart**2)).sum(1)
        return (weight * (own_mean - lead)).sum(0) + lead, sd**2

    def _between(self, variance: Floats) -> Floats:
        """v, from the surfaces' variances."""
        v, (first, second) = np.zeros((self.count, self.count, variance.shape[1])), self._members
        v[first, second] = v[second, first] = variance[: len(first)]
        return v

    @cached_property
    def _members(self) -> tuple[Ints, Ints]:
        first, second = np.transpose(self.pairs)
        return first, second

    def _allowed(self, x: Floats) -> Bools:
        return (
            np.ones((self.count, len(x)), dtype=bool) if self.allowed is None else self.allowed(x)
        )
