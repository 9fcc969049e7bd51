"""Problems of reliability and of sensitivity. A function takes a row for each variable.

RP numbers are those of the TNO reliability challenge. The surfaces are in Surjanovic and Bingham's
Virtual Library of Simulation Experiments.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.special import ndtr

NORMAL = stats.norm()


class Case(NamedTuple):
    function: Callable
    laws: list
    chance: float = np.nan  # that the function is negative
    noise: float = 0.0

    @property
    def space(self):
        each = ((law.support() if law.dist.name == "uniform" else law) for law in self.laws)
        return {f"x{i}": variable for i, variable in enumerate(each)}

    def simulate(self, rng, **point):
        return self.function(np.array([*point.values()])) + self.noise * rng.normal()

    def at(self, u):
        """The inputs with these quantiles, in a column for each point."""
        return np.array([law.ppf(each) for law, each in zip(self.laws, u.T, strict=True)])


def ranges(*pairs):
    return [stats.uniform(low, high - low) for low, high in pairs]


def lognormal(mean, sd):
    variance = np.log1p((sd / mean) ** 2)
    return stats.lognorm(np.sqrt(variance), scale=mean * np.exp(-variance / 2))


def gumbel(mean, sd):
    return stats.gumbel_r(mean - 0.45005 * sd, 0.77970 * sd)


def four_branch(x):
    across, along = x[0] - x[1], x[0] + x[1]
    return np.minimum(3 + 0.1 * across**2 - abs(along) / 2**0.5, 6 / 2**0.5 - abs(across))


def oscillator(x):
    mass, first, second, strength, force, time = x
    squared = (first + second) / mass
    return 3 * strength - abs(2 * force * np.sin(np.sqrt(squared) * time / 2) / (mass * squared))


def rp53(x):
    return np.sin(2.5 * x[0]) + 2 - (x[0] ** 2 + 4) * (x[1] - 1) / 20


def rp25(x):
    return np.maximum(x[0] ** 2 - 8 * x[1] + 16, x[1] - 16 * x[0] + 32)


def shaft(x):
    """RP14."""
    return x[0] - 32 / (np.pi * x[1] ** 3) * np.sqrt(x[2] ** 2 * x[3] ** 2 / 16 + x[4] ** 2)


def frame(x):
    """RP8."""
    return x[0] + 2 * x[1] + 2 * x[2] + x[3] - 5 * x[4] - 5 * x[5]


def parabola(x):
    """RP22."""
    return 2.5 - (x[0] + x[1]) / 2**0.5 + 0.1 * (x[0] - x[1]) ** 2


def series(*parts):
    """A system that fails if any part does. Each has inputs of its own, so the chance is exact."""
    ends = np.cumsum([len(part.laws) for part in parts])[:-1]

    def least(x):
        each = zip(parts, np.split(x, ends), strict=True)
        return np.min([part.function(inputs) for part, inputs in each], 0)

    laws = [law for part in parts for law in part.laws]
    return Case(least, laws, 1 - np.prod([1 - part.chance for part in parts]))


def plane(distance, steepness, normal):
    unit = np.divide(normal, np.linalg.norm(normal))
    return Case(lambda x: steepness * (distance - unit @ x), [NORMAL] * len(unit), ndtr(-distance))


def bowl(distance, steepness, curvature, inputs):
    """A paraboloid about the diagonal."""

    def margin(x):
        along = x.sum(0) / inputs**0.5
        return steepness * (distance - along + curvature * ((x**2).sum(0) - along**2))

    chance = stats.chi2(inputs - 1).expect(lambda across: ndtr(-distance - curvature * across))
    return Case(margin, [NORMAL] * inputs, chance)


def product(distance, steepness, spread, inputs):
    """A capacity, less a product of lognormal factors."""
    capacity, laws = np.exp(distance * spread * inputs**0.5), [stats.lognorm(spread)] * inputs
    return Case(lambda x: steepness * (capacity - x.prod(0)), laws, ndtr(-distance))


def total(chance, steepness, inputs):
    """A capacity, less a sum of exponential loads."""
    capacity = stats.gamma(inputs).isf(chance)
    return Case(lambda x: steepness * (capacity - x.sum(0)), [stats.expon()] * inputs, chance)


def load(chance, steepness, law):
    return Case(lambda x: steepness * (law.isf(chance) - x[0]), [law], chance)


def corner(chance, steepness, inputs):
    """A sum of ranges, less the least that it may be."""
    least = stats.irwinhall(inputs).ppf(chance)
    return Case(lambda x: steepness * (x.sum(0) - least), ranges(*[(0, 1)] * inputs), chance)


def cantilever(x):
    """The lesser of a beam's margins of stress and of deflection, which share its loads."""
    (strength, stiffness, across, down), width, depth = x, 2.45, 3.88
    stress = 600 * (down / depth + across / width) / (width * depth)
    deflection = 4e6 * np.hypot(down / depth**2, across / width**2) / (stiffness * width * depth)
    return np.minimum(1 - stress / strength, 2.25 - deflection)


