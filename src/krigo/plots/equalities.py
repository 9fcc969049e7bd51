"""Keeping a space's equalities along a slice, as the parts of a mixture must keep their total."""

import numpy as np

from krigo.arrays import Bools, Floats
from krigo.space import Space

# Lets a part that is absent take a share when no other can.
_LEAST_WEIGHT = 1e-3


class Balance:
    """Moves hidden variables, in proportion to their size, to make up for those that are shown.

    Attributes:
        moving: The variables that do so.
        complete: Whether they can keep every equality, however the shown ones vary.
    """

    def __init__(self, space: Space, shown: Bools, pinned: Bools) -> None:
        none = np.empty((0, space.dimension)), np.empty(0), np.empty(0)
        matrix, low, high = space.linear_system() or none
        a = matrix[low == high]
        scale = np.abs(a).max(axis=1).clip(min=np.finfo(float).tiny)
        self._space, self._a, self._b = space, a / scale[:, None], low[low == high] / scale
        disturbed = a[:, shown | pinned].any(axis=1)
        self.moving: Bools = a[disturbed].any(axis=0) & ~shown & ~pinned
        self.complete = _rank(self._a * self.moving) == _rank(self._a * (self.moving | shown))

    def __call__(self, x: Floats, through: Floats) -> Floats:
        x, columns = x.copy(), np.flatnonzero(self.moving)
        # Each takes its share in turn, so that later ones absorb its rounding. A second pass
        # gives the earlier ones what a bound kept the last from taking.
        for left in [*(columns[k:] for k in range(len(columns))), *columns[:, None]]:
            j = left[0]
            root = np.sqrt(through[left].clip(min=0) + _LEAST_WEIGHT)
            # step = √W (A √W)⁺ (b − A x), the shortest in the norm that W⁻¹ gives
            share = root[0] * np.linalg.pinv(self._a[:, left] * root)[0]
            moved = x[:, j] + (self._b - x @ self._a.T) @ share
            x[:, j] = self._space.columns[j].snap(moved.clip(0, 1))
        return x


def _rank(matrix: Floats) -> int:
    return int(np.linalg.matrix_rank(matrix)) if matrix.size else 0
