"""Storage and switching beside two to five factors, with their structure laid open.

Each factor is a Gaussian autoregression that starts at 0. krigo gets only `problem`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

import krigo as kg


@dataclass(frozen=True)
class Contract:
    name: str
    dates: int
    actions: tuple[str, ...]
    decay: tuple[float, ...]  # of each factor over one date
    loadings: tuple[tuple[float, ...], ...]  # of each factor on independent normal shocks
    move: Callable  # (t, stock, mode, factors, action) to the reward, and the next stock and mode
    terminal: Callable = lambda stock, z: 0 * stock * z[0]
    capacity: float = 0  # 0 if there is no stock
    stock: float = 0.0
    modes: int = 1

    def following(self, z, shocks):
        return np.array(self.decay)[:, None] * z + np.array(self.loadings) @ shocks.T

    def parts(self, state):
        z = np.array([state[f"z{i}"] for i in range(len(self.decay))])
        return state.get("stock", 0 * z[0]), state.get("mode", np.zeros(len(z[0]), int)), z

    @cached_property
    def problem(self):
        start = {"stock": self.stock} if self.capacity else {}
        start |= {"mode": 0} if self.modes > 1 else {}
        start |= {f"z{i}": 0.0 for i in range(len(self.decay))}

        def step(t, state, action, shocks):
            stock, mode, z = self.parts(state)
            reward, stock, mode = self.move(t, stock, mode, z, action)
            factors = {f"z{i}": row for i, row in enumerate(self.following(z, shocks))}
            after = {"stock": stock, "mode": mode} | factors
            return reward, {name: after[name] for name in start}

        return kg.Control(
            start=start,
            dates=self.dates,
            actions=self.actions,
            shocks=lambda t, paths, rng: rng.standard_normal((paths, len(self.decay))),
            step=step,
            terminal=lambda state: self.terminal(*self.parts(state)[::2]),
        )


def season(t, period, peak):
    return np.cos(2 * np.pi * (t - peak) / period)


def independent(*sds):
    return tuple(map(tuple, np.diag(sds)))


def gas(t, stock, mode, z, action):
    """Weekly, at rates that depend on the pressure."""
    price = 3 * np.exp(z[0] + z[1] + 0.15 * season(t, 52, 39))
    rate = {"inject": 0.9 - 0.04 * stock, "hold": 0, "withdraw": -0.7 - 0.08 * stock}[action]
    after = np.clip(stock + rate, 0, 10)
    return -(after - stock) * price - 0.03 * np.abs(after - stock), after, 0


def battery_behind_a_meter(stock, price, load, action):
    """What it saves, where power that is sold fetches 30% of the price."""
    after = np.clip(stock + {"charge": 1.86, "hold": 0, "discharge": -2}[action], 0, 10)
    net = load + np.where(after > stock, (after - stock) / 0.93, (after - stock) * 0.93)
    return price * (np.maximum(load, 0.3 * load) - np.maximum(net, 0.3 * net)), after, 0


def battery(t, stock, mode, z, action):
    price, load = np.exp(z[0] + 0.25 * season(t, 24, 18)), z[1] + 0.6 + 1.2 * season(t, 24, 19)
    return battery_behind_a_meter(stock, price, load, action)


def reservoir(t, stock, mode, z, action):
    """Water beyond the capacity spills, and a higher head yields more."""
    inflow = 0.5 * np.exp(z[2] + 0.6 * season(t, 52, 15))
    release = np.minimum({"closed": 0, "half": 0.7, "full": 1.5}[action], stock + inflow)
    price = np.exp(z[0] + z[1] + 0.2 * season(t, 52, 45))
    power = release * (1 - 0.06 * release) * (0.8 + 0.02 * stock)
    return price * power, np.minimum(stock + inflow - release, 10), 0


def plant(t, stock, mode, z, action):
    """Power against fuel and carbon, with costs of starting and of ramping."""
    level = ("off", "low", "high").index(action)
    power, fuel = 50 * np.exp(z[0] + 0.15 * season(t, 12, 6)), 20 * np.exp(z[1]) + 5 * np.exp(z[2])
    margin = (0, 0.5, 1)[level] * (power - (0, 2.1, 1.9)[level] * fuel)
    return margin - 12 * (mode == 0) * (level > 0) - 1.5 * (mode != level), stock, level


def swing(t, stock, mode, z, action):
    """The stock is the volume taken so far."""
    after = np.minimum(stock + {"none": 0, "base": 0.37, "peak": 1 + 0.1 * np.sin(t)}[action], 14)
    return (after - stock) * (20 * np.exp(z[0] + z[1]) - 20), after, 0


def cavern(t, stock, mode, z, action):
    """A third factor moves the spread between the seasons, and a change of mode has a cost."""
    level = ("hold", "inject", "withdraw").index(action)
    price = 3 * np.exp(z[0] + z[1] + (0.12 + z[2]) * season(t, 120, 90))
    after = np.clip(stock + (0, 0.27, -0.55)[level], 0, 8)
    return -(after - stock) * price - 0.05 * (mode != level), after, level


def microgrid(t, stock, mode, z, action):
    price = np.exp(z[0] + z[1] + 0.25 * season(t, 24, 18))
    sun = 2.5 * max(season(t, 24, 12), 0) / (1 + np.exp(-z[3]))
    load = 2 + season(t, 24, 19) + z[2] - sun - 2 / (1 + np.exp(-z[4]))
    return battery_behind_a_meter(stock, price, load, action)


_STORE, _CELL = ("inject", "hold", "withdraw"), ("charge", "hold", "discharge")
TUNED = [
    Contract("gas storage", 52, _STORE, (0.8, 1), ((0.12, 0), (0.006, 0.025)), gas, capacity=10),
    Contract(
        "battery", 24, _CELL, (0.85, 0.7), independent(0.2, 0.9), battery,
        lambda stock, z: 0.7 * stock + 0 * z[0], capacity=10, stock=3.0,
    ),
    Contract(
        "reservoir", 52, ("closed", "half", "full"), (0.7, 0.99, 0.8),
        ((0.2, 0, 0), (0, 0.04, 0), (-0.08, 0, 0.25)), reservoir,
        lambda stock, z: 0.85 * stock * np.exp(z[1]), capacity=10, stock=5.0,
    ),
]  # fmt: skip
HELD_OUT = [
    Contract(
        "plant", 60, ("off", "low", "high"), (0.8, 0.97, 0.99),
        ((0.15, 0, 0), (0.02, 0.04, 0), (0, 0.01, 0.05)), plant, modes=3,
    ),
    Contract(
        "swing", 30, ("none", "base", "peak"), (0.6, 1), independent(0.15, 0.03), swing,
        lambda stock, z: -6 * np.maximum(8 - stock, 0) + 0 * z[0], capacity=14,
    ),
    Contract(
        "cavern", 120, _STORE, (0.88, 1, 1), independent(0.09, 0.015, 0.008), cavern,
        capacity=8, modes=3,
    ),
    Contract(
        "microgrid", 48, _CELL, (0.7, 0.98, 0.7, 0.9, 0.92), independent(0.2, 0.05, 0.5, 0.5, 0.5),
        microgrid, lambda stock, z: 0.7 * stock * np.exp(z[1]), capacity=10, stock=3.0,
    ),
]  # fmt: skip
