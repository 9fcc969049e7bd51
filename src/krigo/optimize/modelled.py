"""What the models of one function's outputs say, whatever the question."""

import math
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from krigo.arrays import Floats
from krigo.checks import check_between, check_choice
from krigo.gp.normal import NINETY
from krigo.models.check import ModelCheck
from krigo.models.feasibility import Limit, log_feasible
from krigo.models.surrogate import Surrogate, SurrogateFitter
from krigo.optimize.importance import total_effects
from krigo.optimize.winners import Winners
from krigo.space import Table
from krigo.study.result import Result
from krigo.trials import History, index_of, with_columns

if TYPE_CHECKING:
    from krigo.optimize.strategy import OptimizeStrategy

_POINTS = 4096


class ModelledResult(Result):
    def __init__(
        self, strategy: "OptimizeStrategy", history: History, stop_reason: str | None
    ) -> None:
        super().__init__(strategy.space, strategy.spec, history, stop_reason)
        self.outputs = strategy.spec.outputs
        self.objective = strategy.outputs[0].name
        self.maximize = strategy.outputs[0].sign < 0
        self.limits = {own.name: (own.low, own.high) for own in strategy.outputs if own.has_limits}
        self.known_outputs = strategy.spec.known_in(self.space)  # columns of the candidates
        self._strategy = strategy

    @property
    def has_model(self) -> bool:
        """Whether some run has given a value of every output."""
        return self._fitted is not None

    @property
    def deterministic(self) -> bool:
        """Whether the objective was declared free of noise, or evidently is."""
        return self._fitted is not None and bool(self._fitted.objective.deterministic)

    @property
    def model_check(self) -> ModelCheck:
        """How well the models predicted later runs. If badly, their intervals were widened."""
        return self._checked[1]

    @property
    def cautions(self) -> list[str]:
        cautions = super().cautions
        if count := int(((runs := self._fitter.runs()).ok & ~runs.usable).sum()):
            cautions.append(
                f"Values far beyond all the others were taken for penalties that stand for failed "
                f"runs: {count:,} were. If they are real results, the answer leaves them out."
            )
        if self._is_all_noise:
            cautions.append(
                "The model can hardly tell better points from worse ones: the results are mostly "
                "noise, or too few for this many variables."
            )
        return cautions

    @cached_property
    def importance(self) -> "pd.Series[float]":
        """The share of the objective's variation that the runs show to involve each variable."""
        return self.importance_range["importance"]

    @cached_property
    def importance_range(self) -> pd.DataFrame:
        """The `importance`, with how `low` and `high` it may be, given where nothing was run."""
        shown, low, high = self._total_effects()
        if self._is_all_noise:
            shown, low, high = 0 * shown, 0 * low, 1.0 * self.space.free
        table = pd.DataFrame({"importance": shown, "low": low, "high": high}, self.space.names)
        return table.drop([*self.space.last_level]).sort_values("importance", ascending=False)

    def predict(self, points: Table, output: str | None = None) -> pd.DataFrame:
        """The `mean` and `sd` of the objective, or of an output with limits, and a 90% interval."""
        return self._predict(self._encode(points), output, index_of(points))

    def predict_failure(self, points: Table) -> Floats:
        """The probability that a run fails at each point."""
        x, failure = self._encode(points), self._model.failure
        if failure is None:
            return np.zeros(len(x))
        return np.exp(log_feasible([Limit(failure.posterior, 0, math.inf)])(x))

    def predict_feasible(self, points: Table) -> Floats:
        """The probability that a run succeeds and meets every limit at each point."""
        feasibility = log_feasible(self._model.limits())
        return np.exp(feasibility(self._encode(points)))

    def predict_seconds(self, points: Table, quantile: float = 0.5) -> Floats:
        """How long a run typically takes at each point, or another quantile of our belief."""
        check_between("quantile", quantile, 1e-12, 1 - 1e-12)
        fitter = self._fitter
        if (run_time := fitter.run_time(fitter.runs())) is None:
            raise ValueError("no run has been timed: tell(trial, value, seconds=...) does so")
        logs = run_time.quantiles(self._encode(points), [ndtri(quantile)])
        return np.exp(logs.ravel())

    def leave_one_out(self) -> pd.DataFrame:
        """Each site's `value`, its prediction from the others, and their difference in sds."""
        objective, unit = self._model.objective, self._model.runs.unit[0]
        residual, variance = objective.posterior.leave_one_out()
        predicted = unit * objective.warp.inverse(objective.sites.mean - residual)
        columns = self.space.decode(objective.sites.x) | {"value": unit * objective.data.mean}
        return with_columns(
            columns, [("predicted", predicted), ("z", np.sign(unit) * residual / variance**0.5)]
        )

    def _total_effects(self) -> Floats:
        rng = np.random.default_rng(0)
        samples = (self.space.sample(_POINTS, rng) for _ in range(2))
        return total_effects(self._model.objective, self.space, next(samples), next(samples))

    @cached_property
    def _fitter(self) -> SurrogateFitter:
        # A new cursor reads the runs in order of id, however they came in.
        return self._strategy.cursor()(self._history)

    @cached_property
    def _fitted(self) -> Surrogate | None:
        return self._fitter.final()

    @cached_property
    def _checked(self) -> tuple[Surrogate, ModelCheck]:
        if self._fitted is None:
            raise ValueError("there is no model yet: no run has given a value of every output")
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
    def _winners(self) -> Winners:
        assert self._surrogate is not None
        return Winners(self._surrogate.objective)

    @cached_property
    def _is_all_noise(self) -> bool:
        if self._fitted is None or self._fitted.objective.deterministic is not False:
            return False
        return not self._fitted.objective.is_informative

    def _predict(
        self, x: Floats, output: str | None, index: "pd.Index[Any] | None"
    ) -> pd.DataFrame:
        check_choice("output", output or self.objective, self.outputs)
        which = self.outputs.index(output or self.objective)
        model, unit = self._model.models[which], self._model.runs.unit[which]
        # Through a warp, the mean and sd are those of the normal law with the same middle 68%.
        z = np.sign(unit) * np.array([0, -1, 1, -NINETY, NINETY])
        mean, below, above, low, high = unit * model.quantiles(x, z.tolist())
        columns = {"mean": mean, "sd": (above - below) / 2, "low": low, "high": high}
        table = pd.DataFrame(columns, index)
        if self.space.listing and self.outputs[which] in self.known_outputs:
            listed = self.space.listing.known(self.outputs[which], x)
            table[:] = np.where(np.isnan(listed[:, None]), table, np.outer(listed, [1, 0, 1, 1]))
        return table
