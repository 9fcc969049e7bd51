"""How one variable maps to its column of floats, and how it is drawn and moved.

v   a value in the user's units
x   its encoding, 0..1 over the bounds
u   its quantile: uniform u gives the law that the space samples from
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from krigo.arrays import Floats, Ints
from krigo.space.tables import object_array
from krigo.space.variables import is_missing, is_number, plain


class UnknownChoice(ValueError):
    """A value that is not among a variable's choices."""


class Column(ABC):
    """One variable's column. `size` counts its allowed values, and is infinite for a range."""

    name: str
    size: float
    width: float
    resting = 0.5
    ratio = 1.0  # high over low, for a positive range on a linear scale

    @abstractmethod
    def check(self, value: Any) -> Any:
        """A user's value in its canonical type, or an error that names the variable."""

    @abstractmethod
    def encode_one(self, value: Any) -> float: ...

    @abstractmethod
    def decode_one(self, x: float) -> Any: ...

    @abstractmethod
    def encode(self, values: NDArray[Any]) -> Floats: ...

    @abstractmethod
    def decode(self, x: Floats) -> NDArray[Any]: ...

    @abstractmethod
    def snap(self, x: Floats) -> Floats: ...

    @abstractmethod
    def from_quantile(self, u: Floats) -> Floats: ...

    @abstractmethod
    def move(
        self, x: Floats, scale: Floats, move_chance: float, rng: np.random.Generator
    ) -> Floats:
        """A reversible random step. `move_chance` keeps discrete values moving at any scale."""


@dataclass(frozen=True)
class Scale:
    """x = (t(v) − origin) / width, where t(v) is v or log(v + shift)."""

    origin: float
    width: float
    log: bool = False
    shift: float = 0.0

    @classmethod
    def between(cls, low: float, high: float, log: bool = False, shift: float = 0.0) -> "Scale":
        if log:
            low, high = float(np.log(low + shift)), float(np.log(high + shift))
        return cls(low, high - low, log, shift)

    # Floats and arrays share these two methods, so that they agree to the last bit.
    def encode(self, v: Any) -> Any:
        return ((np.log(v + self.shift) if self.log else v) - self.origin) / self.width

    def decode(self, x: Any) -> Any:
        t = self.origin + x * self.width
        return np.exp(t) - self.shift if self.log else t


