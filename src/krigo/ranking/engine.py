"""The ranking engine: observations in, the next trials out, all on arrays.

What it proposes depends only on the seed and the observations. It refits and draws a new pool of
candidates at fixed counts of observations, and updates the pool with each one in between.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from krigo import gp
from krigo.arrays import Floats
from krigo.ranking.belief import Belief
from krigo.ranking.books import SiteLog, Tally
from krigo.ranking.domain import resample
from krigo.ranking.pool import Pool
from krigo.ranking.rules import NOT_ADAPTIVE
from krigo.ranking.surfaces import Fit, Observation
from krigo.ranking.task import CANDIDATES, HYPERCUBES, Stream, Task
from krigo.study import how_many, price


class Pick(NamedTuple):
    trial: Observation
    origin: Literal["initial", "model", "random"]


class Engine:
    def __init__(self, task: Task) -> None:
        self.task = task
        self.observations: list[Observation] = []
        self.first: int | None = None  # how many it took to complete the initial design
        self._log = SiteLog(task.surfaces)
        self._tally = Tally([0] * len(task.costs), [0] * len(task.costs))
        self._pool: tuple[int, int, Pool] | None = None  # its mark, how many it has seen, itself

    def observe(self, observation: Observation) -> None:
        self.observations.append(observation)
        self._tally.add(observation)
        self._log.add(observation)
        if self.first is None and self._log.fewest() >= self.task.pace.initial_sites:
            self.first = len(self.observations)

    def propose(
        self, count: int, pending: Sequence[Observation] = (), *, at_random: bool = False
    ) -> list[Pick]:
        """Up to `count` trials within the budget, each chosen as if those before it had run."""
        task, tally, waiting = self.task, self._tally.copy(), list(pending)
        for trial in pending:
            tally.add(trial)
        picks: list[Pick] = []
        pool = None
        for _ in range(count):
            spent = price(task.costs, tally.samples)
            if not how_many(task.least_cost, task.budget - spent, 1):
                break
            pick = self._without_model(tally, at_random)
            if pick is None:
                pool = pool or self._current_pool()
                if waiting:
                    pool, waiting = pool.updated(waiting), []
                pick = self._best(pool, tally, spent)
            trial = pick.trial
            if task.surfaces.together:
                trial = trial._replace(alternatives=task.surfaces.choices(trial.x))
            trial = self._affordable(trial, task.budget - spent)
            picks.append(Pick(trial, pick.origin))
            waiting.append(trial)
            tally.add(trial)
        return picks

    def mark(self, count: int) -> int:
        """The count of observations at which the pool in use after `count` was drawn."""
        # A pool goes stale after about ten trials of each alternative.
        longest = 8 << len(self.task.costs).bit_length()
        return max(self._refit_mark(count), count - count % longest)

    def belief(self, count: int) -> Belief:
        """The belief after `count` observations, under the hyperparameters then in use."""
        fit = self._refits(self._refit_mark(count))
        return self.task.surfaces.condition(fit, self._log.sites(count))

    def fresh_belief(self, count: int) -> Belief:
        """The belief after `count` observations, fitted to them from scratch."""
        surfaces, sites = self.task.surfaces, self._log.sites(count)
        return surfaces.condition(surfaces.fit(sites, None), sites)

    def _refit_mark(self, count: int) -> int:
        assert self.first is not None
        # The paper's rules refit when the design doubles, and ours twice as often.
        digits = 2 if self.task.rule == "integrated" else 1
        return max(self.first, gp.round_down(count, digits))

    @cached_property
    def _refits(self) -> gp.Refits[Fit]:
        assert self.first is not None
        surfaces, log = self.task.surfaces, self._log
        return gp.Refits(lambda n, earlier: surfaces.fit(log.sites(n), earlier), self.first)

    def _current_pool(self) -> Pool:
        count = len(self.observations)
        mark = self.mark(count)
        if self._pool and self._pool[0] == mark:
            _, seen, pool = self._pool
            news = self.observations[seen:]
        else:
            pool = self.task.draw(self.belief(mark), mark).pool()
            # Sites where nothing worked would otherwise look ever more attractive.
            failures = [trial for trial in self.observations[:mark] if trial.mean is None]
            news = failures + self.observations[mark:]
        pool = pool.updated(news)
        self._pool = mark, count, pool
        return pool

    def _without_model(self, tally: Tally, at_random: bool) -> Pick | None:
        task, pace = self.task, self.task.pace
        fewest = min(tally.trials)
        if fewest < pace.initial_sites:
            alternatives = (tally.trials.index(fewest),)
            trial = Observation(self._design[fewest], alternatives, pace.initial_replicates)
            return Pick(trial, "initial")
        if self.first is not None and task.rule == "lhs":
            return Pick(self._plan[(tally.total - self.first) % len(self._plan)], "random")
        must = at_random or self.first is None or task.rule in NOT_ADAPTIVE
        if not (must or task.epsilon):
            return None
        rng = task.rng(Stream.RANDOM, tally.total)
        if not (must or rng.random() < task.epsilon):
            return None
        alternative = int(rng.integers(len(task.costs)))
        x = task.domain.candidates(1, rng)[0]
        return Pick(Observation(x, (alternative,), pace.replicates(sum(tally.samples))), "random")

    def _best(self, pool: Pool, tally: Tally, spent: float) -> Pick:
        task, points = self.task, slice(len(pool.draw.x))
        replicates = task.pace.replicates(sum(tally.samples))
        if callable(task.rule):
            start = tally.total % HYPERCUBES * CANDIDATES
            points = slice(start, start + CANDIDATES)
        score = task.score(pool, points, replicates, tally.total, spent)
        chooses_alternative = task.rule == "integrated" and not task.surfaces.together
        if chooses_alternative and (neglected := tally.neglected(task.costs)):
            # A poor fit to a few samples can be sure of itself, and would never be put right.
            score[[i for i in range(len(score)) if i not in neglected]] = -np.inf
        alternative, point = divmod(int(score.argmax()), score.shape[-1])
        alternatives = tuple(range(len(task.costs))) if score.ndim == 1 else (alternative,)
        return Pick(Observation(pool.x[points][point], alternatives, replicates), "model")

    def _affordable(self, trial: Observation, remaining: float) -> Observation:
        costs, alternatives = self.task.costs, trial.alternatives
        if not how_many(sum(costs[i] for i in alternatives), remaining, 1):
            alternatives = (costs.index(min(costs)),)
        size = how_many(sum(costs[i] for i in alternatives), remaining, trial.size)
        return Observation(trial.x, alternatives, size)

    @cached_property
    def _design(self) -> Floats:
        return self.task.domain.design(self.task.pace.initial_sites, self.task.rng(Stream.DESIGN))

    @cached_property
    def _plan(self) -> list[Observation]:
        """A Latin hypercube for each alternative, with samples in proportion to its noise."""
        assert self.first is not None
        task, rng = self.task, self.task.rng(Stream.PLAN)
        size = task.pace.least_replicates
        each = zip(self._refits(self.first).priors, self._log.sites(self.first), strict=True)
        noise = np.array([prior.noise(sites.x).mean() for prior, sites in each])
        share = noise / noise.sum() if noise.any() else np.full(len(noise), 1 / len(noise))
        taken = task.pace.initial_sites * task.pace.initial_replicates
        wanted = np.maximum(share * task.budget / np.dot(share, task.costs) - taken, 1e-9) / size
        counts = np.bincount(resample(wanted, max(1, round(wanted.sum())), rng))
        plan = [
            Observation(x, (alternative,), size)
            for alternative in np.flatnonzero(counts).tolist()
            for x in task.domain.candidates(counts[alternative], rng)
        ]
        return [plan[i] for i in rng.permutation(len(plan))]
