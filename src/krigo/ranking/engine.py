"""The ranking engine: observations in, the next trials out, all on arrays.

What it proposes depends only on the seed and the observations. At fixed counts of observations it
renews its belief and draws a pool of candidates, which it updates with each one in between.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from krigo.arrays import Floats
from krigo.ranking.belief import Belief
from krigo.ranking.books import SiteLog, Tally
from krigo.ranking.domain import resample
from krigo.ranking.model_check import ModelCheck, checked_belief
from krigo.ranking.pool import Pool
from krigo.ranking.refitting import Refitting
from krigo.ranking.rules import NOT_ADAPTIVE
from krigo.ranking.spot_checks import SpotChecks
from krigo.ranking.surfaces import Observation
from krigo.ranking.task import CANDIDATES, HYPERCUBES, Snapshot, Stream, Task
from krigo.trials import affordable, total_cost


class Engine:
    def __init__(self, task: Task) -> None:
        self.task = task
        self.observations: list[Observation] = []
        self.first: int | None = None  # how many it took to complete the initial design
        self._log = SiteLog(task.surfaces)
        self._tally = Tally(len(task.costs))
        self._snapshots: dict[int, Snapshot] = {}
        self._checks: SpotChecks | None = None
        self._pool: tuple[int, int, Pool] | None = None  # its mark, how many it has seen, itself

    def observe(self, observation: Observation) -> None:
        self.observations.append(observation)
        self._tally.observe(observation)
        self._log.add(observation)
        if self.first is None and self._log.fewest() >= self.task.pace.initial_sites:
            self.first = len(self.observations)

    def propose(
        self, count: int, pending: Sequence[Observation] = (), *, at_random: bool = False
    ) -> list[Observation]:
        """Up to `count` trials within the budget, each chosen as if those before it had run."""
        task, tally, unfinished = self.task, self._tally.copy(), list(pending)
        for awaited in pending:
            tally.add(awaited)
        pool, seen = None, 0
        for _ in range(count):
            spent = total_cost(task.costs, tally.samples)
            if not affordable(task.least_cost, task.budget - spent, 1):
                break
            trial = None if at_random else self._spot_check(tally, unfinished)
            trial = trial or self._without_model(tally, at_random)
            if trial is None:
                pool = (pool or self._current_pool()).updated(unfinished[seen:])
                seen = len(unfinished)
                trial = self._best(pool, tally, spent)
            if task.surfaces.together:
                trial = trial._replace(alternatives=task.surfaces.choices(trial.x))
            trial = self._affordable(trial, task.budget - spent)
            unfinished.append(trial)
            tally.add(trial)
        return unfinished[len(pending) :]

    def mark(self, count: int) -> int:
        """The count of observations at which the belief in use after `count` was formed."""
        return self._refitting.mark(count)

    def belief(self, mark: int) -> Belief:
        return self._refitting.at(mark)[1]

    def snapshot(self, mark: int) -> Snapshot:
        if mark not in self._snapshots:
            # The last two are kept: a tolerance must be met at both.
            self._snapshots = dict(list(self._snapshots.items())[-1:])
            self._snapshots[mark] = Snapshot(
                self.task, self.belief(mark), mark, self._log.sites(mark)
            )
        return self._snapshots[mark]

    def conclusion(self, count: int) -> tuple[Belief, ModelCheck]:
        """The belief to report after `count` observations, and its check."""
        return checked_belief(self.task.surfaces.for_answer(), self.observations[:count])

    @cached_property
    def _refitting(self) -> Refitting:
        assert self.first is not None
        return Refitting(self.task, self._log, self.first)

    def _current_pool(self) -> Pool:
        count = len(self.observations)
        mark = self.mark(count)
        if self._pool and self._pool[0] == mark:
            _, seen, pool = self._pool
            news = self.observations[seen:]
        else:
            pool = self.snapshot(mark).draw().pool()
            # Sites where nothing worked would otherwise look ever more attractive.
            failures = [trial for trial in self.observations[:mark] if trial.mean is None]
            news = failures + self.observations[mark:]
        pool = pool.updated(news)
        self._pool = mark, count, pool
        return pool

    def _spot_check(self, tally: Tally, unfinished: Sequence[Observation]) -> Observation | None:
        if self.first is None or not (self.task.checks_itself or self.task.tolerance):
            return None
        mark = self.mark(len(self.observations))
        if self._checks is None or self._checks.snapshot.mark != mark:
            snapshot, past = self.snapshot(mark), self.observations[:mark]
            self._checks = SpotChecks(self.task, snapshot, past)
        return self._checks.next(tally, [*self.observations[mark:], *unfinished])

    def _without_model(self, tally: Tally, at_random: bool) -> Observation | None:
        task, pace = self.task, self.task.pace
        fewest = min(tally.trials)
        if fewest < pace.initial_sites:
            alternatives = (tally.trials.index(fewest),)
            return Observation(
                self._design[fewest], alternatives, pace.initial_replicates, origin="initial"
            )
        if self.first is not None and task.rule == "lhs":
            return self._plan[(tally.total - self.first) % len(self._plan)]
        must = at_random or self.first is None or task.rule in NOT_ADAPTIVE
        if not (must or task.epsilon):
            return None
        rng = task.rng(Stream.RANDOM, tally.total)
        if not (must or rng.random() < task.epsilon):
            return None
        alternative = int(rng.integers(len(task.costs)))
        x = task.domain.candidates(1, rng)[0]
        return Observation(x, (alternative,), pace.replicates(sum(tally.samples)), origin="random")

    def _best(self, pool: Pool, tally: Tally, spent: float) -> Observation:
        task, points = self.task, slice(len(pool.draw.x))
        replicates = task.pace.replicates(sum(tally.samples))
        if callable(task.rule):
            start = tally.total % HYPERCUBES * CANDIDATES
            points = slice(start, start + CANDIDATES)
        score = task.score(pool, points, replicates, tally.total, spent)
        alternative, point = divmod(int(score.argmax()), score.shape[-1])
        alternatives = tuple(range(len(task.costs))) if score.ndim == 1 else (alternative,)
        return Observation(pool.x[points][point], alternatives, replicates)

    def _affordable(self, trial: Observation, remaining: float) -> Observation:
        costs, alternatives = self.task.costs, trial.alternatives
        if not affordable(sum(costs[i] for i in alternatives), remaining, 1):
            alternatives = (costs.index(min(costs)),)
        size = affordable(sum(costs[i] for i in alternatives), remaining, trial.size)
        return trial._replace(alternatives=alternatives, size=size)

    @cached_property
    def _design(self) -> Floats:
        return self.task.domain.design(self.task.pace.initial_sites, self.task.rng(Stream.DESIGN))

    @cached_property
    def _plan(self) -> list[Observation]:
        """A Latin hypercube for each alternative, with samples in proportion to its noise."""
        assert self.first is not None
        task, rng = self.task, self.task.rng(Stream.PLAN)
        size = task.pace.least_replicates
        fit, _ = self._refitting.at(self.first)
        each = zip(fit.priors, self._log.sites(self.first), strict=True)
        noise = np.array([prior.noise(sites.x).mean() for prior, sites in each])
        share = noise / noise.sum() if noise.any() else np.full(len(noise), 1 / len(noise))
        taken = task.pace.initial_sites * task.pace.initial_replicates
        wanted = np.maximum(share * task.budget / np.dot(share, task.costs) - taken, 1e-9) / size
        counts = np.bincount(resample(wanted, max(1, round(wanted.sum())), rng))
        plan = [
            Observation(x, (alternative,), size, origin="random")
            for alternative in np.flatnonzero(counts).tolist()
            for x in task.domain.candidates(counts[alternative], rng)
        ]
        return [plan[i] for i in rng.permutation(len(plan))]
