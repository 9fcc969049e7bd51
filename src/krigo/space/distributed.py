"""Variables that follow a frozen SciPy distribution.

A column runs 0..1 over all but a thousandth at each end, and values beyond lie outside that.
A value's normal score z is such that Φ(z) is its quantile.
"""

import math
import warnings
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from krigo.arrays import Floats
from krigo.checks import suggestion
from krigo.space.columns import Interval
from krigo.space.variables import Real

FURTHEST = 8.0  # |z|, beyond which a quantile is lost to rounding
_SCORES = np.linspace(-FURTHEST, FURTHEST, 4001)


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
            raise ValueError(f"variable {name!r}: its parameters do not give one distribution")
        # On a log scale, a law like the lognormal has its median in the middle.
        is_log = (
            0 < 10 * low < high
            and abs(np.log(law.median() / low) / np.log(high / low) - 0.5) < 0.05
        )
        return cls(float(low), float(high), bool(is_log), law=law)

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

        distribution = self.law.dist.name
        if type(getattr(stats, distribution, None)) is not type(self.law.dist):
            raise TypeError(f"variable {name!r}: a file holds only distributions that SciPy names")
        parameters = {key: float(value) for key, value in self.parameters.items()}
        return {"distribution": distribution, "parameters": parameters}

    def __repr__(self) -> str:
        given = ", ".join(f"{key}={v:.6g}" for key, v in self.parameters.items())
        return f"{self.law.dist.name}({given})"


def _parameter_names(kind: Any) -> list[str]:
    return [*(kind.shapes or "").replace(",", " ").split(), "loc", "scale"]


class Scores(Interval):
    """The column of a distribution."""

    def __init__(self, name: str, variable: Distributed) -> None:
        super().__init__(name, variable.low, variable.high, variable.log)
        law, tail = variable.law, ndtr(-np.abs(_SCORES))
        self._support, self.ratio = law.support(), 1.0
        # Each tail is reached from its own side, where its quantiles keep their digits.
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            x = self.scale.encode(np.where(_SCORES < 0, law.ppf(tail), law.isf(tail)))
        self._z, self._x = _SCORES[np.isfinite(x)], np.maximum.accumulate(x[np.isfinite(x)])
        self._table = np.interp(_SCORES, self._z, self._x)
        self._rises = np.diff(self._table, append=self._table[-1])

    def from_scores(self, z: Floats) -> Floats:
        # The scores are evenly spaced, so this needs none of the search that `np.interp` makes.
        place = (np.clip(z, -FURTHEST, FURTHEST) + FURTHEST) * ((len(_SCORES) - 1) / (2 * FURTHEST))
        row = place.astype(np.intp)
        return np.asarray(self._table.take(row) + (place - row) * self._rises.take(row))

    def scores(self, x: Floats) -> Floats:
        return np.asarray(np.interp(x, self._x, self._z))

    def decode_one(self, x: float) -> float:
        return float(self.numbers(np.array(x)))

    def numbers(self, x: Floats) -> Floats:
        return np.asarray(np.clip(self.scale.decode(x), *self._support))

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
        for row in np.flatnonzero((x < self._x[0]) | (x > self._x[-1])):
            self.check(values[row])
        return x

    def from_quantile(self, u: Floats) -> Floats:
        return self.snap(self.from_scores(ndtri(u)))

    def move(
        self, x: Floats, scale: Floats, move_chance: float, rng: np.random.Generator
    ) -> Floats:
        # An autoregressive step keeps the normal law.
        size = np.minimum(5 * scale, 1)
        z = np.sqrt(1 - size**2) * self.scores(x) + size * rng.standard_normal(x.shape)
        return np.where(size > 0, self.snap(self.from_scores(z)), x)
