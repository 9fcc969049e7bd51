"""Links, which keep a mean μ = g(η) above a floor, below a ceiling, or between the two.

Samples are never transformed: μ is the mean of the output as it was given.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, logit

from krigo.arrays import Floats
from krigo.gp.sites import Sites

# A mean within e⁻²⁰ of a bound is on it for all purposes, and weights stay finite.
_FURTHEST = 20.0
# Samples crowd towards a bound if they vary this many times less there than elsewhere.
_CROWDING = 4.0


@dataclass(frozen=True)
class Link:
    """μ = bound + reach·e^η, or if the far side is bounded too, bound + reach·e^η/(1 + e^η).

    A negative reach makes the bound a ceiling.
    """

    bound: float
    reach: float
    is_logit: bool = False
    is_attained: bool = False  # whether samples were seen to lie on the bound

    def __call__(self, eta: Floats) -> Floats:
        eta = eta.clip(-_FURTHEST, _FURTHEST)
        return np.asarray(self.bound + self.reach * (expit(eta) if self.is_logit else np.exp(eta)))

    def slope(self, eta: Floats) -> Floats:
        """dμ/dη, in reaches."""
        eta = eta.clip(-_FURTHEST, _FURTHEST)
        return np.asarray(expit(eta) * expit(-eta) if self.is_logit else np.exp(eta))

    def curvature(self, eta: Floats) -> Floats:
        """d²μ/dη² over dμ/dη."""
        return -np.tanh(eta / 2) if self.is_logit else np.ones(eta.shape)

    def chord(self, eta: Floats, half_width: Floats) -> Floats:
        """The average slope over η ± half_width."""
        eta, half_width = eta.clip(-_FURTHEST, _FURTHEST), half_width.clip(1e-3, _FURTHEST)
        low, high = eta - half_width, eta + half_width
        rise = expit(high) - expit(low) if self.is_logit else np.exp(high) - np.exp(low)
        return np.asarray(rise / (2 * half_width))

    def is_like(self, other: Self) -> bool:
        """Whether an η under one is a fair guess under the other."""
        return self.is_logit == other.is_logit and (self.reach > 0) == (other.reach > 0)

    def relative(self, mean: Floats) -> Floats:
        """The distance from the bound, in reaches. A mean beyond a bound counts as on it."""
        return ((mean - self.bound) / self.reach).clip(0, 1 if self.is_logit else None)

    def allows(self, mean: Floats) -> bool:
        return bool(np.all(self.relative(mean) == (mean - self.bound) / self.reach))

    def rough_inverse(self, mean: Floats) -> Floats:
        """An η to start from, which is finite on a bound."""
        relative = self.relative(mean)
        relative = 0.9 * relative + 0.1 * relative.mean()
        relative = relative.clip(1e-6, 1 - 1e-6 if self.is_logit else None)
        return np.asarray(logit(relative) if self.is_logit else np.log(relative))

    @classmethod
    def named(cls, name: str, sites: Sites) -> Self:
        """The "log" link of positive means, or the "logit" link of shares."""
        low, high = sites.mean.min(), sites.mean.max()
        if low < 0 or (name == "logit" and high > 1):
            allowed = "from 0 to 1" if name == "logit" else "of 0 or more"
            raise ValueError(
                f"link={name!r} needs values {allowed}, not {low if low < 0 else high:g}"
            )
        return cls(0.0, 1.0, True) if name == "logit" else cls(0.0, float(sites.mean.mean()) or 1.0)

    @classmethod
    def suggested_by(cls, sites: Sites) -> Self | None:
        """A link with the bounds that the samples crowd towards, if there are any."""
        floor, below = _lower_end(sites)
        ceiling, above = _lower_end(sites._replace(mean=-sites.mean))
        ceiling, average = -ceiling, float(sites.mean.mean())
        if not floor < average < ceiling:
            return None
        # Where samples do not vary, they should lie on a bound. If not, it moves with the input.
        still = sites.take((sites.scatter == 0) & (sites.size > 1))
        apart = np.minimum(still.mean - sites.mean.min(), sites.mean.max() - still.mean)
        if 2 * still.size @ (apart > 1e-6 * (ceiling - floor)) > still.size.sum():
            return None
        noise = math.sqrt(sites.scatter.sum() / sites.size.sum())
        if _CROWDING * max(below, above) <= noise:
            return cls(floor, ceiling - floor, True, not (below or above))
        if _CROWDING * below < above:
            return cls(floor, average - floor, False, not below)
        if _CROWDING * above < below:
            return cls(ceiling, average - ceiling, False, not above)
        return None


def _lower_end(sites: Sites) -> tuple[float, float]:
    """A floor, and the sd of the samples next to it, which is 0 if several lie right on it."""
    least = float(sites.mean.min())
    if sites.size[(sites.mean == least) & (sites.scatter == 0)].sum() > 1:
        return least, 0.0
    sd = sites.take(sites.mean.argsort()[: max(3, len(sites.x) // 10)]).spread()
    return least - sd, sd
