"""`Response`: a function's whole surface, what matters for it, and how often it breaks a limit."""

import math
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from krigo.arrays import Floats
from krigo.checks import check_count
from krigo.gp.normal import NINETY
from krigo.models.feasibility import all_hold
from krigo.optimize.importance import sobol_indices
from krigo.optimize.modelled import ModelledResult
from krigo.optimize.response.breaks import Breaks, Chance
from krigo.optimize.response.loss import as_tested, error_and_spread
from krigo.optimize.response.summary import summarize_response
from krigo.optimize.response.surrogate import ModalSurrogate
from krigo.study.summary import Summary
from krigo.trials import History, with_columns

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from krigo.optimize.response.goal import ExploreStrategy

_POINTS, _SCRAMBLES = 2**12, 6
_LEVELS = (0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99)


class Response(ModelledResult):
    """The answer of `explore`. Under noise, it is all about the mean at each input."""

    def __init__(
        self, strategy: "ExploreStrategy", history: History, stop_reason: str | None
    ) -> None:
        super().__init__(strategy, history, stop_reason)
        self._inputs = strategy.rule.inputs

    @property
    def has_answer(self) -> bool:
        return self._fitted is not None and len(self._fitted.objective.sites.x) > 1

    @property
    def has_independent_inputs(self) -> bool:
        return self._inputs.are_independent

    @cached_property
    def error(self) -> float:
        """The root mean square error that `predict` is expected to have, over the inputs."""
        return self._unit * error_and_spread(self._inputs, self._strategy.seed, self._model)[0]

    def sobol(self) -> pd.DataFrame:
        """The share of the variance that each variable explains `first`, alone, and in `total`.

        Columns such as "first low" and "total high" say how far any error could move them.
        """
        if not self.has_independent_inputs:
            raise ValueError("Sobol's indices need independent inputs: no weights or constraints")
        names = [f"{kind}{end}" for kind in ("first", "total") for end in ("", " low", " high")]
        return pd.DataFrame(self._indices.reshape(len(names), -1).T, self.space.names, names)

    def draws(self, count: int = 10_000) -> pd.DataFrame:
        """Random inputs, each with the objective's prediction there."""
        rng = np.random.default_rng(self._strategy.seed)
        x = self._inputs.draws(check_count("count", count, least=1), rng)
        smooth = self._unit * self._model.objective.values(self._model.objective.posterior.mean(x))
        (values,) = self._model.by_modes(0, x, np.zeros(1))
        values = np.where(np.isnan(values), smooth, values)
        return with_columns(self.space.decode(x, snap=False), [(self.objective, values)])

    @cached_property
    def distribution(self) -> "pd.Series[float]":
        """The objective's `mean`, `sd` and percentiles over the inputs."""
        values = self.draws(8 * _POINTS).iloc[:, -1]
        percentiles = {f"{level:.0%}": values.quantile(level) for level in _LEVELS}
        return pd.Series({"mean": values.mean(), "sd": values.std(), **percentiles})

    @property
    def break_probability(self) -> float:
        """The chance that random inputs break a limit, or make a run fail."""
        return self._chance.estimate

    @property
    def break_interval(self) -> tuple[float, float]:
        """Its 90% interval."""
        return float(self._chance.low), float(self._chance.high)

    @property
    def cautions(self) -> list[str]:
        cautions = super().cautions
        if self._fitted and self._fitted.failure:
            cautions.append(
                "Inputs at which runs fail count as breaking a limit."
                if self.limits
                else "Some runs failed. The figures cover their inputs too, by the model's guess."
            )
        for output in self._fitted.sides if self._fitted else ():
            cautions.append(
                f"Some values of {self.outputs[output]} equal its limit, so the model learns only "
                f"which side each run is on. A margin that keeps changing takes far fewer runs."
            )
        if self.limits and self.has_answer and not self._has_broken:
            cautions.append("No run has broken a limit, so the chance is an extrapolation.")
        if self.limits and self.has_answer and self.stop_reason != "exhausted":
            checks = (self._model.runs.origin == "check").sum()
            if checks < 2 ** int(self.space.free.sum()):  # too few to enclose the inputs
                cautions.append(
                    "The chance and its interval count only the ways to fail that the runs have "
                    "met. A steep one in a narrow region may be missing. If you know of several, "
                    "return each as an output with its own limit."
                )
        return cautions

    def plot(self, kind: str = "model", **options: Any) -> "Figure":
        """Draw the "model" with any boundary, the "sobol" indices, the "distribution" or the "fit".

        `variables=` names those to draw over, `at=` fixes the others, and `ax=` takes axes.
        """
        from krigo.plots.response import plot_response

        return plot_response(self, kind, **options)

    def _summarize(self) -> Summary:
        return summarize_response(self)

    def _total_effects(self) -> Floats:
        return np.asarray(self._indices[1])

    def _predict(
        self, x: Floats, output: str | None, index: "pd.Index[Any] | None"
    ) -> pd.DataFrame:
        table = super()._predict(x, output, index)
        which, z = self.outputs.index(output or self.objective), [0, -1, 1, -NINETY, NINETY]
        mean, below, above, low, high = self._model.by_modes(which, x, np.array(z))
        modal = np.column_stack([mean, (above - below) / 2, low, high])
        return pd.DataFrame(np.where(np.isnan(modal), table, modal), index, table.columns)

    @cached_property
    def _model(self) -> ModalSurrogate:
        model = self._checked[0] if self.limits else as_tested(self._checked[0])
        assert isinstance(model, ModalSurrogate)
        return model

    @property
    def _unit(self) -> float:
        return float(self._model.runs.unit[0])

    @cached_property
    def _indices(self) -> Floats:
        model, rng = self._model.objective, np.random.default_rng(0)
        pairs = (self._inputs.pair(_POINTS, rng) for _ in range(_SCRAMBLES))
        each = [sobol_indices(model.posterior, self.space, x, z, model.values) for x, z in pairs]
        # Under heavy tails the integrals err alike, so their whole scatter counts.
        scatter = np.std(each, 0, ddof=1)[:, :1] * np.array([0, -1, 1])[:, None]
        return np.asarray((np.mean(each, 0) + NINETY * scatter).clip(0, 1))

    @cached_property
    def _chance(self) -> Chance:
        if not self.limits:
            raise ValueError("there are no limits to break: give some to `explore`")
        if not self.has_answer:
            return Chance(math.nan, 0.0, 1.0)
        rng = np.random.default_rng(self._strategy.seed)
        chance = Breaks.of(self._model.limits(), self._inputs, rng, effort=4).closely(rng)
        if self._has_broken or not self._is_flat:
            return chance
        # Equal results show no approach to a limit, so only their number bounds the chance.
        return chance._replace(high=max(chance.high, min(3 / len(self._model.runs), 1)))

    @property
    def _has_broken(self) -> bool:
        return not all_hold(self._model.outputs, self._model.runs.mean).all()

    @property
    def _is_flat(self) -> bool:
        return any(not model.data.spread() for model in self._model.limited_models)
