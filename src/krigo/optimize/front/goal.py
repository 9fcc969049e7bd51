"""`Pareto`: the settings of a trade-off, checked and turned into a strategy."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, Self

import numpy as np

from krigo.checks import check_choice, check_ranges
from krigo.models.feasibility import Output
from krigo.models.runs import TrialArrays
from krigo.optimize.front.loss import missed_share
from krigo.optimize.front.result import Front
from krigo.optimize.front.rule import HypervolumeRule
from krigo.optimize.options import DecisionGoal
from krigo.optimize.strategy import OptimizeStrategy
from krigo.space import Space
from krigo.trials import History, Strategy
from krigo.trials.measures import measures_from_data

Objectives = Mapping[str, Literal["min", "max"]]

_SIGNS = {"min": 1.0, "max": -1.0}
_MOST_OBJECTIVES = 6


@dataclass(frozen=True, eq=False, kw_only=True)
class Pareto(DecisionGoal):
    """The goal of finding the points that trade several objectives off best.

    Args:
        objectives: Two to six of the function's outputs by name, each with "min" or "max".
        limits: (low, high) for outputs by name. An objective's is its worst value of interest.
        tolerance: Stop once the front is expected to lack only this share of the hypervolume.

    `Minimize` describes the rest.
    """

    objectives: Objectives

    def __post_init__(self) -> None:
        given = self.objectives
        if not isinstance(given, Mapping) or not 2 <= len(given) <= _MOST_OBJECTIVES:
            raise ValueError(
                f"objectives must name 2 to {_MOST_OBJECTIVES} outputs, as in "
                f"{{'yield': 'max', 'cost': 'min'}}, not {given!r}"
            )
        for name, direction in given.items():
            check_choice(f"the direction of {name!r}", direction, _SIGNS)
        self._thresholds()
        super().__post_init__()

    @property
    def identity(self) -> dict[str, Any]:
        objectives = dict(sorted(self.objectives.items()))
        return {"kind": "pareto", "objectives": objectives} | self.trial_spec.measures_identity

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        data.update(measures=measures_from_data(data.get("measures")))
        return cls(**data)

    def strategy(self, space: Space, budget: int | None, seed: int) -> Strategy[Front]:
        rule = HypervolumeRule(np.array(self._thresholds()))
        return self._strategy(
            ParetoStrategy,
            space,
            budget,
            seed,
            self._outputs(),
            partial(missed_share, rule, seed),
            rule=rule,
        )

    def _thresholds(self) -> list[float]:
        limits, thresholds = check_ranges("limits", self.limits), []
        for name, direction in self.objectives.items():
            best, worst = limits.get(name, (math.nan,) * 2)[:: int(_SIGNS[direction])]
            if math.isfinite(best):
                side = "an upper" if direction == "min" else "a lower"
                raise ValueError(f"the objective {name!r} can only have {side} limit")
            thresholds.append(worst)
        return thresholds

    def _named_outputs(self) -> list[Output]:
        limits = check_ranges("limits", self.limits)
        objectives = [Output(name, sign=_SIGNS[own]) for name, own in self.objectives.items()]
        return objectives + [Output(n, *limits[n]) for n in limits if n not in self.objectives]


@dataclass(frozen=True, eq=False)
class ParetoStrategy(OptimizeStrategy):
    rule: HypervolumeRule

    def conclude(self, history: History, stop_reason: str | None) -> Front:
        return Front(self, history, stop_reason)

    def checks_itself(self, runs: TrialArrays) -> bool:
        return runs.shows_noise(self.outputs)
