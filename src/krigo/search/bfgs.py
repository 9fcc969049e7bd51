"""Quasi-Newton ascent from several starts, which advance together as one array."""

from collections.abc import Callable

import numpy as np

from krigo.arrays import Bools, Floats

_ITERATIONS = 25
GOOD_ENOUGH = 1e-2  # a gain in a logarithm, so one per cent
_SHORT = 1e-3  # a step over which the score is all but quadratic
_HOPE = 10  # a start is given up if so many times its predicted gain would not catch up


def batched_bfgs(
    function: Callable[[Floats], tuple[Floats, Floats]],
    x: Floats,
    movable: Bools,
    first_step: Floats,
    *,
    project: Floats | None = None,
    allowed: Callable[[Floats], Bools] | None = None,
    good_enough: float | None = GOOD_ENOUGH,
) -> tuple[Floats, Floats]:
    """Climb within the unit cube, and return the points reached with their values.

    Args:
        function: Gives values (starts,) and gradients (starts, d).
        x: The starts.
        movable: Which entries may change.
        first_step: The length of each start's first step.
        project: For each start, a projection onto the directions that keep equalities.
        allowed: Tests other constraints; a step that breaks one is shortened.
        good_enough: Stop when no start expects to gain this much. With None every step is taken,
            so that where one start ends does not depend on the others.
    """
    value, gradient = function(x)
    size = np.linalg.norm(gradient * movable, axis=1) + 1e-100
    # H is each start's BFGS estimate of the inverse of −Hessian, and `step` its backtracking.
    identity = np.eye(x.shape[1])
    h = (first_step / size)[:, None, None] * identity
    step, fresh = np.ones(len(x)), np.ones(len(x), dtype=bool)
    for iteration in range(_ITERATIONS):
        free = movable & np.where(gradient > 0, x < 1, x > 0)
        direction = np.einsum("sij,sj->si", h, _restricted(gradient, free, project))
        direction = _restricted(direction, free, project)
        direction *= (step / np.maximum(1, 2 * np.abs(direction).max(1)))[:, None]
        if iteration > 1 and good_enough is not None:
            gain = np.einsum("si,si->s", direction, gradient)
            if not (gain > np.maximum(good_enough, (value.max() - value) / _HOPE)).any():
                break
        moved = np.where(free, (x + direction).clip(0, 1), x)
        new_value, new_gradient = function(moved)
        s, y = moved - x, (gradient - new_gradient) * free
        better = new_value > value
        if good_enough is None:  # at the very top values differ by rounding, but slopes still tell
            rise = np.einsum("si,si->s", s, gradient + new_gradient)
            better = np.where(np.abs(s).max(1) < _SHORT, rise > 0, better)
        if allowed is not None:
            better &= allowed(moved)

        sy, yy = np.einsum("si,si->s", s, y), np.einsum("si,si->s", y, y)
        curved = better & (sy > 1e-8 * np.sqrt(yy * np.einsum("si,si->s", s, s))) & (yy > 1e-200)
        if (first := curved & fresh).any():
            h[first], fresh[first] = (sy[first] / yy[first])[:, None, None] * identity, False
        h[curved] = _bfgs(h[curved], s[curved], y[curved], sy[curved])
        h[better & ~curved] *= 3
        step = np.where(better, np.minimum(1, 3 * step), 0.25 * step)
        x = np.where(better[:, None], moved, x)
        gradient = np.where(better[:, None], new_gradient, gradient)
        value = np.where(better, new_value, value)
    return x, value


def _restricted(vectors: Floats, free: Bools, project: Floats | None) -> Floats:
    return vectors * free if project is None else ((vectors * free)[:, None] @ project)[:, 0]


def _bfgs(h: Floats, s: Floats, y: Floats, sy: Floats) -> Floats:
    # H′ = H + (s wᵀ + w sᵀ)/sᵀy, with w = ½ (1 + yᵀHy/sᵀy) s − Hy
    hy = np.einsum("sij,sj->si", h, y)
    w = 0.5 * (1 + np.einsum("si,si->s", y, hy) / sy)[:, None] * s - hy
    half = (s / sy[:, None])[:, :, None] * w[:, None]
    return np.asarray(h + half + half.swapaxes(1, 2))
