"""Share a budget of transitions among the dates, and a date's share among its rounds."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from krigo.arrays import Floats
from krigo.control.process import Process

_LONGEST_WHOLE_PATH = 120  # dates; beyond this, paths are cut short with a fitted value
_FEWEST_REPLICATES = 2
_FIRST_ROUND = 0.35  # its share of a date's sites and samples
_VALUE_SHARE = 0.25  # of what the dates that lean on a fitted value get


@dataclass(frozen=True, eq=False)
class Plan:
    process: Process
    budget: int

    @classmethod
    def of(cls, process: Process, budget: int | None) -> "Plan":
        # Paths grow longer with the horizon, and surfaces harder with the dimension.
        suited = 2_000_000 * math.sqrt(process.stages * len(process.actions) / 2)
        plan = cls(process, round(suited) if budget is None else budget)
        if plan.budget < (least := plan.least_budget()):
            raise ValueError(
                f"a budget of {plan.budget:,} transitions is too small for {process.stages} dates: "
                f"it takes at least {least:,}, and the default of {round(suited):,} would do well"
            )
        return plan

    @property
    def pilot_paths(self) -> int:
        return int(np.clip(0.05 * self.budget / self.process.stages, 100, 8000))

    @cached_property
    def stride(self) -> int | None:
        """The dates between fitted values, if there are any."""
        stages = self.process.stages
        return None if stages <= _LONGEST_WHOLE_PATH else round(math.sqrt(stages))

    def horizon(self, t: int) -> int:
        """The date at which paths from t end."""
        if self.stride is None:
            return self.process.stages
        return min(self.process.stages, -(-(t + self.stride // 2) // self.stride) * self.stride)

    def fits_value(self, t: int) -> bool:
        return self.stride is not None and t > 0 and t % self.stride == 0

    def worst_cost(self, t: int) -> int:
        """The most transitions that one sample of all actions can take."""
        return (self.horizon(t) - t) * self.process.arms

    def least_budget(self) -> int:
        return 100 * self.process.stages + 2 * int(self._floors.sum())

    def effort(self, t: int, spent: int, dimension: int, *, value: bool = False) -> "Effort":
        """For the ranking at date t, or for its value, given what has been spent before it."""
        ranks, values = self._weights
        ahead = ranks[: t + 1].sum() + values[: t + value].sum() + (0 if value else values[t])
        share = (values if value else ranks)[t] / (ahead - ranks[t] * value)
        ceiling = self.budget - int(self._floors[:t].sum()) - (0 if value else self._value_floor(t))
        allotted = min(share * (self.budget - spent), ceiling - spent)
        # Few dates leave time for many sites at each, and more rounds.
        leisure = np.clip(60 / self.process.stages, 1, 3)
        sites = min(
            30 * dimension * (2 if value else leisure), 600, allotted / self.worst_cost(t) / 4
        )
        rounds = 0 if value else round(2 * leisure)
        first = sites if value else _FIRST_ROUND * sites
        return Effort(
            max(4, int(first)),
            max(1, int((sites - first) / max(rounds, 1))),
            rounds,
            self.worst_cost(t),
            spent + allotted,
            ceiling,
            spent,
        )

    @cached_property
    def _weights(self) -> tuple[Floats, Floats]:
        """Longer paths are both noisier and dearer, so their dates get more."""
        dates = range(self.process.stages)
        ranks = np.array([self.worst_cost(t) ** 0.75 for t in dates])
        values = np.array([float(self.fits_value(t)) for t in dates])
        return ranks, values * _VALUE_SHARE * ranks.sum() / max(1, values.sum())

    def _value_floor(self, t: int) -> int:
        return 4 * _FEWEST_REPLICATES * self.worst_cost(t) * self.fits_value(t)

    @cached_property
    def _floors(self) -> Floats:
        """What each date is sure to be left: the smallest design, at its worst cost."""
        pairs = math.comb(len(self.process.actions), 2)
        samples = 4 * (1 + pairs) * _FEWEST_REPLICATES
        return np.array(
            [
                samples * self.worst_cost(t) + self._value_floor(t)
                for t in range(self.process.stages)
            ]
        )


@dataclass
class Effort:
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
