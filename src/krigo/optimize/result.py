"""`Optimum`: the best point found, and what the models say about the rest."""

import math
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from krigo import gp
from krigo.arrays import Floats
from krigo.checks import check_between, check_choice
from krigo.gp.normal import NINETY
from krigo.models.check import ModelCheck
from krigo.models.feasibility import Limit, log_feasible
from krigo.models.output import OutputModel
from krigo.models.surrogate import Surrogate, SurrogateFitter
from krigo.optimize.bias import corrected_value
from krigo.optimize.confirmation import confirmed, confirming
from krigo.optimize.importance import total_effects
from krigo.optimize.loss import expected_loss
from krigo.optimize.recommend import CRITERIA, Recommendation, feasible_runs, recommend, trace_table
from krigo.optimize.summary import summary
from krigo.space import Params, Table
from krigo.study.result import Result
from krigo.trials import History, index_of, with_columns

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from krigo.optimize.strategy import OptimizeStrategy


class Point(NamedTuple):
    params: Params
    value: float  # as observed if the objective is deterministic, and as estimated otherwise
    interval: tuple[float, float]  # 90%, for the objective's mean there
    trial: int | None  # the id of a trial there, if there is one
    score: float  # the criterion's own value, such as the bound


class Optimum(Result):
    """The answer of `minimize` or `maximize`."""

    def __init__(
        self, strategy: "OptimizeStrategy", history: History, stop_reason: str | None
    ) -> None:
        super().__init__(strategy.space, strategy.spec, history, stop_reason)
        self.objective = strategy.outputs[0].name
        self.maximize = strategy.sign < 0
        self.limits = {output.name: (output.low, output.high) for output in strategy.outputs[1:]}
        self._strategy = strategy

    @property
    def has_answer(self) -> bool:
        return self.recommended is not None

    @property
    def has_model(self) -> bool:
        """Whether some run has given a value of every output."""
        return self._fitted is not None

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
    def deterministic(self) -> bool:
        """Whether the objective was declared free of noise, or evidently is."""
        return self._fitted is not None and bool(self._fitted.objective.deterministic)

    @property
    def noise_sd(self) -> float:
        """The sd of a single run near the best point, as far as the model can tell."""
        objective = self._model.objective
        if objective.deterministic:
            return 0.0
        x = objective.sites.x[[objective.posterior.mean(objective.sites.x).argmin()]]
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
        with gp.single_threaded():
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

    @cached_property
    def expected_loss(self) -> float:
        """How much better than the recommended point the best one may be, by the model."""
        if self.params is None:
            return math.nan
        if self.stop_reason == "exhausted":
            return 0.0
        with gp.single_threaded():
            return expected_loss(
                self._model, self.space.encode_point(self.params), self._strategy.seed
            )

    @property
    def model_check(self) -> ModelCheck:
        """How well the models predicted later runs. If badly, their intervals were widened."""
        return self._checked[1]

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
        return [int(number) for number in runs.id[runs.ok & ~self.space.contains(runs.x)]]

    @property
    def cautions(self) -> list[str]:
        cautions = super().cautions
        if numbers := self.ruled_out:
            named = ", ".join(map(str, numbers[:10])) + ", ..." * (len(numbers) > 10)
            outside = "outside the bounds, or not known to meet the constraints"
            cautions.append(f"These trials are {outside}, and cannot be the answer: {named}.")
        if self._is_all_noise:
            cautions.append(
                "The model can hardly tell better points from worse ones: the results are mostly "
                "noise, or too few for this many variables."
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
        if (spent := self._spec.spent(self._history)) >= strategy.schedule.budget:
            strategy = replace(strategy, schedule=replace(strategy.schedule, budget=2 * spent + 1))
        with gp.single_threaded():
            proposals = strategy.proposals(self._fitter, self._history, 1)
        return proposals[0].params if proposals else None

    @cached_property
    def importance(self) -> "pd.Series[float]":
        """The share of the objective's variation that the runs show to involve each variable."""
        with gp.single_threaded():
            effects = total_effects(self._model.objective.posterior, self.space)
        effects *= not self._is_all_noise
        return pd.Series(effects, self.space.names, name="importance").sort_values(ascending=False)

    def predict(self, points: Table, output: str | None = None) -> pd.DataFrame:
        """The `mean` and `sd` of the objective, or of an output with limits, and a 90% interval."""
        names = [self.objective, *self.limits]
        check_choice("output", output or self.objective, names)
        which = names.index(output or self.objective)
        return self._frame(self._model.models[which], points, self._model.runs.unit[which])

    def predict_failure(self, points: Table) -> Floats:
        """The probability that a run fails at each point."""
        x, failure = self._encode(points), self._model.failure
        if failure is None:
            return np.zeros(len(x))
        with gp.single_threaded():
            return np.exp(log_feasible([Limit(failure.posterior, 0, math.inf)])(x))

    def predict_feasible(self, points: Table) -> Floats:
        """The probability that a run succeeds and meets every limit at each point."""
        feasibility = log_feasible(self._model.limits())
        with gp.single_threaded():
            return np.exp(feasibility(self._encode(points)))

    def predict_seconds(self, points: Table, quantile: float = 0.5) -> Floats:
        """How long a run typically takes at each point, or another quantile of our belief."""
        check_between("quantile", quantile, 1e-12, 1 - 1e-12)
        fitter = self._fitter
        with gp.single_threaded():
            if (run_time := fitter.run_time(fitter.runs())) is None:
                raise ValueError("no run has been timed: tell(trial, value, seconds=...) does so")
            logs = run_time.quantiles(self._encode(points), [ndtri(quantile)])
        return np.exp(logs.ravel())

    def acquisition(self, points: Table) -> Floats:
        """The natural logarithm of the acquisition at each point."""
        _, strategy = self._model, self._strategy  # the first raises if there is no model yet
        with gp.single_threaded():
            model = strategy.fantasy_model(self._fitter, self._pending, 1)
            if not model.feasible.any():
                return model.feasibility(self._encode(points))
            score = strategy.rule.score(model, strategy.search(model.surrogate, self._pending))
            return score(self._encode(points))

    def leave_one_out(self) -> pd.DataFrame:
        """Each site's `value`, its prediction from the others, and their difference in sds."""
        objective, unit = self._model.objective, self._model.runs.unit[0]
        with gp.single_threaded():
            residual, variance = objective.posterior.leave_one_out()
        predicted = unit * objective.warp.inverse(objective.sites.mean - residual)
        columns = self.space.decode(objective.sites.x) | {"value": unit * objective.data.mean}
        return with_columns(
            columns, [("predicted", predicted), ("z", np.sign(unit) * residual / variance**0.5)]
        )

    def plot(self, kind: str = "model", **options: Any) -> "Figure":
        """Draw a model, the acquisition, or the course of the search; see the manual for kinds.

        `variables=` names one or two to draw, `at=` fixes the others, and `ax=` takes axes.
        """
        from krigo.plots.optimize import plot_optimum

        return plot_optimum(self, kind, **options)

    def __repr__(self) -> str:
        return summary(self)

    @cached_property
    def _fitter(self) -> SurrogateFitter:
        # A new cursor reads the runs in order of id, however they came in.
        return self._strategy.cursor()(self._history)

    @cached_property
    def _pending(self) -> Floats:
        return self._strategy.pending(self._history)

    @cached_property
    def _fitted(self) -> Surrogate | None:
        with gp.single_threaded():
            return self._fitter.final()

    @cached_property
    def _checked(self) -> tuple[Surrogate, ModelCheck]:
        if self._fitted is None:
            raise ValueError("there is no model yet: no run has given a value of every output")
        with gp.single_threaded():
            return self._fitted.checked()

    @property
    def _model(self) -> Surrogate:
        """The surrogate, for the methods that have no answer without one."""
        return self._checked[0]

    @property
    def _surrogate(self) -> Surrogate | None:
        """The one that the answer rests on. Measured values need no check."""
        if self._fitted is None or all(model.deterministic for model in self._fitted.models):
            return self._fitted
        return self._model

    @cached_property
    def _is_all_noise(self) -> bool:
        if self._fitted is None or self._fitted.objective.deterministic is not False:
            return False
        with gp.single_threaded():
            return not self._fitted.objective.is_informative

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
        ends = corrected_value(surrogate.objective, pick.x, rivals, rng)
        value, (low, high) = unit * ends.item(0), sorted((unit * ends[1:]).tolist())
        if pick.observed:
            value = unit * pick.score
            low, high = (value, value) if self.deterministic else (low, high)
        return Point(params, value, (low, high), trial.id if trial else None, unit * pick.score)

    def _frame(self, model: OutputModel, points: Table, unit: float) -> pd.DataFrame:
        # Through a warp, the mean and sd are those of the normal law with the same middle 68%.
        z = np.sign(unit) * np.array([0, -1, 1, -NINETY, NINETY])
        with gp.single_threaded():
            mean, below, above, low, high = unit * model.quantiles(self._encode(points), z.tolist())
        columns = {"mean": mean, "sd": (above - below) / 2, "low": low, "high": high}
        return pd.DataFrame(columns, index_of(points))
