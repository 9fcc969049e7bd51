"""In each of some contexts, the leading decision and the rivals that may yet beat it.

Symbols
    n, k    contexts, and points in each, of which the first is the leader
    Δ, s    (n, k) a point's mean less the leader's, and the sd of that
    c       (n, k) its chance of being feasible
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.random import Generator

from krigo.arrays import Bools, Floats, Ints
from krigo.models.fantasy import FantasyModel
from krigo.models.feasibility import SURE
from krigo.optimize import acquisitions
from krigo.search.contexts import MOST_AT_RANDOM, Contexts
from krigo.search.maximize import Score, Term, climb

_UNSURE = -1e30  # a score below that of any point that is sure to be feasible
_SHORTEST_MOVE = 2e-3


def leaders(
    model: FantasyModel, contexts: Contexts, z: Floats, rng: Generator, *, thorough: bool
) -> tuple[Floats, Bools]:
    """In each context the best point that is sure to be feasible, or else the likeliest to be."""

    def score(x: Floats) -> Floats:
        chance = model.feasibility(x)
        return np.where(chance >= math.log(SURE), -model.posterior.mean(x), _UNSURE * (1 - chance))

    known = model.objective.sites.thinned(96 if thorough else 16).x
    x, value = contexts.best(score, z, known, rng, thorough=thorough)
    is_sure, movable = value > _UNSURE, contexts.space.movable(x) & ~contexts.columns
    # A random search stalls in a narrow valley, and among many variables.
    if movable.sum(1).max() > (0 if thorough else MOST_AT_RANDOM):

        def allowed(x: Floats) -> Bools:
            return is_sure & contexts.allows(x) & (model.feasibility(x) >= math.log(SURE))

        mean = Score([Term(model.posterior, acquisitions.lowest())])
        x, _ = climb(contexts.space, mean, x, movable, allowed, None if thorough else 1e-2)
    return x, is_sure


@dataclass(frozen=True, eq=False)
class Contests:
    model: FantasyModel
    x: Floats  # (n, k, d)
    allowed: Bools  # by the known constraints
    is_sure: Bools  # (n,) whether the leader is sure to be feasible

    @classmethod
    def around(
        cls,
        leading: tuple[Floats, Bools],
        model: FantasyModel,
        contexts: Contexts,
        count: int,
        rng: Generator,
    ) -> Self:
        """With about so many rivals: some anywhere, and the rest at all distances."""
        first, is_sure = leading
        options, is_complete = contexts.options(count // 3, rng)
        groups = [first[:, None], contexts.join(options, first[:, None, contexts.columns])]
        if not is_complete:
            steps = np.geomspace(_SHORTEST_MOVE, 1.5, count - len(options))
            groups.append(contexts.moved(first, np.tile(steps, (len(first), 1)), options, rng))
        x = np.concatenate(groups, axis=1)
        return cls(model, x, contexts.allows(x), is_sure)

    @cached_property
    def gaps(self) -> tuple[Floats, Floats]:
        """Δ and s."""
        _, k, d = self.x.shape
        gap, variance = self.model.posterior.at(self.x.reshape(-1, d)).from_first(k)
        return gap, np.sqrt(variance)

    @cached_property
    def log_chance(self) -> Floats:
        """log c."""
        chance = self.model.feasibility(self.x.reshape(-1, self.x.shape[2]))
        return np.where(self.allowed, chance.reshape(self.allowed.shape), -np.inf)

    @cached_property
    def log_gain(self) -> Floats:
        """The expected improvement on the leader. Where that is not sure, any point would gain."""
        gain = acquisitions.expected_improvement(0.0)(*self.gaps)[0]
        spread = self.model.objective.sites.spread() or 1.0
        return np.where(self.is_sure[:, None], gain, math.log(spread))

    def rivals(self, count: int, rng: Generator) -> Ints:
        """(n, count): places among the points, drawn by their promise (Gumbel's trick)."""
        promise = self.log_gain + self.log_chance + rng.gumbel(size=self.allowed.shape)
        return np.asarray(1 + np.argsort(-promise[:, 1:], axis=1)[:, :count])
