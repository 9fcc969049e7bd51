"""The chance that the inputs break a limit, and the doubt of it.

Symbols
    u   by how many of its sds an output is within its limits: negative where it breaks one
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator
from scipy.spatial.distance import cdist
from scipy.special import ndtr

from krigo.arrays import Floats
from krigo.gp import priors
from krigo.gp.normal import NINETY, normal_draws
from krigo.models.feasibility import Limit
from krigo.optimize.response.inputs import Inputs
from krigo.search.domain import resample
from krigo.search.tails import Sample, chance_below, descend

_REACH = 4.0  # sds: a point that is this sure to hold is left out
_POINTS, _ROWS = 1000, 50_000  # at each level, and of a table
_CONTESTED, _DRAWS = 300, 400
_FINE_POINTS = 2**17


class Chance(NamedTuple):
    estimate: float
    low: float
    high: float

    @property
    def error(self) -> float:
        """The longer side of the interval, as a share of the estimate."""
        longer = max(self.high - self.estimate, self.estimate - self.low)
        return longer / self.estimate if self.estimate else np.inf


@dataclass(frozen=True, eq=False)
class Breaks:
    """Weighted points that crowd where a limit may be broken."""

    limits: list[Limit]
    inputs: Inputs
    x: Floats
    weight: Floats
    z: Floats | None = None  # the normal scores of the last level's points, which end x

    @classmethod
    def of(cls, limits: list[Limit], inputs: Inputs, rng: Generator, effort: int = 1) -> Self:
        if not inputs.have_scores:
            return cls(limits, inputs, *inputs.sample(_ROWS if effort == 1 else np.inf, rng))
        space, n = inputs.space, _POINTS * effort

        def margin(reach: float, z: Floats) -> Floats:
            room, sd = _room(limits, space.from_scores(z))
            if reach:
                return np.asarray((room - reach * sd).min(0))
            return np.where((u := (room / sd).min(0)) <= _REACH, u, np.inf)

        start = Sample(rng.standard_normal((n, space.dimension)), np.full(n, 1 / n))
        _, (z, weight) = descend(partial(margin, _REACH), start, rng)
        broken = np.vstack(
            [(x := own.posterior.x)[own.room(own.posterior.mean(x)) < 0] for own in limits]
        )

        def towards_the_broken(z: Floats) -> Floats:
            return np.asarray(margin(_REACH, z) * cdist(space.from_scores(z), broken).min(1))

        if len(broken) and not (margin(0.0, z) < 0).any():  # a plateau has no slope to follow
            _, (z, weight) = descend(towards_the_broken, start, rng)
        # Within what may break, go on to what probably does.
        if (may_break := margin(_REACH, z) <= 0).any():
            rows = np.resize(rng.permutation(np.flatnonzero(may_break)), n)
            start = Sample(z[rows], weight * may_break.mean())
            behind, last = descend(partial(margin, 0.0), start, rng)
            z, weight = Sample.joined([*behind, last])
        return cls(limits, inputs, space.from_scores(z), weight, z[-n:])

    @cached_property
    def u(self) -> Floats:
        """(limits, points)."""
        return np.asarray(np.divide(*_room(self.limits, self.x)))

    @cached_property
    def estimate(self) -> float:
        return float(self.weight @ (self.u.min(0) < 0))

    def contested(self, rng: Generator) -> tuple[Floats, Floats]:
        """Points drawn by their doubt, with weights that make up for that."""
        doubt = np.sqrt(ndtr(-np.abs(self.u.min(0)))) + 1e-150
        stakes = self.weight * doubt
        rows, counts = np.unique(resample(stakes, _CONTESTED, rng), return_counts=True)
        return self.x[rows], counts * stakes.sum() / (_CONTESTED * doubt[rows])

    def roughly(self, rng: Generator) -> Chance:
        """From joint draws of the outputs at the contested points."""
        estimate, (x, weight) = self.estimate, self.contested(rng)
        breaks = np.zeros((_DRAWS, len(x)), bool)
        for posterior, low, high in self.limits:
            joint = posterior.at(x).joint()
            # The surface may be rougher, or smoother, than it is at the few runs.
            amplitude = rng.lognormal(0, priors.AMPLITUDE_SD, (_DRAWS, 1))
            draws = joint.mean + amplitude * normal_draws(joint.covariance, _DRAWS, rng)
            breaks |= (draws < low) | (draws > high)
        changes = breaks @ weight - (_room(self.limits, x)[0].min(0) < 0) @ weight
        below, above = np.quantile(changes, [0.05, 0.95])
        return Chance(estimate, max(estimate + min(below, 0), 0), min(estimate + max(above, 0), 1))

    def closely(self, rng: Generator) -> Chance:
        """The same, with the error of the integral made small, and counted."""
        rough, is_broken = self.roughly(rng), self.u.min(0) < 0
        if self.z is None or not is_broken[-len(self.z) :].any():
            return rough
        near, seed = self.z[is_broken[-len(self.z) :]], int(rng.integers(2**31))
        estimate, error = chance_below(self._margin, near, _FINE_POINTS, seed)
        sides = np.array([rough.estimate - rough.low, rough.high - rough.estimate])
        below, above = np.hypot(sides * estimate / rough.estimate, NINETY * error)
        return Chance(min(estimate, 1), max(estimate - below, 0), min(estimate + above, 1))

    def _margin(self, z: Floats) -> Floats:
        x = self.inputs.space.from_scores(z)
        return np.asarray(np.min([own.room(own.posterior.mean(x)) for own in self.limits], 0))


def _room(limits: list[Limit], x: Floats) -> tuple[Floats, Floats]:
    """(limits, points): how far within its limits each output should be, and the sd of that."""
    room, sd = np.empty((2, len(limits), len(x)))
    for i, limit in enumerate(limits):
        mean, variance = limit.posterior.predict(x)
        room[i], sd[i] = limit.room(mean), np.sqrt(variance + limit.posterior.prior.kernel.jitter)
    return room, sd
