"""Results that lie so far from the others' prediction that they may be slips of the hand."""

from collections.abc import Iterator

import numpy as np

from krigo import gp
from krigo.arrays import Bools, Floats
from krigo.models.output import OutputModel
from krigo.models.warp import Warp

_FEWEST = 6
_FAR = 6.0  # sds
_LONG_TAIL = 4.0  # the farthest value from one end, over the median one


def outliers(sites: gp.Sites, suspects: Bools, categorical: Bools) -> list[tuple[int, float]]:
    """Those of the suspect rows that are outliers, each with its prediction.

    A fit bends to take in a wild value, so each extreme is predicted by a fit made without it.
    """
    found: list[tuple[int, float]] = []
    unit = float(np.abs(sites.mean).max(initial=0))
    if len(sites.x) < _FEWEST or not unit:
        return found
    sites = sites._replace(mean=sites.mean / unit, scatter=sites.scatter / unit / unit)
    for row in {int(sites.mean.argmax()), int(sites.mean.argmin())}:
        if not (suspects[row] and (extent := np.ptp(np.delete(sites.mean, row)))):
            continue
        predicted, sd = _prediction_without(row, sites, categorical)
        # A smooth surface is known so well that a slight miss is many sds.
        is_far = abs(sites.mean[row] - predicted) > max(_FAR * sd, extent / 2)
        if is_far and not _fits_as_logarithm(row, sites, categorical):
            found.append((row, predicted * unit))
    return found


def _fits_as_logarithm(row: int, sites: gp.Sites, categorical: Bools) -> bool:
    """The extreme of an output that grows by factors is far from the rest, yet no slip."""
    for size in _sizes(row, sites.mean):
        logs = sites._replace(mean=np.log(size), scatter=sites.scatter / size / size)
        predicted, sd = _prediction_without(row, logs, categorical)
        if abs(logs.mean[row] - predicted) <= _FAR * sd:
            return True
    return False


def _sizes(row: int, values: Floats) -> Iterator[Floats]:
    """The values' distances from each level that they may grow from."""
    if values.min() >= 0 or values.max() <= 0:
        size = np.abs(values)
        yield np.maximum(size, size[size > 0].min() / 2)  # a zero may be rounded
    # Growth from another level, upwards or downwards, shows in a long tail of the other values.
    distance = np.ptp(values) - np.abs(values - values[row])
    others = np.delete(distance, row)
    if others.max() > _LONG_TAIL * (usual := np.median(others)) > 0:
        yield distance + usual / _LONG_TAIL


def _prediction_without(row: int, sites: gp.Sites, categorical: Bools) -> tuple[float, float]:
    """The mean and the sd of a sample at this row, given the others."""
    others = sites.take(np.arange(len(sites.x)) != row).merged().thinned(gp.MOST_FITTED_SITES)
    model = OutputModel.fit(gp.ModelSpec(categorical, noise="constant"), others, Warp())
    mean, variance = model.posterior.predict(sites.x[[row]])
    return mean.item(), np.sqrt(variance + model.prior.noise(sites.x[[row]])).item()
