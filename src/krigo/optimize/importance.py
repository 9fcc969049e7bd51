"""Which variables matter."""

from collections.abc import Callable

import numpy as np

from krigo.arrays import Floats
from krigo.space import Space

_POINTS = 1024


def total_effects(surface: Callable[[Floats], Floats], space: Space) -> Floats:
    """The share of the surface's variance that involves each variable: Sobol's total indices."""
    # Jansen's estimate: ½ E[(f(x) − f(x with that variable drawn anew))²] / Var f
    rng = np.random.default_rng(0)
    x, other = space.sample(_POINTS, rng), space.sample(_POINTS, rng)
    values, effects = surface(x), np.zeros(space.dimension)
    # A variable that the change makes active needs a value of its own.
    spare = space.from_quantiles(rng.random(x.shape))
    x = np.where(space.active(x), x, spare)
    other = np.where(space.active(other), other, space.from_quantiles(rng.random(x.shape)))
    for column in np.flatnonzero(space.free):
        changed = x.copy()
        changed[:, column] = other[:, column]
        effects[column] = 0.5 * np.mean((surface(space.rest(changed)) - values) ** 2)
    return effects / values.var() if values.var() > 0 else effects
