"""Variables as users declare them. They are validated by the space, which knows their names."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from numbers import Real as Number
from typing import Any, TypeAlias

import numpy as np

Params: TypeAlias = dict[str, Any]
When: TypeAlias = Mapping[str, Any]


@dataclass(frozen=True)
class Real:
    """A number from `low` to `high`, both included.

    `log` searches it on a log scale, and `step` allows only low, low + step, and so on.
    With `when={"kernel": ["poly"]}` it is None unless `kernel` has one of those values. If it is
    added to a study under way, `earlier` is the value that it had in the runs so far. A blank in
    a table is read as `missing`, if that is given.
    """

    low: float
    high: float
    log: bool = False
    step: float | None = None
    when: When | None = None
    earlier: float | None = None
    missing: float | None = None


@dataclass(frozen=True)
class Integer:
    """A whole number from `low` to `high`, both included.

    `log`, `step`, `when` and `earlier` are as for `Real`. From 0, `log` means log(1 + x).
    """

    low: int
    high: int
    log: bool = False
    step: int = 1
    when: When | None = None
    earlier: int | None = None


@dataclass(frozen=True)
class Choice:
    """One of `values`. With `ordered`, they are numbers, and near ones are expected to be alike.

    `descriptors` is a DataFrame of numbers, indexed by unordered values: those with like numbers
    may be alike. `when` and `earlier` are as for `Real`.
    """

    values: Sequence[Any]
    ordered: bool = False
    when: When | None = None
    descriptors: Any = field(default=None, repr=False, compare=False)
    earlier: Any = None

    def __post_init__(self) -> None:
        # A copy, so that later changes to the caller's list cannot reach a space.
        if isinstance(self.values, list | tuple | range | np.ndarray):
            object.__setattr__(self, "values", tuple(map(plain, self.values)))


@dataclass(frozen=True)
class Fidelity(Choice):
    """The levels at which a function can be run. The space holds only the last one's points."""


Variable: TypeAlias = Real | Integer | Choice


def plain(value: Any) -> Any:
    """The Python equivalent of a NumPy scalar; anything else as it is."""
    return value.item() if isinstance(value, np.generic) else value


def is_missing(value: object) -> bool:
    """Whether it is one of the ways in which a table leaves a cell empty."""
    import pandas as pd

    is_nan = isinstance(value, float) and math.isnan(value)
    return is_nan or value is None or value is pd.NA or value is pd.NaT


def is_number(value: object) -> bool:
    return isinstance(value, Number) and not isinstance(value, bool)


def as_variable(name: str, declared: Any) -> Variable:
    """Expand the short forms: a pair of bounds, a list of choices, a fixed value."""
    declared = plain(declared)
    if isinstance(declared, Real | Integer | Choice):
        return declared
    if hasattr(declared, "dist") and hasattr(declared, "ppf"):
        from krigo.space.distributed import Distributed

        return Distributed.of(name, declared)
    if isinstance(declared, tuple) and len(declared) == 2 and all(map(is_number, declared)):
        return Real(*declared)
    if isinstance(declared, list):
        if len(declared) == 2 and all(map(is_number, declared)):
            low, high = map(plain, declared)
            raise ValueError(
                f"variable {name!r}: [{low}, {high}] is ambiguous; write ({low}, {high}) for a "
                f"range, or Choice([{low}, {high}]) for these two values"
            )
        return Choice(declared)
    if declared is None or isinstance(declared, bool | str):
        return Choice([declared])
    if isinstance(declared, Integral):
        return Integer(int(declared), int(declared))
    if is_number(declared):
        return Real(declared, declared)
    raise ValueError(
        f"variable {name!r}: expected Real, Integer, Choice, a (low, high) pair, a list of "
        f"choices, a frozen distribution or a fixed value, got {declared!r}"
    )
