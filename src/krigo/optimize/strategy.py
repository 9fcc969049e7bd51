"""When an optimization asks for what, and when it stops."""

import numpy as np

from krigo import gp
from krigo.arrays import Floats
from krigo.optimize.planner import Planner
from krigo.optimize.recommend import Recommender
from krigo.optimize.result import Optimum
from krigo.optimize.surrogate import Modeller
from krigo.study import Follower, History, Proposal, Terms, how_many


class OptimizeStrategy:
    def __init__(
        self,
        planner: Planner,
        recommender: Recommender,
        terms: Terms,
        replicates: int,
        budget: float,
    ) -> None:
        self._planner, self._recommender, self._terms = planner, recommender, terms
        self._replicates, self._budget = replicates, budget
        self._modeller = self._follower()

    def propose(self, history: History, count: int) -> list[Proposal]:
        remaining = self._budget - self._terms.spent(history)
        samples = how_many(1, remaining, count * self._replicates)
        sizes = [min(self._replicates, samples - i) for i in range(0, samples, self._replicates)]
        with gp.single_threaded():
            points = self._planner.propose(
                self._modeller(history), self._pending(history), len(sizes)
            )
        each = zip(points, sizes, strict=False)
        return [Proposal(dict(params), ("",), size, origin) for (params, origin), size in each]

    def stop_reason(self, history: History) -> str | None:
        if self._terms.spent(history) >= self._budget:
            return "budget"
        if self._planner.declared_exact and not self._planner.space.continuous.any():
            points = [trial.params for trial in history.charged()]
            if points and self._planner.exhausted(self._planner.space.encode(points)):
                return "exhausted"
        return None

    def conclude(self, history: History, stop_reason: str | None) -> Optimum:
        # A follower of its own reads the runs in order of id, however they came in.
        follower = self._follower()
        return Optimum(
            self._recommender,
            self._terms,
            history,
            stop_reason,
            lambda: (follower(history), self._pending(history)),
        )

    def _follower(self) -> Follower[Modeller]:
        return Follower(self._planner.modeller, lambda own, *told: own.log.add(*told))

    def _pending(self, history: History) -> Floats:
        space = self._planner.space
        rows = [space.encode_point(trial.params) for trial in history.pending.values()]
        return np.reshape(rows, (-1, space.dimension))
