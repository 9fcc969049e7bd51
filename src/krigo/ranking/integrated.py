"""The default rule, which scores a run by its effect on the whole map.

A run lowers the variance σ² of each gap Δ(u), as `models.lookahead` finds. The loss then falls to
first order by

    Σᵤ F(u) · φ(Δ(u)/σ(u))/2σ(u) · (the fall in the variance of Δ(u)).

One set of contests, drawn where the loss lies, serves both as the gaps u and as the candidates. A
contest is between the leader at a point and one rival, and a run is of either or of both.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.random import Generator

from krigo.arrays import Floats, Ints
from krigo.models.data import Observation
from krigo.models.lookahead import Lookahead
from krigo.models.minimum import TINY
from krigo.models.seeds import by_seed
from krigo.models.stakes import Stakes
from krigo.ranking.learner import Learner, Snapshot
from krigo.ranking.rules import NEAR, Batch, Progress, Rule
from krigo.ranking.setup import RankingSetup, Stream
from krigo.search.domain import resample

_MEMBERS = [0], [1], [0, 1]  # of a contest, in the order of `Lookahead.gains`


class Integrated(Rule):
    name = "integrated"
    checks_itself = True
    _round: "_Round | None" = None

    def __getstate__(self) -> dict[str, Any]:
        """The memo is large, and a result that is pickled has no use for it."""
        return {}

    def propose(self, learner: Learner, batch: Batch) -> Observation:
        snapshot, observations = learner.snapshot(), learner.data.observations
        # Sites where nothing worked would otherwise look ever more attractive.
        failures = [trial for trial in observations[: snapshot.count] if not trial.results]
        since = sorted([*observations[snapshot.count :], *batch.pending], key=lambda t: t.id)
        if self._round is None or not self._round.follow(snapshot, [*failures, *since]):
            self._round = _Round(learner.setup, snapshot, [*failures, *since])
        return self._round.best(batch.progress)

    def scores(
        self, setup: RankingSetup, snapshot: Snapshot, x: Floats, progress: Progress
    ) -> Floats:
        """Of each alternative at each point, alone or with the leader, whichever is higher."""
        k = len(setup.costs)
        scores = []
        for block in np.array_split(x, 1 + len(x) * k // 512):
            leaders = snapshot.loss.leaders(block)
            pairs = np.column_stack([np.arange(k).repeat(len(block)), np.tile(leaders, k)])
            each = _Round(setup, snapshot, [], (np.tile(block, (k, 1)), pairs)).scores(progress)
            scores.append(each[[0, 2], -len(pairs) :].max(0).reshape(k, -1))
        return np.concatenate(scores, axis=1)


class _Round:
    """The contests of one snapshot, as the trials since then have left them."""

    def __init__(
        self,
        setup: RankingSetup,
        snapshot: Snapshot,
        trials: list[Observation],
        further: tuple[Floats, Ints] | None = None,
    ) -> None:
        self._setup, self._snapshot = setup, snapshot
        self._x, self._pairs, self._stakes = _contests(snapshot)
        self._count, self._seen = len(self._x), list[int]()
        # Each contest is a candidate at every level.
        self._codes = [0]
        if levels := setup.levels:
            self._codes += levels.cheap
            self._x = np.vstack([levels.at(self._x, code) for code in self._codes])
            self._pairs = np.tile(self._pairs, (len(self._codes), 1))
        for x, pair, *_ in _runs(trials):
            if self._find(x, pair) is None:
                self._x = np.vstack([self._x, x])
                self._pairs = np.vstack([self._pairs, [pair[0], pair[-1]]])
        if further:
            self._x = np.vstack([self._x, further[0]])
            self._pairs = np.vstack([self._pairs, further[1]])
        self._outputs = [
            Lookahead(posterior, self._x, self._pairs, stakes.variance, is_contrast=not output)
            for output, (posterior, stakes) in enumerate(
                zip(snapshot.surfaces, self._stakes, strict=True)
            )
        ]
        self.follow(snapshot, trials)

    def follow(self, snapshot: Snapshot, trials: list[Observation]) -> bool:
        """Take in those of the trials that are new, unless that needs a fresh start."""
        ids = [trial.id for trial in trials]
        if snapshot is not self._snapshot or ids[: len(self._seen)] != self._seen:
            return False
        runs = [(self._find(x, pair), size) for x, pair, size in _runs(trials[len(self._seen) :])]
        for found, size in runs:
            if found is None:
                return False
            for output in self._outputs:
                output.run(*found, size)
        self._seen = ids
        return True

    def scores(self, progress: Progress, level: int = 0) -> Floats:
        """The fall in the loss for its cost, in the rows of `_MEMBERS`."""
        gain = np.zeros((3, len(self._x)))
        for output, stakes in zip(self._outputs, self._stakes, strict=True):
            gain += output.gains(stakes.slopes(output.variance), progress.sizes[level])
        first, second = np.array(self._setup.costs)[self._pairs.T]
        gain[2] *= self._setup.shares_seeds & (self._pairs[:, 0] != self._pairs[:, 1])
        return np.asarray(gain / [first, second, first + second])

    def best(self, progress: Progress) -> Observation:
        levels, n = self._setup.levels, self._count
        scores = np.full((len(_MEMBERS), n * len(self._codes)), -np.inf)
        for level in progress.sizes:
            block = slice(start := n * self._codes.index(level), start + n)
            charge = levels.charge(progress.sizes, level) if levels else 1.0
            scores[:, block] = self.scores(progress, level)[:, block] / charge
        kind, point = divmod(int(scores.argmax()), scores.shape[1])
        run = tuple(self._pairs[point, _MEMBERS[kind]].tolist())
        return Observation(self._x[point], run, progress.sizes[self._codes[point // n]])

    def _find(self, x: Floats, run: Sequence[int]) -> tuple[int, list[int]] | None:
        """A point whose pair has these alternatives, and their places in it."""
        for point in np.flatnonzero(np.abs(self._x - x).sum(1) < NEAR).tolist():
            if set(run) <= set(pair := self._pairs[point].tolist()):
                return point, [*map(pair.index, run)]
        return None


def _runs(trials: Sequence[Observation]) -> list[tuple[Floats, list[int], int]]:
    """Each point with up to two alternatives on one seed, and their size.

    Spot checks lie far from the contests, and wait for the next snapshot.
    """
    runs = []
    for group in by_seed([trial for trial in trials if trial.origin != "check"]):
        run, step = [a for trial in group for a in trial.alternatives], 1 + group[0].paired
        runs += [(group[0].x, run[i : i + step], group[0].size) for i in range(0, len(run), step)]
    return runs


def _contests(snapshot: Snapshot) -> tuple[Floats, Ints, list[Stakes]]:
    """Points, the rival and the leader at each, and what is at stake in each output."""
    n, rng = snapshot.most_contests, Stream.CANDIDATES.rng(snapshot.seed, snapshot.count)
    x, weight, *_ = snapshot.rough
    points, weight = where_loss_lies(snapshot.rough.resolvable, weight, n, rng)
    leaders, stakes = snapshot.loss.stakes(x := x[points])
    loss = np.sum([each.slopes(each.variance) * each.variance for each in stakes], axis=0)
    # Without limits, the leader has no stake of its own.
    is_open = (np.arange(len(loss))[:, None] != leaders) | (len(stakes) > 1)
    rivals, points = np.nonzero(is_open)
    chosen, weight = where_loss_lies(loss[is_open], weight[points], n, rng)
    rivals, points = rivals[chosen], points[chosen]
    pairs = np.column_stack([rivals, leaders[points]])
    return x[points], pairs, [each.take(rivals, points, weight) for each in stakes]


def where_loss_lies(loss: Floats, weight: Floats, n: int, rng: Generator) -> tuple[Ints, Floats]:
    """Up to n of some weighted points and their new weights, by importance sampling on the loss."""
    if len(loss) <= n:
        return np.arange(len(loss)), weight
    chance = weight * (loss + TINY) / (loss.max() + TINY) + TINY
    chance *= n / chance.sum()
    chosen = np.unique(resample(chance, n, rng))
    return chosen, weight[chosen] / np.minimum(chance[chosen], 1)
