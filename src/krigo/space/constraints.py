"""Known constraints: linear ones, which are plain data, and functions."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from krigo.arrays import Bools, Floats
from krigo.space.binding import Binding
from krigo.space.columns import Numeric
from krigo.space.encoding import Encoding
from krigo.space.variables import is_number


@dataclass(frozen=True)
class Linear:
    """low ≤ Σ coefficient × variable ≤ high, or that sum `equals` a number, in the user's units."""

    coefficients: Mapping[str, float]
    low: float | None = None
    high: float | None = None
    equals: float | None = None

    @property
    def bounds(self) -> tuple[float, float]:
        if self.equals is not None:
            return self.equals, self.equals
        return (
            -math.inf if self.low is None else self.low,
            math.inf if self.high is None else self.high,
        )


class LinearRows:
    """m linear constraints as low ≤ a @ v ≤ high, where v holds the p variables that they name.

    `where` gives the places of those variables among the columns of the space.
    """

    def __init__(self, constraints: Sequence[Linear], encoding: Encoding) -> None:
        for constraint in constraints:
            if fault := _fault(constraint, encoding):
                raise ValueError(f"{constraint} {fault}")
        named = {
            j: column
            for j, column in enumerate(encoding.columns)
            if isinstance(column, Numeric)
            and any(constraint.coefficients.get(column.name) for constraint in constraints)
        }
        self.constraints = tuple(constraints)
        self.where, self.columns = list(named), list(named.values())
        self.a: Floats = np.array(
            [[c.coefficients.get(v.name, 0.0) for v in self.columns] for c in constraints], float
        ).reshape(len(constraints), len(named))
        self.low: Floats = np.array([c.bounds[0] for c in constraints], dtype=float)
        self.high: Floats = np.array([c.bounds[1] for c in constraints], dtype=float)
        self.floor: Floats = np.array([column.low for column in self.columns])
        self.ceiling: Floats = np.array([column.high for column in self.columns])

    def values(self, x: Floats, *, snap: bool = True) -> Floats:
        each = zip(self.where, self.columns, strict=True)
        return np.column_stack([(c.numbers if snap else c.unsnapped)(x[:, j]) for j, c in each])

    def applies(self, active: Bools) -> Bools:
        """(n, m): whether all the variables of a constraint are active at a point."""
        return np.asarray(~(~active[:, self.where] @ (self.a != 0).T))

    def holds(self, v: Floats, *, as_written: bool = False) -> Bools:
        """(n, m): whether a constraint holds at a point, up to rounding.

        `as_written`, an equality holds to the decimals that the values have, as in a mixture of
        33.3, 33.3 and 33.3, but never by more than 2% of its terms.
        """
        # Rounding grows with the terms of the sum. The further allowance is capped by their range,
        # so that it stays small for bounds such as [1e9, 1e9 + 1].
        size, reach = np.abs(v) @ np.abs(self.a).T, np.abs(self.a) @ (self.ceiling - self.floor)
        allowance = np.where(self.low == self.high, 1e-10, 1e-13)
        slack = 1e-15 * size + allowance * np.minimum(size, reach)
        if as_written:
            half_unit = np.zeros((len(v), 1))
            for decimals in range(8, -1, -1):
                is_whole = np.isclose(v.round(decimals), v, rtol=1e-12, atol=1e-12).all(1)
                half_unit[is_whole] = 0.5 * 10.0**-decimals
            rounded = np.abs(self.a) @ [column.size == math.inf for column in self.columns]
            slack += (self.low == self.high) * np.minimum(half_unit * rounded, 0.02 * size)
        total = v @ self.a.T
        return np.asarray((total >= self.low - slack) & (total <= self.high + slack))

    def room(self, i: int, floor: Floats, ceiling: Floats, applies: Bools) -> tuple[Floats, Floats]:
        """The range left to variable i if the others keep within `floor` and `ceiling`, (n, p)."""
        rows = self.a[:, i] != 0
        own, others = self.a[rows, i], self.a[rows]
        others[:, i] = 0.0
        plus, minus = others.clip(min=0.0).T, others.clip(max=0.0).T
        # low − max Σ others ≤ own × v ≤ high − min Σ others
        one = (self.low[rows] - ceiling @ plus - floor @ minus) / own
        other = (self.high[rows] - floor @ plus - ceiling @ minus) / own
        binding = applies[:, rows]
        return (
            np.minimum(one, other).max(axis=1, where=binding, initial=self.floor[i]),
            np.maximum(one, other).min(axis=1, where=binding, initial=self.ceiling[i]),
        )

    def encoded(self, encoding: Encoding) -> tuple[Floats, Floats, Floats] | None:
        """The constraints that always apply and name no log variable, as low ≤ A @ x ≤ high."""
        curved = np.array([c.scale.log and c.size > 1 for c in self.columns], dtype=bool)
        conditional = np.array([bool(encoding.conditions[j]) for j in self.where], dtype=bool)
        kept = ~self.a[:, curved | conditional].any(axis=1)
        if not kept.any():
            return None
        # v = origin + width x, and a constant has no width
        origin = np.array([c.scale.origin if c.size > 1 else c.low for c in self.columns])
        matrix = np.zeros((kept.sum(), encoding.dimension))
        matrix[:, self.where] = self.a[kept] * (encoding.widths * encoding.free)[self.where]
        offset = self.a[kept] @ origin
        return matrix, self.low[kept] - offset, self.high[kept] - offset


