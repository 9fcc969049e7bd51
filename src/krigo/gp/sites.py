"""Samples reduced to one summary for each distinct input."""

import math
from typing import NamedTuple, Self

import numpy as np

from krigo.arrays import Bools, Floats, Ints


class Sites(NamedTuple):
    """All that a Gaussian likelihood needs to know about replicated samples."""

    x: Floats  # (n, d)
    size: Floats  # (n,) the number of samples
    mean: Floats  # (n,)
    scatter: Floats  # (n,) the sum of squared deviations from the mean

    @classmethod
    def from_samples(cls, x: Floats, y: Floats) -> Self:
        return cls(x, np.ones(len(y)), y, np.zeros(len(y))).merged()

    def merged(self) -> Self:
        """Pool the rows that share an input. The result is sorted by input."""
        order = np.lexsort(self.x.T[::-1])
        x, size, mean, scatter = (column[order] for column in self)
        is_first = np.concatenate([[True], (x[1:] != x[:-1]).any(1)])
        first, group = np.flatnonzero(is_first), np.cumsum(is_first) - 1
        # Work relative to each group's first mean, so that a large offset cannot cancel.
        shifted = mean - mean[first][group]
        total = np.add.reduceat(size, first)
        shift = np.add.reduceat(size * shifted, first) / total
        scatter = np.add.reduceat(scatter + size * (shifted - shift[group]) ** 2, first)
        return type(self)(x[first], total, mean[first] + shift, scatter)

    def take(self, rows: Ints | Bools | slice) -> Self:
        return type(self)(*(column[rows] for column in self))

    def joined(self, other: Self) -> Self:
        return type(self)(*map(np.concatenate, zip(self, other, strict=True)))

    def thinned(self, limit: int) -> Self:
        """At most `limit` of the sites, taken at even steps."""
        if len(self.x) <= limit:
            return self
        return self.take(np.linspace(0, len(self.x) - 1, limit).astype(np.intp))

    def sample_variance(self) -> Floats:
        """At each site; 0 where there is a single sample."""
        return self.scatter / np.maximum(self.size - 1, 1)

    def is_replicated(self) -> bool:
        """Whether most sites have replicates, which then show the noise by themselves."""
        return bool(np.mean(self.size > 1) > 0.5)

    def lattice_step(self) -> float:
        """The step between the values that a sample can take, as with counts; 0 if none shows."""
        gaps = np.diff(np.unique(self.mean[self.scatter == 0]))
        if len(gaps) < 3 or gaps.sum() > 500 * gaps.min():
            return 0.0
        # It need not be the least gap, but it divides that.
        for step in gaps.min() / np.arange(1, 5):
            if np.allclose(gaps / step, np.round(gaps / step), 0, 1e-6):
                return float(step)
        return 0.0

    def spread(self) -> float:
        """The standard deviation of a sample, with each site counted once."""
        relative = self.mean - self.mean[0]
        relative -= relative.sum() / len(relative)
        return math.sqrt((relative @ relative + (self.scatter / self.size).sum()) / len(relative))
