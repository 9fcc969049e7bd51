"""What a ranking has learned so far, and whether that meets its tolerance."""

from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from krigo import gp
from krigo.arrays import Floats, Ints
from krigo.models.check import fit_and_check, noise_freedom
from krigo.models.data import Dataset, Observation
from krigo.models.minimum import contests, margin
from krigo.models.posterior import MultiPosterior
from krigo.models.tracking import Tracker
from krigo.ranking.limits import Assessment, Band, Limits
from krigo.ranking.loss import Stakes, density, expected_loss, integrate
from krigo.ranking.setup import RankingSetup, Stream
from krigo.search.domain import Domain
from krigo.search.quadrature import Quadrature, refined

_MOST_CONTESTS = 192
_ENOUGH_FREEDOM = 6.0
_ROUNDING = 1e-11  # relative to a difference, which may be far smaller than its two terms


class Counts:
    """Running totals over trials, for each alternative and in all."""

    def __init__(self, alternatives: int, finished: Iterable[Observation] = ()) -> None:
        self.trials, self.samples = [0] * alternatives, [0] * alternatives
        self.checked = [0] * alternatives  # the samples that spot checks took
        self.added = [0] * alternatives  # those from elsewhere
        self.failed = [0] * alternatives  # and those of trials that gave nothing
        self.total = self.checks = 0  # trials
        for trial in finished:
            self.add(trial, finished=True)

    def add(self, trial: Observation, *, finished: bool) -> None:
        is_check, has_failed = trial.origin == "check", finished and not trial.results
        is_whole = not any(np.isnan(mean).any() for mean, _ in trial.results[1:])
        self.total += 1
        self.checks += is_check
        for alternative in trial.alternatives:
            self.trials[alternative] += is_whole
            self.samples[alternative] += trial.size + trial.dropped
            self.checked[alternative] += trial.size * is_check
            self.added[alternative] += trial.size * (trial.origin == "added")
            self.failed[alternative] += trial.size * has_failed + trial.dropped

    def not_failed(self) -> list[int]:
        return [count - failed for count, failed in zip(self.samples, self.failed, strict=True)]

    def short_of(self, least: Sequence[int]) -> list[int]:
        """The alternatives with fewer samples than these."""
        return [i for i, count in enumerate(self.not_failed()) if count < least[i]]

    def copy(self) -> "Counts":
        other = Counts(0)
        vars(other).update({name: copy(value) for name, value in vars(self).items()})
        return other


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The posterior after a count of observations."""

    posterior: MultiPosterior  # of the objective
    domain: Domain
    seed: int
    count: int
    sites: Sequence[gp.Sites]  # of each alternative
    limits: Limits | None

    @property
    def outputs(self) -> list[MultiPosterior]:
        return [self.posterior, *(own for _, own in (self.limits.limits if self.limits else ()))]

    @property
    def most_contests(self) -> int:
        return min(_MOST_CONTESTS, 48 * self.domain.dimension * len(self.sites))

    @cached_property
    def quadrature(self) -> Quadrature:
        """A rough one, to steer by."""
        n = 3 * self.most_contests
        rng = Stream.QUADRATURE.rng(self.seed, self.count)
        if self.limits:
            return self.limits.quadrature(self.domain, n, n // 10, rng)
        return refined(self.domain, self.posterior.contrasts, margin, n, n // 10, rng)

    @cached_property
    def rough_loss(self) -> float:
        if self.limits:
            return float(self.quadrature.weight @ Assessment(*self.quadrature.mean.T).loss)
        return expected_loss(self.quadrature)

    def resolvable_loss(self) -> Floats:
        """At each point of the quadrature, in any unit."""
        _, _, mean, variance, clear = self.quadrature
        if self.limits:
            return density(clear)
        gap, sd, leads = contests(mean.T, variance.T)
        return np.asarray(np.where(leads, 0, sd * density(gap / sd)).sum(0))

    def leaders(self, x: Floats) -> Ints:
        return self.limits.leaders(x) if self.limits else self.posterior.means(x).argmin(0)

    def stakes(self, x: Floats) -> tuple[Ints, list[Stakes]]:
        """The leaders, and what is at stake in each output."""
        if self.limits:
            return self.limits.stakes(x)
        best, gap, variance = self.posterior.contest(x, np.ones((1, len(x)), bool))
        return best, [Stakes(gap, variance, 1.0 * (np.arange(len(gap))[:, None] != best))]

    @cached_property
    def with_few_events(self) -> list[int]:
        """The alternatives whose noise is known only from a few large samples."""
        replicated = (sites.take(sites.size > 1) for sites in self.sites)
        few = [gp.rests_on_outliers(s.x, _real_noise(s), s.size - 1) for s in replicated]
        return np.flatnonzero(few).tolist()


def _real_noise(sites: gp.Sites) -> Floats:
    """Where paired noise cancels, two trials at one site still differ by rounding."""
    variance = sites.sample_variance()
    return np.where(np.sqrt(variance) > _ROUNDING * np.abs(sites.mean).max(initial=0), variance, 0)


class Learner:
    """A ranking's data, with snapshots that depend only on those and the seed."""

    def __init__(self, setup: RankingSetup, *, alert: bool) -> None:
        self.setup, self._alert = setup, alert
        self.data = Dataset(setup.model.layout, setup.domain.dimension)
        self._limited = [Dataset(own.model.layout, setup.domain.dimension) for own in setup.limits]
        self.counts = Counts(len(setup.costs))
        self.first: int | None = None  # how many observations completed the initial design
        self._snapshots: dict[int, Snapshot] = {}

    @property
    def fewest_results(self) -> int:
        """The trials that measured an output of an alternative, where they are fewest."""
        return min(min(data.successes) for data in (self.data, *self._limited))

    def observe(self, observation: Observation) -> None:
        for data in (self.data, *self._limited):
            data.add(observation)
        self.counts.add(observation, finished=True)
        if self.first is None and self.fewest_results >= self.setup.schedule.initial_sites:
            self.first = len(self.data)

    def snapshot(self, count: int | None = None) -> Snapshot:
        """The one in use after so many observations, or now. It needs the initial design."""
        count = self.tracker.last_refresh(len(self.data) if count is None else count)
        if count not in self._snapshots:
            setup, posterior = self.setup, self.tracker.posterior(count)
            limited = [tracker.posterior(count) for tracker in self._trackers[1:]]
            limits = self.limits(count, posterior, limited)
            sites = self.data.sites(count)
            snapshot = Snapshot(posterior, setup.domain, setup.seed, count, sites, limits)
            # The last two are kept: a tolerance must be met at both.
            self._snapshots = dict([*list(self._snapshots.items())[-1:], (count, snapshot)])
        return self._snapshots[count]

    def limits(
        self, count: int, objective: MultiPosterior, limited: list[MultiPosterior]
    ) -> Limits | None:
        each = zip(self.setup.limits, self._limited, strict=True)
        bands = [Band(limit.name, *limit.sides(data.sites(count))) for limit, data in each]
        return Limits(objective, list(zip(bands, limited, strict=True))) if bands else None

    @property
    def tracker(self) -> Tracker:
        """That of the objective."""
        return self._trackers[0]

    @cached_property
    def _trackers(self) -> list[Tracker]:
        assert self.first is not None
        interval = 128 if self._alert else _trials_in_a_round(self.setup)
        models = [self.setup.model, *(limit.model for limit in self.setup.limits)]
        each = zip(models, [self.data, *self._limited], strict=True)
        return [Tracker(own, data, self.first, interval, alert=self._alert) for own, data in each]


