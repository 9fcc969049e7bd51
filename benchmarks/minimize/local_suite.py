"""Smooth fits and designs, on which an engineer would try a local solver first.

Most fits are those of Moré, Garbow and Hillstrom (1981), and the problems with limits are classics
of engineering design. The boxes are ours. A function gives a value, or that and outputs that must
not be above 0.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Case:
    name: str
    function: Callable
    box: list
    budget: int

    @property
    def dimension(self):
        return len(self.box)

    def on_cube(self, seed):
        """Each seed moves the ends of each range outwards, and so the centre too."""
        low, high = np.transpose(self.box).astype(float)
        wider = np.random.default_rng([seed, *self.name.encode()]).uniform(0, 0.3, (2, len(low)))
        span = high - low
        low, high = (
            low - wider[0] * np.where(low > 0, low.clip(0, span), span),
            high + wider[1] * span,
        )
        return lambda u: np.hstack(self.function(low + np.asarray(u) * (high - low)))


def squares(residuals):
    return lambda x: [np.sum(np.square(residuals(x)))]


def between(first, x, last):
    return np.concatenate([[first], x, [last]])


@squares
def box_3d(x):
    t = 0.1 * np.arange(1, 11)
    return np.exp(-t * x[0]) - np.exp(-t * x[1]) - x[2] * (np.exp(-t) - np.exp(-10 * t))


@squares
def kowalik_osborne(x):
    u = np.array([4, 2, 1, 0.5, 0.25, 0.167, 0.125, 0.1, 0.0833, 0.0714, 0.0625])
    y = np.array([1957, 1947, 1735, 1600, 844, 627, 456, 342, 323, 235, 246]) / 1e4
    return y - x[0] * (u * u + u * x[1]) / (u * u + u * x[2] + x[3])


@squares
def biggs(x):
    t = 0.1 * np.arange(1, 14)
    y = np.exp(-t) - 5 * np.exp(-10 * t) + 3 * np.exp(-4 * t)
    return x[2] * np.exp(-t * x[0]) - x[3] * np.exp(-t * x[1]) + x[5] * np.exp(-t * x[4]) - y


@squares
def watson(x):
    powers = (np.arange(1, 30)[:, None] / 29) ** np.arange(len(x))
    slope = powers[:, :-1] @ (np.arange(1, len(x)) * x[1:])
    return [*(slope - (powers @ x) ** 2 - 1), x[0], x[1] - x[0] ** 2 - 1]


@squares
def broyden_tridiagonal(x):
    padded = between(0, x, 0)
    return (3 - 2 * x) * x - padded[:-2] - 2 * padded[2:] + 1


@squares
def rosenbrock(x):
    return np.append(10 * (x[1:] - x[:-1] ** 2), 1 - x[:-1])


@squares
def beale(x):
    return np.array([1.5, 2.25, 2.625]) - x[0] * (1 - x[1] ** np.arange(1, 4))


@squares
def bard(x):
    u = np.arange(1, 16)
    y = np.array([14, 18, 22, 25, 29, 32, 35, 39, 37, 58, 73, 96, 134, 210, 439]) / 100
    return y - x[0] - u / ((16 - u) * x[1] + np.minimum(u, 16 - u) * x[2])


@squares
def wood(x):
    a, b, c, d = x
    coupling = [10**0.5 * (b + d - 2), (b - d) / 10**0.5]
    return [10 * (b - a * a), 1 - a, 90**0.5 * (d - c * c), 1 - c, *coupling]


@squares
def powell_singular(x):
    a, b, c, d = x.reshape(-1, 4).T
    return [a + 10 * b, 5**0.5 * (c - d), (b - 2 * c) ** 2, 10**0.5 * (a - d) ** 2]


@squares
def gaussian_peaks(x):
    """Osborne's second model, fitted to its own curve at about the published solution."""
    t = np.arange(65) / 10

    def curve(p):
        return p[0] * np.exp(-t * p[4]) + np.exp(-((t[:, None] - p[8:]) ** 2) * p[5:8]) @ p[1:4]

    return curve(x) - curve(
        np.array([1.31, 0.43, 0.63, 0.6, 0.75, 0.9, 1.37, 4.82, 2.4, 4.57, 5.68])
    )


@squares
def broyden_banded(x):
    offset = np.arange(len(x)) - np.arange(len(x))[:, None]
    return x * (2 + 5 * x * x) + 1 - ((offset >= -5) & (offset <= 1) & (offset != 0)) @ (x + x * x)


@squares
def heat_source(x):
    """Sources along a rod, from blurred temperatures, with Tikhonov's penalty."""
    t = np.linspace(0, 1, len(x))
    blur = np.exp(-(((t - t[:, None]) / 0.04) ** 2))
    source = np.sin(7 * t) + 2 * np.exp(-(((t - 0.6) / 0.1) ** 2))
    return np.append(blur @ (np.exp(x / 2) - np.exp(source / 2)), 0.3 * x)


def brachistochrone(x):
    depth = between(0, x, 1)
    speed = np.sqrt(depth)
    return [np.sum(2 * np.hypot(np.diff(depth), 2 / (len(x) + 1)) / (speed[1:] + speed[:-1]))]


