"""Problems with several objectives, all minimized over a unit cube.

Each function gives the objectives, and then its excess over each limit. The bbob-biobj problems
(Brockhoff and others, 2022) come from the package coco-experiment.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np


@dataclass(frozen=True)
class Case:
    name: str
    dimension: int
    budget: int
    function: Callable
    objectives: int = 2
    noise: tuple | float = 0.0  # the sd of each output

    def __call__(self, x):
        return np.array(self.function(np.asarray(x, dtype=float)), dtype=float)


def scaled(x, *ranges):
    return [low + own * (high - low) for own, (low, high) in zip(x, ranges, strict=True)]


@cache
def coco(number, dimension):
    import cocoex

    suite = cocoex.Suite("bbob-biobj", "instances:1", f"dimensions:{dimension}")
    return suite, suite.get_problem_by_function_dimension_instance(number, dimension, 1)


def bbob(number, dimension, budget):
    return Case(
        f"bbob-biobj {number}", dimension, budget, lambda x: coco(number, dimension)[1](10 * x - 5)
    )


def four_bar_truss(x):
    """Volume and displacement (Cheng and Li, 1999)."""
    a, b, c, d = scaled(x, (1, 3), (2**0.5, 3), (2**0.5, 3), (1, 3))
    return 200 * (2 * a + 2**0.5 * b + c**0.5 + d), 0.01 * (
        2 / a + 8**0.5 * (1 / b - 1 / c) + 2 / d
    )


def welded_beam(x):
    """Cost and deflection, within limits on shear, stress, shape and buckling (Deb, 2001)."""
    weld, length, depth, width = scaled(x, (0.125, 5), (0.1, 10), (0.1, 10), (0.125, 5))
    arm, direct = np.hypot(length, weld + depth) / 2, 6000 / (2**0.5 * weld * length)
    inertia = 2**0.5 * weld * length * (length**2 / 12 + (weld + depth) ** 2 / 4)
    twist = 6000 * (14 + length / 2) * arm / inertia
    shear = np.sqrt(direct**2 + twist**2 + length * direct * twist / arm)
    buckling = 64746.022 * (1 - 0.0282346 * depth) * depth * width**3
    return (
        1.10471 * weld**2 * length + 0.04811 * depth * width * (14 + length),
        2.1952 / (depth**3 * width),
        shear / 13_600 - 1,
        504_000 / (depth**2 * width) / 30_000 - 1,
        weld - width,
        1 - buckling / 6000,
    )


def branin_currin(x):
    """As in Belakaria, Deshwal and Doppa (2019)."""
    a, b, u = 15 * x[0] - 5, 15 * x[1], x[0]
    branin = (b - 5.1 * a**2 / (4 * np.pi**2) + 5 * a / np.pi - 6) ** 2 + 9.602 * np.cos(a) + 10
    ratio = np.polyval([2300, 1900, 2092, 60], u) / np.polyval([100, 500, 4, 20], u)
    return branin, (1 - np.exp(-0.5 / max(x[1], 1e-9))) * ratio


def crash(x):
    """A car's mass, deceleration and intrusion, by five thicknesses (Liao and others, 2008)."""
    a, b, c, d, e = t = 1 + 2 * x
    deceleration = 6.5856 + 1.15 * a - 1.0427 * b + 0.9738 * c + 0.8364 * d - 0.3695 * a * d
    deceleration += 0.0861 * a * e + 0.3628 * b * d - 0.1106 * a * a - 0.3437 * c * c
    intrusion = -0.0551 + 0.0181 * a + 0.1024 * b + 0.0421 * c - 0.0073 * a * b + 0.024 * b * c
    intrusion += -0.0118 * b * d - 0.0204 * c * d - 0.008 * c * e - 0.0241 * b * b + 0.0109 * d * d
    mass = 1640.2823 + t @ [2.3573285, 2.3220035, 4.5688768, 7.7213633, 4.4559504]
    return mass, deceleration + 0.1764 * d * d, intrusion


def dtlz2(x):
    """With four objectives (Deb and others, 2005)."""
    angles, radius = np.pi / 2 * x[:3], 1 + ((x[3:] - 0.5) ** 2).sum()
    return radius * np.cumprod([1, *np.cos(angles)]) * [*np.sin(angles), 1]


def two_bar_truss(x):
    """Volume and stress, within a limit on the stress (Deb, 2001)."""
    a, b, height = scaled(x, (1e-4, 0.01), (1e-4, 0.01), (1, 3))
    long, short = np.hypot(4, height), np.hypot(1, height)
    stress = max(20 * long / a, 80 * short / b) / height
    return a * long + b * short, stress, stress / 1e5 - 1


def disc_brake(x):
    """Mass and stopping time, within limits on size, pressure and torque (Ray and Liew, 2002)."""
    inner, outer, force, faces = scaled(x, (55, 80), (81, 110), (1000, 3000), (2, 11))
    squares, cubes = outer**2 - inner**2, outer**3 - inner**3
    return (
        4.9e-5 * squares * (faces - 1),
        9.82e6 * squares / (force * faces * cubes),
        20 - outer + inner,
        force / (3.14 * squares) - 0.4,
        900 - 2.66e-2 * force * faces * cubes / squares,
    )


def i_beam(x):
    """Area and deflection, within a limit on the bending stress (Osyczka, 1985)."""
    height, width, web, flange = scaled(x, (10, 80), (10, 50), (0.9, 5), (0.9, 5))
    inner = height - 2 * flange + 1e-9
    strong = web * inner**3 + 2 * width * flange * (4 * flange**2 + 3 * height * inner)
    weak = inner * web**3 + 2 * flange * width**3
    stress = 180_000 * height / strong + 15_000 * width / weak
    return 2 * width * flange + web * inner, np.log(60_000 / strong), np.log(stress / 16)


def viennet(x):
    """The third problem of Viennet, Fonteix and Marc (1996)."""
    a, b = 6 * x - 3
    r = a * a + b * b
    second = (3 * a - 2 * b + 4) ** 2 / 8 + (a - b + 1) ** 2 / 27 + 15
    return r / 2 + np.sin(r), second, 1 / (r + 1) - 1.1 * np.exp(-r)


def cantilever(x):
    """A hollow beam's mass, deflection, stress and want of reach, by beam theory."""
    width, depth, wall, length = scaled(x, (2, 5), (4, 8), (0.2, 0.6), (80, 120))
    inertia = (width * depth**3 - (width - 2 * wall) * (depth - 2 * wall) ** 3) / 12
    area = 2 * wall * (width + depth - 2 * wall)
    return area * length, length**3 / inertia / 6e4, length * depth / inertia, -length


DEVELOPMENT = [
    bbob(2, 3, 40),
    bbob(10, 5, 60),
    bbob(20, 2, 40),
    bbob(28, 3, 50),
    Case("four-bar truss", 4, 40, four_bar_truss),
    Case("welded beam", 4, 50, welded_beam),
    Case("Branin-Currin, noisy", 2, 50, branin_currin, noise=(2, 0.1)),
    Case("crash", 5, 36, crash, 3),
    Case("DTLZ2", 5, 36, dtlz2, 4),
]
HELD_OUT = [
    bbob(4, 5, 60),
    bbob(11, 2, 40),
    bbob(35, 3, 50),
    bbob(41, 3, 50),
    Case("two-bar truss", 3, 40, two_bar_truss),
    Case("disc brake", 4, 40, disc_brake),
    Case("I-beam, noisy", 4, 50, i_beam, noise=(10, 0.05, 0.05)),
    Case("Viennet", 2, 36, viennet, 3),
    Case("cantilever", 4, 36, cantilever, 4),
]
