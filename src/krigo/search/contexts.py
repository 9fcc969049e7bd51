"""A space whose variables are decisions or contexts, and the best decision in each context.

Symbols
    z   (n, c) contexts, in their own columns
    x   (..., d) whole points
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Self

import numpy as np
from numpy.random import Generator

from krigo.arrays import Bools, Floats
from krigo.search.domain import Domain, PointSet
from krigo.search.maximize import Scorer
from krigo.search.weights import Weights, domain_of
from krigo.space import Linear, Params, Space
from krigo.space.design import least_crowded

_DRAWS, _OPTIONS = 4096, 128
MOST_AT_RANDOM = 3  # continuous decisions that a random search can find; more need gradients
_APART = 0.25  # of a range: how far a second start lies from the first


@dataclass(frozen=True, eq=False)
class Contexts:
    space: Space
    own: Space  # of the contexts alone
    decisions: Space
    domain: Domain  # over `own`

    @classmethod
    def of(cls, space: Space, names: tuple[str, ...], weights: Weights) -> Self:
        if stray := set(names) - set(space.names):
            raise ValueError(f"context names {min(stray)!r}, which is not a variable")
        if len(set(names)) == space.dimension:
            raise ValueError("every variable is a context, which leaves nothing to decide")
        for name in names:
            if parents := set(space.variables[name].when or ()) - set(names):
                raise ValueError(f"context {name!r} cannot depend on the decision {min(parents)!r}")
        own, decisions = space.part(names), space.part(set(space.names) - set(names))
        if space.listing and (
            space.listed[np.isin(space.names, names)].any() or decisions.grid(4 * _OPTIONS) is None
        ):
            raise ValueError(
                f"with a context, candidates must list at most {4 * _OPTIONS} whole decisions; "
                f"a table of contexts goes in weights"
            )
        for constraint in space.constraints:
            is_equality = isinstance(constraint, Linear) and np.ptp(constraint.bounds) == 0
            if is_equality and constraint not in own.constraints + decisions.constraints:
                raise ValueError(f"an equality cannot tie decisions to a context: {constraint}")
        return cls(space, own, decisions, domain_of(own, weights))

    @property
    def columns(self) -> Bools:
        return np.isin(self.space.names, self.own.names)

    def at(self, given: Params) -> Self:
        """With some of the contexts held at given values."""
        own, drawn = self.own, self.draw(_DRAWS, np.random.default_rng(0))
        is_given = np.isin(own.names, list(given))
        values = [c.encode_one(given[c.name]) if c.name in given else 0.0 for c in own.columns]
        z = np.where(is_given, values, own.snap(np.where(is_given, values, drawn)))
        is_active = own.active(z)
        rows = is_active[:, is_given].all(1)
        if (own.free & ~is_given & is_active.any(0)).any():  # those left to us must be allowed
            rows &= own.meets_constraints(z)
        if not rows.any():
            raise ValueError(f"no context was found that goes with {given}: give the others too")
        # A variable that has only now become active has no drawn value.
        is_drawn = rows & (is_active == own.active(drawn)).all(1)
        z = np.unique(z[is_drawn if is_drawn.any() else rows], axis=0)
        return replace(self, domain=PointSet.weighted(z))

    def draw(self, n: int, rng: Generator) -> Floats:
        return self.domain.candidates(n, rng)

    def join(self, x: Floats, z: Floats) -> Floats:
        """The allowed decisions nearest to those of x, in the contexts z. The two broadcast."""
        shape = np.broadcast_shapes(x.shape[:-1], z.shape[:-1])
        joined = np.broadcast_to(x, (*shape, x.shape[-1])).copy()
        joined[..., self.columns] = z
        snapped = self.space.snap(joined.reshape(-1, x.shape[-1])).reshape(joined.shape)
        return np.where(self.columns, joined, snapped)

    def allows(self, x: Floats) -> Bools:
        """Whether the decisions meet the constraints. A context is taken as it is."""
        return self._deciding.meets_constraints(x.reshape(-1, x.shape[-1])).reshape(x.shape[:-1])

    @cached_property
    def _deciding(self) -> Space:
        others = [own for own in self.space.constraints if own not in self.own.constraints]
        return Space(self.space.variables, others)

    def untried(self, x: Floats, least: int = 1) -> list[str]:
        """The context variables that some points leave untried.

        Such a variable lacks half of its range, or has a choice with under `least` points.
        """
        z, run = self.draw(_DRAWS, np.random.default_rng(0)), x[:, self.columns]
        is_new = [
            (np.unique(wanted)[:, None] == had).sum(1).min() < least
            for wanted, had in zip(z.T, run.T, strict=True)
        ]
        is_narrow = np.ptp(run, axis=0) < np.ptp(z, axis=0) / 2
        return list(compress(self.own.names, np.where(self.own.categorical, is_new, is_narrow)))

    def sample(self, n: int, rng: Generator) -> Floats:
        """Up to n allowed points."""
        x = self.join(self.space.sample(n, rng), self.draw(n, rng))
        return x[self.allows(x)]

    def spread(self, n: int, rng: Generator, avoid: Floats | None) -> Floats:
        if not len(pool := self.sample(1000 + 4 * n, rng)):
            raise ValueError("no decision was found that the constraints allow in this context")
        return least_crowded(self.space, pool, n, pool[:0] if avoid is None else avoid)

    def options(self, n: int, rng: Generator) -> tuple[Floats, bool]:
        """Points whose decisions are worth a look in any context, and whether those are all."""
        if (grid := self.decisions.grid(4 * n)) is None:
            return self.space.sample(n, rng), False
        x = np.zeros((len(grid), self.space.dimension))
        x[:, ~self.columns] = grid
        return x, True

    def moved(self, x: Floats, steps: Floats, options: Floats, rng: Generator) -> Floats:
        """(n, k, d): k moves of each point's decisions, of lengths `steps`.

        They follow differences between options, so they keep linear equalities. All points share
        the random numbers, so that one's answer does not depend on which others are asked about.
        """
        count, space = steps.shape[-1], self.space
        ends = options[rng.integers(len(options), size=(2, count))]
        is_moving = rng.random((count, space.dimension)) < rng.choice([0.5, 1], (count, 1))
        shift = steps[..., None] * ((ends[0] - ends[1]) * is_moving)
        # A discrete variable would stand still under short steps, so some go to a neighbour.
        jumps = rng.random((count, space.dimension)) < 0.5 / (1 + (~space.continuous).sum())
        gaps = np.array([1 / max(column.size - 1, 1) for column in space.columns])
        shift += jumps * gaps * rng.choice([-1, 1], jumps.shape)
        choices = np.where(jumps, ends[0], x[:, None])
        moved = np.where(space.categorical, choices, x[:, None] + shift)
        return self.join(moved, x[:, None, self.columns])

    def shifted(self, x: Floats, scale: float, rng: Generator) -> Floats:
        """The same decisions in contexts close by, if the domain has such."""
        z = self.domain.move(x[:, self.columns], np.array(scale), rng)
        return x if z is None else self.join(x, z)

    def best(
        self, score: Scorer, z: Floats, known: Floats, rng: Generator, *, thorough: bool
    ) -> tuple[Floats, Floats]:
        """The highest point in each context and its score, by a random search that closes in.

        The decisions of the `known` points are tried too. The score is −∞ if none is allowed.
        """

        def scored(x: Floats) -> Floats:
            allowed, value = self.allows(x), np.full(x.shape[:-1], -np.inf)
            value[allowed] = score(x[allowed])
            return value

        def highest(x: Floats, value: Floats) -> tuple[Floats, Floats]:
            rows, best = np.arange(len(x)), value.argmax(1)
            return x[rows, best], value[rows, best]

        options, is_complete = self.options(_OPTIONS if thorough else 16, rng)
        pool = self.join(options if is_complete else np.vstack([options, known]), z[:, None])
        x, value = highest(pool, values := scored(pool))
        if is_complete:
            return x, value
        if thorough:
            is_far = np.abs(pool - x[:, None]).max(2) > _APART
            other, height = highest(pool, np.where(is_far, values, -np.inf))
            x, value = np.vstack([x, other]), np.append(value, height)
        smooth = int((self.decisions.free & self.decisions.continuous).sum())
        count = int(self.decisions.free.sum()) - max(smooth - MOST_AT_RANDOM, 0)
        step = np.full(len(x), 0.3)
        for _ in range((6 + 6 * count) if thorough else (2 + count)):
            steps = step[:, None] * np.geomspace(0.2, 2, 4 + 4 * count)
            moved = self.moved(x, steps, options, rng)
            best, height = highest(moved, values := scored(moved))
            gains = height > value
            step = np.where(gains, 1.3 * highest(steps, values)[0], 0.4 * step).clip(None, 1)
            x, value = np.where(gains[:, None], best, x), np.maximum(height, value)
        by_start = x.reshape(-1, len(z), x.shape[1]).swapaxes(0, 1)
        return highest(by_start, value.reshape(-1, len(z)).T)