def _trials_in_a_round(setup: RankingSetup) -> int:
    """About ten of each alternative, after which a set of candidates is stale."""
    return 8 << len(setup.costs).bit_length()


def is_near_tolerance(setup: RankingSetup, snapshot: Snapshot) -> bool:
    """Whether the rough loss says that the tolerance may be met."""
    return setup.tolerance is not None and snapshot.rough_loss < 1.2 * setup.tolerance


def least_samples(setup: RankingSetup, snapshot: Snapshot) -> list[int]:
    """Of each alternative, before the tolerance can be met. A few events may be a lucky few."""
    # With a fixed number of replicates, more would pass the limit on sites.
    few = snapshot.with_few_events if setup.schedule.growth else []
    return [least * (4 if i in few else 1) for i, least in enumerate(setup.least_samples)]


def is_tolerance_confirmed(learner: Learner, count: int) -> bool:
    """Whether it looked met at the refresh before, on enough samples, and fresh ones agree."""
    setup, observations = learner.setup, learner.data.observations
    assert setup.tolerance is not None
    before = learner.snapshot(count - 1)
    # The rule needs some trials to follow up what the last spot checks found.
    earlier = max(0, min(before.count, count - _trials_in_a_round(setup)))
    counts = Counts(len(setup.costs), observations[:earlier])
    if counts.short_of(least_samples(setup, before)):
        return False
    # The rough figures only screen; the one that the result will report decides.
    if not (is_near_tolerance(setup, before) and is_near_tolerance(setup, learner.snapshot(count))):
        return False
    posterior, _ = fit_and_check(setup.model, observations[:count])
    quadrature = integrate(setup.domain, posterior, setup.seed)
    # A variance that rests on a few large samples may be several times too low.
    doubt = max(1.0, _ENOUGH_FREEDOM / noise_freedom(posterior, setup.is_noise_learned)) ** 2
    loss = expected_loss(quadrature._replace(variance=doubt * quadrature.variance))
    # Stopping at the first low estimate favours those that are too low.
    return loss <= 0.85 * setup.tolerance
