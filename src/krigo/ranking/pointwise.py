"""Hu and Ludkovski's rules, which score each candidate by the posterior at that point alone.

A criterion returns a score for each alternative and point, or one for each point if every
alternative is to be sampled there. The highest score is sampled next.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import entr

from krigo.arrays import Floats
from krigo.models.minimum import TINY, gaps, probabilities
from krigo.ranking import loss
from krigo.ranking.learner import Snapshot
from krigo.ranking.rules import CandidateSet, Progress, ScoringRule
from krigo.ranking.setup import Stream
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
        return loss.m_gap(self.mean, self.variance)

    @cached_property
    def probability(self) -> Floats:
        """Each alternative's probability of being the best."""
        return probabilities(self.mean, self.variance)


Criterion = Callable[[Candidates], Floats]


class Pointwise(ScoringRule):
    def __init__(self, name: str, criterion: Criterion, costs: Floats, gamma: Floats) -> None:
        super().__init__()
        self.name, self._criterion = name, criterion
        self._costs, self._gamma = costs[:, None], gamma[:, None]

    def candidates(self, snapshot: Snapshot) -> CandidateSet:
        rng = Stream.CANDIDATES.rng(snapshot.seed, snapshot.count)
        cubes = [snapshot.domain.candidates(_CANDIDATES, rng) for _ in range(_HYPERCUBES)]
        return CandidateSet.of(snapshot.posterior, np.concatenate(cubes))

    def offered(self, candidates: CandidateSet, progress: Progress) -> slice:
        start = progress.trials % _HYPERCUBES * _CANDIDATES
        return slice(start, start + _CANDIDATES)

    def score(self, candidates: CandidateSet, points: slice, progress: Progress) -> Floats:
        mean, variance = (array[:, points] for array in candidates.current.predict())
        noise = candidates.current.sample_noise()[:, points] / progress.replicates
        gamma = self._gamma * math.sqrt(math.log(progress.trials))
        x = candidates.x[points]
        return self._criterion(Candidates(x, mean, variance, noise, self._costs, gamma))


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
    m_gap = loss.m_gap(c.mean[:, None], variance)
    return np.asarray((m_gap[-1] - m_gap[:-1]) / c.cost)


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
