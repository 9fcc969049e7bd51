"""Output warping: increasing maps from an output's units to a scale on which a GP fits it well."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from krigo import gp
from krigo.arrays import Floats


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
        return np.asarray(self.gain * (np.log1p(t) if self.kind == "log" else np.arcsinh(t)))

    def inverse(self, z: Floats) -> Floats:
        t = z / self.gain
        if self.kind != "linear":
            t = (np.expm1 if self.kind == "log" else np.sinh)(np.clip(t, -300, 300))
        return self.origin + self.unit * t

    def slope(self, y: Floats) -> Floats:
        t = (y - self.origin) / self.unit
        bend = {"linear": np.ones_like(t), "log": 1 + t, "asinh": np.hypot(1, t)}[self.kind]
        return np.asarray(self.gain / self.unit / bend)

    def apply(self, sites: gp.Sites) -> gp.Sites:
        scatter = (np.sqrt(sites.scatter) * self.slope(sites.mean)) ** 2
        return sites._replace(mean=self(sites.mean), scatter=scatter)

    def standardising(self, sites: gp.Sites) -> Self:
        """The same shape, with the gain that gives these sites a spread of 1."""
        return replace(self, gain=self.gain / (self.apply(sites).spread() or 1.0))
