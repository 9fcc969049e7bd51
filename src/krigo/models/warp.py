"""The scales on which an output may be modelled. Each is increasing."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from krigo import gp
from krigo.arrays import Floats

# The c of log(y − min y + c), as shares of a typical range of the objective.
_LOG_UNITS = (3.0, 1.0, 0.3, 0.1, 0.03, 0.01, 0.001)


@dataclass(frozen=True)
class Warp:
    """z = gain·g((y − origin)/unit), where g is the identity, log(1 + ·) or asinh."""

    kind: Literal["linear", "log", "asinh"] = "linear"
    origin: float = 0.0
    unit: float = 1.0
    gain: float = 1.0

    def __call__(self, y: Floats) -> Floats:
        t = (y - self.origin) / self.unit
        if self.kind == "linear":
            return self.gain * t
        if self.kind == "asinh":
            return np.asarray(self.gain * np.arcsinh(t))
        with np.errstate(divide="ignore"):  # a limit may lie below the floor
            return np.asarray(self.gain * np.log1p(np.maximum(t, -1)))

    def inverse(self, z: Floats) -> Floats:
        t = z / self.gain
        if self.kind != "linear":
            t = (np.expm1 if self.kind == "log" else np.sinh)(np.clip(t, -300, 300))
        return self.origin + self.unit * t

    def slope(self, y: Floats) -> Floats:
        t = (y - self.origin) / self.unit
        if self.kind == "linear":
            return np.full_like(t, self.gain / self.unit)
        bend = 1 + t if self.kind == "log" else np.hypot(1, t)
        return np.asarray(self.gain / self.unit / bend)

    def apply(self, sites: gp.Sites) -> gp.Sites:
        if not sites.scatter.any():
            return sites._replace(mean=self(sites.mean))
        scatter = (np.sqrt(sites.scatter) * self.slope(sites.mean)) ** 2
        return sites._replace(mean=self(sites.mean), scatter=scatter)

    def standardising(self, sites: gp.Sites) -> Self:
        """The same shape, with the gain that gives these sites a spread of 1.

        If their values are all equal, the size of that value stands in for the spread.
        """
        size = self.slope(sites.mean[:1]).item() * (abs(sites.mean.item(0)) or 1.0)
        return replace(self, gain=self.gain / (self.apply(sites).spread() or size))


@dataclass(frozen=True)
class LinkScale:
    """z = η, or −η below a ceiling. Unlike a warp, it applies to means and never to samples."""

    link: gp.Link

    @property
    def sign(self) -> float:
        return 1.0 if self.link.reach > 0 else -1.0

    def __call__(self, y: Floats) -> Floats:
        return np.where(np.isinf(y), y, self.sign * self.link.inverse(y))

    def inverse(self, z: Floats) -> Floats:
        return self.link(self.sign * z)

    def slope(self, y: Floats) -> Floats:
        return 1 / (abs(self.link.reach) * self.link.slope(self.link.inverse(y)))


Scale = Warp | LinkScale


def objective_warps(typical: Floats, values: Floats) -> list[Warp]:
    """The output's own scale, and logarithms that spread out its best values more and more."""
    least = float(values.min())
    span = abs(float(np.median(typical)) - least) or float(np.ptp(values)) or abs(least) or 1.0
    return [Warp("linear", least, span), *(Warp("log", least, span * c) for c in _LOG_UNITS)]


def limit_warps(typical: Floats, values: Floats) -> list[Warp]:
    """Its own scale, and logarithms for an output that soars or plunges.

    They are asinh, so that a limit has a place on them wherever it lies.
    """
    centre = float(np.median(typical))
    span = float(np.median(np.abs(typical - centre))) or abs(centre) or 1.0
    least, most = float(values.min()), float(values.max())
    plain = Warp("linear", centre, span)
    from_zero = Warp("asinh", 0.0, 0.01 * np.abs(values).min()) if least * most > 0 else plain
    return [plain, Warp("asinh", least, span), from_zero, Warp("asinh", most, span)]
