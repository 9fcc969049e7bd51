"""Outputs over tasks alone, and a ranking's loss on them."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from krigo.arrays import Bools, Floats, Ints
from krigo.models.minimum import probabilities
from krigo.models.surface import Contest
from krigo.ranking.limits import Limit, under
from krigo.ranking.loss import NONE, Loss, Regret
from krigo.ranking.selection.contests import Contests
from krigo.ranking.selection.estimates import Estimates, Event, estimate, within_blocks
from krigo.ranking.selection.laws import chance_beyond
from krigo.ranking.selection.pooling import pooled
from krigo.ranking.selection.samples import Samples
from krigo.ranking.selection.setup import SelectionSetup
from krigo.trials import History, Trial

_NEGLIGIBLE = 1e-3  # a worth, as a share of the highest
_POOLED = 4.0  # sds from the choice, beyond which an alternative may be of another kind
POINT = np.empty((1, 0))  # the only one there is


@dataclass(frozen=True, eq=False)
class TaskSurface:
    """A `Comparison` at `POINT`."""

    data: Samples
    estimates: Estimates
    sign: float

    @property
    def samples(self) -> Floats:
        return self.estimates.size

    def means(self, x: Floats) -> Floats:
        return self.sign * self.estimates.mean[:, None]

    def contrasts(self, x: Floats) -> tuple[Floats, Floats]:
        return self.means(x), self._of_student(self.estimates.variance)

    def contest(self, x: Floats, allowed: Bools) -> Contest:
        return Contest.of_independent(*self.contrasts(x), allowed)

    def probabilities(self, x: Floats) -> Floats:
        return probabilities(*self.contrasts(x))

    def levels(self, x: Floats) -> tuple[Floats, Floats]:
        return self.estimates.mean[:, None], self._of_student(self.estimates.level)

    def _of_student(self, variance: Floats) -> Floats:
        """The variance of Student's law, where the noise is only estimated."""
        if self.data.law:
            return variance[:, None]
        freedom = self.estimates.freedom
        return (variance * freedom / np.maximum(freedom - 2, 1))[:, None]


@dataclass(frozen=True, eq=False)
class PooledSurface(TaskSurface):
    contends: Bools
    chosen: int

    def means(self, x: Floats) -> Floats:
        return self.contrasts(x)[0]

    def contrasts(self, x: Floats) -> tuple[Floats, Floats]:
        variance = self._of_student(self.estimates.variance)[:, 0]
        mean, variance = pooled(
            self.sign * self.estimates.mean, variance, self.contends, self.chosen
        )
        return mean[:, None], variance[:, None]


@dataclass(frozen=True, eq=False)
class LimitedSurface(TaskSurface):
    band: tuple[float, float]

    def levels(self, x: Floats) -> tuple[Floats, Floats]:
        """Of the normal laws that pass the nearer limit as often as the true ones do."""
        mean, variance = super().levels(x)
        (low, high), sd = self.band, np.sqrt(variance)
        is_upper = high - mean <= mean - low
        limit, side = np.where(is_upper, high, low), np.where(is_upper, 1.0, -1.0)
        chance = chance_beyond(self.data, self.estimates, limit[:, 0], side[:, 0])
        return limit + side * sd * ndtri(chance.clip(1e-300, 1 - 1e-16))[:, None], variance


class Outputs(NamedTuple):
    surfaces: list[TaskSurface]  # the objective's first
    limits: list[Limit]

    @property
    def loss(self) -> Loss:
        return under(self.limits, Regret(self.surfaces[0]))

    @classmethod
    def of(cls, setup: SelectionSetup, trials: Collection[Trial], history: History) -> Self | None:
        """None until every alternative has a sample of every output."""
        data, *limited = (Samples.of(trials, history, setup.spec, o) for o in setup.spec.outputs)
        if not all(each.sizes.all() for each in (data, *limited)):
            return None
        surfaces: list[TaskSurface] = []
        limits = []
        for each, given in zip(limited, setup.limits.values(), strict=True):
            band = each.band(given)
            surfaces.append(LimitedSurface(each, estimate(each, Event.of(each, band)), 1.0, band))
            limits.append(Limit.of(surfaces[-1], band, each.means_of_each()))

        def leader_by(mean: Floats) -> int:
            surface = TaskSurface(data, Estimates(mean, *np.ones((4, len(mean)))), setup.sign)
            return int(under(limits, Regret(surface)).leaders(POINT)[0])

        event = Event.of(data, [data.means[leader_by(data.means)]])
        estimates = estimate(data, event)
        if setup.paired:  # common noise cancels from a comparison, but not against a limit
            estimates = within_blocks(data, estimates, event, leader_by)
        return cls([TaskSurface(data, estimates, setup.sign), *surfaces], limits)

    def pooled_loss(self) -> Loss:
        """With the same choice, but with what the contenders' means say about each other."""
        objective, chosen = self.surfaces[0], int(self.loss.choose(POINT)[0])
        if chosen == NONE:
            return self.loss
        z = Contests.of(objective.estimates.signed(objective.sign), chosen, 0.0).z
        contends = (abs(z) < _POOLED) | (np.arange(len(z)) == chosen)
        surface = PooledSurface(
            objective.data, objective.estimates, objective.sign, contends, chosen
        )
        return under(self.limits, Regret(surface))

    def contests(self, indifference: float = 0.0) -> Contests:
        objective, leader = self.surfaces[0], int(self.loss.leaders(POINT)[0])
        return Contests.of(objective.estimates.signed(objective.sign), leader, indifference)

    def slopes(self, contests: Contests, *, of_risk: bool) -> list[Floats]:
        """Of the loss, or else the risk, in the variance of each mean of each output."""
        if len(self.surfaces) == 1:
            slopes = [contests.slopes(of_risk=of_risk)]
        else:
            slopes = [each.slopes(each.variance)[:, 0] for each in self.loss.stakes(POINT)[1]]
        slopes[0][contests.leader] = slopes[0].sum()  # it is in every contest
        return slopes

    def by_worth(self, slopes: list[Floats], size: Floats, costs: Floats) -> Ints:
        """The alternatives, by how fast a sample of each lowers the loss for its cost.

        `size` counts pending samples too. At the optimum these rates are equal, as in OCBA.
        """
        noises = [each.estimates.variance * each.estimates.size for each in self.surfaces]
        worth = np.multiply(slopes, noises).sum(0) / size**2 / costs
        return np.argsort(-worth, kind="stable")[: (worth >= _NEGLIGIBLE * worth.max()).sum()]
