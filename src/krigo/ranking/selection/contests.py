"""The leader's contests with its rivals, and whether it is sure enough.

Symbols
    z   by how many sds of their difference a rival is behind the leader, with any indifference
    ν   the degrees of freedom of that sd, by Welch and Satterthwaite
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import stdtr

from krigo.arrays import Floats
from krigo.models.minimum import TINY
from krigo.ranking.selection.estimates import Estimates

# A study looks at its risk many times, and stops at the first low one. So each rival's chance
# counts several times over, and the more so the further its contest is from being resolved. These
# were set by simulation where every rival lies right on the margin, which is the hardest case.
_LOOKS, _LOOKS_FOR_EACH_SD, _MOST_SDS = 2.0, 7.0, 6.0


class Contests(NamedTuple):
    leader: int
    z: Floats  # infinite for the leader
    sd: Floats
    freedom: Floats

    @classmethod
    def of(cls, estimates: Estimates, leader: int, indifference: float) -> Self:
        """For means of which the lowest wins."""
        mean, variance, freedom, *_ = estimates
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

    def slopes(self, *, of_risk: bool) -> Floats:
        """Of the expected loss, or else the risk, in the variance of each difference."""
        z, freedom = np.minimum(self.z, 1e6), self.freedom
        density = np.isfinite(self.z) * (1 + z * z / freedom) ** (-(freedom + 1) / 2)
        return np.asarray(density * (z / self.sd**2 if of_risk else 1 / self.sd))
