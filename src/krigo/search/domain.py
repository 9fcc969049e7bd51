"""Where trials may go, and how much each input matters: the distribution F."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.random import Generator

from krigo.arrays import Floats, Ints
from krigo.gp import InputFunction
from krigo.space import Space

LARGEST_GRID = 2048  # a finite space up to this size is listed, and not sampled
# A table cannot be refined, so it gives this many times more points from the start.
_TABLE_SURPLUS = 8
_DENSITY_POINTS = 2**14


class Domain(Protocol):
    def design(self, n: int, rng: Generator) -> Floats:
        """n well-spread sites."""

    def candidates(self, n: int, rng: Generator) -> Floats:
        """n random sites."""

    def draw(self, n: int, rng: Generator) -> tuple[Floats, Floats]:
        """About n points, with weights that add up to 1, which stand for F."""

    def move(self, x: Floats, scale: Floats, rng: Generator) -> Floats | None:
        """A random step from each point that leaves F as it is, or None if F has no such steps."""

    @property
    def dimension(self) -> int: ...


def resample(weight: Floats, n: int, rng: Generator) -> Ints:
    """n indices in proportion to weight, at even steps of the total, which varies least."""
    total = np.cumsum(weight)
    return np.asarray(np.searchsorted(total, (np.arange(n) + rng.random()) / n * total[-1]))


@dataclass(frozen=True, eq=False)
class Box:
    """A space, weighted uniformly or by a density over its encoded columns."""

    space: Space
    density: InputFunction | None = None

    def design(self, n: int, rng: Generator) -> Floats:
        if self.density is None:
            return self.space.spread(n, rng)
        return self._table.design(n, rng)

    def candidates(self, n: int, rng: Generator) -> Floats:
        if self.density is None:
            return self.space.sample(n, rng)
        return self._table.candidates(n, rng)

    def draw(self, n: int, rng: Generator) -> tuple[Floats, Floats]:
        return self.candidates(n, rng), np.full(n, 1 / n)

    def move(self, x: Floats, scale: Floats, rng: Generator) -> Floats:
        moved = self.space.perturb(x, scale, rng)
        if self.density is None:
            return moved
        accepted = rng.random(len(x)) * self.density(x) < self.density(moved)
        return np.where(accepted[:, None], moved, x)

    @property
    def dimension(self) -> int:
        return self.space.dimension

    @cached_property
    def _table(self) -> "PointSet":
        assert self.density is not None
        x = self.space.sample(_DENSITY_POINTS, np.random.default_rng(0))
        return PointSet.weighted(x[np.lexsort(x.T)], self.density)


@dataclass(frozen=True, eq=False)
class PointSet:
    """A table of points that are both the possible sites and, with their weights, F itself."""

    x: Floats
    weight: Floats

    @classmethod
    def weighted(cls, x: Floats, density: InputFunction | None = None) -> "PointSet":
        weight = np.ones(len(x)) if density is None else density(x)
        if not weight.any():
            raise ValueError("the weights are zero at every point tried")
        return cls(x[weight > 0], weight[weight > 0] / weight.sum())

    def design(self, n: int, rng: Generator) -> Floats:
        # Farthest-first among a few times n draws: spread out, yet still where F is.
        pool = self.candidates(8 * n, rng)
        distance = np.full(len(pool), np.inf)
        chosen = []
        for _ in range(n):
            if not distance.any():
                distance[:] = np.inf
            chosen.append(pool[distance.argmax()])
            distance = np.minimum(distance, ((pool - chosen[-1]) ** 2).sum(1))
        return np.array(chosen)

    def candidates(self, n: int, rng: Generator) -> Floats:
        return rng.permutation(self.x[resample(self.weight, n, rng)])

    def draw(self, n: int, rng: Generator) -> tuple[Floats, Floats]:
        n *= _TABLE_SURPLUS
        if len(self.x) <= n:
            return self.x, self.weight
        return self.x[resample(self.weight, n, rng)], np.full(n, 1 / n)

    def move(self, x: Floats, scale: Floats, rng: Generator) -> None:
        return None

    @property
    def dimension(self) -> int:
        return int(self.x.shape[1])
