"""`Front`: the points that no other beats in every objective."""

import math
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from krigo.arrays import Bools, Floats, Ints
from krigo.checks import check_choice, check_ranges
from krigo.models.data import values_at
from krigo.models.feasibility import SURE, is_feasible
from krigo.models.output import TIES_OF_A_COUNT, OutputModel, is_discrete
from krigo.optimize.front.loss import missed_share
from krigo.optimize.front.region import hypervolumes, is_undominated
from krigo.optimize.front.rule import STATED_MARGIN, reference
from krigo.optimize.front.summary import summarize_front
from krigo.optimize.modelled import ModelledResult
from krigo.optimize.options import Ranges
from krigo.optimize.winners import Winners
from krigo.study.summary import Summary
from krigo.trials import History, with_columns
from krigo.trials.table import typed_column

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from krigo.optimize.front.goal import ParetoStrategy

_NEGLIGIBLE_NOISE = 0.02  # as a share of the values' spread


class Front(ModelledResult):
    """The answer of `pareto`."""

    def __init__(
        self, strategy: "ParetoStrategy", history: History, stop_reason: str | None
    ) -> None:
        super().__init__(strategy, history, stop_reason)
        own = [output for output in strategy.outputs if output.sign]
        self.objectives = {output.name: "min" if output.sign > 0 else "max" for output in own}
        self._signs = np.array([output.sign for output in own])
        self._rule, self._thresholds = strategy.rule, strategy.rule.thresholds
        for output, worst in zip(own, self._thresholds.tolist(), strict=True):
            if not math.isnan(worst):
                self.limits[output.name] = (
                    (-math.inf, worst) if output.sign > 0 else (worst, math.inf)
                )

    @property
    def has_answer(self) -> bool:
        return bool(len(self.points))

    @cached_property
    def points(self) -> pd.DataFrame:
        """The undominated points and their outputs, by trial, in order of the first objective.

        An output that may be noisy is the model's estimate, with a 90% interval in two columns.
        """
        return self._undominated({})

    @cached_property
    def tried(self) -> pd.DataFrame:
        """The same for every point that gave a result, with whether it is `feasible`."""
        return with_columns(
            {name: self._table[name] for name in self._table.columns},
            [("feasible", self._meets({}))],
        )

    def best(self, limits: Ranges | None = None) -> "pd.Series[Any] | None":
        """The point within the limits that is best in the other objectives, or None if none is.

        Among several objectives, the best is a balanced compromise: the point whose worst one is
        nearest to its best value, as a share of its range over the front.
        """
        bands = check_ranges("limits", limits)
        for name in bands:
            check_choice("an output in limits", name, self.outputs)
        if (table := self._undominated(bands)).empty:
            return None
        y = self._losses(table)
        is_free = np.array([name not in bands for name in self.objectives])
        behind = (y - y.min(0)) / np.where(np.ptp(y, axis=0), np.ptp(y, axis=0), 1)
        worst = behind[:, is_free | ~is_free.any()].max(1)
        return table.astype(object).iloc[int(np.lexsort([behind.sum(1), worst])[0])]

    @cached_property
    def reference(self) -> dict[str, float]:
        """Where the hypervolume starts: an objective's limit, or a tenth beyond the front."""
        if not self.has_answer:
            return dict.fromkeys(self.objectives, math.nan)
        spread = np.ptp(self._losses(self._table), axis=0) / 4
        given = self._signs * self._thresholds
        found = reference(
            self._losses(self.points), np.where(spread, spread, 1), given, STATED_MARGIN
        )
        return dict(zip(self.objectives, (self._signs * found).tolist(), strict=True))

    @cached_property
    def progress(self) -> "pd.Series[float]":
        """The hypervolume of the points up to each trial, at their values as now estimated."""
        table = self._table[self._meets({})]
        corner = self._signs * list(self.reference.values())
        volumes = hypervolumes(self._losses(table), corner) if len(table) else np.zeros(0)
        series = pd.Series(volumes, table.index, dtype=float, name="hypervolume")
        return series.reindex(self._table.index).ffill().fillna(0.0)

    @property
    def hypervolume(self) -> float:
        """The volume between the front and the reference, in the objectives' units."""
        return float(self.progress.iloc[-1]) if self.has_answer else 0.0

    @cached_property
    def expected_loss(self) -> float:
        """The share of the true front's hypervolume that these points are expected to lack."""
        if not self.has_answer:
            return math.nan
        return missed_share(self._rule, self._strategy.seed, self._model)

    @property
    def cautions(self) -> list[str]:
        runs, cautions = self._fitter.runs(), super().cautions
        if count := int((runs.usable & np.isnan(runs.mean[:, : len(self._signs)]).any(1)).sum()):
            cautions.append(f"Results that lack an objective cannot be on the front: {count:,} do.")
        return cautions

    def plot(self, kind: str = "front", **options: Any) -> "Figure":
        """Draw the "front", the hypervolume's "progress", or a "model". `ax=` takes axes."""
        from krigo.plots.front import plot_front

        return plot_front(self, kind, **options)

    def _summarize(self) -> Summary:
        return summarize_front(self)

    def some_points(self, most: int) -> pd.DataFrame:
        """At even steps along the front, with the compromise."""
        points, best = self.points, self.best()
        is_shown = points.index == (None if best is None else best.name)
        steps = np.linspace(0, len(points) - 1, min(most - 1, len(points)))
        is_shown[steps.round().astype(int)] = True
        return points[is_shown]

    def _losses(self, table: pd.DataFrame) -> Floats:
        """The objectives, with lower better."""
        return np.asarray(table[list(self.objectives)].to_numpy(float) * self._signs)

    def _undominated(self, limits: dict[str, tuple[float, float]]) -> pd.DataFrame:
        table = self._table[self._meets(limits)]
        table = table[is_undominated(self._losses(table))]
        return table.sort_values(self.objective, ascending=not self.maximize, kind="stable")

    def _meets(self, limits: dict[str, tuple[float, float]]) -> Bools:
        """Which of the points tried are sure to meet the study's limits, and these."""
        if (surrogate := self._surrogate) is None:
            return np.zeros(0, dtype=bool)
        x, outputs, models = surrogate.runs.x[self._rows], [], []
        for output, model in zip(self._strategy.outputs, surrogate.models, strict=True):
            if bands := [own[output.name] for own in (self.limits, limits) if output.name in own]:
                lows, highs = zip(*bands, strict=True)
                limited = output._replace(low=max(lows), high=min(highs))
                outputs.append(surrogate.runs.as_modelled(limited, self.outputs.index(output.name)))
                models.append(model)
        observed = [values_at(model.data, x) for model in models]
        return is_feasible(self.space, x, outputs, observed, models, SURE)

    @cached_property
    def _rows(self) -> Ints:
        """Each point's first run among those that measured every objective."""
        runs = self._fitter.runs()
        is_whole = ~np.isnan(runs.mean[:, : len(self._signs)]).any(1)
        rows = np.flatnonzero(runs.usable & runs.at_last_level & is_whole)
        return np.sort(rows[np.unique(runs.x[rows], axis=0, return_index=True)[1]])

    @cached_property
    def _table(self) -> pd.DataFrame:
        if (surrogate := self._surrogate) is None:
            return pd.DataFrame(columns=[*self.space.names, *self.outputs]).rename_axis("id")
        runs = surrogate.runs
        x, numbers = runs.x[self._rows], runs.id[self._rows].astype(int)
        params = [self._history.trials[number].params for number in numbers]
        columns = {name: typed_column([own[name] for own in params]) for name in self.space.names}
        values, intervals = [], []
        for i, (name, model) in enumerate(zip(self.outputs, surrogate.models, strict=True)):
            mean = runs.unit[i] * model.quantiles(x, [0])[0]
            if _is_estimated(model):
                ends = runs.unit[i] * Winners(model).interval(x)
                intervals += [(f"{name} low", ends.min(0)), (f"{name} high", ends.max(0))]
            # Estimates would break the ties between points that cost just the same.
            has_ties = model.deterministic is None and is_discrete(model.data)
            if not _is_estimated(model) or (has_ties and model.relative_noise < _NEGLIGIBLE_NOISE):
                measured = runs.unit[i] * values_at(runs.sites(i), x)
                mean = np.where(np.isnan(measured), mean, measured)
            values.append((name, mean))
        return with_columns(columns, values + intervals).set_axis(pd.Index(numbers, name="id"))


def _is_estimated(model: OutputModel) -> bool:
    """Unless noise is ruled out. With only one or two values, that would take very many repeats."""
    if model.deterministic is not None:
        return not model.deterministic
    data = model.data
    return bool(data.spread() and (data.size - 1).sum() < TIES_OF_A_COUNT)
