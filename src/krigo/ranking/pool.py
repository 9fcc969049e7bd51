"""A set of candidate points whose beliefs follow each new result cheaply.

The integrated rule scores a candidate x by its effect on the whole map. A trial of surface ℓ at x
lowers the variance at u by c(u, x)²/(v(x) + τ²), so to first order the expected loss falls by

    Σᵤ F(u) · dM(u)/dv_ℓ(u) · c(u, x)² / (v(x) + τ²).

The pool serves both as the candidates x and as the points u, drawn where the loss lies.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.random import Generator

from krigo.arrays import Floats
from krigo.ranking.domain import resample
from krigo.ranking.quadrature import Quadrature
from krigo.ranking.statistics import TINY
from krigo.ranking.surfaces import Belief, Observation, Surfaces

# Encoded points this close are one site: a trip through the user's units may round them.
_SAME_SITE = 1e-6


class Draw(NamedTuple):
    """Candidate points under a belief, with weights for integration over F if the rule needs it."""

    belief: Belief
    x: Floats
    weight: Floats | None = None

    @classmethod
    def in_doubt(cls, belief: Belief, quadrature: Quadrature, n: int, rng: Generator) -> Self:
        """Up to n of the quadrature's points, by importance sampling on their loss."""
        x, weight, mean, variance = quadrature
        if len(x) <= n:
            return cls(belief, x, weight)
        doubt = belief.surfaces.doubt(mean.T, variance.T) + TINY
        chance = np.sqrt(weight * doubt / doubt.max() + TINY)
        chance *= n / chance.sum()
        chosen = np.unique(resample(chance, n, rng))
        return cls(belief, x[chosen], weight[chosen] / np.minimum(chance[chosen], 1))

    def pool(self, guests: Sequence[Floats] | Floats = ()) -> "Pool":
        """The pool of these points, followed by guests that carry no weight."""
        x, posteriors = np.vstack([self.x, *guests]), self.belief.posteriors
        views: list[Any] = [posterior.at(x) for posterior in posteriors]
        if self.weight is not None:
            views = [view.joint() for view in views]
        return Pool(self, x, views, np.array([p.prior.noise(x) for p in posteriors]))


@dataclass(frozen=True, eq=False)
class Pool:
    draw: Draw
    x: Floats
    views: list[Any]  # a gp.JointView for each surface if there are weights, or else a gp.View
    noise: Floats  # (surfaces, points): the variance of one sample
    seen: tuple[Observation, ...] = ()

    @property
    def surfaces(self) -> Surfaces:
        return self.draw.belief.surfaces

    def updated(self, observations: Sequence[Observation]) -> "Pool":
        """The pool after these observations too. Any at new points cost a fresh start."""
        found = [_find(self.x, observation.x) for observation in observations]
        points = [point for point in found if point is not None]
        if len(points) < len(found):
            x = self.x
            for observation in observations:
                if _find(x, observation.x) is None:
                    x = np.vstack([x, observation.x])
            return self.draw.pool(x[len(self.draw.x) :]).updated([*self.seen, *observations])
        views = list(self.views)
        for point, observation in zip(points, observations, strict=True):
            for surface, mean, _ in self.surfaces.split(observation):
                noise = self.noise.item(surface, point) / observation.size
                views[surface] = views[surface].updated(point, mean, noise)
        return Pool(self.draw, self.x, views, self.noise, (*self.seen, *observations))

    def means(self) -> Floats:
        """The surfaces' own."""
        return np.array([view.mean for view in self.views])

    def beliefs(self) -> tuple[Floats, Floats]:
        variance = np.array([view.variance for view in self.views])
        return self.surfaces.beliefs(self.x, self.means(), variance)

    def gain(self, replicates: int) -> Floats:
        """The fall in expected loss from a trial of each surface at each point."""
        weight = self.draw.weight
        assert weight is not None
        if len(weight) < len(self.x):
            weight = np.pad(weight, (0, len(self.x) - len(weight)))
        stakes = weight * self.surfaces.sensitivity(*self.beliefs())
        each = zip(stakes, self.views, self.noise / replicates, strict=True)
        return np.array([view.variance_reduction(stake, noise) for stake, view, noise in each])


def _find(points: Floats, x: Floats) -> int | None:
    distances = np.add.reduce(np.abs(points - x), axis=1)
    nearest = int(distances.argmin())
    return nearest if distances.item(nearest) < _SAME_SITE else None
