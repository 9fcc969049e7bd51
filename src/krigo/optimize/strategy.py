"""An optimization's settings as a strategy: where its trials may go, and when it stops."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator

from krigo import gp
from krigo.arrays import Bools, Floats
from krigo.models.data import Observation
from krigo.models.fantasy import FantasyModel, Imputation
from krigo.models.feasibility import Output
from krigo.models.fidelity import FidelityFitter
from krigo.models.known import with_known
from krigo.models.levels import Levels
from krigo.models.neighbourhood import local_columns
from krigo.models.runs import TrialArrays
from krigo.models.surrogate import Surrogate, SurrogateFitter
from krigo.optimize.batch import Batch
from krigo.optimize.confirmation import confirming
from krigo.optimize.default import DefaultRule, short_design
from krigo.optimize.levels import design_size
from krigo.optimize.result import Optimum
from krigo.optimize.rules import AcquisitionRule, Stream
from krigo.optimize.schedule import Schedule
from krigo.optimize.stopping import FunctionTolerance, is_exhausted
from krigo.search.domain import LARGEST_GRID
from krigo.search.maximize import Search
from krigo.space import Params, PointIndex, Space
from krigo.trials import History, HistoryCursor, Outcome, Proposal, Trial, TrialSpec, affordable


@dataclass(frozen=True, eq=False)
class OptimizeStrategy:
    space: Space
    spec: TrialSpec
    outputs: tuple[Output, ...]
    rule: AcquisitionRule
    given: Sequence[Params]  # points to run first
    initial: int  # how many runs come before the model is used
    least_successes: int
    most_sites: int
    schedule: Schedule
    tolerance: FunctionTolerance | None
    seed: int
    imputation: Imputation = "mean"
    criterion: str = "auto"
    alpha: float = 0.01

    fitter_type: ClassVar[type[SurrogateFitter]] = SurrogateFitter

    def propose(self, history: History, count: int, at_random: bool) -> list[Proposal]:
        with gp.single_threaded():
            return self.proposals(self._fitter(history), history, count, at_random=at_random)

    def stop_reason(self, history: History) -> str | None:
        spent = self.spent(history)
        if not affordable(self.spec.fewest_replicates, self.schedule.budget - spent, 1):
            return "budget"
        if self.tolerance is None and self.space.continuous.any():
            return None
        with gp.single_threaded():
            # Halfway through a batch, a mere look must not fix the order of its results.
            fitter = self._fitter.learner if history.pending else self._fitter(history)
            runs = (self._onlooker(history) if history.pending else fitter).runs()
            if self.is_exhausted(runs, self.pending(history)):
                return "exhausted"
            if self.is_within_tolerance(fitter):
                done = sum(trial.replicates for trial in confirming(history))
                due = self.schedule.confirming(spent) * self.confirms(fitter.runs())
                return "tolerance" if done >= due else None
        return None

    def conclude(self, history: History, stop_reason: str | None) -> Any:
        return Optimum(self, history, stop_reason)

    def spent(self, history: History) -> float:
        """In samples at the last level."""
        return self.spec.spent(history) / self.spec.costs_at_last_level.item()

    def cursor(self) -> HistoryCursor[SurrogateFitter]:
        options = self.outputs, self.most_sites, self.schedule.paired, self._tasks
        start = partial(FidelityFitter if self.levels else self.fitter_type, self.space, *options)
        return HistoryCursor(start, partial(_observe, self.space, self.spec, self.outputs))

    def pending(self, history: History) -> Floats:
        """The points of pending trials, and of lost ones: those might take down a worker again."""
        rows = [self.space.encode_point(t.params) for t in history.with_status("pending", "lost")]
        return np.reshape(rows, (-1, self.space.dimension))

    def proposals(
        self, fitter: SurrogateFitter, history: History, count: int, *, at_random: bool = False
    ) -> list[Proposal]:
        """Up to `count` trials within the budget."""
        following = partial(Batch(self, fitter, history).next, at_random=at_random)
        return list(islice(iter(following, None), count))

    def fantasy_model(self, fitter: SurrogateFitter, pending: Floats, size: int) -> FantasyModel:
        surrogate = fitter.surrogate()
        assert surrogate is not None
        return FantasyModel.of(surrogate, self.imputation, pending, size)

    def search(self, surrogate: Surrogate, pending: Floats, group: float = math.nan) -> Search:
        runs, grid = surrogate.runs, self.space.grid(LARGEST_GRID)
        # A point is run again only if that could show something new.
        known = ~runs.usable | (runs.group == group) | (not surrogate.is_noisy)
        taken = np.concatenate([runs.x[known], pending])
        if grid is not None and PointIndex(taken)(grid).all():
            taken = pending[:0] if PointIndex(pending)(grid).all() else pending
        rng = Stream.STEP.rng(self.seed, len(runs) + len(pending))
        return Search(self.space, rng, PointIndex(taken))

    def spread(self, n: int, rng: Generator, avoid: Floats | None) -> Floats:
        """Points that may be run, and keep apart."""
        return self.space.spread(n, rng, avoid)

    def may_run(self, x: Floats) -> Bools:
        """Which of some points in the space may be run now."""
        return np.ones(len(x), dtype=bool)

    def confirms(self, runs: TrialArrays) -> bool:
        """Whether the last runs are to confirm the answer."""
        is_default = isinstance(self.rule, DefaultRule) and self.criterion == "auto"
        return is_default and bool(runs.complete.any()) and runs.shows_noise(self.outputs)

    def checks_itself(self, runs: TrialArrays) -> bool:
        """Whether some runs are to go where the model would not."""
        return self.confirms(runs)

    def is_within_tolerance(self, fitter: SurrogateFitter) -> bool:
        return self.tolerance is not None and self.tolerance.is_met(fitter, len(fitter.data))

    def is_exhausted(self, runs: TrialArrays, pending: Floats) -> bool:
        # A study without a budget is asked for as many trials as its user likes.
        may_stop = math.isfinite(self.schedule.budget) or all(o.deterministic for o in self.outputs)
        return may_stop and is_exhausted(self.space, self.outputs, runs, pending)

    @cached_property
    def given_x(self) -> Floats:
        return np.array([self.space.encode_point(params) for params in self.given])

    @cached_property
    def design(self) -> Floats:
        avoid = self.given_x if self.given else None
        rng, short = Stream.DESIGN.rng(self.seed), self.first_runs
        x = self.spread(short, rng, avoid)
        if short < self.initial:
            # In many variables the centre is better than nearly any random point.
            centre = self.space.snap(np.where(local_columns(self.space, x[0]), 0.5, x[:1]))
            x[0] = centre if self.space.feasible(centre)[0] else x[0]
            x = np.concatenate([x, self.spread(self.initial - short, rng, x)])
        return self.space.as_seen(x)

    @cached_property
    def levels(self) -> Levels | None:
        return Levels.of(self.space, self.spec)

    @cached_property
    def cheap_designs(self) -> dict[int, Floats]:
        """By level. Each begins with the points of the last level's design."""
        if self.levels is None:
            return {}
        designs, trials = {}, self.schedule.budget / self.schedule.replicates(0)
        for code in self.levels.cheap:
            n = design_size(self.levels, code, trials, int(self.space.free.sum()))
            more = self.spread(n + 1, Stream.DESIGN.rng(self.seed, code), self.design)
            x = np.vstack([self.design, self.space.as_seen(more)])
            designs[code] = self.levels.at(x[:n], code)
        return designs

    @cached_property
    def first_runs(self) -> int:
        """The size of the design, until noise shows."""
        if not isinstance(self.rule, DefaultRule) or self.least_successes == self.initial:
            return self.initial
        return short_design(self.space, self.initial)

    @cached_property
    def _tasks(self) -> gp.Tasks | None:
        """The labels of contexts, and the levels of fidelity."""
        space = self.space
        columns = np.flatnonzero(space.categorical & np.isin(space.names, self.spec.context))
        labels = {j: int(space.columns[j].size) for j in columns.tolist()}
        return gp.Tasks(labels | self.levels.labels if self.levels else labels) or None

    @cached_property
    def _onlooker(self) -> HistoryCursor[SurrogateFitter]:
        """For what does not depend on the order of results."""
        return self.cursor()

    @cached_property
    def _fitter(self) -> HistoryCursor[SurrogateFitter]:
        return self.cursor()


def _observe(
    space: Space,
    spec: TrialSpec,
    outputs: Sequence[Output],
    fitter: SurrogateFitter,
    trial: Trial,
    outcome: Outcome,
) -> None:
    fitter.data.add(with_known(Observation.of(trial, space, spec, outcome), outputs))
