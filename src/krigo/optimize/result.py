"""`Optimum`: the best point found, and what the models say about the rest."""

import math
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from krigo.arrays import Floats
from krigo.checks import check_between, check_choice, check_count
from krigo.optimize.confirmation import confirmed, confirming
from krigo.optimize.loss import expected_loss
from krigo.optimize.modelled import ModelledResult
from krigo.optimize.recommend import CRITERIA, Recommendation, feasible_runs, recommend, trace_table
from krigo.optimize.summary import summarize_optimum
from krigo.space import Choice, Params, Table
from krigo.study.summary import Summary
from krigo.study.words import at_an_edge, listed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Points are distinct if they differ in a choice, or by this share of some variable's range.
_DISTINCT = 0.05


class Point(NamedTuple):
    params: Params
    value: float  # as observed if the objective is deterministic, and as estimated otherwise
    interval: tuple[float, float]  # 90%, for the objective's mean there
    trial: int | None  # the id of a trial there, if there is one
    score: float  # the criterion's own value, such as the bound


class Optimum(ModelledResult):
    """The answer of `minimize` or `maximize`."""

    @property
    def has_answer(self) -> bool:
        return self.recommended is not None

    @cached_property
    def recommended(self) -> Point | None:
        """The best point by the goal's criterion."""
        return self.best(self._strategy.criterion, self._strategy.alpha)

    @property
    def params(self) -> Params | None:
        """The recommended point, or None if no point is known to be feasible."""
        return self.recommended and self.recommended.params

    @property
    def value(self) -> float:
        """The objective at the recommended point; NaN if there is none."""
        return self.recommended.value if self.recommended else math.nan

    @property
    def interval(self) -> tuple[float, float]:
        """A 90% interval for `value`."""
        return self.recommended.interval if self.recommended else (math.nan, math.nan)

    @property
    def noise_sd(self) -> float:
        """The sd of a single run near the best point, as far as the model can tell.

        Under a measure, it is √n times the error of that measure in a trial of n runs.
        """
        objective = self._model.objective
        if objective.deterministic:
            return 0.0
        x = objective.sites.x
        x = x[[np.where(self.space.at_last_level(x), objective.fitted, np.inf).argmin()]]
        return objective.noise_sd(x).item() * abs(float(self._model.runs.unit[0]))

    def best(self, criterion: str = "auto", alpha: float = 0.01) -> Point | None:
        """The best feasible point by one of several criteria.

        "observed" takes the best single result. "mean" and "bound" take the best posterior mean,
        or the best pessimistic bound at level `alpha`, anywhere; "visited-mean" and
        "visited-bound" take them among the points run. "auto" is "observed" without noise, and
        otherwise the point that the last runs confirmed, or failing that "visited-mean".
        """
        check_choice("criterion", criterion, CRITERIA)
        check_between("alpha", alpha, 1e-12, 0.5)
        if self._surrogate is None:
            return None
        if criterion == "auto" and (point := self._confirmed()):
            return point
        pick = recommend(
            self._surrogate,
            criterion,
            alpha,
            self._strategy.seed,
            anywhere=criterion == "auto" and bool(self.limits and confirming(self._history)),
        )
        return pick and self._point(pick)

    def best_few(self, count: int = 5) -> list[Point]:
        """The recommended point, then the best feasible points run that differ from those before.

        Under noise the model picks them, and their values are its estimates.
        """
        check_count("count", count, least=1)
        if self.recommended is None:
            return []
        surrogate, space = self._model, self.space
        runs, is_observed = surrogate.runs, self.deterministic
        # A choice is distinct from its neighbour, however many there are.
        least = [0.0 if isinstance(v, Choice) else _DISTINCT for v in space.variables.values()]
        points, x = [self.recommended], space.encode_point(self.recommended.params)
        left = feasible_runs(space, runs, surrogate.outputs, surrogate.models)
        scores = runs.mean[:, 0] if is_observed else surrogate.objective.quantiles(runs.x, [0])[0]
        while len(points) < count:
            left &= (np.abs(runs.x - x) > np.add(least, 1e-9)).any(axis=1)
            if not left.any():
                break
            run = int(np.where(left, scores, np.inf).argmin())
            x = runs.x[run]
            points.append(self._point(Recommendation(x, run, float(scores[run]), is_observed)))
        # Allowing for luck moves each estimate by a different amount.
        return [points[0], *sorted(points[1:], key=lambda p: p.value, reverse=self.maximize)]

    @cached_property
    def expected_loss(self) -> float:
        """How much better than the recommended point the best one may be, by the model."""
        if self.params is None:
            return math.nan
        if self.stop_reason == "exhausted":
            return 0.0
        return expected_loss(self._model, self.space.encode_point(self.params), self._strategy.seed)

    @cached_property
    def limited_outputs(self) -> dict[str, tuple[float, float]]:
        """The mean and sd of each at the recommended point. The sd is 0 if it was measured."""
        if self.params is None:
            return {}
        rows = {name: self.predict([self.params], name).iloc[0] for name in self.limits}
        return {name: (float(row["mean"]), float(row["sd"])) for name, row in rows.items()}

    @cached_property
    def ruled_out(self) -> list[int]:
        """The ids of trials that cannot be recommended, since today's space lacks their points."""
        runs = self._fitter.runs()
        is_outside = ~self.space.contains(runs.x) & self.space.at_last_level(runs.x)
        return [int(number) for number in runs.id[runs.ok & is_outside]]

    @property
    def cautions(self) -> list[str]:
        cautions = super().cautions
        if numbers := self.ruled_out:
            named = ", ".join(map(str, numbers[:10])) + ", ..." * (len(numbers) > 10)
            outside = "outside the bounds, or not known to meet the constraints"
            cautions.append(f"These trials are {outside}, and cannot be the answer: {named}.")
        if self.params and (edges := at_an_edge(self.space, self.params)):
            cautions.append(
                f"The answer lies at the edge of the range of {listed(edges)}. "
                "If that range can be widened, there may be more to gain."
            )
        return cautions

    @cached_property
    def trace(self) -> pd.DataFrame:
        """For each finished run: the best observed and estimated values up to it, and times."""
        return trace_table(self._strategy, self._fitter, self._history)

    @cached_property
    def next_point(self) -> Params | None:
        """The point that would be run next."""
        strategy = self._strategy
        spent, fewest = strategy.spent(self._history), self._spec.fewest_replicates
        if spent + fewest > strategy.schedule.budget:
            schedule = replace(strategy.schedule, budget=2 * spent + fewest)
            strategy = replace(strategy, schedule=schedule)
        proposals = strategy.proposals(self._fitter, self._history, 1)
        return proposals[0].params if proposals else None

    def acquisition(self, points: Table) -> Floats:
        """The natural logarithm of the acquisition at each point."""
        _, strategy = self._model, self._strategy  # the first raises if there is no model yet
        model = strategy.fantasy_model(self._fitter, self._pending, 1)
        if not model.feasible.any():
            return model.feasibility(self._encode(points))
        score = strategy.rule.score(model, strategy.search(model.surrogate, self._pending))
        return score(self._encode(points))

    def plot(self, kind: str = "model", **options: Any) -> "Figure":
        """Draw a model, the acquisition, or the course of the search; see the manual for kinds.

        `variables=` names one or two to draw, `at=` fixes the others, and `ax=` takes axes.
        """
        from krigo.plots.optimize import plot_optimum

        return plot_optimum(self, kind, **options)

    def _summarize(self) -> Summary:
        return summarize_optimum(self)

    @cached_property
    def _pending(self) -> Floats:
        return self._strategy.pending(self._history)

    def _confirmed(self) -> Point | None:
        assert self._surrogate is not None
        if (found := confirmed(self._history, self._fitter, self._surrogate)) is None:
            return None
        trial, (value, low, high) = found
        return Point(dict(trial.params), value, (low, high), trial.id, value)

    def _point(self, pick: Recommendation) -> Point:
        surrogate = self._surrogate
        assert surrogate is not None
        unit = float(surrogate.runs.unit[0])
        trial = None if pick.run is None else self._history.trials[int(surrogate.runs.id[pick.run])]
        params = dict(trial.params) if trial else self.space.decode_point(pick.x)
        runs, rng = surrogate.runs, np.random.default_rng(self._strategy.seed)
        rivals = runs.x[feasible_runs(self.space, runs, surrogate.outputs, surrogate.models)]
        value = unit * self._winners.value(pick.x, rivals, rng)
        low, high = sorted((unit * self._winners.interval(pick.x[None])[:, 0]).tolist())
        value = min(max(value, low), high)
        if pick.observed:
            value = unit * pick.score
            low, high = (value, value) if self.deterministic else (low, high)
        return Point(params, value, (low, high), trial.id if trial else None, unit * pick.score)