def pendulum(torque):
    """Steer a damped pendulum to an angle of 1, at a cost in effort."""
    angle = speed = cost = 0.0
    step = 8 / len(torque)
    for each in torque:
        speed += step * (each - np.sin(angle) - 0.3 * speed)
        angle += step * speed
        cost += step * ((angle - 1) ** 2 + 0.1 * speed**2 + 0.3 * each**2)
    return [cost]


def minimal_surface(x):
    side = round(len(x) ** 0.5)
    t = np.linspace(-1, 1, side + 2)
    z = t**2 - t[:, None] ** 2 + 0.5 * np.sin(3 * t)
    z[1:-1, 1:-1] = x.reshape(side, side)
    down, across = np.diff(z, axis=0) / (t[1] - t[0]), np.diff(z, axis=1) / (t[1] - t[0])
    halves = [down[:, 1:] ** 2 + across[1:] ** 2, down[:, :-1] ** 2 + across[:-1] ** 2]
    return [np.sqrt(1 + np.array(halves)).mean()]


def spring(x):
    wire, coil, turns = x
    shear = (4 * coil**2 - wire * coil) / (12566 * wire**3 * (coil - wire)) + 1 / (5108 * wire**2)
    deflection, surge = coil**3 * turns / (71785 * wire**4), 140.45 * wire / (coil**2 * turns)
    return (
        (turns + 2) * coil * wire**2,
        1 - deflection,
        shear - 1,
        1 - surge,
        (wire + coil) / 1.5 - 1,
    )


def cantilever(x):
    """Svanberg's beam of hollow square sections, in any number of them."""
    weights = np.diff(np.arange(len(x) + 1) ** 3)[::-1] * (5 / len(x)) ** 3
    return 0.312 * x.mean(), weights @ x**-3 - 1


def hock_schittkowski_100(x):
    a, b, c, d, e, f, g = x
    value = (a - 10) ** 2 + 5 * (b - 12) ** 2 + c**4 + 3 * (d - 11) ** 2 + 10 * e**6
    return (
        value + 7 * f * f + g**4 - 4 * f * g - 10 * f - 8 * g,
        2 * a * a + 3 * b**4 + c + 4 * d * d + 5 * e - 127,
        7 * a + 3 * b + 10 * c * c + d - e - 282,
        23 * a + b * b + 6 * f * f - 8 * g - 196,
        4 * a * a + b * b - 3 * a * b + 2 * c * c + 5 * f - 11 * g,
    )


def himmelblau(x):
    a, b, c, d, e = x
    u = 85.334407 + 0.0056858 * b * e + 0.0006262 * a * d - 0.0022053 * c * e
    v = 80.51249 + 0.0071317 * b * e + 0.0029955 * a * b + 0.0021813 * c * c
    w = 9.300961 + 0.0047026 * c * e + 0.0012547 * a * c + 0.0019085 * c * d
    value = 5.3578547 * c * c + 0.8356891 * a * e + 37.293239 * a - 40792.141
    return value / 1e4, u - 92, 90 - v, v - 110, 20 - w, w - 25


DEVELOPMENT = [
    Case("Box", box_3d, [(0.2, 4), (4, 20), (0.2, 4)], 60),
    Case("spring", spring, [(0.04, 0.1), (0.3, 1.0), (4, 15)], 60),
    Case("Kowalik-Osborne", kowalik_osborne, [(0.05, 1)] * 4, 100),
    Case("Rosenbrock-5", rosenbrock, [(-1.5, 2)] * 5, 125),
    Case("Biggs", biggs, [(0.5, 3), (5, 15), (0.5, 3), (2, 8), (2, 7), (1, 6)], 90),
    Case("Watson", watson, [(-2, 2)] * 9, 135),
    Case("cantilever", cantilever, [(1, 12)] * 10, 100),
    Case("brachistochrone", brachistochrone, [(0.05, 1.5)] * 20, 200),
    Case("Broyden tridiagonal", broyden_tridiagonal, [(-1.5, -0.1)] * 40, 200),
    Case("heat source", heat_source, [(-2, 2)] * 60, 180),
]
HELD_OUT = [
    Case("Beale", beale, [(0.5, 4.5), (-1, 1)], 40),
    Case("Bard", bard, [(0.02, 1), (0.3, 4), (0.3, 4)], 60),
    Case("Wood", wood, [(-2, 2)] * 4, 100),
    Case("Himmelblau", himmelblau, [(78, 102), (33, 45), *[(27, 45)] * 3], 40),
    Case("Hock-Schittkowski 100", hock_schittkowski_100, [(-1, 5), (-1, 4), *[(-2, 4)] * 5], 105),
    Case(
        "Gaussian peaks",
        gaussian_peaks,
        [(0.5, 2), *[(0.2, 1.2)] * 4, (0.4, 3), (0.5, 4), (2, 8), (1.5, 3), (4, 5), (5.2, 6)],
        165,
    ),
    Case("Powell singular", powell_singular, [(-1, 3)] * 16, 160),
    Case("pendulum", pendulum, [(-1.5, 1.5)] * 40, 200),
    Case("minimal surface", minimal_surface, [(-1, 1)] * 49, 245),
    Case("Broyden banded", broyden_banded, [(-1.2, -0.1)] * 100, 300),
]
