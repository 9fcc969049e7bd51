"""From trials to arrays: the data that every model is fitted to."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from krigo import gp
from krigo.arrays import Bools, Floats
from krigo.space import PointIndex, Space
from krigo.trials import Outcome, Trial, TrialSpec
from krigo.trials.measures import between_steps
from krigo.trials.trial import GAPS, PENDING


class Observation(NamedTuple):
    """A trial on arrays. One that is proposed, pending or failed has no results."""

    x: Floats
    alternatives: tuple[int, ...]
    size: int
    origin: str = "model"  # as that of a trial
    # For each output, its means and co-moments over the alternatives.
    results: Sequence[tuple[Floats, Floats]] = ()
    id: int = -1
    seconds: float = math.nan
    seed: int = -1
    paired: bool = False  # whether it may share its random numbers
    batches: Sequence[Floats | None] = ()  # for each output, as in `Moments`
    dropped: int = 0  # samples that were paid for, beside `size`
    is_unseeded: bool = False  # from elsewhere, with no word on what it shares its noise with
    level: int = 0  # its code, which is in x too
    at_gaps: tuple[int, ...] = ()  # the outputs whose samples leap near their quantile
    counts: tuple[int, ...] = ()  # those whose quantile is of whole numbers

    @classmethod
    def of(
        cls, trial: Trial, space: Space, spec: TrialSpec, outcome: Outcome = PENDING
    ) -> "Observation":
        moments, names, k = outcome.moments, spec.alternatives, len(trial.alternatives)
        gaps = outcome.notes.get(GAPS, ())

        def measured(output: str) -> tuple[Floats, Floats]:
            # A note does not say which of several alternatives it is about.
            is_known = k == 1 or (moments is not None and output in moments.outputs)
            return outcome.measured(output) if is_known else (np.full(k, np.nan), np.zeros((k, k)))

        return cls(
            x := space.encode_point(trial.params),
            tuple(map(names.index, trial.alternatives)),
            moments.count if moments else trial.replicates,
            trial.origin,
            [*map(measured, spec.modelled)] if moments else (),
            trial.id,
            math.nan if outcome.seconds is None else outcome.seconds,
            trial.seed,
            trial.paired,
            [moments.batches_of(output) for output in spec.modelled] if moments else (),
            outcome.dropped if moments else 0,
            spec.shares_seeds and trial.origin == "added" and not trial.paired,
            0 if space.fidelity is None else int(x[space.fidelity]),
            tuple(i for i, name in enumerate(spec.outputs) if name in gaps),
            tuple(
                i
                for i, name in enumerate(spec.outputs)
                if moments and spec.is_quantile_of_count(name, moments)
            ),
        )


def band_of(
    observations: Sequence[Observation], output: int, band: tuple[float, float]
) -> tuple[float, float]:
    """The limits on an output as it is modelled. Samples that never vary do not show a count."""

    def measured() -> Iterator[Observation]:
        return (o for o in observations if o.results and not np.isnan(o.results[output][0]).any())

    is_whole = all(output in each.counts for each in measured())
    is_count = is_whole and any(each.results[output][1].any() for each in measured())
    return between_steps(*band) if is_count else band


class Series(NamedTuple):
    """What one surface describes: an alternative's output."""

    output: int = 0
    alternative: int = 0

    def summary(self, observation: Observation) -> tuple[float, float]:
        """The mean and scatter of its samples in a trial; NaN if that has no results."""
        if not observation.results:
            return math.nan, math.nan
        mean, comoment = observation.results[self.output]
        i = observation.alternatives.index(self.alternative)
        return mean.item(i), comoment.item(i, i)


class Layout:
    """The series of all surfaces, in order."""

    def __init__(self, series: Iterable[Series]) -> None:
        self.series = list(series)
        self._informed: dict[tuple[int, ...], list[int]] = {}

    def split(self, observation: Observation) -> list[tuple[int, float, float]]:
        """The surfaces that an observation informs, each with its summary."""
        run = observation.alternatives
        if run not in self._informed:
            self._informed[run] = [i for i, s in enumerate(self.series) if s.alternative in run]
        return [(i, *self.series[i].summary(observation)) for i in self._informed[run]]


class Rows(NamedTuple):
    """One surface's trials in the order observed, failed ones too."""

    position: Floats  # how many observations came before
    id: Floats
    seconds: Floats
    size: Floats
    mean: Floats
    scatter: Floats
    x: Floats

    def take(self, rows: Bools) -> Self:
        return type(self)(*(column[rows] for column in self))

    def succeeded(self) -> Self:
        return self.take(~np.isnan(self.mean))

    def sites(self) -> gp.Sites:
        """With a row for each trial, even if some share a point."""
        return gp.Sites(self.x, self.size, self.mean, self.scatter)


class Dataset:
    """The observations of any outputs and alternatives. It only grows, so any start can be read."""

    def __init__(
        self, layout: Layout, dimension: int, observations: Iterable[Observation] = ()
    ) -> None:
        self.layout = layout
        self.observations: list[Observation] = []
        self.successes = [0] * len(layout.series)  # the last level's trials with results
        self._tables = [np.empty((16, 6 + dimension)) for _ in layout.series]
        self._lengths = [0] * len(layout.series)
        self._last_sites: tuple[int, list[gp.Sites]] = (-1, [])
        for observation in observations:
            self.add(observation)

    def __len__(self) -> int:
        return len(self.observations)

    def add(self, observation: Observation) -> None:
        start = len(self), observation.id, observation.seconds, observation.size
        x = observation.x.tolist()
        for surface, mean, scatter in self.layout.split(observation):
            table, length = self._tables[surface], self._lengths[surface]
            if length == len(table):
                table = self._tables[surface] = np.concatenate([table, table])
            table[length] = *start, mean, scatter, *x
            self._lengths[surface] += 1
            self.successes[surface] += not (math.isnan(mean) or observation.level)
        self.observations.append(observation)

    def rows(self, surface: int, start: int, stop: int) -> Rows:
        """A surface's trials between two counts of observations."""
        table = self._tables[surface][: self._lengths[surface]]
        table = table[slice(*np.searchsorted(table[:, 0], [start, stop]))]
        return Rows._make([*table.T[:6], table[:, 6:]])

    def sites(self, count: int) -> list[gp.Sites]:
        """Each surface's distinct sites after the first `count` observations."""
        if self._last_sites[0] != count:
            rows = (self.rows(surface, 0, count) for surface in range(len(self._tables)))
            self._last_sites = count, [each.succeeded().sites().merged() for each in rows]
        return self._last_sites[1]


def check_magnitude(size: float) -> None:
    if size and not 1e-120 < size < 1e120:
        raise ValueError(
            f"the results are about {size:.0e}, too extreme for their variance to be a float: "
            f"give them in other units"
        )


def values_at(sites: gp.Sites, x: Floats) -> Floats:
    """The sites' means at some points, and NaN where there is no site."""
    return np.append(sites.mean, np.nan)[PointIndex(sites.x).find(x)]
