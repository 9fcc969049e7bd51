"""Spot checks: trials that go where samples are fewest, whatever the model believes.

Where a model is wrong and sure, no rule that trusts it would ever send a sample.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist

from krigo.arrays import Floats
from krigo.models.data import Observation
from krigo.ranking.learner import Counts, Learner, Snapshot
from krigo.ranking.rules import Batch, Rule
from krigo.ranking.setup import RankingSetup, Stream
from krigo.ranking.stopping import is_near_tolerance, least_samples

_SHARE = 0.08  # of the cost after the initial design
_EVENT_SHARE = 0.3  # of an alternative's samples, while it has shown few events
_POINTS = 256
_OUTSIDER_SPARSITY = 2.0  # of checks on a third choice or worse, relative to the first two
_SETTLED = 3.0  # sds of a lead
_LITTLE_DOUBT = 0.2  # the share of the inputs without such a lead
_AMPLE_CHECKS = 40  # for each alternative
_OUTLIER = 4.0  # sds
_MOST_OUTLIERS = 3  # for each snapshot
_CONFIRMING_TRIALS = 40  # over which the least samples for a tolerance are spread


class SpotChecks(Rule):
    """Proposes a check when one is due; without `all_along`, only to confirm a tolerance."""

    def __init__(self, *, all_along: bool) -> None:
        self._all_along = all_along
        self._round: _Round | None = None

    def propose(self, learner: Learner, batch: Batch) -> Observation | None:
        setup, observations = learner.setup, learner.data.observations
        if learner.first is None or not (self._all_along or setup.tolerance):
            return None
        snapshot = learner.snapshot()
        if self._round is None or self._round.snapshot is not snapshot:
            self._round = _Round(setup, snapshot, observations[: snapshot.count])
        since = [*observations[snapshot.count :], *batch.pending]
        size = batch.progress.replicates
        check = self._round.for_tolerance(batch.counts, since, size)
        return check or (self._round.due(batch.counts, since, size) if self._all_along else None)


@dataclass(frozen=True, eq=False)
class _Round:
    """The checks that follow one snapshot. `size` is that of the rule's own next trial."""

    setup: RankingSetup
    snapshot: Snapshot
    past: Sequence[Observation]  # up to the snapshot

    def for_tolerance(
        self, counts: Counts, since: Sequence[Observation], size: int
    ) -> Observation | None:
        if not is_near_tolerance(self.setup, self.snapshot):
            return None
        least = least_samples(self.setup, self.snapshot)
        if self.setup.schedule.growth:
            size = max(size, max(least) // _CONFIRMING_TRIALS)
        return self._farthest(short, since, size) if (short := counts.short_of(least)) else None

    def due(self, counts: Counts, since: Sequence[Observation], size: int) -> Observation | None:
        if outlier := self._next_outlier(since):
            x, alternative = outlier
            size = max(size, 1 + bool(self.setup.schedule.growth))
            return Observation(x, (alternative,), size, origin="check")
        if wanted := self._with_few_events(counts):
            return self._farthest(wanted, since, size)
        if self._is_due_without_doubt(counts):
            return self._farthest(range(len(self.setup.costs)), since, size)
        if self._is_due_with_little_doubt(counts) or self._is_under_share(counts):
            return self._farthest(range(len(self.setup.costs)), since, self._smaller(size))
        return None

    def _next_outlier(self, since: Sequence[Observation]) -> tuple[Floats, int] | None:
        done = sum(trial.origin == "check" for trial in since)
        return self._outliers[done] if done < len(self._outliers) else None

    def _with_few_events(self, counts: Counts) -> list[int]:
        """Events may be far commoner away from where the rule has looked."""
        few = self.snapshot.with_few_events
        return [i for i in few if counts.checked[i] < _EVENT_SHARE * counts.samples[i]]

    def _is_due_without_doubt(self, counts: Counts) -> bool:
        return self._in_doubt == 0 and counts.total % 4 > 0

    def _is_due_with_little_doubt(self, counts: Counts) -> bool:
        """A feature not yet seen is then a greater risk than a boundary's place."""
        is_sparse = counts.checks < _AMPLE_CHECKS * len(self.setup.costs)
        return self._in_doubt < _LITTLE_DOUBT and is_sparse and not counts.total % 3

    def _is_under_share(self, counts: Counts) -> bool:
        costs, schedule = self.setup.costs, self.setup.schedule
        initial = schedule.initial_sites * schedule.initial_replicates
        chosen = np.subtract(counts.charged(self.setup.levels), counts.added)
        spent = np.dot(costs, chosen) - initial * sum(costs)
        return bool(np.dot(costs, counts.checked) < _SHARE * spent)

    def _smaller(self, size: int) -> int:
        """Than the rule's trials, so that a larger budget also checks more points."""
        schedule = self.setup.schedule
        return max(schedule.smallest, round(size**0.85 / 2)) if schedule.growth else size

    def _farthest(
        self, alternatives: Sequence[int], since: Sequence[Observation], size: int
    ) -> Observation:
        """A trial of one of these alternatives, far from its other trials."""
        distance = np.minimum(self._past_distance, self._distance(since))
        # In a finite space every distance may be 0, and chance then decides.
        ties = Stream.TIES.rng(self.setup.seed, self.snapshot.count + len(since))
        distance += 1e-9 * ties.random(distance.shape)
        score = (distance / self._spacing)[list(alternatives)]
        row, point = divmod(int(score.argmax()), _POINTS)
        return Observation(self._x[point], (alternatives[row],), size, origin="check")

    def _distance(self, trials: Sequence[Observation]) -> Floats:
        """From each point to each alternative's nearest trial. Unequal categories are far apart."""
        distance = np.full((len(self.setup.costs), _POINTS), np.inf)
        for alternative, row in enumerate(distance):
            if own := [t.x for t in trials if alternative in t.alternatives and not t.level]:
                row[:] = cdist(own, self._x).min(0)
        return distance

    @cached_property
    def _past_distance(self) -> Floats:
        return self._distance(self.past)

    @cached_property
    def _x(self) -> Floats:
        return self.setup.domain.candidates(
            _POINTS, Stream.CHECK.rng(self.setup.seed, self.snapshot.count)
        )

    @cached_property
    def _spacing(self) -> Floats:
        """Between an alternative's trials: wider if it is dear, or not among the first two."""
        place = self.snapshot.objective.means(self._x).argsort(0).argsort(0)
        volume = np.where(place < 2, 1, _OUTSIDER_SPARSITY) * np.array(self.setup.costs)[:, None]
        return np.asarray(volume ** (1 / self.setup.domain.dimension))

    @cached_property
    def _in_doubt(self) -> float:
        return float(self.snapshot.rough.weight @ (self.snapshot.rough.margin < _SETTLED))

    @cached_property
    def _outliers(self) -> list[tuple[Floats, int]]:
        """Where to follow up the sites that lie farthest from their neighbours' prediction."""
        found = []
        for alternative, each in enumerate(self.snapshot.objective.leave_one_out()):
            own, residual, variance, noise, unshared = each
            # The fit may have put such a site down to high local noise, so take typical noise.
            typical = np.maximum(np.minimum(noise, np.median(noise)), own.sample_variance())
            x, noise, typical = own.x, unshared * noise, unshared * typical
            doubt = (variance - noise / own.size).clip(0)
            square = residual**2 / (doubt + typical / own.size + 1e-300)
            if levels := self.setup.levels:
                square *= x[:, levels.column] == 0
            for site in np.flatnonzero(square > _OUTLIER**2).tolist():
                # A repeat tells a feature from noise, and a neighbour then shows its shape.
                beside = self._x[cdist(x[[site]], self._x).argmin()]
                point = x[site] if own.size[site] == 1 else beside
                found.append((square[site], point, alternative))
        found.sort(key=lambda outlier: -outlier[0])
        return [(x, alternative) for _, x, alternative in found[:_MOST_OUTLIERS]]
