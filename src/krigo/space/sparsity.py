"""At most so many parts above zero. Such points never come by chance, so they are made."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from krigo.arrays import Bools, Floats
from krigo.checks import check_count
from krigo.space.columns import Numeric
from krigo.space.constraints import LinearRows
from krigo.space.encoding import Encoding

_ZERO = 1e-12  # of a range
_FULL_SHARE = 0.7  # of the draws, which use as many parts as they may
_SWAPS = 0.15  # of the moves, which change the parts in use


@dataclass(frozen=True)
class AtMost:
    """At most `count` of these variables are above zero."""

    count: int
    variables: Sequence[str]


class Sparsity:
    """`where` gives the parts' columns. A part at its lowest value is absent."""

    def __init__(
        self, count: int, where: list[int], encoding: Encoding, linear: LinearRows
    ) -> None:
        self.where, self._count, self._encoding, self._linear = where, count, encoding, linear
        self._absent = np.ravel([encoding.columns[j].snap(np.zeros(1)) for j in where])

    @classmethod
    def of(cls, constraint: AtMost, encoding: Encoding, linear: LinearRows) -> "Sparsity":
        count = check_count("AtMost's count", constraint.count, least=1)
        names = constraint.variables
        is_list = isinstance(names, Sequence) and not isinstance(names, str)
        if not is_list or len(set(names)) < len(names):
            raise ValueError(f"AtMost needs a list of distinct variables, got {names!r}")
        for name in names:
            if name not in encoding.names:
                raise ValueError(f"AtMost names {name!r}, which is not a variable")
            column = encoding.columns[encoding.names.index(name)]
            if not (isinstance(column, Numeric) and column.low == 0 < column.high):
                raise ValueError(f"AtMost names {name!r}, which must be a number that starts at 0")
        equalities = [
            c
            for c in linear.constraints
            if np.ptp(c.bounds) == 0 and set(names) & set(c.coefficients)
        ]
        shared = Counter(name for own in equalities for name in own.coefficients)
        if any(
            times > 1 and encoding.continuous[encoding.names.index(n)]
            for n, times in shared.items()
        ):
            raise ValueError("AtMost's parts can be in only one equality: give the other as a band")
        return cls(count, [encoding.names.index(name) for name in names], encoding, linear)

    def present(self, x: Floats) -> Bools:
        """(n, parts)."""
        return np.asarray(
            (x[:, self.where] > self._absent + _ZERO) & self._encoding.active(x)[:, self.where]
        )

    def holds(self, x: Floats, *, snap: bool = True) -> Bools:
        return np.asarray(self.present(x).sum(1) <= self._count)

    def drawn(self, x: Floats, rng: Generator) -> Floats:
        """Points with all but a few of their parts taken out."""
        sizes = rng.integers(1, self._count + 1, len(x))
        sizes[rng.random(len(x)) < _FULL_SHARE] = self._count
        places = (rng.random((len(x), len(self.where))) - self.present(x)).argsort(1).argsort(1)
        return self._keeping(x, places < sizes[:, None])

    def moved(self, before: Floats, x: Floats, rng: Generator) -> Floats:
        """Moves held to the parts that were present, but for a few that add or swap one."""
        x, kept = x.copy(), self.present(before)
        order = (rng.random(kept.shape) + kept).argsort(1)
        rows = np.flatnonzero(rng.random(len(x)) < _SWAPS)
        new, old, columns = order[rows, 0], order[rows, -1], np.array(self.where)
        is_swap = (kept[rows].sum(1) >= self._count) | (rng.random(len(rows)) < 0.5)
        amount = np.where(is_swap, before[rows, columns[old]], rng.random(len(rows)) ** 2)
        x[rows, columns[new]] = amount
        kept[rows, old], kept[rows, new] = kept[rows, old] & ~is_swap, True
        return self._keeping(x, kept)

    def _keeping(self, x: Floats, kept: Bools) -> Floats:
        """The rest of a mixture is scaled to make up its total."""
        before, x, linear = x, x.copy(), self._linear
        x[:, self.where] *= kept
        for j, column in self._encoding.discrete_columns:
            x[:, j] = column.snap(x[:, j]) if j in self.where else x[:, j]
        for row in self._mixtures:
            a, ends = np.abs(linear.a[row]), np.sort(np.abs([linear.low[row], linear.high[row]]))
            x = _rescaled(x, linear, a, (linear.values(before) @ a).clip(*ends))
        return x

    @cached_property
    def _mixtures(self) -> list[int]:
        """The sums of parts that must reach some total."""
        linear = self._linear
        has_part = linear.a[:, np.isin(linear.where, self.where)].any(1)
        rising, falling = (linear.a >= 0).all(1), (linear.a <= 0).all(1)
        is_mixture = has_part & ((rising & (linear.low > 0)) | (falling & (linear.high < 0)))
        # Equalities come last, since no later scaling may disturb them.
        return sorted(
            np.flatnonzero(is_mixture).tolist(), key=lambda i: linear.low[i] == linear.high[i]
        )


def _rescaled(x: Floats, linear: LinearRows, a: Floats, total: Floats) -> Floats:
    """With a @ v = total, by one factor on the values' distances from their floors."""
    v = linear.values(x)
    above = (v - linear.floor) * (a > 0)
    v = v + above * ((total - v @ a) / np.maximum(above @ a, 1e-300))[:, None].clip(None, 1e12)

    def encoded(v: Floats) -> Floats:
        each = zip(linear.columns, v.clip(linear.floor, linear.ceiling).T, strict=True)
        return np.column_stack([column.snap(column.scale.encode(own)) for column, own in each])

    # The largest takes up what steps and bounds have changed.
    x[:, linear.where] = encoded(v)
    v, rows = linear.values(x), np.arange(len(x))
    largest = (above * a + 1e-300 * (a > 0)).argmax(1)
    v[rows, largest] += (total - v @ a) / a[largest]
    x[:, linear.where] = encoded(v)
    return x
