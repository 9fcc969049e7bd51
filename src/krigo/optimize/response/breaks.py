"""The chance that the inputs break a limit, and the doubt of it.

Symbols
    u   by how many of its sds an output is within its limits: negative where it breaks one
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator
from scipy.spatial.distance import cdist
from scipy.special import ndtr

from krigo.arrays import Floats, Ints
from krigo.gp import priors
from krigo.gp.normal import NINETY, normal_draws
from krigo.models.feasibility import Limit
from krigo.optimize.response.inputs import Inputs
from krigo.search.domain import resample
from krigo.search.tails import Margin, Sample, chance_below, descend
from krigo.space import Space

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
    u: Floats  # (limits, points)
    z: Floats | None = None  # their normal scores

    @classmethod
    def of(cls, limits: list[Limit], inputs: Inputs, rng: Generator, effort: int = 1) -> Self:
        if not inputs.have_scores:
            x, weight = inputs.sample(_ROWS if effort == 1 else np.inf, rng)
            return cls(limits, inputs, x, weight, _sds_within(limits, x))
        # Each limit on its own, or the descent would follow a gentle one and lose a steep one.
        parts = [_near_breaking(own, inputs.space, _POINTS * effort, rng) for own in limits]
        z, weight = Sample.joined(parts)
        x = inputs.space.from_scores(z)
        u = _sds_within(limits, x)
        if len(limits) > 1 and (may_break := u <= _REACH).any():
            # Where several may break, their samples share the weight.
            source = np.repeat(range(len(parts)), [len(part.z) for part in parts])
            weight = weight * may_break[source, range(len(x))] / may_break.sum(0).clip(1)
        return cls(limits, inputs, x, weight, u, z)

    @cached_property
    def estimate(self) -> float:
        return float(self.weight @ (self.u.min(0) < 0))

    def contested(self, rng: Generator) -> tuple[Ints, Floats]:
        """Rows drawn by their doubt, with weights that make up for that."""
        doubt = np.sqrt(ndtr(-np.abs(self.u.min(0)))) + 1e-150
        stakes = self.weight * doubt
        rows, counts = np.unique(resample(stakes, _CONTESTED, rng), return_counts=True)
        return rows, counts * stakes.sum() / (_CONTESTED * doubt[rows])

    def untried(self, modes: Iterable[int], runs: Floats, rng: Generator) -> Floats:
        """The likeliest point to break each of these limits, if only unlikely runs break it.

        A mode has only the runs at which it is the lowest. If those all lie far out, its model
        may be sure of a boundary that it has never been near.
        """
        points = self.x[:0]
        for k in modes:
            if self.z is None or not (weight := self.weight * (self.u[k] < 0)).any():
                continue
            # In many inputs the centre of the draws is far likelier than any one of them.
            z = self.z[resample(weight, _CONTESTED, rng)]
            x = self.inputs.space.from_scores(np.vstack([z.mean(0), z]))
            x, seen = (own[least_room([self.limits[k]], own) < 0] for own in (x, runs))
            distance = self.inputs.distance(x)
            if not (self.inputs.distance(seen) <= np.median(distance)).any():
                points = np.vstack([points, x[distance.argmin()]])
        return points

    def error(self, modes: Iterable[int], runs: Floats, rng: Generator) -> float:
        """As a share of the chance. It has no bound while one of these modes is untried."""
        return np.inf if len(self.untried(modes, runs, rng)) else self.roughly(rng).error

    def roughly(self, rng: Generator) -> Chance:
        """From joint draws of the outputs at the contested points."""
        rows, weight = self.contested(rng)
        estimate, x = self.estimate, self.x[rows]
        breaks = np.zeros((_DRAWS, len(x)), bool)
        for posterior, low, high in self.limits:
            joint = posterior.at(x).joint()
            # The surface may be rougher, or smoother, than it is at the few runs.
            amplitude = rng.lognormal(0, priors.AMPLITUDE_SD, (_DRAWS, 1))
            draws = joint.mean + amplitude * normal_draws(joint.covariance, _DRAWS, rng)
            breaks |= (draws < low) | (draws > high)
        changes = breaks @ weight - (self.u.min(0)[rows] < 0) @ weight
        below, above = np.quantile(changes, [0.05, 0.95])
        return Chance(estimate, max(estimate + min(below, 0), 0), min(estimate + max(above, 0), 1))

    def closely(self, rng: Generator) -> Chance:
        """The same, with the error of the integral made small, and counted."""
        rough = self.roughly(rng)
        if self.z is None or not rough.estimate:
            return rough
        near = self.z[resample(self.weight * (self.u.min(0) < 0), 4 * _POINTS, rng)]
        seed = int(rng.integers(2**31))
        estimate, error = chance_below(self._margin, near, _FINE_POINTS, seed)
        sides = np.array([rough.estimate - rough.low, rough.high - rough.estimate])
        below, above = np.hypot(sides * estimate / rough.estimate, NINETY * error)
        return Chance(min(estimate, 1), max(estimate - below, 0), min(estimate + above, 1))

    def _margin(self, z: Floats) -> Floats:
        return least_room(self.limits, self.inputs.space.from_scores(z))


def least_room(limits: list[Limit], x: Floats) -> Floats:
    """How far within all the limits each point should be."""
    return np.asarray(np.min([own.room(own.posterior.mean(x)) for own in limits], 0))


def _near_breaking(limit: Limit, space: Space, n: int, rng: Generator) -> Sample:
    """A sample of where the limit may break, or else of where it comes nearest to that."""

    def worst_room(z: Floats) -> Floats:
        room, sd = _room(limit, space.from_scores(z))
        return room - _REACH * sd

    def sds_within(z: Floats) -> Floats:
        u = np.divide(*_room(limit, space.from_scores(z)))
        return np.where(u <= _REACH, u, np.inf)

    def room(z: Floats) -> Floats:
        return least_room([limit], space.from_scores(z))

    def towards_the_broken(margin: Margin) -> Sample:
        def drawn(z: Floats) -> Floats:
            return np.asarray(margin(z) * cdist(space.from_scores(z), broken).min(1))

        return descend(drawn, start, rng)[1]

    start = Sample(rng.standard_normal((n, space.dimension)), np.full(n, 1 / n))
    broken = limit.posterior.x[least_room([limit], limit.posterior.x) < 0]
    _, last = descend(worst_room, start, rng)
    if len(broken) and room(last.z).min() >= 0:  # a plateau has no slope to follow
        last = towards_the_broken(worst_room)
    if not (may_break := sds_within(last.z) <= _REACH).any():
        return last
    # Within what may break, go on to what probably does.
    rows = np.resize(rng.permutation(np.flatnonzero(may_break)), n)
    behind, last = descend(sds_within, Sample(last.z[rows], last.weight * may_break.mean()), rng)
    if len(broken) and room(last.z).min() >= 0:  # wide doubt elsewhere has led it astray
        z, weight = towards_the_broken(room)
        behind.append(Sample(z, weight * (room(z) < 0)))
    return Sample.joined([*behind, last])


def _sds_within(limits: list[Limit], x: Floats) -> Floats:
    return np.array([np.divide(*_room(limit, x)) for limit in limits])


def _room(limit: Limit, x: Floats) -> tuple[Floats, Floats]:
    """How far within its limits the output should be, and the sd of that."""
    mean, variance = limit.posterior.predict(x)
    return limit.room(mean), np.sqrt(variance + limit.posterior.prior.kernel.jitter)
