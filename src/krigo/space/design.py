"""Choosing well-spread points from a uniform pool, and listing all those of a finite space.

Each pick is the candidate least crowded by the points so far, on the maximum projection criterion

    crowding(c) = Σ_points Π_columns 1 / (δ² + resolution²)

which keeps points apart in every subset of the variables. δ is a difference of ranks within the
pool, measured round a circle. A circle has no ends, so nothing piles up at the bounds, and ranks
keep the pool's own density under constraints, conditions and log scales.
"""

import math
from collections.abc import Iterator

import numpy as np

from krigo.arrays import Floats, Ints
from krigo.space.columns import Categories
from krigo.space.discrete import Discrete
from krigo.space.encoding import Encoding
from krigo.space.region import Region

# How many partial points the constraints may turn down before the search is given up.
PATIENCE = 100_000


def least_crowded(encoding: Encoding, pool: Floats, n: int, avoid: Floats) -> Floats:
    """n rows of the pool. None repeats, or equals a row of `avoid`, until all have been used."""
    first, uses = _distinct(pool, avoid)
    candidates = pool[first]
    ranks, categorical = _ranks(pool, candidates), encoding.categorical
    sizes = np.array([column.size for column in encoding.columns], dtype=float)
    resolution = np.maximum(1.0 / max(n + len(avoid), 4), 0.25 / sizes)[:, None]
    # Dividing by a typical factor keeps a product of 200 of them within the range of floats.
    typical = (0.2 + resolution) ** 2

    def crowding_by(point: Floats) -> Floats:
        gap = np.abs(ranks - point[:, None])
        gap = np.minimum(gap, 1.0 - gap)
        gap[categorical] = 0.5 * (gap[categorical] > 0)
        return np.asarray(1.0 / (((gap**2 + resolution**2) / typical).prod(axis=0) + 1e-300))

    crowding = np.zeros(len(candidates))
    for point in _ranks(pool, avoid).T:
        crowding += crowding_by(point)
    picks = []
    for _ in range(n):
        pick = np.where(uses == uses.min(), crowding, np.inf).argmin()
        picks.append(pick)
        uses[pick] += 1
        crowding += crowding_by(ranks[:, pick])
    return candidates[picks]


def count_unused(pool: Floats, avoid: Floats) -> int:
    """How many distinct rows of the pool are not in `avoid`."""
    _, uses = _distinct(pool, avoid)
    return int((uses == 0).sum())


def _distinct(pool: Floats, avoid: Floats) -> tuple[Ints, Ints]:
    """Where each distinct row of the pool first occurs, in order, and its count in `avoid`."""
    rows = np.vstack([pool, avoid]).round(13) + 0.0
    keys = np.ascontiguousarray(rows).view(f"V{rows.itemsize * rows.shape[1]}").ravel()
    _, first, kind = np.unique(keys, return_index=True, return_inverse=True)
    first = np.sort(first[first < len(pool)])
    return first, np.bincount(kind[len(pool) :], minlength=len(rows))[kind[first]]


def _ranks(pool: Floats, x: Floats) -> Floats:
    """(d, n): the share of the pool below each value, counting half of any ties."""
    columns = zip(np.sort(pool.T), x.T, strict=True)
    twice = [known.searchsorted(v) + known.searchsorted(v, side="right") for known, v in columns]
    return np.asarray(np.divide(twice, 2.0 * len(pool)))


def list_points(region: Region, limit: int) -> Floats | None:
    """Every feasible point, or None if there are more than `limit` or they are too hard to find."""
    encoding = region.encoding
    if not encoding.dimension:
        return np.empty((1, 0))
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
