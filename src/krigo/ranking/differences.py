"""Surfaces for paired samples: a Gaussian process for the difference of each pair.

On common random numbers a difference may be far less noisy than either level, and how much less
varies from pair to pair and from place to place. A model for each pair follows all of that.

Symbols
    d, v    (k, k, p) the mean and variance of μᵢ − μⱼ at each point
    u       (k, p) variances of independent alternatives that would have such differences
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from krigo import gp
from krigo.arrays import Bools, Floats, Ints
from krigo.ranking import correlated, statistics
from krigo.ranking.statistics import TINY
from krigo.ranking.surfaces import Observation, Surfaces

Pairs = Sequence[tuple[int, int]]

_BARRED = 1e100  # the mean of an alternative that is not allowed; infinity would breed NaN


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
class Differences(Surfaces):
    """`models` has one for each pair. An answer adds one for each alternative's own level."""

    count: int  # of alternatives
    pairs: Pairs
    allowed: Callable[[Floats], Bools] | None = None  # (p, d) points in, (k, p) out
    level: gp.ModelSpec | None = None  # of an alternative's own mean, which no choice depends on

    together: ClassVar[bool] = True

    def for_answer(self) -> Self:
        assert self.level is not None
        return replace(self, models=[*self.models, *[self.level] * self.count])

    def choices(self, x: Floats) -> tuple[int, ...]:
        return tuple(np.flatnonzero(self._allowed(x[None])).tolist())

    def names(self, alternatives: Sequence[str]) -> Sequence[str]:
        return [*(f"{alternatives[i]} − {alternatives[j]}" for i, j in self.pairs), *alternatives]

    def split(self, observation: Observation) -> Iterator[tuple[int, float | None, float]]:
        _, alternatives, _, mean, comoment, _ = observation
        place = {alternative: i for i, alternative in enumerate(alternatives)}
        for surface, pair in enumerate(self.pairs):
            if pair[0] not in place or pair[1] not in place:
                continue
            if mean is None or comoment is None:
                yield surface, None, 0.0
            else:
                i, j = place[pair[0]], place[pair[1]]
                levels = comoment.item(i, i) + comoment.item(j, j)
                scatter = levels - 2 * comoment.item(i, j)
                # Noise that cancels altogether leaves only rounding.
                yield surface, mean.item(i) - mean.item(j), scatter * (scatter > 1e-13 * levels)
        if len(self.models) > len(self.pairs) and mean is not None and comoment is not None:
            for alternative, i in place.items():
                yield len(self.pairs) + alternative, mean.item(i), comoment.item(i, i)

    def beliefs(self, x: Floats, mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
        """Means above the best, and variances that are right for each difference from the best."""
        allowed, n = self._allowed(x), len(self.pairs)
        regret = regrets(self.sign * mean[:n], self.pairs, allowed)
        if self.count == 2:
            return regret, allowed * variance[0] / 2
        return regret, allowed * correlated.as_independent(regret, self._between(variance))

    def probabilities(self, x: Floats, mean: Floats, variance: Floats) -> Floats:
        regret = regrets(self.sign * mean[: len(self.pairs)], self.pairs, self._allowed(x))
        return correlated.probabilities(regret, self._between(variance))

    def sensitivity(self, mean: Floats, variance: Floats) -> Floats:
        # A pair's contest matters as far as both are close to the best.
        first, second = self._members
        gap = np.maximum(mean[first], mean[second]) - mean.min(0)
        result = np.zeros((len(self.models), mean.shape[1]))
        slope = statistics.loss_slope(gap, variance[first] + variance[second])
        result[: len(first)] = slope * (gap < _BARRED / 2)
        return result

    def doubt(self, mean: Floats, variance: Floats) -> Floats:
        first, second = self._members
        # A wider band suits dynamic programming, whose few rounds must also find the boundaries.
        pairs = self.sensitivity(mean, 2 * variance)[: len(first)]
        return np.asarray((pairs * (variance[first] + variance[second])).sum(0))

    def worth(self, gain: Floats, costs: Floats) -> Floats:
        return np.asarray(gain.sum(0) / costs.sum())

    def levels(self, x: Floats, mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
        """Each level is the others' plus the differences, weighted towards the best known."""
        lead = self.sign * self.beliefs(x, mean, variance)[0]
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
