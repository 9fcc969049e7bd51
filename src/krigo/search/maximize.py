"""Find the allowed point with the highest score, by its gradient where it has one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.spatial.distance import cdist

from krigo import gp
from krigo.arrays import Bools, Floats
from krigo.search.bfgs import GOOD_ENOUGH, batched_bfgs
from krigo.search.domain import LARGEST_GRID
from krigo.space import Space
from krigo.space.candidates import MOST_CANDIDATES

Formula = Callable[[Floats, Floats], tuple[Floats, Floats | float, Floats | float]]
"""From a posterior's mean m and sd s, a value and its derivatives in m and in s."""

Scorer = Callable[[Floats], Floats]
Test = Callable[[Floats], Bools]

_STARTS = 6
_WALKS = 6
_TESTED = [32, 160]  # where the groups of points end
_ROUGH_POINTS = 48
_NEARBY_POINTS, _NEARBY = 200, 0.06  # and the largest sd of their steps


class Term(NamedTuple):
    posterior: gp.Posterior
    formula: Formula

    def times(self, factor: float) -> "Term":
        def formula(m: Floats, s: Floats) -> tuple[Floats, Floats | float, Floats | float]:
            value, by_m, by_s = self.formula(m, s)
            return factor * value, factor * by_m, factor * by_s

        return Term(self.posterior, formula)

    def sd(self, variance: Floats) -> Floats:
        # Below the jitter a variance is rounding error.
        return np.sqrt(variance + 0.1 * self.posterior.prior.kernel.jitter)


@dataclass(frozen=True, eq=False)
class Score:
    """A sum of terms, each a formula of one model."""

    terms: Sequence[Term]

    @property
    def sites(self) -> Floats:
        return self.terms[0].posterior.x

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


