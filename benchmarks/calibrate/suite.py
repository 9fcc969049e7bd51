"""Fits from published formulas. Each seed draws other true parameters, and other data.

A model takes parameters with any trailing axes, and puts its outputs on a last axis, so that a long
chain on the true model is cheap.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import erfc


class Case(NamedTuple):
    model: Callable
    ranges: list  # of the parameters. One that spans a factor of 4 is on a log scale.
    error: float  # the data's sd, as a share of the outputs' spread
    simulate: Callable | None = None  # given a generator too. Its mean is the model.

    @property
    def dimension(self):
        return len(self.ranges)

    def is_log(self):
        return [low > 0 and high >= 4 * low for low, high in self.ranges]

    def parameters(self, x):
        """From points of the unit cube."""
        each = zip(np.moveaxis(x, -1, 0), self.ranges, self.is_log(), strict=True)
        return [a * (b / a) ** u if log else a + (b - a) * u for u, (a, b), log in each]

    def at(self, x):
        with np.errstate(all="ignore"):
            return self.model(*self.parameters(np.asarray(x)))

    def instance(self, seed):
        """The true point, the data and their sd."""
        rng = np.random.default_rng([seed, self.dimension])
        exact = self.at(truth := rng.uniform(0.1, 0.9, self.dimension))
        sd = self.error * exact.std()
        return truth, rng.normal(exact, sd), sd


def integrate(slope, start, step, count, every=1):
    """By the classical Runge-Kutta method. The axes are state, parameters' and time."""
    y, path = np.array(np.broadcast_arrays(*start), float), []
    for _ in range(count * every):
        a = np.array(slope(*y))
        b = np.array(slope(*(y + step / 2 * a)))
        c = np.array(slope(*(y + step / 2 * b)))
        y = y + step / 6 * (a + 2 * b + 2 * c + np.array(slope(*(y + step * c))))
        path.append(y)
    return np.moveaxis(path[every - 1 :: every], 0, -1)


def columns(*parameters):
    return (np.asarray(each)[..., None] for each in parameters)


def oral_dose(*parameters):
    """The log concentration of a drug in two compartments (Gibaldi and Perrier, 1982)."""
    ka, volume, k10, k12, k21 = columns(*parameters)
    t, total = np.geomspace(0.1, 36, 24), k10 + k12 + k21
    root = np.sqrt(total**2 - 4 * k10 * k21)
    rates = [ka, (total + root) / 2, (total - root) / 2]
    terms = (
        (k21 - r) * np.exp(-r * t) / (rates[i - 1] - r) / (rates[i - 2] - r)
        for i, r in enumerate(rates)
    )
    return np.log(100 * ka / volume * sum(terms))


def epidemic(contact, recovery, first, reported):
    """Kermack and McKendrick's model, of which a share of the cases is seen."""

    def slope(s, i):
        return -contact * s * i, contact * s * i - recovery * i

    return integrate(slope, [1 - first, first], 1.5, 40)[1] * np.asarray(reported)[..., None]


def two_peaks(*parameters):
    """Gaussian peaks on a decaying background, as in NIST's Gauss1."""
    (a, rate, b, at, width, c, at_2, width_2), t = columns(*parameters), np.arange(250.0)
    peaks = b * np.exp(-(((t - at) / width) ** 2)) + c * np.exp(-(((t - at_2) / width_2) ** 2))
    return a * np.exp(-rate * t) + peaks


def predators(birth, eaten, death, fed, hares, lynxes):
    """Lotka and Volterra's model, in logarithms."""

    def slope(u, v):
        return birth - eaten * np.exp(v), fed * np.exp(u) - death

    return np.concatenate(integrate(slope, np.log([hares, lynxes]), 0.4, 30), -1)


def layered_wall(*conductivities):
    """The heat equation in ten layers, one of whose faces is suddenly heated."""
    k = np.repeat(np.stack(np.broadcast_arrays(*conductivities), -1), 2, -1) * 400
    shift, eye = np.eye(19, k=1), np.eye(19)
    upper = k[..., 1:, None] * shift
    rates, modes = np.linalg.eigh((k[..., :-1] + k[..., 1:])[..., None] * eye - upper - upper.mT)
    rise = -np.expm1(-rates[..., None] * np.geomspace(0.004, 0.6, 12))
    heat = modes[..., ::2, :] @ ((k[..., :1] * modes[..., 0, :] / rates)[..., None] * rise)
    return heat.reshape(*heat.shape[:-2], -1)


def decay_chain(*parameters):
    """The mean counts of a parent and its daughter, over a background (Bateman, 1910)."""
    (count, parent, daughter, background), t = columns(*parameters), np.linspace(0.2, 12, 30)
    second = parent * (np.exp(-parent * t) - np.exp(-daughter * t)) / (daughter - parent)
    return np.concatenate([count * np.exp(-parent * t), count * second], -1) + background


def counted_decays(rng, *parameters):
    return rng.poisson(decay_chain(*parameters)) * 1.0


