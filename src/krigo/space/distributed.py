"""Variables that follow a frozen SciPy distribution. They are encoded by their normal scores.

Symbols
    z   the normal score of a value: Φ(z) is its quantile
    x   ½ + z/WIDTH, so that 0..1 holds all but a thousandth at each end
"""

import math
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from krigo.arrays import Floats
from krigo.checks import suggestion
from krigo.space.columns import Interval, Scale
from krigo.space.variables import Real

WIDTH = -2 * float(ndtri(1e-3))
FURTHEST = 8.0  # |z|, beyond which a quantile is lost to rounding


@dataclass(frozen=True)
class Distributed(Real):
    law: Any = field(kw_only=True)

    @classmethod
    def of(cls, name: str, law: Any) -> Self:
        if not hasattr(law, "pdf"):
            raise ValueError(
                f"variable {name!r}: its distribution must be continuous. Give whole numbers as "
                f"Integer or Choice, and their chances in `weights`"
            )
        with np.errstate(invalid="ignore"):
            low, high = law.ppf(1e-3), law.isf(1e-3)
        if np.ndim(low) or not -math.inf < low < high < math.inf:
            raise ValueError(f"variable {name!r}: {cls(0, 0, law=law)} is not one distribution")
        return cls(float(low), float(high), law=law)

    @classmethod
    def named(cls, name: str, distribution: str, parameters: dict[str, float]) -> Self:
        from scipy import stats

        kinds = {n: k for n, k in vars(stats).items() if isinstance(k, stats.rv_continuous)}
        if (kind := kinds.get(distribution)) is None:
            raise ValueError(
                f"variable {name!r}: scipy.stats has no continuous distribution {distribution!r}"
                + suggestion(distribution, kinds)
            )
        names = _parameter_names(kind)
        if not set(names[:-2]) <= set(parameters) <= set(names):
            raise ValueError(f"variable {name!r}: {distribution} takes {', '.join(names)}")
        return cls.of(name, kind(**parameters))

    @property
    def parameters(self) -> dict[str, Any]:
        given = zip(_parameter_names(self.law.dist), self.law.args, strict=False)
        return dict(given, **self.law.kwds)

    def to_data(self, name: str) -> dict[str, Any]:
        from scipy import stats

        kind: Any = self.law.dist
        if type(getattr(stats, kind.name, None)) is not type(kind):
            raise TypeError(f"variable {name!r}: a file holds only distributions that SciPy names")
        parameters = {key: float(value) for key, value in self.parameters.items()}
        return {"distribution": kind.name, "parameters": parameters}

    def __repr__(self) -> str:
        given = ", ".join(f"{key}={np.round(v, 12)}" for key, v in self.parameters.items())
        return f"{self.law.dist.name}({given})"


def _parameter_names(kind: Any) -> list[str]:
    return [*(kind.shapes or "").replace(",", " ").split(), "loc", "scale"]


@dataclass(frozen=True)
class _NormalScores(Scale):
    law: Any = None

    # Each tail is reached from its own side, where its quantiles keep their digits.
    def encode(self, v: Any) -> Any:
        below, above = self.law.cdf(v), self.law.sf(v)
        z = np.where(below < above, ndtri(below), -ndtri(above))
        return 0.5 + z.clip(-FURTHEST, FURTHEST) / WIDTH

    def decode(self, x: Any) -> Any:
        tail = ndtr(-np.abs(z := np.clip(WIDTH * (x - 0.5), -FURTHEST, FURTHEST)))
        return np.where(z < 0, self.law.ppf(tail), self.law.isf(tail))


class Scores(Interval):
    """The column of a distribution."""

    def __init__(self, name: str, variable: Distributed) -> None:
        super().__init__(name, variable.low, variable.high, log=False)
        self.scale, self.ratio = _NormalScores(0.0, 1.0, law=variable.law), 1.0
        self._support = variable.law.support()

    def check(self, value: Any) -> Any:
        value, (least, most) = super().check(value), self._support
        if not least <= value <= most:
            raise ValueError(
                f"variable {self.name!r} cannot be {value}: its distribution lies within "
                f"{least:g} to {most:g}"
            )
        return value

    def encode(self, values: NDArray[Any]) -> Floats:
        x = super().encode(values)
        for row in np.flatnonzero(np.abs(x - 0.5) > 0.99 * FURTHEST / WIDTH):
            self.check(values[row])
        return x

    def from_quantile(self, u: Floats) -> Floats:
        return self.snap(0.5 + ndtri(u) / WIDTH)

    def move(
        self, x: Floats, scale: Floats, move_chance: float, rng: np.random.Generator
    ) -> Floats:
        # An autoregressive step keeps the normal law.
        size = np.minimum(WIDTH * scale, 1)
        shock = size * rng.standard_normal(x.shape) / WIDTH
        return self.snap(0.5 + np.sqrt(1 - size**2) * (x - 0.5) + shock)
