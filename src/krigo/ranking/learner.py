"""What a ranking has learned so far."""

from collections import Counter
from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from zlib import crc32

import numpy as np

from krigo import gp
from krigo.arrays import Floats
from krigo.models.answer import fit_and_check
from krigo.models.check import ModelCheck
from krigo.models.data import Dataset, Observation, band_of
from krigo.models.levels import Levels
from krigo.models.surface import Surface
from krigo.models.tracking import Tracker
from krigo.ranking.limits import Limit, under
from krigo.ranking.loss import Assessment, Loss, Regret
from krigo.ranking.setup import RankingSetup, Stream
from krigo.search.domain import Domain

_MOST_CONTESTS = 192
_AMPLE_ADDED = 1500  # trials from elsewhere, of which at most thrice as many steer the runs
_ROUNDING = 1e-11  # relative to a difference, which may be far smaller than its two terms


class Counts:
    """Running totals over the trials at the last level, for each alternative and in all."""

    def __init__(self, alternatives: int, finished: Iterable[Observation] = ()) -> None:
        self.trials, self.samples = [0] * alternatives, [0] * alternatives
        self.checked = [0] * alternatives  # the samples that spot checks took
        self.added = [0] * alternatives  # those from elsewhere
        self.failed = [0] * alternatives  # and those of trials that gave nothing
        self.total = self.checks = 0  # trials, at any level
        self.cheaper: dict[int, Counts] = {}  # by level
        for trial in finished:
            self.add(trial, finished=True)

    def add(self, trial: Observation, *, finished: bool) -> None:
        is_check, has_failed = trial.origin == "check", finished and not trial.results
        is_whole = not any(np.isnan(mean).any() for mean, _ in trial.results[1:])
        self.total += 1
        self.checks += is_check
        if trial.level:
            self.at(trial.level).add(trial._replace(level=0), finished=finished)
            return
        for alternative in trial.alternatives:
            self.trials[alternative] += is_whole
            self.samples[alternative] += trial.size + trial.dropped
            self.checked[alternative] += trial.size * is_check
            self.added[alternative] += trial.size * (trial.origin == "added")
            self.failed[alternative] += trial.size * has_failed + trial.dropped

    def at(self, level: int) -> "Counts":
        return self.cheaper.setdefault(level, Counts(len(self.samples))) if level else self

    def charged(self, levels: Levels | None) -> list[float]:
        """The samples at the last level that would cost as much as all."""
        if levels is None:
            return [*self.samples]
        each = [self.at(level).samples for level in range(len(levels.shares))]
        return list((levels.shares @ each).tolist())

    def not_failed(self) -> list[int]:
        return [count - failed for count, failed in zip(self.samples, self.failed, strict=True)]

    def short_of(self, least: Sequence[int]) -> list[int]:
        """The alternatives with fewer samples than these."""
        return [i for i, count in enumerate(self.not_failed()) if count < least[i]]

    def copy(self) -> "Counts":
        other = Counts(0)
        vars(other).update({name: copy(value) for name, value in vars(self).items()})
        other.cheaper = {level: each.copy() for level, each in self.cheaper.items()}
        return other


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The surfaces after a count of observations."""

    surfaces: Sequence[Surface]  # of each output
    loss: Loss
    domain: Domain
    seed: int
    count: int
    sites: Sequence[gp.Sites]  # of each alternative's objective

    @property
    def objective(self) -> Surface:
        return self.surfaces[0]

    @property
    def most_contests(self) -> int:
        return min(_MOST_CONTESTS, 48 * self.domain.dimension * len(self.sites))

    @cached_property
    def rough(self) -> Assessment:
        """To steer by."""
        n, rng = 3 * self.most_contests, Stream.QUADRATURE.rng(self.seed, self.count)
        return self.loss.assess(self.domain, n, n // 10, rng)

    @cached_property
    def fine(self) -> Assessment:
        """Good to a few per cent."""
        # On a line the first points are evenly spaced, and a few do better than many at random.
        in_doubt = 40 if self.domain.dimension == 1 else 600
        return self.loss.assess(self.domain, 4096, in_doubt, Stream.QUADRATURE.rng(self.seed))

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
        self._datasets = [Dataset(model.layout, setup.domain.dimension) for model in setup.models]
        self.data = self._datasets[0]
        self.counts = Counts(len(setup.costs))
        self.first: int | None = None  # how many observations completed the initial design
        self._snapshots: dict[int, Snapshot] = {}
        self.observations: list[Observation] = []  # with those of a long log that `data` leaves out
        self._places: list[int] = []  # there, of those in `data`
        self._added = Counter[tuple[int, int]]()  # trials from elsewhere, by alternative and level

    @property
    def fewest_results(self) -> int:
        """The trials that measured an output of an alternative, where they are fewest."""
        return min(min(data.successes) for data in self._datasets)

    def observe(self, observation: Observation) -> None:
        self.observations.append(observation)
        self.counts.add(observation, finished=True)
        if not self._steers(observation):
            return
        self._places.append(len(self.observations) - 1)
        for data in self._datasets:
            data.add(observation)
        if self.first is None and self.fewest_results >= self.setup.schedule.initial_sites:
            self.first = len(self.data)

    def _steers(self, observation: Observation) -> bool:
        """A long log is thinned ever more, by its points, so that rows at one stay together."""
        if observation.origin != "added" or not self.setup.log_models[0]:
            return True
        self._added[kind := (first := observation.alternatives[0], observation.level)] += 1
        chance = (_AMPLE_ADDED / len(self.setup.costs) / self._added[kind]) ** 1.5
        enough = self.setup.schedule.initial_sites
        is_needed = not observation.level and any(  # as is an output that was seldom measured
            data.successes[first] < enough and not np.isnan(mean).any()
            for data, (mean, _) in zip(self._datasets, observation.results, strict=False)
        )
        return is_needed or crc32(observation.x.tobytes()) < chance * 2**32

    def snapshot(self, count: int | None = None) -> Snapshot:
        """The one in use after so many observations, or now. It needs the initial design."""
        count = self.tracker.last_refresh(len(self.data) if count is None else count)
        if count not in self._snapshots:
            snapshot = self.snapshot_of([each.posterior(count) for each in self._trackers], count)
            # The last two are kept: a tolerance must be met at both.
            self._snapshots = dict([*list(self._snapshots.items())[-1:], (count, snapshot)])
        return self._snapshots[count]

    def answer(self, count: int) -> tuple[Snapshot, ModelCheck]:
        """From a fresh fit to the first so many observations."""
        setup, end = self.setup, self._places[count] if count < len(self.data) else None
        observations, of_logs = self.observations[:end], setup.log_models
        if setup.levels:  # in a log's model, the cheap rows would drown the few that count
            kept, of_logs = set(self._places), (None,) * len(of_logs)
            observations = [o for i, o in enumerate(observations) if i in kept or not o.level]
        surfaces, check = fit_and_check(setup.models, of_logs, observations)
        return self.snapshot_of(surfaces, count), check

    def snapshot_of(self, surfaces: Sequence[Surface], count: int) -> Snapshot:
        setup, sites = self.setup, [data.sites(count) for data in self._datasets]
        means = ([each.mean for each in of_output] for of_output in sites[1:])
        each = enumerate(setup.limits.values(), 1)
        bands = (band_of(surfaces[i].observations, i, band) for i, band in each)
        limits = [*map(Limit.of, surfaces[1:], bands, means)]
        loss = under(limits, Regret(surfaces[0]))
        return Snapshot(surfaces, loss, setup.domain, setup.seed, count, sites[0])

    @property
    def tracker(self) -> Tracker:
        """That of the objective."""
        return self._trackers[0]

    @cached_property
    def _trackers(self) -> list[Tracker]:
        assert self.first is not None
        interval = 128 if self._alert else self.setup.trials_in_a_round
        each = zip(self.setup.models, self._datasets, strict=True)
        return [
            Tracker(model, data, self.first, interval, alert=self._alert) for model, data in each
        ]
