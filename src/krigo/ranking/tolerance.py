"""When a ranking's expected loss is low enough to stop."""

from krigo.models.check import fit_and_check
from krigo.ranking.learner import Counts, Learner, Snapshot
from krigo.ranking.loss import expected_loss, integrate
from krigo.ranking.setup import RankingSetup


def is_near(setup: RankingSetup, snapshot: Snapshot) -> bool:
    """Whether the rough loss says that the tolerance may be met."""
    return setup.tolerance is not None and snapshot.rough_loss < 1.2 * setup.tolerance


def least_samples(setup: RankingSetup, snapshot: Snapshot) -> list[int]:
    """Of each alternative, before the tolerance can be met. A few events may be a lucky few."""
    # With a fixed number of replicates, more would pass the limit on sites.
    few = snapshot.with_few_events if setup.schedule.growth else []
    return [least * (4 if i in few else 1) for i, least in enumerate(setup.least_samples)]


def is_confirmed(learner: Learner, count: int) -> bool:
    """Whether it looked met at the refresh before, on enough samples, and fresh ones agree."""
    setup, observations = learner.setup, learner.data.observations
    assert setup.tolerance is not None
    before = learner.snapshot(count - 1)
    counts = Counts(len(setup.costs), observations[: before.count])
    if counts.short_of(least_samples(setup, before)):
        return False
    # The rough figures only screen; the one that the result will report decides.
    if not (is_near(setup, before) and is_near(setup, learner.snapshot(count))):
        return False
    posterior, _ = fit_and_check(setup.structure, observations[:count])
    # Stopping at the first low estimate favours those that are too low.
    return expected_loss(integrate(setup.domain, posterior, setup.seed)) <= 0.85 * setup.tolerance
