"""One output's results, with a row for each distinct point and a column for each alternative."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from krigo import gp
from krigo.arrays import Bools, Floats, Ints
from krigo.gp.sparse import scattered
from krigo.models.data import Observation

MOST_JUDGED = 6000  # points


def is_log(observations: Sequence[Observation]) -> bool:
    """Whether all results are from elsewhere."""
    return bool(observations) and all(each.origin == "added" for each in observations)


class Log(NamedTuple):
    x: Floats
    size: Floats  # the number of samples, which is 0 where an alternative was not run
    mean: Floats
    scatter: Floats
    is_shared: Bools  # whether the alternatives at a point may share their noise

    @classmethod
    def of(cls, observations: Sequence[Observation], output: int, tasks: int) -> Self:
        told = [each for each in observations if each.results]
        trial = np.repeat(np.arange(len(told)), [len(each.alternatives) for each in told])
        mean = np.concatenate([each.results[output][0] for each in told])
        scatter = np.concatenate([each.results[output][1].diagonal() for each in told])
        task = np.array([i for each in told for i in each.alternatives])
        size = np.array([each.size for each in told], float)[trial] * ~np.isnan(mean)
        may_share = np.array([each.paired or each.is_unseeded for each in told])[trial]
        x = np.array([each.x for each in told])[trial]
        return cls.of_rows(x, task, size, mean, scatter, may_share, tasks)

    @classmethod
    def of_rows(
        cls,
        x: Floats,
        task: Ints,
        size: Floats,
        mean: Floats,
        scatter: Floats,
        may_share: Bools,
        tasks: int,
    ) -> Self:
        """From a row for each result. One of size 0 was not measured."""
        rows = np.flatnonzero(size)
        rows = rows[np.lexsort(x[rows].T[::-1])]
        x, task, may_share = x[rows], task[rows], may_share[rows]
        size, mean, scatter = size[rows], mean[rows], scatter[rows]
        is_first = np.append(True, (x[1:] != x[:-1]).any(1))[: len(x)]
        x, point = x[is_first], np.cumsum(is_first) - 1
        cell = point * tasks + task

        def total(values: Floats) -> Floats:
            return np.asarray(np.bincount(cell, values, len(x) * tasks), float).reshape(-1, tasks)

        sizes = total(size)
        means = total(size * mean) / sizes.clip(1)
        scatters = total(scatter + size * (mean - means.flat[cell]) ** 2)
        is_shared = (np.bincount(point, may_share) > 0) & ((sizes > 0).sum(1) > 1)
        return cls(x, sizes, means, scatters, is_shared)

    def take(self, points: Ints | Bools) -> Self:
        return type(self)._make([column[points] for column in self])

    def judged(self) -> Ints:
        """The points that stand for all."""
        return np.sort(scattered(len(self.x), MOST_JUDGED))

    def sites(self, task: int) -> gp.Sites:
        columns = self.size[:, task], self.mean[:, task], self.scatter[:, task]
        return gp.Sites(self.x, *columns).take(self.size[:, task] > 0)

    def across(self, values: Floats) -> Floats:
        """(n, 1): the average over the alternatives that were run at each point."""
        return np.asarray(np.mean(values, axis=1, where=self.size > 0, keepdims=True))
