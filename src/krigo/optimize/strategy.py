"""When an optimization asks for what, and when it stops."""

from krigo import gp
from krigo.optimize.planner import Planner
from krigo.optimize.recommend import Recommender
from krigo.optimize.result import Optimum
from krigo.trials import History, Proposal, TrialSpec, affordable


class OptimizeStrategy:
    def __init__(
        self,
        planner: Planner,
        recommender: Recommender,
        spec: TrialSpec,
        replicates: int,
        budget: float,
    ) -> None:
        self._planner, self._recommender, self._spec = planner, recommender, spec
        self._replicates, self._budget = replicates, budget
        self._fitter = planner.cursor(spec)

    def propose(self, history: History, count: int, at_random: bool) -> list[Proposal]:
        planner, remaining = self._planner, self._budget - self._spec.spent(history)
        samples = affordable(1, remaining, count * self._replicates)
        sizes = [min(self._replicates, samples - i) for i in range(0, samples, self._replicates)]
        with gp.single_threaded():
            fitter, pending = self._fitter(history), planner.pending(history)
            points = planner.propose(fitter, pending, len(sizes), at_random=at_random)
        each = zip(points, sizes, strict=False)
        return [Proposal(dict(params), ("",), size, origin) for (params, origin), size in each]

    def stop_reason(self, history: History) -> str | None:
        if self._spec.spent(history) >= self._budget:
            return "budget"
        planner = self._planner
        if planner.may_run_out:
            standing = history.with_status("pending", "ok", "failed", "lost")
            if standing and planner.exhausted(planner.space.encode([t.params for t in standing])):
                return "exhausted"
        return None

    def conclude(self, history: History, stop_reason: str | None) -> Optimum:
        return Optimum(self._recommender, self._spec, history, stop_reason)
