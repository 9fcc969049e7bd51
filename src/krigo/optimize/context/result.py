"""`Decisions`: the best decision in every context, and how sure that is."""

import math
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from krigo.arrays import Bools, Floats
from krigo.gp.normal import NINETY
from krigo.models.fantasy import FantasyModel
from krigo.models.feasibility import SURE
from krigo.optimize.context.contests import Contests, leaders
from krigo.optimize.context.loss import Assessment, assess
from krigo.optimize.context.summary import summarize_decisions
from krigo.optimize.modelled import ModelledResult
from krigo.space import Table
from krigo.space.tables import columns_of
from krigo.study.summary import Summary
from krigo.trials import History, index_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from krigo.optimize.context.strategy import ContextStrategy

_BLOCK = 256  # contexts that are searched at once
_EXAMPLES = 5


class Decisions(ModelledResult):
    """The answer of `minimize` or `maximize` with a `context`."""

    def __init__(
        self, strategy: "ContextStrategy", history: History, stop_reason: str | None
    ) -> None:
        super().__init__(strategy, history, stop_reason)
        self._contexts = strategy.rule.contexts
        self.context = self._contexts.own.names
        others = {*self.context, *self.space.last_level}
        self.decisions = tuple(name for name in self.space.names if name not in others)

    @property
    def has_answer(self) -> bool:
        return self.has_model and not self.space.missing_constraints and self.decided_share > 0

    def choose(self, contexts: Table) -> pd.DataFrame:
        """The best decision in each context, in a column for each decision variable.

        Its row is empty where none is 95% sure to meet the limits.
        """
        x, is_sure = self._best(contexts)
        decoded = self.space.decode(x)
        table = pd.DataFrame({name: decoded[name] for name in self.decisions}, index_of(contexts))
        if not is_sure.all():
            table = table.astype({name: object for name in table if table[name].dtype != float})
            table.loc[~is_sure] = None
        return table

    def predict(self, points: Table, output: str | None = None) -> pd.DataFrame:
        """The `mean`, `sd` and 90% interval of an output. Given only contexts, at their choice."""
        if set(columns_of(points)) & set(self.decisions):
            return super().predict(points, output)
        x, is_sure = self._best(points)
        table = self._predict(x, output, index_of(points))
        if output in (None, self.objective):
            unit = self._model.runs.unit[0]
            table["low"], table["high"] = np.sort(unit * self._winners.interval(x), 0)
        table.loc[~is_sure] = math.nan
        return table

    def near_best(self, contexts: Table, name: str, settings: Floats) -> tuple[Floats, Bools]:
        """For plots: one decision as chosen, and which of its settings may be as good, encoded."""
        (first, is_sure), j = self._best(contexts), self.space.names.index(name)
        x = first[:, None].repeat(1 + len(settings), 1)
        x[:, 1:, j] = settings
        x = self._contexts.join(x, first[:, None, self._contexts.columns])
        contests = Contests(FantasyModel.plain(self._model), x, self._contexts.allows(x), is_sure)
        (gap, sd), may_hold = contests.gaps, contests.log_chance > math.log(1 - SURE)
        applies = is_sure & self.space.active(first)[:, j]
        is_near = (gap <= NINETY * sd) & may_hold & applies[:, None]
        return np.where(applies, first[:, j], np.nan), is_near[:, 1:]

    @property
    def expected_loss(self) -> float:
        """How much better than the chosen decision the best may be, on average over contexts."""
        return self._assessment.loss

    @property
    def value(self) -> float:
        """The objective under the chosen decisions, on average over contexts."""
        return self._assessment.value

    @property
    def decided_share(self) -> float:
        """The share of the contexts in which some decision is sure to meet the limits."""
        return self._assessment.decided

    @property
    def break_probability(self) -> float:
        """The chance that a chosen decision breaks a limit or fails, on average over contexts."""
        return self._assessment.breaks

    @cached_property
    def examples(self) -> pd.DataFrame:
        """A few typical contexts, with their decisions and the predicted values there."""
        own = self._contexts.own
        z = np.unique(self._contexts.domain.design(_EXAMPLES, np.random.default_rng(0)), axis=0)
        contexts = pd.DataFrame(own.decode(z))
        for name, is_continuous in zip(own.names, own.continuous, strict=True):
            if is_continuous and not own.constraints and contexts[name].dtype == float:
                digits = 2 - math.floor(math.log10(np.ptp(contexts[name]) or 1))
                rounded = contexts[name].round(digits)
                contexts[name] = rounded if rounded.all() else contexts[name]
        predicted = self.predict(contexts).drop(columns="sd")
        return pd.concat([contexts, self.choose(contexts), predicted], axis=1)

    @property
    def cautions(self) -> list[str]:
        cautions = super().cautions
        if self.space.missing_constraints:
            return cautions
        if self._fitted and (names := self._contexts.untried(self._fitted.objective.sites.x)):
            cautions.append(
                f"Some values of {', '.join(names)} have no runs near them, so their decisions "
                f"are guesses."
            )
        return cautions

    def plot(self, kind: str = "decision", **options: Any) -> "Figure":
        """Draw the "decision" or its "value" against the context, or "importance" or "fit".

        `variables=` names the contexts to draw, `at=` fixes the others, and `ax=` takes axes.
        """
        from krigo.plots.decisions import plot_decisions

        return plot_decisions(self, kind, **options)

    def _missing_constraint_caution(self) -> str:
        return _NO_CHOICE

    def _summarize(self) -> Summary:
        return summarize_decisions(self)

    @cached_property
    def _assessment(self) -> Assessment:
        if not self.has_model or self.space.missing_constraints:
            return Assessment(math.nan, math.nan, math.nan, 0.0, math.nan)
        return assess(self._model, self._contexts, self._strategy.seed)

    def _best(self, contexts: Table) -> tuple[Floats, Bools]:
        if self.space.missing_constraints:
            raise ValueError(_NO_CHOICE)
        own = self._contexts.own
        constants = {c.name: c.decode_one(0) for c in own.columns if c.size == 1}
        if constants.keys() - set(columns_of(contexts)):
            contexts = constants | own.table_columns(contexts, own.names)
        model, z = FantasyModel.plain(self._model), self._encode(contexts, own)
        z, rows = np.unique(z, axis=0, return_inverse=True)
        found = [(np.empty((0, self.space.dimension)), np.empty(0, bool))]
        for start in range(0, len(z), _BLOCK):
            rng, block = np.random.default_rng(self._strategy.seed), z[start : start + _BLOCK]
            found.append(leaders(model, self._contexts, block, rng, thorough=True))
        x, is_sure = (np.concatenate(parts)[rows.ravel()] for parts in zip(*found, strict=True))
        return x, is_sure


_NO_CHOICE = (
    "A file cannot hold a constraint that is a function, and a decision must meet it: give it "
    "again with Study(space, goal, path=...)."
)
