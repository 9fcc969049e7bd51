"""Which variables matter."""

from collections.abc import Callable

import numpy as np

from krigo import gp
from krigo.arrays import Floats
from krigo.gp.interactions import Interactions
from krigo.models.output import OutputModel
from krigo.search.sensitivity import one_at_a_time
from krigo.space import Space

_POINTS_FOR_DOUBT, _POINTS_FOR_RANGE = 128, 1024
_CELL = 0.01  # of the cube's side, within which runs count as one


def total_effects(model: OutputModel, space: Space, x: Floats, other: Floats) -> Floats:
    """(3, d): the total indices after a search, with the least and most that they may be.

    The search's model serves the minimum: its scale spreads out the best values, and its kernel
    suits the runs that crowd there. So the indices have their own fit, and the ranges span both.
    """
    some = slice(_POINTS_FOR_RANGE)
    _, low, high = sobol_indices(model.posterior, space, x[some], other[some], model.values)[1]
    (shown, unknown), sites = np.zeros((2, space.dimension)), _uncrowded(model)
    if np.ptp(sites.mean):
        # Beyond the runs, a mean returns to its level, which would pass for an effect.
        least, most = sites.x.min(0), sites.x.max(0)
        is_open, changed = space.categorical & (least < most), one_at_a_time(space, x, other)
        x, *moved = (np.where(is_open, t, t.clip(least, most)) for t in [x, *changed.values()])
        y, *others = (fit := Interactions.of(sites, space.categorical)).means(x, moved)
        doubts = fit.doubts(x[:_POINTS_FOR_DOUBT], [t[:_POINTS_FOR_DOUBT] for t in moved])
        for j, z, doubt in zip(changed, others, doubts, strict=True):
            shown[j], unknown[j] = np.array([np.mean((z - y) ** 2), doubt.mean()]) / 2
        shown, unknown = np.array([shown, unknown]) / (y.var() or 1.0)
    lower, upper = _range(shown, unknown)
    return np.array([shown, np.minimum(low, lower), np.maximum(high, upper)]).clip(None, 1)


def _range(shown: Floats, unknown: Floats) -> tuple[Floats, Floats]:
    """The mean and its error may add up or cancel, as in the triangle inequality."""
    low, high = (shown**0.5 - unknown**0.5).clip(0) ** 2, (shown**0.5 + unknown**0.5) ** 2
    return np.minimum(low, shown), np.maximum(high, shown)  # despite rounding


def _uncrowded(model: OutputModel) -> gp.Sites:
    x = model.data.x
    _, first, cell = np.unique(np.round(x / _CELL), return_index=True, return_inverse=True, axis=0)
    sites = model.data._replace(x=x[first[cell.ravel()]]).merged()
    return sites._replace(size=np.ones(len(first))) if model.deterministic else sites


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
    low, high = _range(shown, unknown)
    # What the model does not know is variation too, and no variable gets the credit for it.
    total = np.var([y, far]) + np.mean(stretch * doubt)
    return np.asarray((np.stack([shown, low, high], 1) / (total or 1.0)).clip(None, 1))
