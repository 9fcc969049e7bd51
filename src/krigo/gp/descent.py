"""A local minimum within bounds."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import fmin_l_bfgs_b

from krigo.arrays import Floats

Objective = Callable[[Floats], tuple[float, Floats]]


def descend(
    objective: Objective, start: Floats, bounds: Floats, evaluations: int, flat: float
) -> tuple[float, Floats]:
    """The value and place where the slope falls below `flat`, or where the evaluations run out."""
    start = np.clip(start, bounds[:, 0], bounds[:, 1])
    x, value, _ = fmin_l_bfgs_b(
        objective, start, bounds=bounds.tolist(), maxfun=evaluations, pgtol=flat
    )
    return float(value), x
