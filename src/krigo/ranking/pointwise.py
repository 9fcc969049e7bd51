"""Hu and Ludkovski's rules, which score each candidate by the posterior at that point alone.

A criterion returns a score for each alternative and point, or one for each point if every
alternative is to be sampled there. The highest score is sampled next.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import entr

from krigo.arrays import Floats
from krigo.models.data import Observation
from krigo.models.minimum import TINY, gaps, probabilities
from krigo.models.stakes import m_gap
from krigo.models.surface import CandidatePosterior, Surface
from krigo.ranking.learner import Learner, Snapshot
from krigo.ranking.rules import NEAR, Batch, Progress, Rule
from krigo.ranking.setup import RankingSetup, Stream
from krigo.space import Space

# Each step sees a different Latin hypercube, from several drawn at once.
_CANDIDATES, _HYPERCUBES = 100, 3


@dataclass(frozen=True, eq=False)
class Candidates:
    """What a rule sees. Arrays have a row for each alternative and a column for each point."""

    x: Floats  # the encoded points, one in each row
    mean: Floats  # negated when the highest mean wins, so that lower is always better
    variance: Floats  # of the mean
    noise: Floats  # the variance of the average that the next trial would give
    cost: Floats  # of a sample, in one column
    gamma: Floats  # c √(log k) after k trials, in one column
    points: Mapping[str, Any] = field(default_factory=dict)  # x in the user's units

    @cached_property
    def sd(self) -> Floats:
        return np.sqrt(self.variance)

    @cached_property
    def next_variance(self) -> Floats:
        """The variance that would remain after a trial of that alternative at that point."""
        return self.variance * self.noise / (self.variance + self.noise + TINY)

    @cached_property
    def gap(self) -> Floats:
        """The distance from each mean to the lowest of the others."""
        return gaps(self.mean)

    @cached_property
    def m_gap(self) -> Floats:
        """The expected loss at each point, in one row."""
        return m_gap(self.mean, self.variance)

    @cached_property
    def probability(self) -> Floats:
        """Each alternative's probability of being the best."""
        return probabilities(self.mean, self.variance)


Criterion = Callable[[Candidates], Floats]


