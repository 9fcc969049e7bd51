"""What a rule is, the candidates that rules score, and the rules that score nothing.

A rule may remember work, provided that a new one would propose alike from the same observations.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from krigo.arrays import Floats
from krigo.models.data import Observation
from krigo.models.posterior import CandidatePosterior, MultiPosterior
from krigo.ranking.learner import Counts, Learner, Snapshot
from krigo.ranking.setup import RankingSetup, Stream
from krigo.search.domain import resample
from krigo.trials import total_cost

# A trial this near a candidate is taken to be at it: a trip through the user's units may round.
_NEAR = 1e-6


@dataclass(frozen=True, eq=False)
class CandidateSet:
    """The first `count` points may be proposed. Any further ones are only followed or scored."""

    posterior: MultiPosterior  # before the observations that it has `seen`
    x: Floats
    count: int
    weight: Floats | None  # of each point, for rules that integrate over the inputs
    current: CandidatePosterior
    seen: tuple[Observation, ...] = ()

    @classmethod
    def of(
        cls,
        posterior: MultiPosterior,
        x: Floats,
        weight: Floats | None = None,
        count: int | None = None,
    ) -> Self:
        """Points beyond the last weight have none."""
        if weight is not None:
            weight = np.concatenate([weight, np.zeros(len(x) - len(weight))])
        current = posterior.at(x, joint=weight is not None)
        return cls(posterior, x, count or len(x), weight, current)

    def extended(self, points: Floats) -> Self:
        """With further points, which costs a fresh start."""
        fresh = self.of(self.posterior, np.vstack([self.x, points]), self.weight, self.count)
        return fresh.updated(self.seen)

    def updated(self, observations: Iterable[Observation]) -> Self:
        """After these observations too. One without results is a fantasy of the mean.

        Spot checks lie far from the candidates, and wait for the next set.
        """
        news = [observation for observation in observations if observation.origin != "check"]
        if not news:
            return self
        x, points = self.x, []
        for observation in news:
            distances = np.add.reduce(np.abs(x - observation.x), axis=1)
            if distances.item(point := int(distances.argmin())) >= _NEAR:
                x, point = np.vstack([x, observation.x]), len(x)
            points.append(point)
        base = self if x is self.x else self.extended(x[len(self.x) :])
        current = base.current
        for point, observation in zip(points, news, strict=True):
            current = current.updated(point, observation)
        return type(self)(self.posterior, x, self.count, base.weight, current, (*self.seen, *news))


class Progress(NamedTuple):
    """How far the study has come, with the pending trials counted."""

    trials: int
    replicates: int  # that are due in the next trial
    spent: float  # the share of the budget
    may_unpair: bool = False  # whether a paired ranking's next trial may run one alternative alone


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
        return total_cost(self.setup.costs, self.counts.samples)

    @property
    def progress(self) -> Progress:
        setup = self.setup
        replicates = setup.schedule.replicates(sum(self.counts.samples))
        return Progress(self.counts.total, replicates, self.cost / setup.budget, setup.may_unpair)


class Rule(ABC):
    name = ""
    # Whether it comes with spot checks, refits on a surprise, and a design that crowds the edges.
    checks_itself = False

    @abstractmethod
    def propose(self, learner: Learner, batch: Batch) -> Observation | None:
        """The next trial, or None to leave the choice to the next rule."""


class ScoringRule(Rule):
    """Draws candidates from each snapshot, and proposes the one with the highest score."""

    def __init__(self) -> None:
        self._finished, self._pending = _UpdatedCandidates(), _UpdatedCandidates()

    def __getstate__(self) -> dict[str, Any]:
        """The memos are large, and a result that is pickled has no use for them."""
        return vars(self) | {"_finished": _UpdatedCandidates(), "_pending": _UpdatedCandidates()}

    @abstractmethod
    def candidates(self, snapshot: Snapshot) -> CandidateSet:
        """Draw them with `Stream.CANDIDATES.rng(snapshot.seed, snapshot.count)`."""

    @abstractmethod
    def score(self, candidates: CandidateSet, points: slice, progress: Progress) -> Floats:
        """Of `candidates.x[points]`, for each alternative, or in one row to sample them all.

        Some score must be above −∞. `Ranking.scores` asks for points beyond `candidates.count`.
        A paired trial runs, and pays for, every alternative whatever the shape.
        """

    def offered(self, candidates: CandidateSet, progress: Progress) -> slice:
        """Which of the candidates may be proposed now."""
        return slice(candidates.count)

    def best(self, candidates: CandidateSet, progress: Progress) -> Observation:
        points = self.offered(candidates, progress)
        score = self.score(candidates, points, progress)
        alternative, point = divmod(int(score.argmax()), score.shape[-1])
        x, structure = candidates.x[points][point], candidates.posterior.structure
        together = score.ndim == 1 or structure.is_paired
        run = structure.alternatives_at(x) if together else (alternative,)
        return Observation(x, run, progress.replicates)

    def propose(self, learner: Learner, batch: Batch) -> Observation:
        snapshot, observations = learner.snapshot(), learner.data.observations

        def drawn() -> CandidateSet:
            # Sites where nothing worked would otherwise look ever more attractive.
            failures = [trial for trial in observations[: snapshot.count] if not trial.results]
            return self.candidates(snapshot).updated(failures)

        finished = self._finished(snapshot, drawn, observations[snapshot.count :])
        return self.best(self._pending(batch, lambda: finished, batch.pending), batch.progress)


class _UpdatedCandidates:
    """A memo of candidates updated by a growing list of observations, while a key holds."""

    _key: object = None

    def __call__(
        self, key: object, start: Callable[[], CandidateSet], observations: list[Observation]
    ) -> CandidateSet:
        if key is not self._key:
            self._key, self._candidates, self._seen = key, start(), 0
        self._candidates = self._candidates.updated(observations[self._seen :])
        self._seen = len(observations)
        return self._candidates


@dataclass(eq=False)
class InitialDesign(Rule):
    """The same well-spread points for every alternative."""

    setup: RankingSetup

    def propose(self, learner: Learner, batch: Batch) -> Observation | None:
        trials, schedule = batch.counts.trials, self.setup.schedule
        if (fewest := min(trials)) >= schedule.initial_sites:
            return None
        alternative = trials.index(fewest)
        return Observation(self._x[fewest], (alternative,), schedule.initial_replicates, "initial")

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
        noise = np.array([first.posterior.noise(i, s.x).mean() for i, s in enumerate(first.sites)])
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
