"""Outputs over tasks alone, and a ranking's loss on them."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import chain, repeat
from typing import NamedTuple, Self

import numpy as np

from krigo.arrays import Bools, Floats, Ints
from krigo.models.minimum import probabilities
from krigo.models.surface import Contest
from krigo.ranking.limits import Limit, under
from krigo.ranking.loss import Loss, Regret
from krigo.ranking.selection.contests import Contests
from krigo.ranking.selection.estimates import Estimates, Samples, estimate, within_blocks
from krigo.ranking.selection.setup import SelectionSetup
from krigo.trials import History, Trial

_NEGLIGIBLE = 1e-3  # a worth, as a share of the highest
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
        """The variance of Student's law, since the noise is only estimated."""
        freedom = self.estimates.freedom
        return (variance * freedom / np.maximum(freedom - 2, 1))[:, None]


class Outputs(NamedTuple):
    surfaces: list[TaskSurface]  # the objective's first
    loss: Loss

    @classmethod
    def of(cls, setup: SelectionSetup, trials: Collection[Trial], history: History) -> Self | None:
        """None until every alternative has a sample of every output."""
        surfaces = []
        for output, sign in zip(setup.spec.outputs, chain([setup.sign], repeat(1.0)), strict=False):
            data = Samples.of(trials, history, setup.spec, output)
            if (estimates := estimate(data, len(setup.costs))) is None:
                return None
            surfaces.append(TaskSurface(data, estimates, sign))
        objective, each = surfaces[0], zip(surfaces[1:], setup.limits.values(), strict=True)
        limits = [Limit.of(s, band, s.data.means_of_each()) for s, band in each]

        def leader_by(mean: Floats) -> int:
            surface = replace(objective, estimates=objective.estimates._replace(mean=mean))
            return int(under(limits, Regret(surface)).leaders(POINT)[0])

        if setup.paired:  # common noise cancels from a comparison, but not against a limit
            estimates = within_blocks(objective.data, objective.estimates, leader_by)
            surfaces[0] = replace(objective, estimates=estimates)
        return cls(surfaces, under(limits, Regret(surfaces[0])))

    def contests(self, indifference: float = 0.0) -> Contests:
        objective, leader = self.surfaces[0], int(self.loss.leaders(POINT)[0])
        return Contests.of(objective.estimates.signed(objective.sign), leader, indifference)

    def slopes(self, contests: Contests, *, of_risk: bool) -> list[Floats]:
        """Of the loss, or else the risk, in the variance of each mean of each output."""
        if len(self.surfaces) == 1:
            slopes = [contests.slopes(of_risk=of_risk)]
        else:
            slopes = [each.slopes(each.variance, 1.0)[:, 0] for each in self.loss.stakes(POINT)[1]]
        slopes[0][contests.leader] = slopes[0].sum()  # it is in every contest
        return slopes

    def by_worth(self, slopes: list[Floats], size: Floats, costs: Floats) -> Ints:
        """The alternatives, by how fast a sample of each lowers the loss for its cost.

        `size` counts pending samples too. At the optimum these rates are equal, as in OCBA.
        """
        noises = [each.estimates.variance * each.estimates.size for each in self.surfaces]
        worth = np.multiply(slopes, noises).sum(0) / size**2 / costs
        return np.argsort(-worth, kind="stable")[: (worth >= _NEGLIGIBLE * worth.max()).sum()]
