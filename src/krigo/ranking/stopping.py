"""When a ranking has met its tolerance."""

import math

import numpy as np

from krigo.models.surface import noise_freedom
from krigo.models.tolerance import Tolerance
from krigo.ranking.learner import Counts, Learner, Snapshot
from krigo.ranking.loss import Assessment
from krigo.ranking.setup import RankingSetup

_ENOUGH_FREEDOM = 6.0


class RankingTolerance(Tolerance[Learner]):
    rough_share, final_share = 1.2, 0.85

    def last_refit(self, learner: Learner, observed: int) -> int:
        return learner.tracker.last_refresh(observed)

    def has_evidence(self, learner: Learner, count: int) -> bool:
        if count < 2 * (learner.first or math.inf):
            return False
        setup, before = learner.setup, learner.snapshot(count - 1)
        # The rule needs some trials to follow up what the last spot checks found.
        earlier = max(0, min(before.count, count - setup.trials_in_a_round))
        counts = Counts(len(setup.costs), learner.data.observations[:earlier])
        # The last round may be the one that has shown the first events.
        each = before, learner.snapshot(count)
        return not any(counts.short_of(least_samples(setup, snapshot)) for snapshot in each)

    def rough_loss(self, learner: Learner, count: int) -> float:
        return _loss(snapshot := learner.snapshot(count), snapshot.rough)

    def final_loss(self, learner: Learner, count: int) -> float:
        surfaces, is_learned = [], learner.setup.is_noise_learned
        for surface in learner.answer(count)[0].surfaces:
            # A variance that rests on a few large samples may be several times too low.
            doubt = max(1.0, _ENOUGH_FREEDOM / noise_freedom(surface, is_learned)) ** 2
            surfaces.append(surface.widened(np.full(len(is_learned), doubt), doubt))
        return _loss(snapshot := learner.snapshot_of(surfaces, count), snapshot.fine)


def is_near_tolerance(setup: RankingSetup, snapshot: Snapshot) -> bool:
    """Whether the rough loss says that the tolerance may be met."""
    if setup.tolerance is None:
        return False
    return RankingTolerance(setup.tolerance).is_near(_loss(snapshot, snapshot.rough))


def least_samples(setup: RankingSetup, snapshot: Snapshot) -> list[int]:
    """Of each alternative, before the tolerance can be met. A few events may be a lucky few."""
    # With a fixed number of replicates, more would pass the limit on sites.
    few = snapshot.with_few_events if setup.schedule.growth else []
    return [least * (4 if i in few else 1) for i, least in enumerate(setup.least_samples)]


def _loss(snapshot: Snapshot, assessment: Assessment) -> float:
    """An input that lacks a choice, and may have one, counts for the values' whole spread."""
    missed = float(assessment.weight @ assessment.missed)
    return assessment.expected_loss + (missed and missed * max(s.spread() for s in snapshot.sites))
