"""A set of candidate points whose beliefs follow each new result cheaply.

The integrated rule scores a candidate x by its effect on the whole map. A trial at x lowers the
variance of a gap Δ(u) by c(u, x)²/(v(x) + τ²), where c is their covariance. If the study will
resolve a variance σ² of that gap in all, its final loss falls to first order by

    Σᵤ F(u) · φ(Δ(u)/σ(u))/2σ(u) · c(u, x)² / (v(x) + τ²).

The pool serves both as the candidates x and as the points u, drawn where the loss lies.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator

from krigo.arrays import Floats
from krigo.ranking.belief import Belief, Views
from krigo.ranking.domain import resample
from krigo.ranking.quadrature import Quadrature
from krigo.ranking.statistics import TINY
from krigo.ranking.surfaces import Observation

# Encoded points this close are one site: a trip through the user's units may round them.
_SAME_SITE = 1e-6


class Draw(NamedTuple):
    """Candidate points under a belief, with weights for integration over F if the rule needs it."""

    belief: Belief
    x: Floats
    weight: Floats | None = None  # of the first points; any further ones have none

    @classmethod
    def in_doubt(cls, belief: Belief, quadrature: Quadrature, n: int, rng: Generator) -> Self:
        """Up to n of the quadrature's points, by importance sampling on their loss."""
        x, weight, mean, variance = quadrature
        if len(x) <= n:
            return cls(belief, x, weight)
        doubt = belief.surfaces.doubt(mean.T, variance.T) + TINY
        # A power below 1 widens the band, which leaves room for boundaries to shift.
        chance = (weight * doubt / doubt.max() + TINY) ** 0.7
        chance *= n / chance.sum()
        chosen = np.unique(resample(chance, n, rng))
        return cls(belief, x[chosen], weight[chosen] / np.minimum(chance[chosen], 1))

    def pool(self, guests: Sequence[Floats] | Floats = ()) -> "Pool":
        """The pool of these points, followed by guests that are not to be proposed."""
        x = np.vstack([self.x, *guests])
        return Pool(self, x, self.belief.at(x, joint=self.weight is not None))


@dataclass(frozen=True, eq=False)
class Pool:
    draw: Draw
    x: Floats
    views: Views
    seen: tuple[Observation, ...] = ()

    def updated(self, observations: Sequence[Observation]) -> "Pool":
        """The pool after these observations too. Any at new points cost a fresh start.

        Spot checks lie far from the doubt and are not worth that: they count from the next pool.
        """
        observations = [observation for observation in observations if not observation.is_check]
        if not observations:
            return self
        found = [_find(self.x, observation.x) for observation in observations]
        points = [point for point in found if point is not None]
        if len(points) < len(found):
            x = self.x
            for observation in observations:
                if _find(x, observation.x) is None:
                    x = np.vstack([x, observation.x])
            return self.draw.pool(x[len(self.draw.x) :]).updated([*self.seen, *observations])
        views = self.views
        for point, observation in zip(points, observations, strict=True):
            views = views.updated(point, observation)
        return Pool(self.draw, self.x, views, (*self.seen, *observations))

    def gain(self, replicates: int, reach: float) -> Floats:
        """The fall in loss from a trial of each surface at each point, with σ² = reach·Var Δ."""
        weight = self.draw.weight
        assert weight is not None
        if len(weight) < len(self.x):
            weight = np.concatenate([weight, np.zeros(len(self.x) - len(weight))])
        return self.views.gain(weight, replicates, reach)


def _find(points: Floats, x: Floats) -> int | None:
    distances = np.add.reduce(np.abs(points - x), axis=1)
    nearest = int(distances.argmin())
    return nearest if distances.item(nearest) < _SAME_SITE else None
