"""A ranking under limits: the choice, its losses, and what a trial does for them.

The choice is the best of the alternatives that are sure to meet the limits. It can be wrong in two
ways: a feasible rival is better, or it breaks a limit. A trial gives every output at once, so its
worth is the fall in the share of the inputs that are wrong in either way. Each doubtful band is as
wide as its sd, so a variance v counts for its loss's slope over √v.

Symbols
    c       (k, p) each alternative's chance of meeting the limits
    Δ, s    (k, p) its gap to the choice, and the sd of that
    b       c·Φ(−Δ/s), the chance that it is feasible and better
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator
from scipy.special import ndtr, ndtri

from krigo.arrays import Bools, Floats, Ints
from krigo.gp.normal import NINETY
from krigo.models.feasibility import SURE
from krigo.models.minimum import TINY, feasible_probabilities
from krigo.models.posterior import MultiPosterior
from krigo.ranking.loss import Stakes, shortfall
from krigo.search.domain import Domain
from krigo.search.quadrature import Quadrature, refined

NONE = -1  # the choice where no alternative is sure to meet the limits
# The band of wrong choices lies on a limit's safe side, and is a few times as wide as a contest's.
_SAFE_SIDE, _WIDER = NINETY / 2, 3.0


class Band(NamedTuple):
    """An output's limits, with a row for each alternative."""

    name: str
    low: Floats
    high: Floats


class Assessment(NamedTuple):
    """An entry for each point."""

    margin: Floats  # by how many sds the choice is clear
    choice: Floats
    loss: Floats  # by how much a feasible rival is expected to be better
    wrong: Floats  # the chance that the choice is not the best feasible one
    breaks: Floats  # and that it breaks a limit


class _Contest(NamedTuple):
    best: Ints  # of those allowed; where none is, of all
    gap: Floats
    variance: Floats
    any_allowed: Bools

    @classmethod
    def among(cls, posterior: MultiPosterior, x: Floats, allowed: Bools) -> Self:
        some = np.asarray(allowed.any(0))
        return cls(*posterior.contest(x, allowed | ~some), some)

    @property
    def is_best(self) -> Bools:
        return np.asarray((np.arange(len(self.gap))[:, None] == self.best) & self.any_allowed)

    @property
    def z(self) -> Floats:
        """The sds by which each is behind: −∞ if it would be chosen once allowed."""
        z = self.gap / np.sqrt(self.variance + TINY)
        return np.where(self.any_allowed & ~self.is_best, z, -np.inf)


@dataclass(frozen=True, eq=False)
class Limits:
    """The objective's posterior, with one of each limited output."""

    objective: MultiPosterior
    limits: Sequence[tuple[Band, MultiPosterior]]

    def feasible(self, x: Floats) -> Floats:
        """c."""
        chances = [_within(limit, *posterior.levels(x)) for limit, posterior in self.limits]
        return np.asarray(np.prod(chances, axis=0))

    def contest(self, x: Floats) -> tuple[Floats, _Contest]:
        chance = self.feasible(x)
        return chance, _Contest.among(self.objective, x, chance >= SURE)

    def assess(self, x: Floats) -> Assessment:
        chance, contest = self.contest(x)
        is_best, z = contest.is_best, contest.z
        better = np.where(is_best, 0, chance * ndtr(-z))
        breaks = (is_best * (1 - chance)).sum(0)
        # A rival's gain counts only if none that is better still is feasible.
        order = contest.gap.argsort(0)
        sd = np.sqrt(contest.variance + TINY)
        gains = chance * (shortfall(np.abs(contest.gap), sd) - contest.gap.clip(None, 0))
        beaten = np.take_along_axis(better, order, 0)
        unbeaten = np.cumprod(np.vstack([np.ones(len(x)), 1 - beaten[:-1]]), 0)
        loss = (np.take_along_axis(gains, order, 0) * unbeaten).sum(0) * contest.any_allowed
        safety = ndtri(chance.clip(1e-300, 1 - 1e-16))
        of_limits = np.maximum(np.abs(safety - _SAFE_SIDE), z)
        of_contests = np.maximum(np.abs(z), -safety)
        return Assessment(
            np.minimum(of_limits, of_contests).min(0),
            np.where(contest.any_allowed, contest.best, NONE),
            loss,
            1 - (1 - breaks) * (1 - better).prod(0),
            breaks,
        )

    def probabilities(self, x: Floats) -> Floats:
        """Of being the best feasible one. What they lack of 1 is the chance that there is none."""
        chance, contest = self.contest(x)
        is_best = contest.variance == 0
        # Independent variables with such gaps: the choice takes half of the least variance.
        own = np.where(is_best, np.inf, contest.variance).min(0, initial=1e300) / 2
        own = np.where(is_best.all(0), 0, own)
        variance = np.where(is_best, own, contest.variance - own)
        return feasible_probabilities(contest.gap, variance, chance)

    def quadrature(self, domain: Domain, n: int, enough: int, rng: Generator) -> Quadrature:
        """Its `mean` has a column for each field of an `Assessment`."""

        def assessed(x: Floats) -> tuple[Floats, Floats]:
            rows = np.array(self.assess(x))
            return rows, rows

        return refined(domain, assessed, lambda rows, _: rows[0], n, enough, rng)

    def leaders(self, x: Floats) -> Ints:
        """For sampling, the best of those that are likelier than not to meet the limits."""
        means = self.objective.means(x)
        is_likely = self.feasible(x) >= 0.5
        return np.asarray(np.where(is_likely | ~is_likely.any(0), means, np.inf).argmin(0))

    def stakes(self, x: Floats) -> tuple[Ints, list[Stakes]]:
        """The leaders, each alternative's contest with them, and then each of its limits."""
        levels = [posterior.levels(x) for _, posterior in self.limits]
        each = [_within(limit, *own) for (limit, _), own in zip(self.limits, levels, strict=True)]
        chance = np.prod(each, axis=0)
        contest = _Contest.among(self.objective, x, chance >= 0.5)
        is_rival = ~contest.is_best & contest.any_allowed
        stakes = [Stakes(contest.gap, contest.variance, is_rival * chance, per_sd=True)]
        # A limit matters as far as its alternative would win, and meets the other limits.
        would_win = ndtr(-contest.z)
        for (limit, _), (mean, variance), met in zip(self.limits, levels, each, strict=True):
            room = np.minimum(mean - limit.low, limit.high - mean) - _SAFE_SIDE * np.sqrt(variance)
            weight = would_win * chance / (met + 1e-300) * _WIDER
            stakes.append(Stakes(room, variance, weight, per_sd=True))
        return contest.best, stakes


def _within(limit: Band, mean: Floats, variance: Floats) -> Floats:
    """Far quicker than `feasibility.within`, which gives a logarithm and its derivatives."""
    sd = np.sqrt(variance + TINY)
    return np.asarray(ndtr((limit.high - mean) / sd) - ndtr((limit.low - mean) / sd))