def _fault(constraint: Linear, encoding: Encoding) -> str | None:
    coefficients = constraint.coefficients
    if not isinstance(coefficients, Mapping):
        return "needs a dict from variables to their coefficients"
    for name, coefficient in coefficients.items():
        if name not in encoding.variables:
            return f"names {name!r}, which is not a variable"
        if encoding.categorical[encoding.names.index(name)]:
            return f"names {name!r}, an unordered choice; give numbers as Choice(..., ordered=True)"
        if encoding.distributed[encoding.names.index(name)]:
            return f"names {name!r}, which has a distribution; state it as a function instead"
        if not (is_number(coefficient) and math.isfinite(coefficient)):
            return f"needs a finite coefficient for {name!r}"
    if not any(coefficients.values()):
        return "needs a coefficient that is not zero"
    limits = [v for v in (constraint.low, constraint.high, constraint.equals) if v is not None]
    if not limits or (constraint.equals is not None and len(limits) > 1):
        return "needs either `equals`, or one or both of `low` and `high`"
    if not all(is_number(limit) and math.isfinite(limit) for limit in limits):
        return "needs finite limits; leave out a side that is open"
    low, high = constraint.bounds
    return "has `low` above `high`" if low > high else None


class Predicate:
    """A constraint given as a function.

    It does not apply where a variable that it names is inactive. Variables that reach it through
    `**kwargs` are not named, and arrive as None.
    """

    def __init__(self, function: Callable[..., Any], label: str, encoding: Encoding) -> None:
        self._label, self._encoding = label, encoding
        self._binding = Binding(function, encoding.names, label, partial=True)
        if not self._binding.variables:
            raise TypeError(f"{label} takes none of the variables {list(encoding.names)}")
        self.where = [encoding.names.index(name) for name in self._binding.variables]
        self._named = [encoding.names.index(name) for name in self._binding.named]

    def holds(self, x: Floats, *, snap: bool = True) -> Bools:
        holds = np.ones(len(x), dtype=bool)
        applies = self._encoding.active(x)[:, self._named].all(axis=1)
        decoded, names = self._encoding.decode(x[applies], snap=snap), self._binding.variables
        rows = zip(*(decoded[name].tolist() for name in names), strict=True)
        holds[applies] = [self._holds_at(dict(zip(names, row, strict=True))) for row in rows]
        return holds

    def _holds_at(self, params: Mapping[str, Any]) -> bool:
        try:
            answer = self._binding(params)
        except Exception as error:
            error.add_note(f"raised by {self._label} at {params}")
            raise
        if not isinstance(answer, bool | np.bool_):
            raise TypeError(
                f"{self._label} must return True or False, but returned {answer!r} at {params}; "
                f"return a comparison, such as g(x) <= 0"
            )
        return bool(answer)