@dataclass(frozen=True, eq=False)
class Search:
    """Maximises scores over a space, for one proposal."""

    space: Space
    rng: Generator
    excluded: Test  # the points that must not be chosen
    shortlist: Floats | None = None  # the only ones to consider, among too many candidates

    def maximize(
        self, score: Scorer, near: Floats, good_enough: float = GOOD_ENOUGH
    ) -> tuple[Floats, float] | None:
        """The best point and its score, sought everywhere and closely `near` some points."""
        space = self.space
        if (
            grid := space.grid(LARGEST_GRID) if self.shortlist is None else self.shortlist
        ) is not None:
            # Untried choices tie, and a table's order may well be that of their merit.
            order = self.rng.permutation(len(grid))
            return self._highest(grid[order], score(grid)[order])
        x, value = self._starts(score, near)
        if not len(x):
            return None
        has_discrete = (space.free & ~space.continuous).any()
        if not isinstance(score, Score) or space.constraints or has_discrete:
            x, value = self._walk(score, x, value)
        if isinstance(score, Score) and space.continuous.any():
            allowed = space.feasible if space.constraints else None
            climbed, height = climb(space, score, x, space.movable(x), allowed, good_enough)
            x, value = np.concatenate([climbed, x]), np.concatenate([height, value])
        # What counts is the point as the user will see it, which may round to an excluded one.
        return self._highest(space.as_seen(x), value)

    def roughly(self, score: Scorer, near: Floats) -> Floats | None:
        """The best of a few random points, half of them `near` some others."""
        wide = self.space.sample(_ROUGH_POINTS, self.rng)
        near = near[self.space.feasible(near)]
        x = np.concatenate([wide, self.perturbed(near, _ROUGH_POINTS, 3e-3) if len(near) else near])
        found = self._highest(x, score(x))
        return None if found is None else found[0]

    def nearby(self, score: Scorer, centre: Floats) -> tuple[Floats, float] | None:
        """The best of some short random steps from a point."""
        start = np.tile(self.space.snap(centre[None]), (_NEARBY_POINTS, 1))
        x = self.space.perturb(start, _NEARBY * self.rng.random((len(start), 1)), self.rng)
        x, value = self._ranked(x := x[self.space.feasible(x)], score(x), _STARTS)
        return self._highest(self.space.as_seen(x), value) if len(x) else None

    def shortlisted(self, score: Callable[[], Scorer]) -> Floats | None:
        """Of a long table of candidates, the highest and a sample of the rest."""
        space = self.space
        if not space.listing or space.grid(LARGEST_GRID) is not None:
            return None
        if (x := space.grid(MOST_CANDIDATES)) is None:
            return None
        x = self.rng.permutation(x)
        value = np.where(self.excluded(x), -np.inf, np.nan_to_num(score()(x), nan=-np.inf))
        best, rest = np.split(np.argsort(-value, kind="stable"), [3 * LARGEST_GRID // 4])
        return x[np.append(best, self.rng.choice(rest, LARGEST_GRID // 4, replace=False))]

    def _starts(self, score: Scorer, near: Floats) -> tuple[Floats, Floats]:
        space, rng = self.space, self.rng
        count = min(1000, 200 + 40 * space.dimension)
        wide = space.sample(count, rng)
        near = space.snap(near)  # past results may lie outside today's space
        near = near[space.feasible(near)]
        close = self.perturbed(near, count, 1e-4) if len(near) else space.sample(count, rng)
        # The starts come from both groups, or the close ones would take every place.
        leaders = [self._ranked(x, score(x), _STARTS // 2) for x in (wide, close)]
        return np.concatenate([x for x, _ in leaders]), np.concatenate([v for _, v in leaders])

    def _walk(self, score: Scorer, x: Floats, value: Floats) -> tuple[Floats, Floats]:
        """Improve each start by random moves, which go where a gradient cannot."""
        x, value = x.copy(), value.copy()
        for walk in range(_WALKS):
            moved = self.perturbed(x, 32 * len(x), 10.0 ** (-2 - walk / 2))
            gained = np.where(self.excluded(moved), -np.inf, score(moved)).reshape(-1, len(x))
            pick = np.nan_to_num(gained, nan=-np.inf).argmax(0) * len(x) + np.arange(len(x))
            better = gained.flat[pick] > value
            x[better], value[better] = moved[pick[better]], gained.flat[pick[better]]
        return x, value

    def perturbed(self, x: Floats, count: int, finest: float) -> Floats:
        """Random moves from each point in turn, at scales down to `finest`."""
        space, rng = self.space, self.rng
        scale = 0.3 * (finest / 0.3) ** rng.random((count, 1))
        # In many dimensions, a move in only a few of them is likelier to gain.
        moving = rng.random((count, space.dimension)) < rng.uniform(
            2 / space.dimension, 2, (count, 1)
        )
        return space.perturb(np.resize(x, (count, space.dimension)), scale * moving, rng)

    def _ranked(self, x: Floats, value: Floats, count: int) -> tuple[Floats, Floats]:
        """Up to so many of the points that are not excluded and have a score, best first."""
        order, found = np.argsort(-value, kind="stable"), np.empty(0, np.intp)
        # An exclusion can cost more than a score, so the best points are tested first.
        for rows in np.split(order[~np.isnan(value[order])], _TESTED):
            if len(found) < count and len(rows):
                found = np.append(found, rows[~self.excluded(x[rows])])
        return x[found[:count]], value[found[:count]]

    def _highest(self, x: Floats, value: Floats) -> tuple[Floats, float] | None:
        x, value = self._ranked(x, value, 1)
        return (x[0], value[0]) if len(x) else None


def climb(
    space: Space,
    score: Score,
    x: Floats,
    movable: Bools,
    allowed: Test | None,
    good_enough: float | None,
) -> tuple[Floats, Floats]:
    """Follow the score's gradient from each point, and keep the space's linear equalities."""
    # A score's hills are about as wide as the gaps between sites.
    gaps = cdist(x, score.sites).min(1)
    return batched_bfgs(
        score.with_gradient,
        x,
        movable,
        np.clip(0.3 * gaps, 1e-7, 0.1),
        project=_along_equalities(space, movable),
        allowed=allowed,
        good_enough=good_enough,
    )


def _along_equalities(space: Space, movable: Bools) -> Floats | None:
    """(starts, d, d)."""
    if (system := space.linear_system()) is None:
        return None
    rows, low, high = system
    if not (low == high).any():
        return None
    rows = rows[low == high] * movable[:, None]
    return np.asarray(np.eye(space.dimension) - np.linalg.pinv(rows) @ rows)
