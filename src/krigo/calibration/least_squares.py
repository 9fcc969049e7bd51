"""Many small least-squares problems at once, within bounds, by Levenberg and Marquardt's method."""

from collections.abc import Callable

import numpy as np

from krigo.arrays import Floats

Residuals = Callable[[Floats], tuple[Floats, Floats]]
"""From (p, d) points to their (p, r) residuals and (p, r, d) Jacobians."""

_MOST_STEPS = 20
_SETTLED = 1e-3  # a gain, as a share of the sum of squares


def least_squares(residuals: Residuals, x: Floats, low: Floats, high: Floats) -> Floats:
    (r, jacobian), eye = residuals(x), np.eye(x.shape[1])
    squares, damping = (r * r).sum(1), None
    for _ in range(_MOST_STEPS):
        gradient, curvature = (r[:, None] @ jacobian)[:, 0], jacobian.mT @ jacobian
        size = np.trace(curvature, axis1=1, axis2=2)[:, None] + 1e-100
        damping = 1e-7 * size if damping is None else np.maximum(damping, 1e-14 * size)
        is_held = np.where(gradient > 0, x <= low, x >= high)
        curvature += (damping + 1e6 * size * is_held)[:, None] * eye
        step = -np.linalg.solve(curvature, gradient[..., None])[..., 0]
        if np.mean(-(gradient * step).sum(1) < _SETTLED * squares) > 0.9:
            break
        new = residuals(moved := np.clip(x + step, low, high))
        gains = (new_squares := (new[0] ** 2).sum(1)) < squares
        x, squares = np.where(gains[:, None], moved, x), np.minimum(new_squares, squares)
        r[gains], jacobian[gains] = new[0][gains], new[1][gains]
        # After a miss, the damping is at least what would halve that step.
        halving = -(gradient * step).sum(1) / ((step * step).sum(1) + 1e-300)
        damping = np.where(gains[:, None], damping / 4, np.maximum(4 * damping, halving[:, None]))
    return x
