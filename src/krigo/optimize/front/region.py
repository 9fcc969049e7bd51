"""The part of the objectives' space that no point dominates, as boxes. Lower is better."""

from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator

from krigo.arrays import Bools, Floats


def is_undominated(y: Floats) -> Bools:
    """For each row. Of equal rows, only the first is."""
    kept, order = np.zeros(len(y), dtype=bool), np.lexsort(y.T[::-1])
    while len(order):
        kept[order[0]] = True
        order = order[(y[order] < y[order[0]]).any(1)]
    return kept


class Region(NamedTuple):
    """Disjoint boxes. If they would be too many, a weighted sample stands for them."""

    low: Floats  # (boxes, objectives)
    high: Floats
    weight: Floats

    @classmethod
    def between(cls, low: Floats, high: Floats) -> Self:
        return cls(low[None], high[None], np.ones(1))

    @property
    def volumes(self) -> Floats:
        return np.asarray(self.weight * (self.high - self.low).prod(1))

    def without(self, point: Floats, most: int, rng: Generator) -> Self:
        """Less all that the point dominates."""
        is_cut = (point < self.high).all(1)
        low, high, weight = (column[is_cut] for column in self)
        parts = [[column[~is_cut] for column in self]]
        # What is left of a box beats the point in objective j, and in none before it.
        for j, value in enumerate(point):
            rows = low[:, j] < value
            parts.append([low[rows], high[rows], weight[rows]])
            parts[-1][1][:, j] = value
            low[rows, j] = value
        region = type(self)(*map(np.concatenate, zip(*parts, strict=True)))
        return region if len(region.weight) <= 2 * most else region.sampled(most, rng)

    def sampled(self, count: int, rng: Generator) -> Self:
        """By priority sampling (Duffield, Lund and Thorup, 2007), which keeps sums unbiased."""
        # The root favours the small boxes beside the front, where new points are likely.
        size = np.sqrt(self.volumes / self.weight) * self.weight + 1e-300
        priority = size / (1 - rng.random(len(size)))
        *kept, first_out = np.argsort(-priority)[: count + 1]
        weight = self.weight[kept] * np.maximum(priority[first_out] / size[kept], 1)
        return type(self)(self.low[kept], self.high[kept], weight)


def hypervolumes(y: Floats, reference: Floats) -> Floats:
    """The volume that the first so many rows dominate, below the reference."""
    rng, gains = np.random.default_rng(0), np.zeros(len(y))
    region = Region.between(y.min(0, initial=np.inf).clip(None, reference), reference)
    for i, point in enumerate(y):
        sides = region.high - np.maximum(region.low, point)
        if gain := region.weight @ sides.clip(0).prod(1):
            gains[i], region = gain, region.without(point, 20_000, rng)
    return gains.cumsum()