class Numeric(Column):
    """A column of numbers. Those outside the bounds are encoded too, outside 0..1."""

    whole = False
    missing: float | None = None  # what a blank stands for

    def __init__(self, name: str, low: float, high: float, scale: Scale) -> None:
        self.name, self.low, self.high = name, low, high
        self.scale, self.width = scale, scale.width
        if low > 0 and not scale.log:
            self.ratio = min(high / low, 1e12)

    def check(self, value: Any) -> Any:
        if self.missing is not None and is_missing(value):
            return self.missing
        if not (type(value) in (float, int) or is_number(value)) or not math.isfinite(value):
            raise ValueError(
                f"variable {self.name!r} must be a finite number, got {plain(value)!r}"
            )
        if self.whole and value != int(value):
            raise ValueError(f"variable {self.name!r} must be a whole number, got {value}")
        if self.scale.log and (value < 0 or (value == 0 and not self.whole)):
            raise ValueError(f"variable {self.name!r} has a log scale, so it cannot be {value}")
        return int(value) if self.whole else float(value)

    def encode_one(self, value: Any) -> float:
        return float(self.scale.encode(self.check(value) or self._zero))

    def encode(self, values: NDArray[Any]) -> Floats:
        if values.dtype.kind not in "fiu":
            return np.array([self.encode_one(value) for value in values.tolist()], dtype=float)
        v = values.astype(float)
        suspect = ~np.isfinite(v)
        if self.scale.log:
            suspect |= v <= 0
        if self.whole:
            suspect |= v != np.rint(v)
        for row in np.flatnonzero(suspect):
            v[row] = self.check(v[row]) or self._zero
        return np.asarray(self.scale.encode(v))

    @property
    def _zero(self) -> float:
        # A log integer whose bounds no longer reach 0 keeps its past zeros, just below its range.
        return 0.25 if self.scale.log and not self.scale.shift else 0.0

    @abstractmethod
    def numbers(self, x: Floats) -> Floats:
        """The allowed values nearest to x, as floats."""

    @abstractmethod
    def quantiles(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """The range of u that gives the allowed values from `low` to `high`."""

    @abstractmethod
    def density(self, v: Floats) -> Floats:
        """The sampling law's density or mass at values within the bounds, up to a factor."""

    def unsnapped(self, x: Floats) -> Floats:
        """The values at x, even outside the bounds or between the steps."""
        numbers, is_off = self.numbers(x), np.abs(self.snap(x) - x) > 1e-12
        numbers[is_off] = self.scale.decode(x[is_off])
        return numbers

    def decode(self, x: Floats) -> NDArray[Any]:
        return self.numbers(x).astype(np.int64) if self.whole else self.numbers(x)


class Interval(Numeric):
    """Every number between two bounds."""

    size = math.inf

    def __init__(self, name: str, low: float, high: float, log: bool) -> None:
        super().__init__(name, low, high, Scale.between(low, high, log))

    def decode_one(self, x: float) -> float:
        if 0.0 < x < 1.0:
            return min(max(float(self.scale.decode(x)), self.low), self.high)
        return self.low if x <= 0.0 else self.high

    def numbers(self, x: Floats) -> Floats:
        inside = self.scale.decode(self.snap(x)).clip(self.low, self.high)
        return np.where(x <= 0.0, self.low, np.where(x >= 1.0, self.high, inside))

    def snap(self, x: Floats) -> Floats:
        return x.clip(0.0, 1.0)

    def from_quantile(self, u: Floats) -> Floats:
        return u

    def quantiles(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        return self.scale.encode(low), self.scale.encode(high)

    def density(self, v: Floats) -> Floats:
        return 1.0 / v if self.scale.log else np.ones_like(v)

    def move(
        self, x: Floats, scale: Floats, move_chance: float, rng: np.random.Generator
    ) -> Floats:
        return reflect(x + scale * rng.standard_normal(x.shape))


def reflect(u: Floats) -> Floats:
    """Into 0..1, with reflecting boundaries at both ends."""
    return np.abs(u - 2.0 * np.rint(0.5 * u))


class Categories(Column):
    size: int
    width = 1.0
    resting = -1.0

    def __init__(self, name: str, values: Sequence[Any]) -> None:
        self.name, self.size = name, len(values)
        self._values = object_array(values)
        self._exact: dict[object, int] = {}
        self._loose: dict[object, int] = {}
        self._objects: list[int] = []
        for k, value in enumerate(values):
            if isinstance(value, float) and math.isnan(value):
                raise ValueError(f"variable {name!r}: NaN cannot be a choice; use None")
            if self.find(value) is not None:
                raise ValueError(f"variable {name!r} lists the choice {value!r} twice")
            if (key := _key(value, exact=True)) is None:
                self._objects.append(k)
            else:
                self._exact[key] = k
                self._loose.setdefault(_key(value, exact=False), k)

    def find(self, value: Any) -> int | None:
        """The index of the choice that has this value and this type."""
        if (key := _key(value, exact=True)) is not None:
            return self._exact.get(key)
        return next((k for k in self._objects if _same(self._values[k], value)), None)

    def accepts(self, value: Any) -> bool:
        return self.find(value) is not None or _key(value, exact=False) in self._loose

    def _index_of(self, value: Any) -> int:
        k = self.find(value)
        if k is None:
            k = self._loose.get(_key(value, exact=False))
        if k is None:
            choices = self._values.tolist()
            raise UnknownChoice(
                f"variable {self.name!r} must be one of {choices}, got {plain(value)!r}"
            )
        return k

    def check(self, value: Any) -> Any:
        return self._values[self._index_of(value)]

    def encode_one(self, value: Any) -> float:
        return float(self._index_of(value))

    @property
    def count(self) -> int:
        """Of the labels that a result may have."""
        return len(self._values)

    def decode_one(self, x: float) -> Any:
        return self._values[min(max(round(x), 0), self.count - 1)]

    def encode(self, values: NDArray[Any]) -> Floats:
        texts = {key: k for key, k in self._exact.items() if type(key) is str}  # the quick case
        each = (
            texts[v] if type(v) is str and v in texts else self._index_of(v)
            for v in values.tolist()
        )
        return np.fromiter(each, float, len(values))

    def decode(self, x: Floats) -> NDArray[Any]:
        return self._values[self.snap(x).astype(np.intp)]

    def snap(self, x: Floats) -> Floats:
        return np.asarray(np.rint(x.clip(0, self.size - 1)))

    def at(self, k: Ints) -> Floats:
        return k.astype(float)

    def from_quantile(self, u: Floats) -> Floats:
        return self.snap(np.floor(u * self.size))

    def move(
        self, x: Floats, scale: Floats, move_chance: float, rng: np.random.Generator
    ) -> Floats:
        redrawn = rng.random(len(x)) < 2.0 * scale + move_chance
        return np.where(redrawn, rng.integers(self.size, size=len(x)), x)


class FidelityLevels(Categories):
    """Codes count back from the last level. It alone is drawn, searched or snapped to."""

    resting = 0.0

    def __init__(self, name: str, values: Sequence[Any]) -> None:
        super().__init__(name, values[::-1])
        self.size = 1

    def decode(self, x: Floats) -> NDArray[Any]:
        return self._values[x.astype(np.intp)]


def _key(value: Any, exact: bool) -> object:
    """A key for plain data that tells True from 1, or None for any other object.

    A key that is not `exact` overlooks what tables and files do to values: 1 becomes 1.0, a tuple
    becomes a list or an array, and None becomes NaN or NA.
    """
    value = plain(value)
    if type(value) is str:
        return value
    if not exact and is_missing(value):
        return (type(None), None)
    if not exact and is_number(value):
        return (float, value)
    if value is None or type(value) in (bool, int, float):
        return (type(value), value)
    if isinstance(value, tuple | list) or (not exact and isinstance(value, np.ndarray)):
        items = tuple(_key(item, exact) for item in value)
        return None if None in items else (type(value) if exact else tuple, items)
    return None


def _same(a: Any, b: Any) -> bool:
    if a is b or type(a) is not type(b):
        return a is b
    if isinstance(a, tuple | list):
        return len(a) == len(b) and all(map(_same, a, b))
    if isinstance(a, dict):
        return a.keys() == b.keys() and all(_same(a[key], b[key]) for key in a)
    return np.array_equal(a, b) if isinstance(a, np.ndarray) else plain(a == b) is True
