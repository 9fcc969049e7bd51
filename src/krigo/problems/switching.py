"""A plant and a gas store, which face a mean-reverting price and pay to change their `mode`.

The values come from recursion on a grid.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from krigo.arrays import Floats
from krigo.control import Control
from krigo.control.problem import State
from krigo.problems.control import ControlProblem


@dataclass(frozen=True)
class _Reverting:
    """dX = speed (level − X) dt + volatility dW, in exact steps of `dt` years."""

    speed: float
    level: float
    volatility: float
    dt: float

    def __call__(self, x: Floats, shock: Floats) -> Floats:
        # X' = level + a (X − level) + volatility √((1 − a²) / (2 speed)) Z, a = exp(−speed dt)
        a = math.exp(-self.speed * self.dt)
        sd = self.volatility * math.sqrt((1 - a**2) / (2 * self.speed))
        return self.level + a * (x - self.level) + sd * shock


def _normal(t: int, paths: int, rng: Generator) -> Floats:
    return rng.standard_normal(paths)


def _plant() -> Control:
    """While on (mode 1) it earns 10 (price − 10) a year. A switch costs 0.3."""
    price = _Reverting(speed=2, level=10, volatility=2, dt=0.01)

    def step(t: int, state: State, action: str, shock: Floats) -> tuple[Floats, State]:
        mode = int(action == "on")
        reward = mode * 10 * price.dt * (state["price"] - 10) - 0.3 * (state["mode"] != mode)
        return reward, {"price": price(state["price"], shock), "mode": np.full(len(shock), mode)}

    start = {"price": 10.0, "mode": 0}
    return Control(start=start, dates=200, actions=["off", "on"], shocks=_normal, step=step)


def _gas_storage() -> Control:
    """A year of daily trades. Gas short of the starting stock at the end costs twice its price."""
    log_price = _Reverting(speed=17.1, level=math.log(3), volatility=1.33, dt=1 / 365)
    modes = {"inject": 1, "hold": 0, "withdraw": -1}
    flows = {"inject": 0.06, "hold": 0.0, "withdraw": -0.25}
    rate, capacity, dt = 0.06, 8, log_price.dt

    def step(t: int, state: State, action: str, shock: Floats) -> tuple[Floats, State]:
        price, stock, mode = state["price"], state["stock"], modes[action]
        after = np.clip(stock + flows[action], 0, capacity)
        cost = (after - stock) * price + 0.1 * dt * stock + 0.25 * (state["mode"] != mode)
        return -math.exp(-rate * dt * t) * cost, {
            "price": np.exp(log_price(np.log(price), shock)),
            "stock": after,
            "mode": np.full(len(shock), mode),
        }

    def terminal(state: State) -> Floats:
        shortage: Floats = np.maximum(4 - state["stock"], 0)
        return -math.exp(-rate) * 2 * state["price"] * shortage

    return Control(
        start={"price": 3.0, "stock": 4.0, "mode": 0},
        dates=365,
        actions=list(modes),
        shocks=_normal,
        step=step,
        terminal=terminal,
    )


plant = ControlProblem("plant", _plant(), 5.980)
gas_storage = ControlProblem("gas storage", _gas_storage(), 10.15)
