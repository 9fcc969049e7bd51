"""An optimization whose trials may be held to the contexts that matter, or to today's."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator

from krigo import gp
from krigo.arrays import Bools, Floats
from krigo.models.runs import TrialArrays
from krigo.optimize.context.result import Decisions
from krigo.optimize.context.rule import ContextRule
from krigo.optimize.strategy import OptimizeStrategy
from krigo.search.domain import PointSet
from krigo.space import PointIndex
from krigo.trials import History, Proposal


@dataclass(frozen=True, eq=False)
class ContextStrategy(OptimizeStrategy):
    rule: ContextRule

    def propose_in(
        self, context: Mapping[str, Any], history: History, count: int
    ) -> list[Proposal]:
        contexts = self.rule.contexts
        if not isinstance(context, Mapping) or set(context) - set(contexts.own.names):
            raise ValueError(
                f"context must be a dict of values for some of {list(contexts.own.names)}, "
                f"not {context!r}"
            )
        columns = dict(zip(contexts.own.names, contexts.own.columns, strict=True))
        given = {
            name: columns[name].check(value)
            for name, value in context.items()
            if not (value is None and contexts.own.variables[name].when)
        }
        held = replace(self, rule=replace(self.rule, open=contexts.at(given)))
        with gp.single_threaded():
            proposals = held.proposals(self._fitter(history), history, count)
        # A value outside its range, or between its steps, stays as it was given.
        return [each._replace(params=self.space.check(each.params | given)) for each in proposals]

    def conclude(self, history: History, stop_reason: str | None) -> Decisions:
        return Decisions(self, history, stop_reason)

    def spread(self, n: int, rng: Generator, avoid: Floats | None) -> Floats:
        return self.rule.open.spread(n, rng, avoid)

    def may_run(self, x: Floats) -> Bools:
        held = self.rule.open
        if held is self.rule.contexts:
            return super().may_run(x)
        assert isinstance(held.domain, PointSet)
        is_fixed = np.ptp(held.domain.x, axis=0) == 0
        return PointIndex(held.domain.x[:1, is_fixed])(x[:, held.columns][:, is_fixed])

    def checks_itself(self, runs: TrialArrays) -> bool:
        return runs.shows_noise(self.outputs)
