"""The default rule, which scores a candidate x by its effect on the whole map.

A trial at x lowers the variance of a gap Δ(u) by c(u, x)²/(v(x) + τ²), where c is their covariance.
If the study will resolve a variance σ² of that gap in all, its final loss falls to first order by

    Σᵤ F(u) · φ(Δ(u)/σ(u))/2σ(u) · c(u, x)² / (v(x) + τ²).

One set of points, drawn where the loss lies, serves both as the candidates x and as the points u.
"""

import numpy as np
from numpy.random import Generator

from krigo.arrays import Floats
from krigo.models.data import Observation
from krigo.models.minimum import TINY
from krigo.ranking.learner import Snapshot
from krigo.ranking.loss import loss_slope
from krigo.ranking.rules import CandidateSet, Progress, ScoringRule
from krigo.ranking.setup import Stream
from krigo.search.domain import resample


class Integrated(ScoringRule):
    name = "integrated"
    checks_itself = True

    def __init__(self, costs: Floats) -> None:
        super().__init__()
        self._costs = costs

    def candidates(self, snapshot: Snapshot) -> CandidateSet:
        n, rng = snapshot.most_candidates, Stream.CANDIDATES.rng(snapshot.seed, snapshot.count)
        return CandidateSet.of(snapshot.posterior, *_where_loss_lies(snapshot, n, rng))

    def score(self, candidates: CandidateSet, points: slice, progress: Progress) -> Floats:
        """The fall in the loss, for its cost."""
        gain = self._gain(candidates, progress)[:, points]
        if progress.may_unpair:
            return np.maximum(self._together(gain), self._alone(gain))
        is_paired = candidates.posterior.structure.is_paired
        return self._together(gain) if is_paired else self._alone(gain)

    def best(self, candidates: CandidateSet, progress: Progress) -> Observation:
        if not progress.may_unpair:
            return super().best(candidates, progress)
        gain, k = self._gain(candidates, progress)[:, : candidates.count], len(self._costs)
        score = np.vstack([self._together(gain), self._alone(gain)])
        row, point = divmod(int(score.argmax()), score.shape[1])
        if row == 0:
            return Observation(candidates.x[point], tuple(range(k)), progress.replicates)
        # As many samples as a trial of all would take, so that sites grow no faster.
        return Observation(candidates.x[point], (row - 1,), k * progress.replicates)

    def _gain(self, candidates: CandidateSet, progress: Progress) -> Floats:
        assert candidates.weight is not None
        share = resolvable_share(progress.spent)
        return candidates.current.gain(
            lambda gap, variance: loss_slope(gap, share * variance),
            candidates.weight,
            progress.replicates,
        )

    def _together(self, gain: Floats) -> Floats:
        return np.asarray(gain.sum(0) / self._costs.sum())

    def _alone(self, gain: Floats) -> Floats:
        """The last rows are those that need no rival's samples."""
        return gain[-len(self._costs) :] / self._costs[:, None]


def resolvable_share(spent: float) -> float:
    """The share of a variance that is yet to be resolved, once this share of the budget is spent.

    What cannot be resolved in time is not worth sampling, so the rule turns from exploring to
    the closest contests as the end nears.
    """
    return max(1 - spent * spent, 0.1)


def _where_loss_lies(snapshot: Snapshot, n: int, rng: Generator) -> tuple[Floats, Floats]:
    """Up to n of the quadrature's points and their weights, by importance sampling on the loss."""
    x, weight, *_ = snapshot.quadrature
    if len(x) <= n:
        return x, weight
    loss = snapshot.resolvable_loss() + TINY
    # A power below 1 widens the band, which leaves room for boundaries to shift.
    chance = (weight * loss / loss.max() + TINY) ** 0.7
    chance *= n / chance.sum()
    chosen = np.unique(resample(chance, n, rng))
    return x[chosen], weight[chosen] / np.minimum(chance[chosen], 1)
