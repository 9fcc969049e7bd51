"""What a rule is, and the rules that score nothing.

A rule may remember work, provided that a new one would propose alike from the same observations.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from krigo.arrays import Floats
from krigo.models.data import Observation
from krigo.ranking.learner import Counts, Learner, Snapshot
from krigo.ranking.setup import RankingSetup, Stream
from krigo.search.domain import resample
from krigo.trials import total_cost

# A trial this near a candidate is taken to be at it: a trip through the user's units may round.
NEAR = 1e-6


class Progress(NamedTuple):
    """How far the study has come, with the pending trials counted."""

    trials: int
    sizes: dict[int, int]  # the replicates that are due in the next trial, at each open level

    @property
    def replicates(self) -> int:
        return self.sizes[0]


@dataclass(eq=False)
class Batch:
    """The trials that are pending or just proposed, and the totals with them."""

    setup: RankingSetup
    counts: Counts
    pending: list[Observation] = field(default_factory=list)

    def add(self, trial: Observation) -> None:
        self.pending.append(trial)
        self.counts.add(trial, finished=False)

    @property
    def cost(self) -> float:
        return total_cost(self.setup.costs, self.counts.charged(self.setup.levels))

    @property
    def progress(self) -> Progress:
        setup = self.setup
        size = setup.schedule.replicates(sum(self.counts.charged(setup.levels)))
        return Progress(self.counts.total, self.sizes(size))

    def sizes(self, size: int) -> dict[int, int]:
        setup = self.setup
        if not (levels := setup.levels):
            return {0: size}
        room = (setup.budget - self.cost) / (2 * max(setup.costs))
        done = sum(self.counts.at(level).total for level in levels.cheap)
        return levels.sizes(size, room, done, is_free=bool(setup.schedule.growth))


class Rule(ABC):
    name = ""
    # Whether it comes with spot checks, and refits on a surprise.
    checks_itself = False

    @abstractmethod
    def propose(self, learner: Learner, batch: Batch) -> Observation | None:
        """The next trial, or None to leave the choice to the next rule."""

    def scores(
        self, setup: RankingSetup, snapshot: Snapshot, x: Floats, progress: Progress
    ) -> Floats:
        """Of a further trial of each alternative at each point."""
        raise ValueError(f"the rule {self.name!r} is not adaptive, so it has no score")


@dataclass(eq=False)
class InitialDesign(Rule):
    """The same well-spread points for every alternative, at each level in turn."""

    setup: RankingSetup

    def propose(self, learner: Learner, batch: Batch) -> Observation | None:
        setup = self.setup
        for level, size in batch.sizes(setup.schedule.initial_replicates).items():
            trials = batch.counts.at(level).trials
            if (fewest := min(trials)) < setup.schedule.initial_sites:
                run = tuple(i for i, count in enumerate(trials) if count == fewest)
                x = setup.levels.at(self._x[fewest], level) if setup.levels else self._x[fewest]
                return Observation(x, run if setup.shares_seeds else run[:1], size, "initial")
        return None

    @cached_property
    def _x(self) -> Floats:
        setup = self.setup
        return setup.domain.design(setup.schedule.initial_sites, Stream.DESIGN.rng(setup.seed))


@dataclass(eq=False)
class Uniform(Rule):
    """A random trial: with some chance, and always while the initial design is pending."""

    chance: float = 1.0
    name = "uniform"

    def propose(self, learner: Learner, batch: Batch) -> Observation | None:
        setup, chance = learner.setup, 1 if learner.first is None else self.chance
        if not chance:
            return None
        rng = Stream.RANDOM.rng(setup.seed, batch.counts.total)
        if chance < 1 and rng.random() >= chance:
            return None
        alternative, x = int(rng.integers(len(setup.costs))), setup.domain.candidates(1, rng)[0]
        return Observation(x, (alternative,), batch.progress.replicates, "random")


class LatinHypercube(Rule):
    """One for each alternative, with samples in proportion to its noise variance."""

    name = "lhs"
    _planned: tuple[Learner, list[Observation]] | None = None

    def propose(self, learner: Learner, batch: Batch) -> Observation:
        assert learner.first is not None
        if self._planned is None or self._planned[0] is not learner:
            self._planned = learner, self._plan(learner.setup, learner.snapshot(learner.first))
        plan = self._planned[1]
        return plan[(batch.counts.total - learner.first) % len(plan)]

    def _plan(self, setup: RankingSetup, first: Snapshot) -> list[Observation]:
        rng, schedule = Stream.PLAN.rng(setup.seed), setup.schedule
        noise = np.array([first.objective.noise(i, s.x).mean() for i, s in enumerate(first.sites)])
        share = noise / noise.sum() if noise.any() else np.full(len(noise), 1 / len(noise))
        taken = schedule.initial_sites * schedule.initial_replicates
        size = schedule.least_replicates
        wanted = np.maximum(share * setup.budget / np.dot(share, setup.costs) - taken, 1e-9) / size
        counts = np.bincount(resample(wanted, max(1, round(wanted.sum())), rng))
        plan = [
            Observation(x, (alternative,), size, "random")
            for alternative in np.flatnonzero(counts).tolist()
            for x in setup.domain.candidates(counts[alternative], rng)
        ]
        return [plan[i] for i in rng.permutation(len(plan))]
