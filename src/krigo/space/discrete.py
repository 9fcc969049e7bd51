"""Columns of finitely many numbers: integers, stepped reals, ordered choices and constants.

v, x, u   a value, its encoding and its quantile
k         the index of an allowed value
"""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from krigo.arrays import Floats, Ints
from krigo.space.columns import Numeric, Scale, reflect


class Discrete(Numeric):
    """Finitely many numbers, each of which owns a cell of the quantiles."""

    size: int
    spacing: float  # the least distance between two allowed values

    @abstractmethod
    def value(self, k: Ints) -> Floats: ...

    @abstractmethod
    def nearest(self, v: Floats) -> Ints: ...

    def edge(self, k: Ints) -> Floats:
        """The quantile at which cell k begins."""
        return k / self.size

    def at(self, k: Ints) -> Floats:
        return np.asarray(self.scale.encode(self.value(k)))

    def index(self, x: Floats) -> Ints:
        return self.nearest(self.scale.decode(x.clip(0.0, 1.0)))

    def indices(self, low: Floats, high: Floats) -> tuple[Ints, Ints]:
        """The first allowed value at or above `low`, and the one after the last up to `high`."""
        first, last = self.nearest(low), self.nearest(high)
        slack = 1e-6 * self.spacing
        return first + (self.value(first) < low - slack), last + (self.value(last) <= high + slack)

    def numbers(self, x: Floats) -> Floats:
        return self.value(self.index(x))

    def snap(self, x: Floats) -> Floats:
        return self.at(self.index(x))

    def from_quantile(self, u: Floats) -> Floats:
        return self.at(np.minimum(u * self.size, self.size - 1).astype(np.intp))

    def quantiles(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        first, end = self.indices(low, high)
        return self.edge(first), self.edge(end)

    def density(self, v: Floats) -> Floats:
        k = self.nearest(v)
        allowed = np.abs(self.value(k) - v) <= 1e-6 * self.spacing
        return allowed * (self.edge(k + 1) - self.edge(k))

    def move(
        self, x: Floats, scale: Floats, move_chance: float, rng: np.random.Generator
    ) -> Floats:
        # Starting anywhere in the cell keeps the step reversible when cells differ in width.
        k = self.index(x)
        start = self.edge(k)
        u = start + rng.random(len(k)) * (self.edge(k + 1) - start)
        sd = np.hypot(scale, move_chance / self.size)
        return self.from_quantile(reflect(u + sd * rng.standard_normal(len(k))))


class Lattice(Discrete):
    """low, low + step, ... up to high. The scale reaches half a step past both ends."""

    def __init__(
        self, name: str, low: float, high: float, step: float, log: bool, whole: bool
    ) -> None:
        steps = (high - low) / step
        self.size, self.spacing, self.whole = count_steps(low, high, step) + 1, step, whole
        decimals = max(0, *(-int(Decimal(repr(v)).as_tuple().exponent) for v in (low, step)))
        # Dividing a whole number by a power of ten gives the clean decimal, while both are exact.
        exact = decimals <= 22 and max(-low, high) * 10.0**decimals < 1e15
        self._ten = 10.0**decimals if exact and not whole else None
        if steps - (self.size - 1) > 1e-9:
            high = float(self._clean(low + (self.size - 1) * step))
        shift = 1.0 if log and low == 0 else 0.0
        below = min(step, low + shift) / 2 if log else step / 2
        super().__init__(name, low, high, Scale.between(low - below, high + step / 2, log, shift))

    def _clean(self, v: Any) -> Any:
        # Adding zero turns −0.0 into 0.0.
        return np.rint(v * self._ten) / self._ten + 0.0 if self._ten else v

    def value(self, k: Ints) -> Floats:
        return np.where(k == self.size - 1, self.high, self._clean(self.low + k * self.spacing))

    def nearest(self, v: Floats) -> Ints:
        return np.rint((v - self.low) / self.spacing).clip(0, self.size - 1).astype(np.intp)

    def decode_one(self, x: float) -> float:
        v = self.scale.decode(min(max(x, 0.0), 1.0))
        k = max(round((v - self.low) / self.spacing), 0)
        v = self.high if k >= self.size - 1 else self._clean(self.low + k * self.spacing)
        return int(v) if self.whole else float(v)

    def edge(self, k: Ints) -> Floats:
        if not self.scale.log:
            return super().edge(k)
        return np.where(
            k > 0, self.scale.encode(self.low + (np.maximum(k, 1) - 0.5) * self.spacing), 0.0
        )

    def from_quantile(self, u: Floats) -> Floats:
        return self.snap(u)


class Levels(Discrete):
    """A list of allowed numbers, placed by value and equally likely. One alone is a constant."""

    def __init__(
        self, name: str, levels: Sequence[float], log: bool = False, whole: bool = False
    ) -> None:
        self._levels = sorted(levels)
        self._values = np.array(self._levels, dtype=float)
        self._midpoints = (self._values[1:] + self._values[:-1]) / 2
        self.size, self.whole = len(levels), whole
        low, high = float(self._levels[0]), float(self._levels[-1])
        self.spacing = float(np.diff(self._values).min()) if low < high else abs(low) or 1.0
        scale = Scale.between(low, high) if low < high else _scale_around(low, log)
        super().__init__(name, low, high, scale)

    def check(self, value: Any) -> Any:
        value = super().check(value)
        return self._levels[self._levels.index(value)] if value in self._levels else value

    def value(self, k: Ints) -> Floats:
        return self._values[k]

    def nearest(self, v: Floats) -> Ints:
        return np.asarray(self._midpoints.searchsorted(v))

    def decode_one(self, x: float) -> float:
        v = self.scale.decode(min(max(x, 0.0), 1.0))
        return self._levels[int(self._midpoints.searchsorted(v))]

    def decode(self, x: Floats) -> NDArray[Any]:
        mixed = len(set(map(type, self._levels))) > 1
        return np.array(self._levels, dtype=object if mixed else None)[self.index(x)]


@dataclass(frozen=True)
class _Centred(Scale):
    """A scale whose origin encodes to exactly one half."""

    def encode(self, v: Any) -> Any:
        return super().encode(v) + 0.5

    def decode(self, x: Any) -> Any:
        return super().decode(x - 0.5)


def _scale_around(value: float, log: bool) -> Scale:
    """A constant has no range, so its own size (or a decade) is the unit for other values."""
    if log and value > 0:
        return _Centred(float(np.log(value)), math.log(10.0), log=True)
    return _Centred(value, abs(value) or 1.0)


def count_steps(low: float, high: float, step: float) -> int:
    """How many steps fit between the bounds, counting one that falls short only by rounding."""
    rounding = 2 * math.ulp(max(abs(low), abs(high))) / step
    return math.floor((high - low) / step + min(1e-9 + rounding, 0.01))
