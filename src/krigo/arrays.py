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
    total, squares = size * mean, scatter + size * mean**2
    # Tiny values would pass for zeros, and huge ones all look whole.
    if ((squares > 0) & (squares < 0.5)).any() or np.abs(total).max() > 1e9:
        return False
    sums = np.array([total, scatter + size * (mean - mean.round()) ** 2])
    return bool(np.allclose(sums, sums.round(), rtol=1e-14, atol=1e-6))
