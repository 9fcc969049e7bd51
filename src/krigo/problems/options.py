"""Bermudan and swing options on independent assets in geometric Brownian motion.

The puts are Longstaff and Schwartz's, and the max-calls Andersen and Broadie's. Single values come
from recursion on a grid, and intervals are published ones.
"""

import math
from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.random import Generator

from krigo.arrays import Floats
from krigo.control import Stopping
from krigo.problems.control import ControlProblem


@dataclass(frozen=True)
class Market:
    """Risk-neutral prices, at dates `dt` years apart. Calling it takes one exact step."""

    rate: float
    volatility: float
    dt: float
    dividend: float = 0.0

    @property
    def drift(self) -> float:
        """The mean of one date's log return."""
        return (self.rate - self.dividend - self.volatility**2 / 2) * self.dt

    @property
    def sd(self) -> float:
        """The standard deviation of one date's log return."""
        return self.volatility * math.sqrt(self.dt)

    def discount(self, t: int) -> float:
        return math.exp(-self.rate * self.dt * t)

    def __call__(self, t: int, x: Floats, rng: Generator) -> Floats:
        return x * np.exp(self.drift + self.sd * rng.standard_normal(x.shape))


def _put(
    start: list[float], strike: float, market: Market, dates: int, rights: int = 1, wait: int = 1
) -> Stopping:
    def payoff(t: int, x: Floats) -> Floats:
        # NumPy reduces a short last axis slowly, so go column by column.
        mean: Floats = reduce(np.add, x.T) / len(start)
        return market.discount(t) * np.maximum(strike - mean, 0)

    return Stopping(start=start, dates=dates, step=market, payoff=payoff, rights=rights, wait=wait)


def _swing(rights: int) -> Stopping:
    return _put([100], 100, Market(0.05, 0.3, 1 / 50), 50, rights, wait=5)


def _max_call(start: list[float]) -> Stopping:
    market = Market(0.05, 0.2, 1 / 3, dividend=0.1)

    def payoff(t: int, x: Floats) -> Floats:
        highest: Floats = reduce(np.maximum, x.T)
        return market.discount(t) * np.maximum(highest - 100, 0)

    return Stopping(start=start, dates=9, step=market, payoff=payoff)


put36 = ControlProblem("put at 36", _put([36], 40, Market(0.06, 0.2, 1 / 50), 50), 4.4778)
put40 = ControlProblem("put at 40", _put([40], 40, Market(0.06, 0.4, 1 / 50), 50), 5.3120)
put44 = ControlProblem("put at 44", _put([44], 40, Market(0.06, 0.2, 1 / 50), 100), 1.6898)
basket_put = ControlProblem(
    "put on the mean of two", _put([40, 40], 40, Market(0.06, 0.2, 1 / 25), 25), 1.4659
)

max_call2_90 = ControlProblem("max-call on two at 90", _max_call([90] * 2), 8.073)
max_call2 = ControlProblem("max-call on two at 100", _max_call([100] * 2), 13.902)
max_call2_110 = ControlProblem("max-call on two at 110", _max_call([110] * 2), 21.344)
max_call3 = ControlProblem("max-call on three", _max_call([100] * 3), (18.661, 18.728))
max_call5 = ControlProblem("max-call on five", _max_call([100] * 5), (26.109, 26.292))

swing1 = ControlProblem("swing, one right", _swing(1), 9.8574)
swing3 = ControlProblem("swing, three rights", _swing(3), 28.0930)
swing5 = ControlProblem("swing, five rights", _swing(5), 44.1385)
