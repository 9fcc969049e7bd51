"""Which variables matter."""

from functools import partial

import numpy as np

from krigo import gp
from krigo.arrays import Floats
from krigo.search.sensitivity import one_at_a_time
from krigo.space import Space

_POINTS, _POINTS_FOR_DOUBT = 1024, 128


def total_effects(posterior: gp.Posterior, space: Space) -> Floats:
    """(3, d): Sobol's total indices as the runs show them, and the least and most they may be.

    Each is the share of the surface's variance that involves one variable.
    """
    # Jansen's estimate: ½ E[(f(x) − f(x with that variable drawn anew))²] / Var f
    x, changed = one_at_a_time(space, partial(space.sample, _POINTS))
    (values, doubt), (shown, unknown) = posterior.predict(x), np.zeros((2, space.dimension))
    for column, moved in changed.items():
        shown[column] = 0.5 * np.mean((posterior.mean(moved) - values) ** 2)
    groups = np.stack([x, *changed.values()], 1)[:_POINTS_FOR_DOUBT]
    view = posterior.at(groups.reshape(-1, space.dimension))
    unknown[list(changed)] = 0.5 * view.from_first(groups.shape[1])[1].mean(0)[1:]
    # The mean and its error may add up or cancel, as in the triangle inequality.
    low, high = (shown**0.5 - unknown**0.5).clip(0) ** 2, (shown**0.5 + unknown**0.5) ** 2
    # What the model does not know is variation too, and no variable gets the credit for it.
    return (np.array([shown, low, high]) / (values.var() + doubt.mean() or 1.0)).clip(None, 1)