def ishigami(x):
    return np.sin(x[0]) * (1 + 0.1 * x[2] ** 4) + 7 * np.sin(x[1]) ** 2


def borehole(x):
    radius, reach, upper, head, lower, foot, length, soil = x
    log = np.log(reach / radius)
    loss = 1 + 2 * length * upper / (log * radius**2 * soil) + upper / lower
    return 2 * np.pi * upper * (head - foot) / (log * loss)


def circuit(x):
    first, second, feedback, load, emitter, gain = x
    base, g = 12 * second / (first + second), gain * (emitter + 9)
    return ((base + 0.74) * g + 11.35 * feedback + 0.74 * feedback * g / load) / (g + feedback)


def piston(x):
    mass, area, start, spring, pressure, ambient, gas = x
    force, heat = pressure * area + 19.62 * mass - spring * start / area, pressure * start / gas
    volume = area / (2 * spring) * (np.sqrt(force**2 + 4 * spring * heat * ambient) - force)
    return 2 * np.pi * np.sqrt(mass / (spring + area**2 * heat * ambient / volume**2))


def wing(x):
    area, fuel, aspect, sweep, pressure, taper, thickness, load, weight, paint = x
    cosine = np.cos(np.radians(sweep))
    shape = (aspect / cosine**2) ** 0.6 * taper**0.04 * (100 * thickness / cosine) ** -0.3
    size = area**0.758 * fuel**0.0035 * pressure**0.006 * (load * weight) ** 0.49
    return 0.036 * size * shape + area * paint


def friedman(x):
    return 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4]


def flood(x):
    """The overflow of a dike (Iooss and Lemaître, 2015)."""
    flow, friction, down, up, dike, bank, length, width = x
    return down + (flow / (width * friction * np.sqrt((up - down) / length))) ** 0.6 - dike - bank


def triangle(low, high):
    return stats.triang(0.5, low, high - low)


_SPRINGS = map(stats.norm, [1, 1, 0.1, 0.5, 1, 1], [0.05, 0.1, 0.01, 0.05, 0.2, 0.2])
_SHAFT = [*ranges((70, 80)), stats.norm(39, 0.1), gumbel(1500, 350), stats.norm(400, 0.1)]
_FRAME = [lognormal(120, 12)] * 4 + [lognormal(50, 10), lognormal(40, 8)]
_WELL = [(63070, 115600), (990, 1110), (63.1, 116), (700, 820), (1120, 1680), (9855, 12045)]
_PISTON = [(30, 60), (0.005, 0.02), (0.002, 0.01), (1e3, 5e3), (9e4, 11e4), (290, 296), (340, 360)]
_WING = [(150, 200), (220, 300), (6, 10), (-10, 10), (16, 45), (0.5, 1), (0.08, 0.18), (2.5, 6)]
_RIVER = [lognormal(1335, 715), lognormal(30, 7.5), triangle(49, 51), triangle(54, 56)]
_BANKS = [*ranges((7, 9)), triangle(55, 56), triangle(4990, 5010), triangle(295, 305)]
_BEAM = map(stats.norm, [4e4, 2.9e7, 500, 1000], [2e3, 1.45e6, 100, 100])
_CIRCUIT = ranges((50, 150), (25, 70), (0.5, 3), (1.2, 2.5), (0.25, 1.2), (50, 300))

