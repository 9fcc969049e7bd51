"""Which variables matter."""

from functools import partial

import numpy as np

from krigo import gp
from krigo.arrays import Floats
from krigo.search.sensitivity import one_at_a_time
from krigo.space import Space

_POINTS = 1024


def total_effects(posterior: gp.Posterior, space: Space) -> Floats:
    """The share of the surface's variance that involves each variable: Sobol's total indices."""
    # Jansen's estimate: ½ E[(f(x) − f(x with that variable drawn anew))²] / Var f
    x, changed = one_at_a_time(space, partial(space.sample, _POINTS))
    (values, doubt), effects = posterior.predict(x), np.zeros(space.dimension)
    for column, moved in changed.items():
        effects[column] = 0.5 * np.mean((posterior.mean(moved) - values) ** 2)
    # What the model does not know is variation too, and no variable gets the credit for it.
    return effects / (values.var() + doubt.mean() or 1.0)
