"""Which points to run next: given ones, then a design, then the rule's choices."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from krigo import gp
from krigo.arrays import Floats
from krigo.models.data import Observation
from krigo.models.fantasy import FantasyModel, Imputation
from krigo.models.feasibility import Output
from krigo.models.runs import TrialArrays
from krigo.models.surrogate import Surrogate, SurrogateFitter
from krigo.optimize.result import Optimum
from krigo.optimize.rules import AcquisitionRule, Progress
from krigo.search.domain import LARGEST_GRID
from krigo.search.maximize import Search
from krigo.space import Params, PointIndex, Space
from krigo.trials import History, HistoryCursor, Outcome, Proposal, Trial, TrialSpec, affordable

_DESIGN, _STEP = range(2)  # independent random streams


@dataclass(frozen=True, eq=False)
class OptimizeStrategy:
    space: Space
    spec: TrialSpec
    outputs: tuple[Output, ...]
    sign: float  # −1 to maximise
    rule: AcquisitionRule
    given: Sequence[Params]  # points to run first
    initial: int  # how many runs come before the model is used
    least_successes: int
    imputation: Imputation
    most_sites: int
    replicates: int
    budget: float
    criterion: str
    alpha: float
    seed: int

    def propose(self, history: History, count: int, at_random: bool) -> list[Proposal]:
        samples = affordable(1, self.budget - self.spec.spent(history), count * self.replicates)
        sizes = [min(self.replicates, samples - i) for i in range(0, samples, self.replicates)]
        with gp.single_threaded():
            fitter, pending = self._fitter(history), self.pending(history)
            points = self.next_points(fitter, pending, len(sizes), at_random=at_random)
        each = zip(points, sizes, strict=False)
        return [Proposal(dict(params), ("",), size, origin) for (params, origin), size in each]

    def stop_reason(self, history: History) -> str | None:
        if self.spec.spent(history) >= self.budget:
            return "budget"
        if self.may_run_out:
            standing = history.with_status("pending", "ok", "failed", "lost")
            if standing and self.exhausted(self.space.encode([t.params for t in standing])):
                return "exhausted"
        return None

    def conclude(self, history: History, stop_reason: str | None) -> Optimum:
        return Optimum(self, history, stop_reason)

    @property
    def most_runs(self) -> float:
        return self.budget / self.replicates

    @property
    def may_run_out(self) -> bool:
        return (
            all(output.deterministic for output in self.outputs) and not self.space.continuous.any()
        )

    def cursor(self) -> HistoryCursor[SurrogateFitter]:
        start = partial(SurrogateFitter, self.space, self.outputs, self.sign, self.most_sites)
        return HistoryCursor(start, partial(_observe, self.space, self.spec))

    def pending(self, history: History) -> Floats:
        """The points of pending trials, and of lost ones: those might take down a worker again."""
        rows = [self.space.encode_point(t.params) for t in history.with_status("pending", "lost")]
        return np.reshape(rows, (-1, self.space.dimension))

    def next_points(
        self, fitter: SurrogateFitter, pending: Floats, count: int, *, at_random: bool = False
    ) -> list[tuple[Params, str]]:
        """Up to `count` points, each with its origin."""
        runs, model = fitter.runs(), None
        proposals: list[tuple[Params, str]] = []
        for _ in range(count):
            used = np.concatenate([runs.x, pending])
            if self.exhausted(used):
                break
            proposal = self._without_model(runs, used)
            if proposal is None and at_random:
                proposal = self._elsewhere(used, "random")
            if proposal is None:
                try:
                    model = model or self.fantasy_model(fitter, pending)
                    x, origin = self._by_model(model, pending)
                except np.linalg.LinAlgError:
                    x, origin = None, "fallback"
                proposal = (
                    self._elsewhere(used, "fallback")
                    if x is None
                    else (self.space.decode_point(x), origin)
                )
            proposals.append(proposal)
            x = self.space.encode_point(proposal[0])
            pending = np.concatenate([pending, x[None]])
            if model is not None and len(proposals) < count:
                model = model.with_pending(x[None])
        return proposals

    def exhausted(self, used: Floats) -> bool:
        """Whether every point has been run, and would only give the same again."""
        if not self.may_run_out:
            return False
        grid = self.space.grid(max(LARGEST_GRID, len(used)))
        return grid is not None and bool(PointIndex(used)(grid).all())

    def fantasy_model(self, fitter: SurrogateFitter, pending: Floats) -> FantasyModel:
        surrogate = fitter.surrogate()
        assert surrogate is not None
        return FantasyModel.of(surrogate, self.imputation, pending)

    def search(self, surrogate: Surrogate, pending: Floats) -> Search:
        runs, grid = surrogate.runs, self.space.grid(LARGEST_GRID)
        # A point is run again only if that could show something new.
        noisy = any(model.deterministic is False for model in surrogate.models)
        taken = np.concatenate([runs.x[~runs.usable] if noisy else runs.x, pending])
        if grid is not None and PointIndex(taken)(grid).all():
            taken = pending[:0] if PointIndex(pending)(grid).all() else pending
        return Search(self.space, self._rng(_STEP, len(runs) + len(pending)), PointIndex(taken))

    def _without_model(self, runs: TrialArrays, used: Floats) -> tuple[Params, str] | None:
        if self.given:
            # The second copy of a point is due until that point has been used twice.
            copies = np.tril((self._given_x[:, None] == self._given_x).all(2)).sum(1)
            fresh = PointIndex(used).count(self._given_x) < copies
            if fresh.any():
                return self.given[int(fresh.argmax())], "given"
        if len(used) < self.initial:
            fresh = ~PointIndex(used)(self._design)
            if fresh.any():
                return self.space.decode_point(self._design[fresh.argmax()]), "initial"
        values = runs.mean[runs.complete]
        if len(used) < self.initial or len(values) < self.least_successes:
            return self._elsewhere(used, "initial")
        if (values == values[0]).all() and not runs.scatter[runs.complete].any():
            return self._elsewhere(used, "initial")
        return None

    def _by_model(self, model: FantasyModel, pending: Floats) -> tuple[Floats | None, str]:
        search, finished = self.search(model.surrogate, pending), len(model.surrogate.runs)
        if not model.feasible.any():
            # With nothing to meet, the runs so far all lie outside today's space.
            found = search.maximize(model.feasibility, model.incumbents) if model.limits else None
            return None if found is None else found[0], "feasibility"
        if self._needs_repeat(model, pending):
            return model.incumbents[0], "repeat"
        progress = Progress(finished, finished + len(pending), self.most_runs)
        return self.rule.propose(model, search, progress), "model"

    def _needs_repeat(self, model: FantasyModel, pending: Floats) -> bool:
        """Whether to run the best point again: nothing else can tell noise from roughness."""
        runs, models = model.surrogate.runs, model.surrogate.models
        if len(runs) < max(2 * self.initial, min(self.most_runs / 2, 30)):
            return False
        if all(m.deterministic is not None for m in models) or (models[0].sites.size > 1).any():
            return False
        if PointIndex(pending)(runs.x).any() or not self.space.feasible(model.incumbents[:1])[0]:
            return False
        # On a grid a repeat is conspicuous, so it takes real signs of noise.
        return bool(self.space.continuous.any()) or model.noise_sd > 0.03

    def _elsewhere(self, used: Floats, origin: str) -> tuple[Params, str]:
        x = self.space.spread(1, self._rng(_STEP, len(used)), used)[0]
        return self.space.decode_point(x), origin

    def _rng(self, stream: int, index: int = 0) -> np.random.Generator:
        return np.random.default_rng([index, stream, self.seed, 2])

    @cached_property
    def _fitter(self) -> HistoryCursor[SurrogateFitter]:
        return self.cursor()

    @cached_property
    def _given_x(self) -> Floats:
        return np.array([self.space.encode_point(params) for params in self.given])

    @cached_property
    def _design(self) -> Floats:
        space = self.space
        avoid = self._given_x if self.given else None
        x = space.spread(self.initial, self._rng(_DESIGN), avoid)
        return space.as_seen(x)


def _observe(
    space: Space, spec: TrialSpec, fitter: SurrogateFitter, trial: Trial, outcome: Outcome
) -> None:
    fitter.data.add(Observation.of(trial, space, spec, outcome))
