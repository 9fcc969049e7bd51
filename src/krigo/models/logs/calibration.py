"""The factor on the variances of a log's leads, from how its left-out points fared."""

from typing import NamedTuple, Self

import numpy as np

from krigo.arrays import Floats, Ints
from krigo.models.logs.fitting import LeftOut
from krigo.models.minimum import TINY
from krigo.models.stakes import density

_DOUBT = 2.0  # points that are taken to have borne the model out, beside those seen


class _Contests(NamedTuple):
    """The best two alternatives at each point."""

    leader: Ints
    rival: Ints
    correlation: Floats

    @classmethod
    def of(cls, seen: LeftOut, correlation: Floats, sign: float) -> Self:
        leader, rival = (sign * seen.lead).argsort(1).T[:2]
        return cls(leader, rival, correlation[leader, rival])

    def both(self, values: Floats) -> tuple[Floats, Floats]:
        points = np.arange(len(values))
        return values[points, self.leader], values[points, self.rival]

    def gap(self, values: Floats) -> Floats:
        return np.asarray(np.diff(self.both(values), axis=0)[0])

    def variance(self, variances: Floats) -> Floats:
        a, b = self.both(np.sqrt(variances))
        return np.asarray(a * a + b * b - 2 * self.correlation * a * b).clip(TINY)


def at_contests(seen: LeftOut, noise: Floats, correlation: Floats, sign: float) -> float:
    """The squared errors of the best two alternatives over their variances, where loss arises.

    Noise is seldom even, and it is greatest at a jump, which is where the winner tends to change.
    """
    contests = _Contests.of(seen, correlation, sign)
    sd = np.sqrt(contests.variance(seen.variance))
    closeness = density(contests.gap(seen.lead) / sd) + 1e-3  # in case none is close
    stakes = closeness * sd * seen.scale[:, 0]
    # What a result adds to the fit's error, and what the fit took that to be.
    unsettled = seen.log.across(noise / (noise + seen.weight * seen.variance))  # 1 − leverage
    stakes *= unsettled[:, 0] ** 2
    leader, rival = contests.both(seen.weight * seen.residual)
    squares = leader**2 + rival**2 - 2 * leader * rival * seen.log.is_shared
    claimed = stakes * contests.variance(seen.weight * noise + seen.weight**2 * seen.variance)
    ratio = stakes @ squares / (claimed.sum() + TINY)
    count = 1 / np.sum((claimed / (claimed.sum() + TINY)) ** 2).clip(1 / len(sd))
    return float(max(ratio, (count * ratio + _DOUBT) / (count + _DOUBT)))
