"""The law of an exploration's inputs."""

from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Self

import numpy as np
from numpy.random import Generator
from scipy.special import ndtri

from krigo.arrays import Floats
from krigo.search.domain import Domain, PointSet
from krigo.search.weights import domain_of
from krigo.space import Space, Table


@dataclass(frozen=True, eq=False)
class Inputs:
    space: Space
    domain: Domain
    are_independent: bool

    @classmethod
    def of(cls, space: Space, table: Table | None) -> Self:
        if table is None:
            is_free = not (space.constraints or space.missing_constraints)
            return cls(space, domain_of(space, None), is_free)
        x = space.encode(table)
        for name in compress(space.names, np.ravel(space.beyond_range(x, 1e-9).any(0))):
            raise ValueError(f"weights has rows outside the range of {name!r}: widen it")
        if not len(x := x[space.meets_constraints(x)]):
            raise ValueError("weights has no row that meets the space's constraints")
        return cls(space, PointSet.weighted(x[np.lexsort(x.T)]), False)

    @property
    def have_scores(self) -> bool:
        """Whether they are drawn through normal scores, which reach far into their tails."""
        return self.are_independent and not isinstance(self.domain, PointSet)

    def sample(self, n: float, rng: Generator) -> tuple[Floats, Floats]:
        """Up to n points with their weights. A table that is no longer is taken whole."""
        if isinstance(self.domain, PointSet) and len(self.domain.x) <= n:
            return self.domain.x, self.domain.weight
        return self.draws(int(n), rng), np.full(int(n), 1 / n)

    def draws(self, n: int, rng: Generator) -> Floats:
        if not self.have_scores:
            return self.domain.candidates(n, rng)
        strata = rng.permuted(np.tile(np.arange(n), (self.space.dimension, 1)), axis=1).T
        return self.space.from_scores(ndtri((strata + rng.random(strata.shape)) / n))

    def distance(self, x: Floats) -> Floats:
        """How far each point is from the middle of the inputs, in their sds."""
        middle, sd = self._middle_and_sd
        return np.asarray(np.linalg.norm((x - middle) / sd, axis=1))

    @cached_property
    def bounded(self) -> int:
        """How many have no tails, as a range has none."""
        if not self.have_scores:
            return 0
        low, high = self.space.from_scores(np.outer([-4, 4], np.ones(self.space.dimension)))
        return int((self.space.free & (high - low < 4 * self._middle_and_sd[1])).sum())

    @cached_property
    def _middle_and_sd(self) -> tuple[Floats, Floats]:
        x = self.draws(1000, np.random.default_rng(0))
        return np.median(x, 0), x.std(0) + 1e-9

    def pair(self, n: int, rng: Generator) -> list[Floats]:
        """Two independent samples, which are even together if they can be. n is a power of 2."""
        from scipy.stats import qmc

        if not self.are_independent:
            return [self.draws(n, rng), self.draws(n, rng)]
        u = qmc.Sobol(2 * self.space.dimension, seed=rng).random(n)
        return [self.space.from_scores(z) for z in np.hsplit(ndtri(u), 2)]
