"""A set of candidate points whose beliefs follow each new result cheaply.

The integrated rule scores a candidate x by its effect on the whole map. A trial of surface ℓ at x
lowers the variance at u by c(u, x)²/(v(x) + τ²), so to first order the expected loss falls by

    Σᵤ F(u) · dM(u)/dv_ℓ(u) · c(u, x)² / (v(x) + τ²).

The pool serves both as the candidates x and as the points u, drawn where the loss lies.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.random import Generator

from krigo import gp
from krigo.arrays import Floats
from krigo.ranking.domain import resample
from krigo.ranking.quadrature import Quadrature
from krigo.ranking.statistics import TINY
from krigo.ranking.surfaces import Belief, Observation, Surfaces


@dataclass(frozen=True, eq=False)
class Pool:
    surfaces: Surfaces
    x: Floats
    weight: Floats | None  # for integration over F; pointwise rules need none
    views: list[gp.View]
    noise: Floats  # (surfaces, points): the variance of one sample

    @classmethod
    def at(cls, belief: Belief, x: Floats, weight: Floats | None = None) -> Self:
        views = [posterior.at(x, joint=weight is not None) for posterior in belief.posteriors]
        noise = np.array([posterior.prior.noise(x) for posterior in belief.posteriors])
        return cls(belief.surfaces, x, weight, views, noise)

    @classmethod
    def in_doubt(cls, belief: Belief, quadrature: Quadrature, n: int, rng: Generator) -> Self:
        """Up to n of the quadrature's points, by importance sampling on their loss."""
        x, weight, mean, variance = quadrature
        if len(x) <= n:
            return cls.at(belief, x, weight)
        # Boundaries will shift while the pool is in use, so draw it from a wider band.
        doubt = (belief.surfaces.sensitivity(mean.T, 2 * variance.T) * variance.T).sum(0) + TINY
        chance = np.sqrt(weight * doubt / doubt.max() + TINY)
        chance *= n / chance.sum()
        chosen = np.unique(resample(chance, n, rng))
        return cls.at(belief, x[chosen], weight[chosen] / np.minimum(chance[chosen], 1))

    def updated(self, observation: Observation) -> Self:
        views = list(self.views)
        for surface, mean, _ in self.surfaces.split(observation):
            views[surface] = views[surface].updated(observation.x, mean, observation.size)
        return replace(self, views=views)

    def beliefs(self) -> tuple[Floats, Floats]:
        mean = np.array([view.mean for view in self.views])
        return self.surfaces.beliefs(mean, np.array([view.variance for view in self.views]))

    def gain(self, replicates: int) -> Floats:
        """The fall in expected loss from a trial of each surface at each point."""
        assert self.weight is not None
        stakes = self.weight * self.surfaces.sensitivity(*self.beliefs())
        each = zip(stakes, self.views, self.noise / replicates, strict=True)
        return np.array([view.variance_reduction(stake, noise) for stake, view, noise in each])
