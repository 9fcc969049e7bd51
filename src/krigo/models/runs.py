"""The runs of a single function with several outputs, and which of them gave a real value."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from krigo import gp
from krigo.arrays import Bools, Floats
from krigo.models.data import Dataset, Observation, Rows, band_of, check_magnitude
from krigo.models.feasibility import Output
from krigo.space import PointIndex

# Beyond this the squares in a likelihood overflow.
_LARGEST = 1e100
# A value this many typical ranges above the usual ones is a penalty that stands for a failure.
_PENALTY = 1e4
_SENTINEL = 10.0  # the same for a value that recurs exactly, in sizes of the largest other


@dataclass(frozen=True, eq=False)
class TrialArrays:
    """A row for each run, failed ones too. The objectives come first, with lower better."""

    id: Floats
    size: Floats
    seconds: Floats  # NaN if not known
    group: Floats  # equal for runs on the same random numbers
    origin: NDArray[np.str_]  # as that of a trial
    x: Floats
    mean: Floats  # (runs, outputs), NaN for a failed run, and for an output not measured
    scatter: Floats
    unit: Floats  # for each output, the user's value of a 1 here
    objectives: int
    at_last_level: Bools  # of fidelity
    observations: Sequence[Observation]
    has_penalties: bool = True  # whether a far value may stand for a failure
    _sites: dict[int, gp.Sites] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, data: Dataset, count: int, signs: Sequence[float], *, rescale: bool) -> Self:
        """The first so many runs, in a dataset with a series for each output."""
        outputs = [data.rows(i, 0, count) for i in range(len(data.layout.series))]
        mean = np.column_stack([rows.mean for rows in outputs])
        scatter = np.column_stack([rows.scatter for rows in outputs]).clip(None, _LARGEST)
        rows, unit = (
            outputs[0],
            np.array(list(map(_unit, outputs))) if rescale else np.ones(len(outputs)),
        )
        unit[: len(signs)] *= signs
        with np.errstate(over="ignore"):
            mean = (mean / unit).clip(-_LARGEST, _LARGEST)
        observations = data.observations[:count]
        group = np.array([group_of(each.seed, each.size) for each in observations])
        origin = np.array([each.origin for each in observations], str)
        is_last = np.array([not each.level for each in observations], bool)
        scatter = scatter / unit / unit
        columns = rows.id, rows.size, rows.seconds, group, origin, rows.x, mean, scatter
        return cls(*columns, unit, len(signs), is_last, observations)

    def __len__(self) -> int:
        return len(self.id)

    @cached_property
    def added(self) -> Bools:
        """The results from elsewhere."""
        return np.asarray(self.origin == "added")

    @cached_property
    def ok(self) -> Bools:
        return np.asarray(~np.isnan(self.mean[:, 0]))

    @cached_property
    def usable(self) -> Bools:
        """The runs that gave a real value, and not a failure or a penalty in its place."""
        usable = self._is_real(0)
        for other in range(1, self.objectives):
            usable &= self._is_real(other) | np.isnan(self.mean[:, other])
        return usable

    def _is_real(self, objective: int) -> Bools:
        values = self.mean[:, objective]
        sound = values < _LARGEST
        if not self.has_penalties:
            return sound
        sound &= ~self._is_sentinel(objective, sound)
        early = self._early(objective, sound)
        if len(early) < 3:
            return sound
        # Penalties stand far above the usual values, and across a gap from all the others.
        height = np.unique(values[sound]) - values[sound].min()
        usual = np.median(early) - early[0]
        gaps = (height[1:] > _PENALTY * usual) & (height[1:] > 0.1 * _PENALTY * height[:-1])
        gaps[:2] = False
        if not gaps.any():
            return sound
        below = values - values[sound].min() <= height[gaps.argmax()]
        # A cluster of nearby runs has a narrow range of values too, and says nothing of the rest.
        return np.asarray(below if self.x[below].std(0).max() > 0.1 else sound)

    def _is_sentinel(self, objective: int, sound: Bools) -> Bools:
        """The runs with a worst value, such as 999, that recurs exactly and far from all others."""
        values = self.mean[:, objective]
        worst = values[sound].max(initial=0)
        tied, others = values == worst, sound & (values < worst)
        if tied.sum() < 2 or len(early := self._early(objective, others)) < 3:
            return np.zeros_like(sound)
        # An output that grows by factors has wide gaps among its real values too.
        largest = np.abs(values[others]).max()
        is_far = worst / largest > _SENTINEL * largest / np.median(np.abs(early))
        # Runs with one value of some variable tie if the output depends on that alone.
        is_alike = self.x == self.x[tied][0]
        is_explained = (is_alike[tied].all(0) & ~is_alike[others].any(0)).any()
        if not is_far or is_explained:
            return np.zeros_like(sound)
        # Where a point has also given a usual value, this one is a rare event, and counts.
        return np.asarray(tied & ~PointIndex(self.x[others])(self.x[tied]).any())

    @cached_property
    def complete(self) -> Bools:
        """The usable runs in which every output was measured."""
        return np.asarray(self.usable & ~np.isnan(self.mean).any(1))

    def as_modelled(self, output: Output, place: int) -> Output:
        """With its limits as they apply to these runs, and in their units."""
        low, high = band_of(self.observations, place, (output.low, output.high))
        return output._replace(low=low, high=high).in_units_of(self.unit.item(place))

    def measured(self, output: int) -> Bools:
        return np.asarray(self.usable & ~np.isnan(self.mean[:, output]))

    def typical(self, output: int) -> Floats:
        """An output's distinct values, in order, from before the search narrowed."""
        last = self.measured(output) & self.at_last_level
        return self._early(output, last if last.sum() >= 3 else self.measured(output))

    def sites(self, output: int) -> gp.Sites:
        if output not in self._sites:
            merged = self._unmerged(output).take(self.measured(output)).merged()
            self._sites[output] = _less_rounding(merged)
        return self._sites[output]

    def shows_noise(self, outputs: Sequence[Output]) -> bool:
        """Whether some output was declared noisy, or has differed on a repeat."""
        return any(
            output.deterministic is False or (output.deterministic is None and self._varies[i])
            for i, output in enumerate(outputs)
        )

    @cached_property
    def _varies(self) -> list[bool]:
        outputs = range(self.mean.shape[1])
        return [bool(self.measured(i).any() and self.sites(i).scatter.any()) for i in outputs]

    def grouped_sites(self, output: int) -> tuple[gp.Sites, Floats]:
        """A site for each point and group, and its group."""
        rows = np.flatnonzero(self.measured(output))
        keys = np.column_stack([self.x, self.group])[rows]
        # A second run on the same random numbers says nothing new.
        rows = rows[np.unique(keys, axis=0, return_index=True)[1]]
        return _less_rounding(self._unmerged(output).take(rows)), self.group[rows]

    def _unmerged(self, output: int) -> gp.Sites:
        return gp.Sites(self.x, self.size, self.mean[:, output], self.scatter[:, output])

    def _early(self, output: int, rows: Bools) -> Floats:
        return np.unique(self.mean[rows, output][: 10 + 2 * self.x.shape[1]])


def _less_rounding(sites: gp.Sites) -> gp.Sites:
    """Repeats that differ in their last bits, as sums in another order do, show no noise."""
    size = np.abs(sites.mean)
    is_noise = np.sqrt(sites.sample_variance()) > 1e-14 * (size + np.median(size))
    return sites._replace(scatter=sites.scatter * is_noise)


def group_of(seed: int, replicates: int) -> float:
    """Another number of replicates may use the same seed's draws otherwise."""
    return float(seed << 20 | replicates % (1 << 20))


def _unit(rows: Rows) -> float:
    """1, unless every value is so large or so small that its square would be out of range."""
    sizes = np.abs(rows.mean[np.isfinite(rows.mean) & (rows.mean != 0)])
    if not len(sizes) or (sizes.min() < 1e50 and sizes.max() > 1e-50):
        return 1.0
    if sizes.min() == sizes.max() > 1:  # one huge value, however often, is a penalty
        return 1.0
    if (rows.size > 1).any() and np.ptp(sizes):
        check_magnitude(sizes.min() if sizes.min() > 1 else sizes.max())
    return math.ldexp(0.5, math.frexp(sizes.min() if sizes.min() > 1 else sizes.max())[1])
