"""Names for the array types that every layer passes around."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]


def at_last_level(x: Floats, fidelity: int | None) -> Bools:
    """Which points are at the level that counts, whose code in that column is 0."""
    return np.ones(len(x), bool) if fidelity is None else x[:, fidelity] == 0


def are_whole(size: Floats | int, mean: Floats, scatter: Floats) -> bool:
    """Whether samples with these moments are whole numbers, as their sums and squares then are."""
    sums = np.array([size * mean, scatter + size * (mean - mean.round()) ** 2])
    squares = scatter + size * mean**2
    if ((squares > 0) & (squares < 0.5)).any():  # tiny values would pass for zeros
        return False
    return bool(np.abs(sums).max() < 1e9 and np.allclose(sums, sums.round(), rtol=0, atol=1e-6))
