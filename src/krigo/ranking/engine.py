"""The ranking engine: observations in, the next trials out, all on arrays.

What it proposes depends only on the seed and the observations. It refits and draws a new pool of
candidates at fixed counts of observations, and updates the pool with each one in between.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from krigo import gp
from krigo.arrays import Floats
from krigo.ranking.domain import Domain, resample
from krigo.ranking.pace import Pace
from krigo.ranking.pool import Draw, Pool
from krigo.ranking.quadrature import Quadrature, refined
from krigo.ranking.rules import NOT_ADAPTIVE, Candidates, Rule
from krigo.ranking.surfaces import Belief, Fit, Observation, Samples, Surfaces
from krigo.study import how_many, price

# A pointwise rule sees a different Latin hypercube at each step, from several drawn at once.
_CANDIDATES, _HYPERCUBES = 100, 3
_DESIGN, _POOL, _RANDOM, _PLAN, _QUADRATURE = range(5)  # independent random streams


@dataclass(frozen=True, eq=False)
class Task:
    """All that is fixed about a ranking."""

    surfaces: Surfaces
    domain: Domain
    pace: Pace
    costs: tuple[float, ...]
    budget: float
    seed: int
    rule: Rule | Literal["integrated", "uniform", "lhs"]
    gamma: Floats  # c, for each alternative
    epsilon: float

    def rng(self, stream: int, index: int = 0) -> np.random.Generator:
        return np.random.default_rng([index, stream, self.seed, 1])

    def integrate(self, belief: Belief) -> Quadrature:
        """A quadrature good to a few per cent."""
        # On a line the first points are evenly spaced, and a few do better than many at random.
        enough = 40 if belief.posteriors[0].x.shape[1] == 1 else 600
        return refined(self.domain, belief, 4096, enough, self.rng(_QUADRATURE))

    def survey(self, belief: Belief, index: int) -> Quadrature:
        """A rough quadrature, to steer by."""
        n = 2 * self._pool_size(belief)
        return refined(self.domain, belief, n, n // 10, self.rng(_QUADRATURE, index))

    def draw(self, belief: Belief, index: int) -> Draw:
        rng = self.rng(_POOL, index)
        if self.rule == "integrated":
            return Draw.in_doubt(belief, self.survey(belief, index), self._pool_size(belief), rng)
        cubes = [self.domain.candidates(_CANDIDATES, rng) for _ in range(_HYPERCUBES)]
        return Draw(belief, np.concatenate(cubes))

    def score(self, pool: Pool, points: slice, replicates: int, trials: int) -> Floats:
        """The rule's score of some of the pool's points."""
        cost = np.array(self.costs)[:, None]
        if not callable(self.rule):
            return np.asarray(pool.gain(replicates)[:, points] / cost)
        mean, variance = pool.beliefs()
        gamma = self.gamma[:, None] * math.sqrt(math.log(trials))
        noise = pool.noise[:, points] / replicates
        return self.rule(
            Candidates(pool.x[points], mean[:, points], variance[:, points], noise, cost, gamma)
        )

    def _pool_size(self, belief: Belief) -> int:
        return min(256, 64 * belief.posteriors[0].x.shape[1])


class Choice(NamedTuple):
    trial: Observation
    origin: Literal["initial", "model", "random"]


class Engine:
    def __init__(self, task: Task) -> None:
        self.task = task
        self.observations: list[Observation] = []
        self.first: int | None = None  # how many it took to complete the initial design
        self.samples = Samples(task.surfaces)
        self._tally = _Tally([0] * len(task.costs), [0] * len(task.costs))
        self._pool: tuple[int, int, Pool] | None = None  # its mark, how many it has seen, itself

    def observe(self, observation: Observation) -> None:
        self.observations.append(observation)
        self._tally.add(observation)
        self.samples.add(observation)
        if self.first is None and self.samples.fewest() >= self.task.pace.initial_sites:
            self.first = len(self.observations)

    def propose(self, count: int, pending: Sequence[Observation] = ()) -> list[Choice]:
        """Up to `count` trials within the budget, each chosen as if those before it had run."""
        task, tally, waiting = self.task, self._tally.copy(), list(pending)
        for trial in pending:
            tally.add(trial)
        choices: list[Choice] = []
        pool = None
        for _ in range(count):
            remaining = task.budget - price(task.costs, tally.samples)
            if not how_many(min(task.costs), remaining, 1):
                break
            choice = self._without_model(tally)
            if choice is None:
                pool = pool or self._current_pool()
                if waiting:
                    pool, waiting = pool.updated(waiting), []
                choice = self._best(pool, tally)
            trial = self._affordable(choice.trial, remaining)
            choices.append(Choice(trial, choice.origin))
            waiting.append(trial)
            tally.add(trial)
        return choices

    def mark(self, count: int) -> int:
        """The count of observations at which the pool in use after `count` was drawn."""
        longest = 8 << len(self.task.costs).bit_length()
        return max(self._refit_mark(count), count - count % longest)

    def belief(self, count: int) -> Belief:
        """The belief after `count` observations, under the hyperparameters then in use."""
        fits = self._refits(self._refit_mark(count))
        return self.task.surfaces.condition(fits, self.samples.sites(count))

    def fresh_belief(self, count: int) -> Belief:
        """The belief after `count` observations, fitted to them from scratch."""
        surfaces, sites = self.task.surfaces, self.samples.sites(count)
        return surfaces.condition(surfaces.fit(sites, None), sites)

    def _refit_mark(self, count: int) -> int:
        assert self.first is not None
        # The paper's rules refit when the design doubles, and ours twice as often.
        digits = 2 if self.task.rule == "integrated" else 1
        return max(self.first, gp.round_down(count, digits))

    @cached_property
    def _refits(self) -> gp.Refits[list[Fit]]:
        assert self.first is not None
        surfaces, samples = self.task.surfaces, self.samples
        return gp.Refits(lambda n, earlier: surfaces.fit(samples.sites(n), earlier), self.first)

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

    def _without_model(self, tally: "_Tally") -> Choice | None:
        task, pace = self.task, self.task.pace
        fewest = min(tally.trials)
        if fewest < pace.initial_sites:
            alternatives = (tally.trials.index(fewest),)
            trial = Observation(self._design[fewest], alternatives, pace.initial_replicates)
            return Choice(trial, "initial")
        if self.first is not None and task.rule == "lhs":
            return Choice(self._plan[(tally.total - self.first) % len(self._plan)], "random")
        must = self.first is None or task.rule in NOT_ADAPTIVE
        if not (must or task.epsilon):
            return None
        rng = task.rng(_RANDOM, tally.total)
        if not (must or rng.random() < task.epsilon):
            return None
        alternative = int(rng.integers(len(task.costs)))
        x = task.domain.candidates(1, rng)[0]
        return Choice(Observation(x, (alternative,), pace.replicates(sum(tally.samples))), "random")

    def _best(self, pool: Pool, tally: "_Tally") -> Choice:
        replicates, points = self.task.pace.replicates(sum(tally.samples)), slice(len(pool.draw.x))
        if callable(self.task.rule):
            start = tally.total % _HYPERCUBES * _CANDIDATES
            points = slice(start, start + _CANDIDATES)
        score = self.task.score(pool, points, replicates, tally.total)
        alternative, point = divmod(int(score.argmax()), score.shape[-1])
        alternatives = tuple(range(len(self.task.costs))) if score.ndim == 1 else (alternative,)
        return Choice(Observation(pool.x[points][point], alternatives, replicates), "model")

    def _affordable(self, trial: Observation, remaining: float) -> Observation:
        costs, alternatives = self.task.costs, trial.alternatives
        if not how_many(sum(costs[i] for i in alternatives), remaining, 1):
            alternatives = (costs.index(min(costs)),)
        size = how_many(sum(costs[i] for i in alternatives), remaining, trial.size)
        return Observation(trial.x, alternatives, size)

    @cached_property
    def _design(self) -> Floats:
        return self.task.domain.design(self.task.pace.initial_sites, self.task.rng(_DESIGN))

    @cached_property
    def _plan(self) -> list[Observation]:
        """A Latin hypercube for each alternative, with samples in proportion to its noise."""
        assert self.first is not None
        task, rng = self.task, self.task.rng(_PLAN)
        size = task.pace.least_replicates
        noise = np.array([fit.prior.noise(fit.sites.x).mean() for fit in self._refits(self.first)])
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


class _Tally:
    """Running totals over trials, for each alternative and in all."""

    def __init__(self, trials: list[int], samples: list[int], total: int = 0) -> None:
        self.trials, self.samples, self.total = trials, samples, total

    def add(self, trial: Observation) -> None:
        self.total += 1
        for alternative in trial.alternatives:
            self.trials[alternative] += 1
            self.samples[alternative] += trial.size

    def copy(self) -> "_Tally":
        return _Tally(self.trials[:], self.samples[:], self.total)
