"""A local minimum within bounds, by damped Newton steps."""

from collections.abc import Callable

import numpy as np
from scipy.linalg.lapack import dposv

from krigo.arrays import Floats

Objective = Callable[[Floats], tuple[float, Floats, Floats]]
"""Gives a value, its gradient, and a positive definite stand-in for its Hessian."""

_MOST_EVALUATIONS = 30
_LONGEST_STEP = 2.5  # parameters are logarithms, and no quadratic model holds much further


def damped_newton(
    objective: Objective, start: Floats, low: Floats, high: Floats, enough: float
) -> tuple[float, Floats]:
    """The value and place from which a further step would gain less than `enough`."""
    p, damping = np.clip(start, low, high), 0.0
    value, gradient, curvature = objective(p)
    for _ in range(_MOST_EVALUATIONS):
        # Each parameter is damped so that it would not pass the longest step by itself.
        held = np.where(gradient > 0, p <= low, p >= high)
        diagonal = np.maximum(np.abs(gradient) / _LONGEST_STEP - curvature.diagonal(), 0)
        _, step, failed = dposv(curvature + np.diag(diagonal + damping + 1e12 * held), -gradient)
        if failed:
            damping = max(4 * damping, 1e-9 * curvature.max(), 1.0)
            continue
        step *= min(1, _LONGEST_STEP / (np.abs(step).max() + 1e-300))
        bend = step @ curvature @ step
        promise = -gradient @ step - 0.5 * bend
        if promise < enough:
            break
        moved = np.clip(p + step, low, high)
        trial = objective(moved)
        # Levenberg and Marquardt: damp more where the quadratic model promised too much.
        kept = (value - trial[0]) / promise
        if not kept > 0.25:
            damping = max(4 * damping, (1 if kept > 0 else 3) * bend / (step @ step))
        elif kept > 0.75:
            damping /= 4
        if kept > 0:
            p, (value, gradient, curvature) = moved, trial
    return value, p