class Pointwise(Rule):
    """Draws candidates from each snapshot, and proposes the one with the highest score."""

    def __init__(self, name: str, criterion: Criterion, costs: Floats, gamma: Floats) -> None:
        self.name, self._criterion = name, criterion
        self._costs, self._gamma = costs[:, None], gamma[:, None]
        self._finished, self._pending = _Memo(), _Memo()

    def __getstate__(self) -> dict[str, Any]:
        """The memos are large, and a result that is pickled has no use for them."""
        return vars(self) | {"_finished": _Memo(), "_pending": _Memo()}

    def propose(self, learner: Learner, batch: Batch) -> Observation:
        snapshot, observations = learner.snapshot(), learner.data.observations
        progress = batch.progress

        def drawn() -> _Followed:
            rng = Stream.CANDIDATES.rng(snapshot.seed, snapshot.count)
            x = np.vstack(
                [snapshot.domain.candidates(_CANDIDATES, rng) for _ in range(_HYPERCUBES)]
            )
            # Sites where nothing worked would otherwise look ever more attractive.
            failures = [trial for trial in observations[: snapshot.count] if not trial.results]
            return _Followed(snapshot.objective, x, snapshot.objective.at(x)).updated(failures)

        finished = self._finished(snapshot, drawn, observations[snapshot.count :])
        followed = self._pending(batch, lambda: finished, batch.pending)
        start = progress.trials % _HYPERCUBES * _CANDIDATES
        points = slice(start, start + _CANDIDATES)
        score = self._score(followed.current, followed.x, points, progress)
        alternative, point = divmod(int(score.argmax()), _CANDIDATES)
        run = tuple(range(len(self._costs))) if score.ndim == 1 else (alternative,)
        return Observation(followed.x[start + point], run, progress.replicates)

    def scores(
        self, setup: RankingSetup, snapshot: Snapshot, x: Floats, progress: Progress
    ) -> Floats:
        blocks = []
        for block in np.array_split(x, 1 + len(x) // (_CANDIDATES * _HYPERCUBES)):
            score = self._score(snapshot.objective.at(block), block, slice(None), progress)
            blocks.append(np.broadcast_to(score, (len(self._costs), len(block))))
        return np.concatenate(blocks, axis=1)

    def _score(
        self, posterior: CandidatePosterior, x: Floats, points: slice, progress: Progress
    ) -> Floats:
        mean, variance = (array[:, points] for array in posterior.predict())
        noise = posterior.sample_noise()[:, points] / progress.replicates
        gamma = self._gamma * math.sqrt(math.log(progress.trials))
        return self._criterion(Candidates(x[points], mean, variance, noise, self._costs, gamma))


@dataclass(frozen=True, eq=False)
class _Followed:
    """A posterior at the candidates, and at any further points where trials have been."""

    posterior: Surface  # before the observations that it has `seen`
    x: Floats
    current: CandidatePosterior
    seen: tuple[Observation, ...] = ()

    def updated(self, observations: Iterable[Observation]) -> Self:
        """After these observations too. One without results is a fantasy of the mean.

        Spot checks lie far from the candidates, and wait for the next set.
        """
        news = [observation for observation in observations if observation.origin != "check"]
        x, points = self.x, []
        for observation in news:
            distances = np.add.reduce(np.abs(x - observation.x), axis=1)
            if distances.item(point := int(distances.argmin())) >= NEAR:
                x, point = np.vstack([x, observation.x]), len(x)
            points.append(point)
        if x is not self.x:  # which costs a fresh start
            return type(self)(self.posterior, x, self.posterior.at(x)).updated([*self.seen, *news])
        current = self.current
        for point, observation in zip(points, news, strict=True):
            current = current.updated(point, observation)
        return replace(self, current=current, seen=(*self.seen, *news))


class _Memo:
    """Of candidates updated by a growing list of observations, while a key holds."""

    _key: object = None

    def __call__(
        self, key: object, start: Callable[[], _Followed], observations: list[Observation]
    ) -> _Followed:
        if key is not self._key:
            self._key, self._followed, self._seen = key, start(), 0
        self._followed = self._followed.updated(observations[self._seen :])
        self._seen = len(observations)
        return self._followed


def checked(criterion: Criterion, space: Space) -> Criterion:
    """A user's own, which sees the points in their units, and may give anything."""

    def score_of(candidates: Candidates) -> Floats:
        score = np.asarray(criterion(replace(candidates, points=space.decode(candidates.x))), float)
        k, p = candidates.mean.shape
        if score.shape not in [(k, p), (p,)]:
            raise ValueError(f"the rule must give shape {(k, p)} or {(p,)}, not {score.shape}")
        if np.isnan(score).any():
            point = space.decode_point(candidates.x[np.nonzero(np.isnan(score))[-1][0]])
            raise ValueError(f"the rule's score is NaN at {point}")
        return score

    return score_of


def gap_sur(c: Candidates) -> Floats:
    """The fall in the M-gap if one variance fell and the means stayed."""
    # One case for a trial of each alternative, on the diagonal, and a last one for no trial.
    k = len(c.mean)
    variance = c.variance[:, None].repeat(k + 1, axis=1)
    variance.reshape(k * (k + 1), -1)[:: k + 2] = c.next_variance
    losses = m_gap(c.mean[:, None], variance)
    return np.asarray((losses[-1] - losses[:-1]) / c.cost)


def _sd_reduction(c: Candidates) -> Floats:
    return np.asarray(c.sd - np.sqrt(c.next_variance))


def _entropy(c: Candidates) -> Floats:
    return np.asarray(entr(c.probability).sum(0))


def _leading_probabilities(c: Candidates) -> Floats:
    """Those of the best and the second best by mean."""
    return np.take_along_axis(c.probability, c.mean.argsort(0)[:2], 0)


def _best_versus_second(c: Candidates) -> Floats:
    best, second = _leading_probabilities(c)
    return np.asarray(second - best)


def _best_is_wrong(c: Candidates) -> Floats:
    return np.asarray(-_leading_probabilities(c)[0])


def _ucb(criterion: Criterion) -> Criterion:
    return lambda c: criterion(c) + c.gamma * c.sd


def _concurrent(criterion: Criterion) -> Criterion:
    return lambda c: criterion(c) + (c.gamma * c.sd).sum(0)


def _two_step(point: Floats, alternative: Floats) -> Floats:
    """Choose the point by one score, and then the alternative by another."""
    return np.where(alternative == alternative.max(0), point, -np.inf)


CRITERIA: dict[str, Criterion] = {
    "gap-sur": gap_sur,
    "gap-ucb": _ucb(lambda c: -c.gap),
    "gap-alc": lambda c: c.gamma * _sd_reduction(c) - c.gap,
    "entropy-ucb": _ucb(_entropy),
    "bvsb-ucb": _ucb(_best_versus_second),
    "best-ucb": _ucb(_best_is_wrong),
    "m-gap": lambda c: _two_step(c.m_gap, c.variance),
    "two-step": lambda c: _two_step(-c.gap.min(0), c.variance),
    "two-step-alc": lambda c: _two_step(-c.gap.min(0), c.variance - c.next_variance),
    "concurrent-m-gap": lambda c: c.m_gap,
    "concurrent-entropy": _concurrent(_entropy),
    "concurrent-bvsb": _concurrent(_best_versus_second),
    "concurrent-best": _concurrent(_best_is_wrong),
}
