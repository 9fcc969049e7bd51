"""Share a budget of transitions among the dates, and a date's share among its rounds."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from krigo.arrays import Bools, Floats
from krigo.control.process import Process

_LONGEST_WHOLE_PATH = 120  # dates; beyond this, paths are cut short with a fitted value
# Over the last dates a terminal reward's kinks are still sharp, and the surfaces change fast.
_LAST_DATES = 50
_FEWEST_SITES, _FEWEST_REPLICATES = 4, 2
_FIRST_ROUND = 0.35  # its share of a date's sites and samples
_VALUE_SHARE = 0.25  # what fitted values get, relative to the rankings


@dataclass(frozen=True, eq=False)
class BudgetPlan:
    process: Process
    budget: int

    @classmethod
    def of(cls, process: Process, budget: int | None) -> "BudgetPlan":
        suited = round(1e7 * max(1, process.stages / _LONGEST_WHOLE_PATH) * math.sqrt(process.arms))
        plan = cls(process, suited if budget is None else budget)
        if plan.budget < (least := plan.least_budget()):
            raise ValueError(
                f"a budget of {plan.budget:,} transitions is too small for {process.dates} dates: "
                f"it takes at least {least:,}, and the default of {suited:,} would do well"
            )
        return plan

    @property
    def pilot_paths(self) -> int:
        return int(np.clip(0.05 * self.budget / self.process.stages, 100, 8000))

    @cached_property
    def stride(self) -> int | None:
        """The dates between fitted values, if there are any."""
        stages = self.process.stages
        return None if stages <= _LONGEST_WHOLE_PATH else round(0.4 * math.sqrt(stages))

    def horizon(self, t: int) -> int:
        """The date at which paths from t end."""
        if self.stride is None:
            return self.process.stages
        end = -(-(t + self.stride // 2) // self.stride) * self.stride
        return end if self.fits_value(end) else self.process.stages

    def fits_value(self, t: int) -> bool:
        last = self.process.stages - _LAST_DATES
        return self.stride is not None and 0 < t < last and not t % self.stride

    def worst_cost(self, t: int) -> int:
        """The most transitions that one sample of all actions can take."""
        return (self.horizon(t) - t) * self.process.arms

    def effort_factor(self, t: int, dimension: int) -> float:
        """The multiple of the usual sites, rounds and nodes that a date gets."""
        stages = self.process.stages
        if self.stride is None or dimension == 1:
            return float(np.clip(60 / stages, 0.7, 3))  # few dates leave time for each
        return float(np.clip(2 * _LAST_DATES / (stages - t), 0.7, 3))

    def least_budget(self) -> int:
        return 100 * self.process.stages + 2 * int(self.floors.sum())

    @cached_property
    def floors(self) -> Floats:
        """What each date's value and ranking are sure to be left: the least, at its worst cost."""
        designs = [
            (self.fits_value(t), 1 + math.comb(len(self.process.actions), 2)) for t in self._dates
        ]
        costs = np.array([self.worst_cost(t) for t in self._dates], dtype=float)
        return np.asarray(_FEWEST_SITES * _FEWEST_REPLICATES * costs[:, None] * designs)

    def weights(self, contested: Bools) -> Floats:
        """Each date's weight for its value and its ranking. Long paths are noisy and costly."""
        ranks = np.array([self.worst_cost(t) ** 0.75 for t in self._dates]) * contested
        values = np.array([float(self.fits_value(t)) for t in self._dates])
        values *= _VALUE_SHARE * max(1, ranks.sum()) / max(1, values.sum())
        return np.column_stack([values, ranks])

    @property
    def _dates(self) -> range:
        return range(self.process.stages)


@dataclass(frozen=True, eq=False)
class BudgetAllocator:
    """Hands out what is left of the budget. Jobs are done in the reverse of their order here."""

    plan: BudgetPlan
    weights: Floats
    effort: float = 1.0  # the part of the usual work for which there is time

    def for_ranking(self, t: int, spent: int, dimension: int) -> "StageBudget":
        effort_factor = self.effort * self.plan.effort_factor(t, dimension)
        return self._stage_budget(
            2 * t + 1, spent, 30 * dimension * effort_factor, round(2 * effort_factor)
        )

    def for_value(self, t: int, spent: int, dimension: int) -> "StageBudget":
        return self._stage_budget(2 * t, spent, 60 * dimension * self.effort, 0)

    def _stage_budget(self, job: int, spent: int, sites: float, rounds: int) -> "StageBudget":
        plan, weights = self.plan, self.weights.ravel()[: job + 1]
        ceiling = plan.budget - int(plan.floors.ravel()[:job].sum())
        allotted = min(weights[-1] / weights.sum() * (plan.budget - spent), ceiling - spent)
        allotted *= self.effort
        worst_cost = plan.worst_cost(job // 2)
        sites = min(sites, 600, allotted / worst_cost / (2 * _FEWEST_REPLICATES))
        first = _FIRST_ROUND * sites if rounds else sites
        return StageBudget(
            first_sites=max(_FEWEST_SITES, int(first)),
            round_sites=max(1, int((sites - first) / max(rounds, 1))),
            rounds=rounds,
            worst_cost=worst_cost,
            target=spent + allotted,
            ceiling=ceiling,
            began=spent,
        )


@dataclass
class StageBudget:
    """How one date spends its share. What a sample costs is learned as they come in."""

    first_sites: int
    round_sites: int
    rounds: int  # after the first
    worst_cost: int
    target: float  # the total to have spent when this date is done
    ceiling: int  # and the total that must not be passed
    began: int
    cost: float | None = None

    def replicates(self, spent: int, sites: int, number: int) -> int:
        """For each site of a round; 0 if no more can be afforded."""
        share = (
            (_FIRST_ROUND if self.rounds else 1) if number == 0 else 1 / (self.rounds + 1 - number)
        )
        wanted = share * (self.target - spent) / (self.cost or self.worst_cost) / sites
        safe = (self.ceiling - spent) // (self.worst_cost * sites)
        return int(min(max(wanted, _FEWEST_REPLICATES * (number == 0)), safe))

    def observe(self, spent: int, samples: int) -> None:
        self.cost, self.began = max(1.0, (spent - self.began) / samples), spent