CHANCES = {
    "development": {
        "four-branch": Case(four_branch, [NORMAL] * 2, 4.457e-3),
        "oscillator": Case(oscillator, [*_SPRINGS], 2.859e-2),
        "RP53": Case(rp53, [stats.norm(1.5), stats.norm(2.5)], 3.132e-2),
        "RP25": Case(rp25, [NORMAL] * 2, 4.149e-5),
        "RP107": Case(lambda x: 5 * 10**0.5 - x.sum(0), [NORMAL] * 10, ndtr(-5)),
        "noisy RP22": Case(parabola, [NORMAL] * 2, 4.207e-3, noise=0.05),
    },
    "held-out": {
        "RP31": Case(lambda x: 2 - x[1] + 256 * x[0] ** 4, [NORMAL] * 2, 3.227e-3),
        "RP111": Case(lambda x: 12.5 - abs(x[0] * x[1]), [NORMAL] * 2, 8.035e-7),
        "RP54": Case(lambda x: x.sum(0) - 8.951, [stats.expon()] * 20, stats.gamma(20).cdf(8.951)),
        "RP14": Case(shaft, [*_SHAFT, stats.norm(250_000, 35_000)], 7.73e-4),
        "RP8": Case(frame, _FRAME, 7.90e-4),
        "noisy RP14": Case(shaft, [*_SHAFT, stats.norm(250_000, 35_000)], 7.73e-4, noise=0.3),
    },
}
SERIES = {
    "development": {
        "steep axis": series(plane(3, 1, [1]), plane(3, 10, [1])),
        "steep diagonal": series(plane(3.2, 1, [1]), plane(3, 4, [1] * 9)),
        "gentle planes": series(plane(3, 1, [1] * 4), plane(3.1, 1, [1, -1] * 2)),
        "two bowls": series(bowl(3, 1, 0.1, 2), bowl(3, 5, -0.03, 4)),
        "two products": series(product(3.1, 1, 0.15, 4), product(3, 6, 0.1, 6)),
        "three planes": series(
            plane(3.2, 1, [1, 1]), plane(3.1, 3, [1, -1, 2, 1]), plane(3.3, 9, [-1, -1, -1])
        ),
        "plane and bowl": series(plane(3.2, 1, [1, 1, 1]), bowl(2.7, 6, 0.05, 5)),
        "sum and product": series(total(1e-3, 1, 3), product(3, 20, 0.2, 4)),
        "nine ranges": series(corner(1.5e-3, 1, 1), corner(1.5e-3, 8, 8)),
        "three kinds": series(
            load(5e-4, 1, stats.weibull_min(1.5)), bowl(2.9, 3, 0.03, 3), product(3.2, 8, 0.12, 3)
        ),
    },
    "held-out": {
        "cliff": series(plane(3.3, 1, [2, 1]), plane(3.1, 30, [1, -2, 1])),
        "hidden axis": series(plane(3, 1, [1] * 14), plane(3, 8, [-1])),
        "twenty inputs": series(plane(3.5, 1, [1, 2, 3] * 2), plane(3.4, 5, [1, -1] * 7)),
        "rare and gentle": series(plane(4.5, 1, [3, 1, 1]), plane(4.4, 1.5, [-1, 1, 1, 2] * 2)),
        "skewed loads": series(load(1e-3, 1, gumbel(10, 2)), total(1.5e-3, 5, 6)),
        "cantilever": Case(cantilever, [*_BEAM], 2.735e-3),
        "ranges and tails": series(plane(3.1, 1, [1, -2, 1]), corner(1e-3, 10, 6)),
        "narrow bowl": series(plane(3.2, 1, [1, 1, 1]), bowl(2.5, 6, 0.15, 5)),
    },
}
# With their budgets.
SURFACES = {
    "development": {
        "Ishigami": (Case(ishigami, ranges(*[(-np.pi, np.pi)] * 3)), 250),
        "borehole": (
            Case(borehole, [stats.norm(0.1, 0.016), stats.lognorm(1, scale=2230), *ranges(*_WELL)]),
            60,
        ),
        "circuit": (Case(circuit, _CIRCUIT), 50),
        "noisy Friedman": (Case(friedman, ranges(*[(0, 1)] * 10), noise=0.5), 150),
    },
    "held-out": {
        "piston": (Case(piston, ranges(*_PISTON)), 70),
        "wing": (Case(wing, ranges(*_WING, (1700, 2500), (0.025, 0.08))), 80),
        "flood": (Case(flood, _RIVER + _BANKS), 60),
        "noisy piston": (Case(piston, ranges(*_PISTON), noise=0.01), 150),
    },
}
