"""Which variables matter."""

from collections.abc import Callable

import numpy as np

from krigo import gp
from krigo.arrays import Floats
from krigo.search.sensitivity import one_at_a_time
from krigo.space import Space

_POINTS_FOR_DOUBT = 128


def sobol_indices(
    posterior: gp.Posterior,
    space: Space,
    x: Floats,
    other: Floats,
    values: Callable[[Floats], Floats] = lambda z: z,
) -> Floats:
    """(2, 3, d): the first-order and the total indices, each with the least and most it may be.

    They are the shares of the variance of `values` of the surface that one variable explains
    alone, and that involve it. `x` and `other` are independent samples.
    """
    changed, (mean, doubt) = one_at_a_time(space, x, other), posterior.predict(x)
    y, far = values(mean), values(posterior.mean(other))
    stretch = ((values(mean + (sd := np.sqrt(doubt) + 1e-6)) - values(mean - sd)) / (2 * sd)) ** 2
    shown, unknown = np.zeros((2, space.dimension)), np.zeros(space.dimension)
    for column, moved in changed.items():
        # The estimates of Saltelli and others (2010), and of Jansen.
        change = values(posterior.mean(moved)) - y
        shown[:, column] = np.mean((far - far.mean()) * change), np.mean(change**2) / 2
    shown[0] = shown[0].clip(0, shown[1])
    groups = np.stack([x, *changed.values()], 1)[:_POINTS_FOR_DOUBT]
    apart = posterior.at(groups.reshape(-1, space.dimension)).from_first(groups.shape[1])[1]
    unknown[list(changed)] = (stretch[: len(apart)] @ apart)[1:] / (2 * len(apart))
    # The mean and its error may add up or cancel, as in the triangle inequality.
    low, high = (shown**0.5 - unknown**0.5).clip(0) ** 2, (shown**0.5 + unknown**0.5) ** 2
    # What the model does not know is variation too, and no variable gets the credit for it.
    total = np.var([y, far]) + np.mean(stretch * doubt)
    return np.asarray((np.stack([shown, low, high], 1) / (total or 1.0)).clip(None, 1))
