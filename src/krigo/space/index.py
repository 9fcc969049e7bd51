"""A set of encoded points, for quick look-up."""

import numpy as np

from krigo.arrays import Bools, Floats, Ints

_ROUNDING = 1e-12


class PointIndex:
    def __init__(self, x: Floats) -> None:
        # Distinct points have distinct keys, but for a chance of about one in 10¹².
        self._mix = np.exp(np.sin(np.arange(1.0, x.shape[1] + 1)) / 2)
        keys = np.append(x @ self._mix, np.inf)
        self._rows = keys.argsort()
        self._keys = keys[self._rows]

    def __call__(self, x: Floats) -> Bools:
        """Which points are in the set."""
        return self.find(x) >= 0

    def find(self, x: Floats) -> Ints:
        """The row of each point in the set, or −1."""
        keys = x @ self._mix
        place = np.searchsorted(self._keys, keys - _ROUNDING)
        return np.where(self._keys[place] <= keys + _ROUNDING, self._rows[place], -1)

    def count(self, x: Floats) -> Ints:
        """How often each point is in the set."""
        keys = x @ self._mix
        return np.asarray(
            np.diff(np.searchsorted(self._keys, [keys - _ROUNDING, keys + _ROUNDING]), axis=0)[0]
        )
