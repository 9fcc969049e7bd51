"""Which alternatives to sample next, and whether the leader is sure enough.

Symbols
    z   by how many sds of their difference a rival is behind the leader, with any indifference
    ν   the degrees of freedom of that sd, by Welch and Satterthwaite
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import stdtr

from krigo.arrays import Floats, Ints
from krigo.models.minimum import TINY
from krigo.ranking.selection.estimates import Estimates

# A study looks at its risk many times, and stops at the first low one. So each rival's chance
# counts several times over, and the more so the further its contest is from being resolved. These
# were set by simulation where every rival lies right on the margin, which is the hardest case.
_LOOKS, _LOOKS_FOR_EACH_SD, _MOST_SDS = 2.0, 10.0, 6.0


class Contests(NamedTuple):
    leader: int
    z: Floats  # infinite for the leader
    sd: Floats
    freedom: Floats

    @classmethod
    def of(cls, estimates: Estimates, indifference: float) -> Self:
        """For means of which the lowest wins."""
        mean, variance, freedom, *_ = estimates
        leader = int(mean.argmin())
        total = variance + variance[leader] + TINY
        share = variance / total
        freedom = 1 / (share**2 / freedom + (1 - share) ** 2 / freedom[leader])
        z = np.minimum((mean - mean[leader] + indifference) / np.sqrt(total), 1e6)
        z[leader] = np.inf
        return cls(leader, z, np.sqrt(total), freedom)

    def is_sure(self, confidence: float, indifference: float) -> bool:
        """Whether no rival is likely to be better by more than the indifference."""
        looks = _LOOKS + _LOOKS_FOR_EACH_SD * np.minimum(self.sd / indifference, _MOST_SDS)
        return bool(looks @ stdtr(self.freedom, -self.z) <= 1 - confidence)


def by_worth(
    estimates: Estimates, contests: Contests, size: Floats, costs: Floats, *, of_risk: bool
) -> Ints:
    """The alternatives, by how fast a sample of each lowers the expected loss, or else the risk.

    `size` counts pending samples too. At the optimum these rates are equal, as in OCBA.
    """
    leader, z, sd, freedom = contests
    z = np.minimum(z, 1e6)
    density = (1 + z * z / freedom) ** (-(freedom + 1) / 2)
    slope = density * (z / sd**2 if of_risk else 1 / sd)  # in the variance of a difference
    slope[leader] = 0
    slope[leader] = slope.sum()
    worth = slope * estimates.variance * estimates.size / size**2 / costs
    return np.argsort(-worth, kind="stable")
