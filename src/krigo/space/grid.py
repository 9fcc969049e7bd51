"""Listing the points of a finite space, depth first, so that a large one is given up at once."""

import math
from collections.abc import Iterator

import numpy as np

from krigo.arrays import Floats, Ints
from krigo.space.categories import Categories
from krigo.space.discrete import Discrete
from krigo.space.region import Region

# How many partial points the constraints may turn down before the search is given up.
PATIENCE = 100_000


def list_points(region: Region, limit: int) -> Floats | None:
    """Every feasible point, or None if there are more than `limit` or they are too hard to find."""
    encoding = region.encoding
    constrained = set(region.linear.where).union(*(p.where for p in region.predicates))
    loose = [j for j, own in encoding.conditions.items() if not own and j not in constrained]
    if encoding.continuous.any() or math.prod(encoding.columns[j].size for j in loose) > limit:
        return None

    search = _Search(region)
    found = [np.empty((0, encoding.dimension))]
    count, effort = 0, PATIENCE + limit * encoding.dimension
    for tried, complete in search.extend(np.zeros((1, encoding.dimension)), depth=0):
        found.append(complete)
        count, effort = count + len(complete), effort - tried
        if count > limit or effort < 0:
            return None
    return np.concatenate(found)


class _Search:
    def __init__(self, region: Region) -> None:
        self.region, self.encoding = region, region.encoding
        conditions = self.encoding.conditions
        # Parents go first: once they are set, it is known which constraints apply.
        self.parents = {condition.parent for own in conditions.values() for condition in own}
        self.order = sorted(conditions, key=lambda j: j not in self.parents)
        self.batch = 2**15 // self.encoding.dimension

    def extend(self, x: Floats, depth: int) -> Iterator[tuple[int, Floats]]:
        """Complete rows whose first `depth` variables are set, reporting the effort as it goes."""
        if depth == len(self.order):
            yield 0, x[self.region.linear_holds(x)]
            return
        j = self.order[depth]
        column = self.encoding.columns[j]
        assert isinstance(column, Categories | Discrete)
        active = self.encoding.active(x)[:, j]
        first, end = self._candidates(x, depth, column)
        counts = np.where(active, (end - first).clip(min=0), 1)
        ends = counts.cumsum()
        for start in range(0, counts.sum(), self.batch):
            places = np.arange(start, min(start + self.batch, ends[-1]))
            rows = ends.searchsorted(places, side="right")
            k = (first + counts - ends)[rows] + places
            longer = x[rows]
            longer[:, j] = np.where(active[rows], column.at(k * active[rows]), column.resting)
            for predicate in self.region.predicates:
                if max(map(self.order.index, predicate.where)) == depth:
                    longer = longer[predicate.holds(longer)]
            yield len(rows), x[:0]
            yield from self.extend(longer, depth + 1)

    def _candidates(
        self, x: Floats, depth: int, column: Categories | Discrete
    ) -> tuple[Ints, Ints]:
        """Each row's range of indices for the next variable, given the linear constraints."""
        linear, j = self.region.linear, self.order[depth]
        if isinstance(column, Categories) or j not in linear.where:
            return np.zeros(len(x), dtype=np.intp), np.full(len(x), column.size)
        active = self.encoding.active(x)
        if j in self.parents:
            active[:, [i for i, own in self.encoding.conditions.items() if own]] = False
        is_set, v = np.isin(linear.where, self.order[:depth]), linear.values(x)
        floor, ceiling = np.where(is_set, v, linear.floor), np.where(is_set, v, linear.ceiling)
        room = linear.room(linear.where.index(j), floor, ceiling, linear.applies(active))
        return column.indices(*room)