def pinene(k1, k2, k3, k4, k5):
    """The five species in the isomerization of α-pinene (Box and others, 1973)."""

    def slope(a, _b, c, _d, e):
        return -(k1 + k2) * a, k1 * a, k2 * a - (k3 + k4) * c + k5 * e, k3 * c, k4 * c - k5 * e

    return np.concatenate(integrate(slope, [100 + 0 * k1, 0, 0, 0, 0], 1.5, 8, 3), -1)


def neuron(a, b, c):
    """FitzHugh and Nagumo's voltage, as Ramsay and others (2007) fit it."""

    def slope(v, r):
        return c * (v - v**3 / 3 + r), -(v - a + b * r) / c

    return integrate(slope, [0 * a - 1, 1], 0.15, 40, 2)[0]


def spectrum(level, tilt, *peaks):
    """Six Lorentzian lines on a sloping background."""
    t, (level, tilt, *peaks) = np.linspace(0, 7, 400), columns(level, tilt, *peaks)
    lines = zip(peaks[::3], peaks[1::3], peaks[2::3], strict=True)
    return level + tilt * t + sum(h / (1 + ((t - at) / width) ** 2) for h, at, width in lines)


def tracer(*parameters):
    """Advection, dispersion and decay in a soil column, at two depths (van Genuchten, 1981)."""
    (speed, dispersion, decay, inflow), t = columns(*parameters), np.linspace(0.5, 15, 30)
    u, spread = np.sqrt(speed**2 + 4 * decay * dispersion), 2 * np.sqrt(dispersion * t)

    def at(x):
        each = (
            np.exp((speed + w) * x / 2 / dispersion) * erfc((x + w * t) / spread) for w in (-u, u)
        )
        return inflow / 2 * sum(each)

    return np.concatenate([at(2.0), at(5.0)], -1)


def impedance(*parameters):
    """A battery as a resistor, two arcs and Warburg's element."""
    ohmic, r1, tau1, alpha, r2, tau2, warburg = columns(*parameters)
    s = 1j * np.geomspace(0.03, 3e4, 40)
    z = ohmic + r1 / (1 + (s * tau1) ** alpha) + r2 / (1 + s * tau2) + warburg / np.sqrt(s)
    return np.concatenate([z.real, z.imag], -1)


def short_rate(*parameters):
    """The mean and the second moment of Vasicek's process."""
    (pull, level, volatility, start), t = columns(*parameters), 0.25 * np.arange(1, 25)
    mean = level + (start - level) * np.exp(-pull * t)
    variance = volatility**2 * -np.expm1(-2 * pull * t) / (2 * pull)
    return np.concatenate([mean, mean**2 + variance], -1)


def sampled_rates(rng, pull, level, volatility, start):
    """From 200 paths, so that the noise is skewed, and correlated along the series."""
    keep, paths = np.exp(-0.25 * pull), [np.full(200, start)]
    for shock in rng.normal(0, volatility * np.sqrt((1 - keep**2) / (2 * pull)), (24, 200)):
        paths.append(level + keep * (paths[-1] - level) + shock)
    return np.concatenate([np.mean(paths[1:], 1), np.mean(np.square(paths[1:]), 1)])


_LINES = [own for i in range(1, 7) for own in [(0.3, 3), (i - 0.4, i + 0.4), (0.07, 0.4)]]
_PEAKS = [(20, 200), (0.002, 0.05), (20, 200), (30, 120), (6, 40), (20, 200), (130, 220), (6, 40)]
_CYCLE = [(0.3, 1.2), (0.01, 0.06), (0.4, 1.6), (0.01, 0.06), (10, 60), (2, 15)]
_ARCS = [(1, 50), (2, 80), (5e-5, 1e-2), (0.5, 1.0), (2, 80), (0.02, 2), (0.2, 10)]
_RATES = [(0.01, 0.3), (0.005, 0.2), (0.002, 0.1), (0.03, 1), (0.005, 0.3)]
_COUNTS = [(100, 5000), (0.03, 0.6), (0.7, 10), (1, 100)]

DEVELOPMENT = {
    "oral dose": Case(oral_dose, [(0.5, 20), (1, 100), (0.02, 1), (0.05, 2), (0.02, 1)], 0.03),
    "epidemic": Case(epidemic, [(0.3, 1.3), (0.03, 0.25), (1e-5, 1e-2), (0.05, 1)], 0.05),
    "two peaks": Case(two_peaks, _PEAKS, 0.06),
    "predators": Case(predators, _CYCLE, 0.08),
    "layered wall": Case(layered_wall, [(0.1, 10)] * 10, 0.01),
    "decay chain": Case(decay_chain, _COUNTS, 0.02, counted_decays),
}
HELD_OUT = {
    "pinene": Case(pinene, _RATES, 0.02),
    "neuron": Case(neuron, [(-0.3, 0.8), (0.0, 0.8), (1.5, 4.5)], 0.1),
    "spectrum": Case(spectrum, [(0.0, 0.5), (-0.03, 0.03), *_LINES], 0.05),
    "tracer": Case(tracer, [(0.2, 3), (0.05, 2), (0.005, 0.3), (0.3, 3)], 0.03),
    "impedance": Case(impedance, _ARCS, 0.005),
    "short rate": Case(short_rate, [(0.1, 4), (0.2, 1.5), (0.1, 2), (1.6, 4)], 0.02, sampled_rates),
}
