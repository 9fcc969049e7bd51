"""A scale for values, which keeps the good ones apart when the bad ones are huge."""

import math
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from numpy.typing import ArrayLike

from krigo.arrays import Floats

# A tail is heavy if the range is this many times the way from the best to a middling value.
# A parabola reaches 16.
_HEAVY = 20
_MOST_DECADES = 5


@dataclass(frozen=True)
class ValueScale:
    """Linear; or with a `unit`, asinh((y − best)/unit), which is logarithmic far from the best."""

    low: float
    high: float
    best: float = 0.0
    unit: float | None = None

    @classmethod
    def of(cls, values: ArrayLike, better: Literal["low", "high"] = "low") -> Self:
        finite = np.extract(np.isfinite(values), values)
        if not len(finite):
            return cls(0.0, 1.0)
        low, high = float(finite.min()), float(finite.max())
        if high - low <= 1e-13 * abs(high):
            margin = 0.05 * abs(high) or 1.0
            return cls(low - margin, high + margin)
        best = low if better == "low" else high
        distances = np.unique(np.abs(finite - best))[1:]
        if high - low < _HEAVY * np.quantile(distances, 0.4, method="lower"):
            return cls(low, high)
        unit = max(np.quantile(distances, 0.05), (high - low) / 10**_MOST_DECADES)
        return cls(low, high, best, 10.0 ** math.floor(math.log10(unit)))

    def forward(self, y: ArrayLike) -> Floats:
        y = np.asarray(y, dtype=float)
        return np.arcsinh((y - self.best) / self.unit) if self.unit else y

    def inverse(self, t: ArrayLike) -> Floats:
        t = np.asarray(t, dtype=float)
        return self.best + self.unit * np.sinh(t.clip(-300, 300)) if self.unit else t

    def format_axis(self, ax: Axes, side: Literal["x", "y"] = "y", band: ArrayLike = ()) -> None:
        """Set a side's scale, limits and ticks. A band may widen it, but not dwarf the values."""
        low, high = self.forward([self.low, self.high])
        span = high - low
        ends = np.append(self.forward(band).clip(low - span / 3, high + span / 3), [low, high])
        limits = self.inverse([ends.min() - 0.06 * span, ends.max() + 0.08 * span])
        if self.unit:
            set_scale = ax.set_xscale if side == "x" else ax.set_yscale
            set_scale("function", functions=(self.forward, self.inverse))
        self.tick(ax.xaxis if side == "x" else ax.yaxis)
        ax.set(**{f"{side}lim": tuple(limits)})

    def tick(self, axis: Axis) -> None:
        """Round numbers, about a power of ten from the best each."""
        if not self.unit:
            return
        away = 1 if self.best == self.low else -1
        decades = math.ceil(math.log10((self.high - self.low) / self.unit)) + 1
        steps = self.unit * 10.0 ** np.arange(decades)
        ticks = np.round(self.best / steps + away) * steps
        ticks = np.unique([round(self.best / self.unit) * self.unit, *ticks])
        crowded = np.diff(self.forward(ticks), prepend=-np.inf) < 0.8
        axis.set_major_locator(ticker.FixedLocator(ticks[~crowded].tolist()))
        axis.set_major_formatter(lambda value, _: _label(value))
        axis.set_minor_locator(ticker.NullLocator())


def _label(value: float) -> str:
    """The shorter form, unless it drops digits that tell ticks apart."""
    short, full = f"{value:g}", f"{value:.14g}"
    return ticker.Formatter.fix_minus(short if float(short) == float(full) else full)
