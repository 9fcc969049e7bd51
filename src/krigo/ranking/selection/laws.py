"""The law of each alternative's mean: Beta for a share, Gamma for a count, and else Student's.

Each side of a share's or a count's law is the posterior's after one more sample on that side, as
in Clopper and Pearson's interval. So no event in n samples leaves a rate of up to 3/n open.

Symbols
    side    1 for the upper side of a law, and −1 for the lower
    a, b    a share's ones and zeros; a count's events, and its samples for each event
"""

import numpy as np
from scipy.special import betainc, betaincinv, gammainc, gammaincinv, stdtr, stdtrit

from krigo.arrays import Floats
from krigo.ranking.selection.estimates import Estimates
from krigo.ranking.selection.samples import Samples

_ALMOST_NONE = 1e-12


def bound(samples: Samples, estimates: Estimates, chance: Floats, side: float) -> Floats:
    """The value that each mean lies beyond with this chance."""
    below = 1 - chance if side > 0 else chance
    if samples.law is None:
        reach = np.sqrt(estimates.level) * stdtrit(estimates.freedom, below)
        return np.asarray(estimates.mean + reach)
    a, b = _parameters(samples, side)
    if samples.law == "share":
        return np.asarray(betaincinv(a, b, below))
    return np.asarray(gammaincinv(a, below) / b)


def chance_beyond(samples: Samples, estimates: Estimates, limit: Floats, side: Floats) -> Floats:
    z = side * (estimates.mean - limit) / np.sqrt(estimates.level)
    # Whole numbers that seem never to be negative are no proof that they cannot be.
    if samples.law is None or (samples.law == "count" and (limit <= 0).all() and (side < 0).any()):
        return np.asarray(stdtr(estimates.freedom, z))
    a, b = _parameters(samples, side)
    if samples.law == "share":
        below = betainc(a, b, limit.clip(0, 1))
    else:
        below = gammainc(a, b * limit.clip(0))
    return np.where(side > 0, 1 - below, below)


def _parameters(samples: Samples, side: Floats | float) -> tuple[Floats, Floats]:
    size, events = samples.sizes, (samples.sizes * samples.means).round()
    if samples.law == "share":
        a, b = events + (side > 0), size - events + (side < 0)
    else:
        # Events that come in clusters count once for each. Their size is shrunk towards the
        # typical one, and what it has beyond 1 is only estimated, so Student's factor applies.
        mean = samples.means
        typical = (samples.scatters.sum() + 1) / ((size - 1) @ mean + 1)
        dispersion = (samples.scatters + typical * (2 * mean + 1)) / ((size + 1) * mean + 1)
        cluster = 1 + np.maximum(dispersion - 1, 0) * (size + 1) / np.maximum(size - 1, 1)
        a, b = events / cluster + (side > 0), size / cluster
    return np.maximum(a, _ALMOST_NONE), np.maximum(b, _ALMOST_NONE)
