"""The column of an unordered choice, which holds the choice's index."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from krigo.arrays import Floats, Ints
from krigo.space.columns import Column
from krigo.space.tables import object_array
from krigo.space.variables import is_number, plain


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

    def _index_of(self, value: Any) -> int:
        k = self.find(value)
        if k is None:
            k = self._loose.get(_key(value, exact=False))
        if k is None:
            choices = self._values.tolist()
            raise ValueError(
                f"variable {self.name!r} must be one of {choices}, got {plain(value)!r}"
            )
        return k

    def check(self, value: Any) -> Any:
        return self._values[self._index_of(value)]

    def encode_one(self, value: Any) -> float:
        return float(self._index_of(value))

    def decode_one(self, x: float) -> Any:
        return self._values[min(max(round(x), 0), self.size - 1)]

    def encode(self, values: NDArray[Any]) -> Floats:
        return np.array([self._index_of(value) for value in values.tolist()], dtype=float)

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


def _key(value: Any, exact: bool) -> object:
    """A key for plain data that tells True from 1, or None for any other object.

    A key that is not `exact` overlooks what tables and files do to values: 1 becomes 1.0, a tuple
    becomes a list or an array, and None becomes NaN.
    """
    value = plain(value)
    if type(value) is str:
        return value
    if not exact and is_number(value):
        return (type(None), None) if math.isnan(value) else (float, value)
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
