"""Results that lie so far from the others' prediction that they may be slips of the hand."""

import numpy as np

from krigo import gp
from krigo.arrays import Bools
from krigo.models.output import OutputModel
from krigo.models.warp import Warp

_FEWEST = 6
_FAR = 6.0  # sds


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
        others = sites.take(np.arange(len(sites.x)) != row)
        if not (suspects[row] and (extent := np.ptp(others.mean))):
            continue
        others = others.merged().thinned(gp.MOST_FITTED_SITES)
        model = OutputModel.fit(gp.ModelSpec(categorical, noise="constant"), others, Warp())
        mean, variance = model.posterior.predict(sites.x[[row]])
        sd = np.sqrt(variance + model.prior.noise(sites.x[[row]])).item()
        # A smooth surface is known so well that a slight miss is many sds.
        if abs(sites.mean[row] - mean.item()) > max(_FAR * sd, extent / 2):
            found.append((row, mean.item() * unit))
    return found
