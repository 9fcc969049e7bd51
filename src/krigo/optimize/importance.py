"""Which variables matter."""

import numpy as np

from krigo import gp
from krigo.arrays import Floats
from krigo.space import Space

_POINTS = 1024


def total_effects(posterior: gp.Posterior, space: Space) -> Floats:
    """The share of the surface's variance that involves each variable: Sobol's total indices."""
    # Jansen's estimate: ½ E[(f(x) − f(x with that variable drawn anew))²] / Var f
    rng = np.random.default_rng(0)
    x, other = space.sample(_POINTS, rng), space.sample(_POINTS, rng)
    (values, doubt), effects = posterior.predict(x), np.zeros(space.dimension)
    # A variable that the change makes active needs a value of its own.
    spare = space.from_quantiles(rng.random(x.shape))
    x = np.where(space.active(x), x, spare)
    other = np.where(space.active(other), other, space.from_quantiles(rng.random(x.shape)))
    for column in np.flatnonzero(space.free):
        changed = x.copy()
        changed[:, column] = other[:, column]
        effects[column] = 0.5 * np.mean((posterior.mean(space.rest(changed)) - values) ** 2)
    # What the model does not know is variation too, and no variable gets the credit for it.
    return effects / (values.var() + doubt.mean() or 1.0)
