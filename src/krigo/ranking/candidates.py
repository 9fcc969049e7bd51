"""Candidate points whose posterior follows each new result cheaply."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from krigo.arrays import Floats
from krigo.models.data import Observation
from krigo.models.posterior import CandidatePosterior, MultiPosterior

# A trial this near a candidate is taken to be at it: a trip through the user's units may round.
_NEAR = 1e-6


@dataclass(frozen=True, eq=False)
class CandidateSet:
    """The first `count` points may be proposed. Any further ones are only followed or scored."""

    posterior: MultiPosterior  # before the observations that it has `seen`
    x: Floats
    count: int
    weight: Floats | None  # of each point, for rules that integrate over the inputs
    current: CandidatePosterior
    seen: tuple[Observation, ...] = ()

    @classmethod
    def of(
        cls,
        posterior: MultiPosterior,
        x: Floats,
        weight: Floats | None = None,
        count: int | None = None,
    ) -> Self:
        """Points beyond the last weight have none."""
        if weight is not None:
            weight = np.concatenate([weight, np.zeros(len(x) - len(weight))])
        current = posterior.at(x, joint=weight is not None)
        return cls(posterior, x, count or len(x), weight, current)

    def extended(self, points: Floats) -> Self:
        """With further points, which costs a fresh start."""
        fresh = self.of(self.posterior, np.vstack([self.x, points]), self.weight, self.count)
        return fresh.updated(self.seen)

    def updated(self, observations: Iterable[Observation]) -> Self:
        """After these observations too. One without results is a fantasy of the mean.

        Spot checks lie far from the candidates, and wait for the next set.
        """
        news = [observation for observation in observations if observation.origin != "check"]
        if not news:
            return self
        x, points = self.x, []
        for observation in news:
            distances = np.add.reduce(np.abs(x - observation.x), axis=1)
            if distances.item(point := int(distances.argmin())) >= _NEAR:
                x, point = np.vstack([x, observation.x]), len(x)
            points.append(point)
        base = self if x is self.x else self.extended(x[len(self.x) :])
        current = base.current
        for point, observation in zip(points, news, strict=True):
            current = current.updated(point, observation)
        return type(self)(self.posterior, x, self.count, base.weight, current, (*self.seen, *news))
