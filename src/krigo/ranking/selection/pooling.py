"""What the contenders' means say about each other, for a selection's loss and chances.

Many noisy means that are no further apart than their noise explains are all but equal, so little
is lost by choosing any. The contenders' true means are taken for a sample of N(c, τ²), with flat
priors on c and τ. The estimate in `shrinkage` would not do: it leaves out the doubt about τ.

Symbols
    m, v    (k,) the observed means, and their variances
    B       τ²/(τ² + v), the share of its distance from c that a mean keeps
"""

import numpy as np

from krigo.arrays import Bools, Floats
from krigo.models.minimum import TINY

_SPREADS = np.geomspace(0.01, 100, 60)[:, None]  # τ, in typical sds


def pooled(m: Floats, v: Floats, contends: Bools, chosen: int) -> tuple[Floats, Floats]:
    """Posterior means, up to a constant, and variances. No mean falls below the chosen one's."""
    m = m - m[chosen]
    if contends.sum() < 3:  # two show nothing of τ
        return m, v
    unit = np.sqrt(np.median(v[contends]) + TINY)
    x, noise = m[contends] / unit, v[contends] / unit**2
    weight = 1 / (noise + _SPREADS**2)
    centre = np.average(np.broadcast_to(x, weight.shape), 1, weight, keepdims=True)
    fit = (np.log(weight) - weight * (x - centre) ** 2).sum(1) - np.log(weight.sum(1))
    chance = np.exp((fit - fit.max()) / 2) * _SPREADS[:, 0]  # the grid is even in log τ
    chance /= chance.sum()
    kept = _SPREADS**2 * weight
    offset = kept * (x - centre)
    mean, variance = m.copy(), v.copy()
    mean[contends] = unit * (chance @ (centre + offset))
    variance[contends] = unit**2 * (chance @ (kept * noise + (offset - chance @ offset) ** 2))
    floor = np.nextafter(mean[chosen], np.inf)
    is_behind = (m >= 0) & (np.arange(len(m)) != chosen)
    return np.where(is_behind, np.maximum(mean, floor), mean), variance
