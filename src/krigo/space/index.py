"""A set of encoded points, for quick look-up."""

from functools import cache
from typing import Any

import numpy as np

from krigo.arrays import Bools, Floats, Ints

_ROUNDING = 1e-12


def projection(x: Floats) -> Any:
    """A number for each point. Distinct points differ in it, but for a chance of about 10⁻¹²."""
    return x @ _mix(x.shape[-1])


@cache
def _mix(dimension: int) -> Floats:
    return np.asarray(np.exp(np.sin(np.arange(1.0, dimension + 1)) / 2))


class PointIndex:
    def __init__(self, x: Floats) -> None:
        keys = np.append(projection(x), np.inf)
        # Rounding grows with the keys, which large category codes make large.
        self._slack = _ROUNDING * max(1.0, np.abs(keys[:-1]).max(initial=0) / 100)
        self._rows = keys.argsort(kind="stable")
        self._keys = keys[self._rows]

    def __call__(self, x: Floats) -> Bools:
        """Which points are in the set."""
        return self.find(x) >= 0

    def find(self, x: Floats) -> Ints:
        """The first row of each point in the set, or −1."""
        keys = projection(x)
        place = np.searchsorted(self._keys, keys - self._slack)
        return np.where(self._keys[place] <= keys + self._slack, self._rows[place], -1)

    def count(self, x: Floats) -> Ints:
        """How often each point is in the set."""
        keys = projection(x)
        first, last = np.searchsorted(self._keys, [keys - self._slack, keys + self._slack])
        return np.asarray(last - first)
