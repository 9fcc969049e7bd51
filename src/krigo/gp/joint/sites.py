"""Samples of several tasks, some of which were taken on the same random numbers."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from krigo.arrays import Bools, Floats, Ints
from krigo.gp.sites import Sites
from krigo.gp.spec import JointSpec


@dataclass(frozen=True, eq=False)
class TaskSites:
    """A row for each task that was run at a point.

    The rows of a group are adjacent. They have one point, one size and the same random numbers.
    """

    x: Floats  # (n, d)
    task: Ints  # (n,)
    group: Ints  # (n,) in ascending order
    size: Floats  # (n,) the number of samples
    mean: Floats  # (n,)
    scatter: Floats  # (n, tasks) the co-moment with each task of the group; NaN if unknown

    def __len__(self) -> int:
        return len(self.task)

    @property
    def tasks(self) -> int:
        return int(self.scatter.shape[1])

    def take(self, rows: Ints | Bools) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    def at_rows(self, function: Callable[[Floats], Floats]) -> Floats:
        """The values of a function that gives every task's at some points."""
        return np.asarray(function(self.x[self.first])[self.task, self.point])

    def by_group(self, matrix: Floats) -> Floats:
        """The sums of each group's rows."""
        return np.asarray(self._is_in_group @ matrix)

    @cached_property
    def _is_in_group(self) -> csr_array:
        return csr_array((np.ones(len(self)), (self.point, np.arange(len(self)))))

    def with_means(self, mean: Floats, scale: Floats) -> Self:
        """With other means, and each row's deviations from its mean divided by its scale."""
        of_task = np.ones((self.group.max() + 1, self.tasks))
        of_task[self.group, self.task] = scale
        return replace(self, mean=mean, scatter=self.scatter / scale[:, None] / of_task[self.group])

    def with_unsampled(self, x: Floats) -> Self:
        """With a further group at each point, of every task and of no samples."""
        k, rows = self.tasks, np.arange(len(x) * self.tasks)
        return type(self)(
            np.vstack([self.x, x.repeat(k, 0)]),
            np.append(self.task, rows % k),
            np.append(self.group, self.group[-1] + 1 + rows // k),
            np.pad(self.size, (0, len(rows))),
            np.pad(self.mean, (0, len(rows))),
            np.pad(self.scatter, ((0, len(rows)), (0, 0))),
        )

    def filling(self, spec: JointSpec, count: int) -> Floats:
        """Points spread over the box round the sites, with their choices, at the last level."""
        low, span = self.x.min(0), np.ptp(self.x, axis=0)
        some = self.x[np.linspace(0, len(self) - 1, count).astype(np.intp)]
        unit = np.random.default_rng(0).permuted(np.indices(some.shape)[0] + 0.5, axis=0) / count
        x = np.where(spec.categorical, some, low + span * unit)
        if spec.fidelity is not None:
            x[:, spec.fidelity] = 0
        return x

    def offsets(self) -> Floats:
        """How far each task's means lie beyond the middle task's, such as by a large penalty."""
        seen, offsets = np.unique(self.task), np.zeros(self.tasks)
        low, high = np.transpose([np.percentile(self.mean[self.task == i], [0, 100]) for i in seen])
        middle = (low + high).argsort()[(len(seen) - 1) // 2]
        offsets[seen] = (low - high[middle]).clip(0) - (low[middle] - high).clip(0)
        return offsets

    def spread(self, offsets: Floats) -> float:
        """A unit for the samples, less their tasks' offsets."""
        level = self.marginal._replace(mean=self.mean - offsets[self.task])
        return level.spread() or self.marginal.spread() or float(abs(self.mean[0])) or 1.0

    def is_constant(self, task: int) -> bool:
        samples = self.marginal.take(self.task == task)
        return not ((samples.mean != samples.mean[:1]).any() or samples.scatter.any())

    def with_doubt_of_constants(self) -> Self:
        """A task whose samples are all equal may yet vary.

        Jeffreys's prior gives its next sample a chance of coming out a typical distance away.
        """
        scatter = self.scatter.copy()
        for task in range(self.tasks):
            rows = self.task == task
            if rows.any() and self.is_constant(task):
                chance = 0.5 / (self.size[rows].sum() + 1)
                variance = chance * self.spread(self.offsets()) ** 2
                scatter[rows, task] = variance * (self.size[rows] - 1)
        return replace(self, scatter=scatter)

    def thinned(self, limit: int) -> Self:
        """About `limit` rows at most, in whole groups at even steps."""
        if len(self) <= limit:
            return self
        groups = np.unique(self.group)
        kept = np.linspace(0, len(groups) - 1, len(groups) * limit // len(self)).astype(np.intp)
        return self.take(np.isin(self.group, groups[kept]))

    def shows_noise(self) -> bool:
        """Whether most rows have replicates, and their co-moments with the rest of their group."""
        members = np.bincount(self.point)[self.point]
        is_known = (~np.isnan(self.scatter)).sum(1) == members
        return bool(np.mean(is_known & (self.size > 1)) > 0.5)

    @cached_property
    def marginal(self) -> Sites:
        """Without regard to tasks or groups."""
        return Sites(self.x, self.size, self.mean, self.scatter[np.arange(len(self)), self.task])

    @cached_property
    def first(self) -> Ints:
        """Each group's first row."""
        return np.flatnonzero(np.diff(self.group, prepend=-1))

    @cached_property
    def point(self) -> Ints:
        """The place of each row's group among `first`."""
        return np.cumsum(np.diff(self.group, prepend=-1) > 0) - 1

    @cached_property
    def blocks(self) -> list[Ints]:
        """The groups' rows, in an array of (groups, members) for each number of members."""
        members = np.diff(self.first, append=len(self))
        return [self.first[members == m, None] + np.arange(m) for m in np.unique(members)]
