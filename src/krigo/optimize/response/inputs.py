"""The law of an exploration's inputs."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator
from scipy.special import ndtri

from krigo.arrays import Floats
from krigo.search.domain import Domain, PointSet
from krigo.search.weights import Weights, domain_of
from krigo.space import Space


@dataclass(frozen=True, eq=False)
class Inputs:
    space: Space
    domain: Domain
    are_independent: bool  # so that their tails can be reached through normal scores

    @classmethod
    def of(cls, space: Space, weights: Weights) -> Self:
        is_plain = weights is None and not (space.constraints or space.missing_constraints)
        return cls(space, domain_of(space, weights), is_plain and bool(space.continuous.any()))

    def sample(self, n: int, rng: Generator) -> tuple[Floats, Floats]:
        """Up to n points with their weights. A table that is no longer is taken whole."""
        if isinstance(self.domain, PointSet) and len(self.domain.x) <= n:
            return self.domain.x, self.domain.weight
        return self.draws(n, rng), np.full(n, 1 / n)

    def draws(self, n: int, rng: Generator) -> Floats:
        if not self.are_independent:
            return self.domain.candidates(n, rng)
        strata = rng.permuted(np.tile(np.arange(n), (self.space.dimension, 1)), axis=1).T
        return self.space.from_scores(ndtri((strata + rng.random(strata.shape)) / n))

    def pair(self, n: int, rng: Generator) -> list[Floats]:
        """Two independent samples, which are even together. n is a power of 2."""
        from scipy.stats import qmc

        u = qmc.Sobol(2 * self.space.dimension, seed=rng).random(n)
        return [self.space.from_scores(z) for z in np.hsplit(ndtri(u), 2)]
