"""Limits on other outputs, as a loss that wraps another.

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
from krigo.models.feasibility import SURE, chance_within
from krigo.models.minimum import MOST_IN_RACE, TINY, feasible_probabilities
from krigo.models.stakes import Stakes, density, shortfall
from krigo.models.surface import Comparison
from krigo.ranking.boxes import Options
from krigo.ranking.loss import NONE, Assessment, Loss, Regret
from krigo.search.domain import Domain
from krigo.search.quadrature import refined
from krigo.trials import Name

# The band of wrong choices lies on a limit's safe side, and is a few times as wide as a contest's.
_SAFE_SIDE, _WIDER = NINETY / 2, 3.0
_BREAKING = 20.0  # what a rule pays to break a limit, in multiples of a typical gap


class Limit(NamedTuple):
    surface: Comparison
    low: Floats  # with a row for each alternative
    high: Floats

    @classmethod
    def of(cls, surface: Comparison, band: tuple[float, float], means: Sequence[Floats]) -> Self:
        """`means` has each alternative's results.

        A limit that they reach and never pass, such as 0 for a rate, is met.
        """

        def side(limit: float, sign: float) -> Floats:
            furthest = np.array([(sign * each).max() for each in means])
            is_met = (furthest == sign * limit) | (furthest.max() == sign * limit)
            return np.where(is_met, sign * np.inf, limit)[:, None]

        return cls(surface, side(band[0], -1.0), side(band[1], 1.0))

    def chance(self, levels: tuple[Floats, Floats]) -> Floats:
        return chance_within(self.low, self.high, *levels)


def under(limits: Sequence[Limit], loss: Regret) -> Loss:
    return Limited(loss, limits) if limits else loss


class _Contest(NamedTuple):
    best: Ints  # of those allowed; where none is, of all
    gap: Floats
    variance: Floats
    any_allowed: Bools

    @classmethod
    def among(cls, loss: Regret, x: Floats, allowed: Bools) -> Self:
        some = np.asarray(allowed.any(0))
        return cls(*loss.surface.contest(x, allowed | ~some), some)

    @property
    def choice(self) -> Ints:
        return np.where(self.any_allowed, self.best, NONE)

    @property
    def is_best(self) -> Bools:
        return np.asarray((np.arange(len(self.gap))[:, None] == self.best) & self.any_allowed)

    @property
    def z(self) -> Floats:
        """The sds by which each is behind: −∞ if it would be chosen once allowed."""
        z = self.gap / np.sqrt(self.variance + TINY)
        return np.where(self.any_allowed & ~self.is_best, z, -np.inf)


@dataclass(frozen=True, eq=False)
class Limited:
    """A `Loss`."""

    loss: Regret
    limits: Sequence[Limit]

    def choose(self, x: Floats) -> Ints:
        return self._contest(x)[1].choice

    def leaders(self, x: Floats) -> Ints:
        """The best of those that are likelier than not to meet the limits."""
        means, is_likely = self.loss.surface.means(x), self.feasible(x) >= 0.5
        return np.asarray(np.where(is_likely | ~is_likely.any(0), means, np.inf).argmin(0))

    def feasible(self, x: Floats) -> Floats:
        """c."""
        chances = [limit.chance(limit.surface.levels(x)) for limit in self.limits]
        return np.asarray(np.prod(chances, axis=0))

    def probabilities(self, x: Floats) -> Floats:
        chance, contest = self._contest(x)
        is_best = contest.variance == 0
        # Independent variables with such gaps: the choice takes half of the least variance.
        of_best = np.where(is_best, np.inf, contest.variance).min(0, initial=1e300) / 2
        of_best = np.where(is_best.all(0), 0, of_best)
        variance = np.where(is_best, of_best, contest.variance - of_best)
        race = np.argsort(-chance * ndtr(-contest.z), axis=0)[:MOST_IN_RACE], np.arange(len(x))
        result = np.zeros(chance.shape)
        result[race] = feasible_probabilities(contest.gap[race], variance[race], chance[race])
        return result

    def local(self, x: Floats) -> Floats:
        return np.asarray(self._at_points(x)[2])

    def gaps(self, x: Floats) -> tuple[Floats, Floats]:
        _, contest = self._contest(x)
        return np.where(contest.any_allowed, contest.gap, np.nan), contest.variance

    def options(self, x: Floats, names: Sequence[Name]) -> Options:
        chance, contest = self._contest(x)
        is_sure, gap = chance >= SURE, contest.gap.clip(0) * contest.any_allowed
        typical = float(np.abs(contest.gap).sum(0).mean()) / (len(gap) - 1) or 1.0
        costs = gap + ~is_sure * (1 + _BREAKING * (1 - chance)) * typical
        none = contest.any_allowed * (np.where(is_sure, gap, 0).max(0) + typical)
        zeros = np.zeros(len(x))
        rows = np.vstack([costs, none]), np.vstack([gap, zeros]), np.vstack([1 - chance, zeros])
        return Options((*names, None), *rows)

    def stakes(self, x: Floats) -> tuple[Ints, list[Stakes]]:
        levels = [limit.surface.levels(x) for limit in self.limits]
        each = [*map(Limit.chance, self.limits, levels)]
        chance = np.prod(each, axis=0)
        contest = _Contest.among(self.loss, x, chance >= 0.5)
        is_rival = ~contest.is_best & contest.any_allowed
        stakes = [Stakes(contest.gap, contest.variance, is_rival * chance, per_sd=True)]
        # A limit matters as far as its alternative would win, and meets the other limits.
        would_win = ndtr(-contest.z)
        for limit, (mean, variance), met in zip(self.limits, levels, each, strict=True):
            room = np.minimum(mean - limit.low, limit.high - mean) - _SAFE_SIDE * np.sqrt(variance)
            weight = would_win * chance / (met + 1e-300) * _WIDER
            stakes.append(Stakes(room, variance, weight, per_sd=True))
        return contest.best, stakes

    def assess(self, domain: Domain, n: int, enough: int, rng: Generator) -> Assessment:
        def twice(x: Floats) -> tuple[Floats, Floats]:
            return (rows := self._at_points(x)), rows

        x, weight, rows, *_ = refined(domain, twice, lambda rows, _: rows[0], n, enough, rng)
        margin, choice, loss, wrong, breaks = rows.T
        at_points = margin, choice.astype(np.intp), loss, density(margin), breaks
        return Assessment(x, weight, *at_points, wrong * (choice == NONE), wrong.copy)

    def _contest(self, x: Floats) -> tuple[Floats, _Contest]:
        chance = self.feasible(x)
        return chance, _Contest.among(self.loss, x, chance >= SURE)

    def _at_points(self, x: Floats) -> Floats:
        """Rows of margins, choices, losses, and chances of a wrong choice and of a broken limit."""
        chance, contest = self._contest(x)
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
        margin, wrong = (
            np.minimum(of_limits, of_contests).min(0),
            1 - (1 - breaks) * (1 - better).prod(0),
        )
        return np.array([margin, contest.choice, loss, wrong, breaks])
