"""Fits with several minima: python -m benchmarks.calibrate.multimodal [problems]"""

import argparse
from contextlib import suppress
from functools import partial

import numpy as np
from scipy.optimize import least_squares

import krigo as kg
from benchmarks.calibrate.suite import Case, columns
from benchmarks.harness import over_seeds, print_header, print_row, print_setting


def sine(*parameters):
    (frequency, amplitude, phase), t = columns(*parameters), np.linspace(0, 12, 25)
    return amplitude * np.sin(frequency * t + phase)


def ringing(*parameters):
    """A damped oscillator about a level."""
    (frequency, amplitude, damping, phase, level), t = columns(*parameters), np.linspace(0, 10, 80)
    return level + amplitude * np.exp(-damping * t) * np.cos(frequency * t + phase)


def lone_peak(*parameters):
    """A Gaussian line that may lie anywhere."""
    (at, height, width, level), t = columns(*parameters), np.linspace(0, 10, 100)
    return level + height * np.exp(-(((t - at) / width) ** 2) / 2)


def echo(*parameters):
    """A delayed Ricker wavelet."""
    (delay, size, frequency), t = columns(*parameters), np.linspace(0, 6, 120)
    u = (np.pi * frequency * (t - delay)) ** 2
    return size * (1 - 2 * u) * np.exp(-u)


def thin_film(*parameters):
    """Airy's reflectance of a film on silicon, from 400 to 800 nm."""
    (thickness, index, gain), wavelength = columns(*parameters), np.linspace(400, 800, 80)
    top, bottom = (1 - index) / (1 + index), (index - 3.9) / (index + 3.9)
    turn = np.exp(4j * np.pi * index * thickness / wavelength)
    return gain * np.abs((top + bottom * turn) / (1 + top * bottom * turn)) ** 2


def orbit(*parameters):
    """A star's radial velocity at uneven times, to first order in the eccentricity."""
    period, speed, phase, eccentricity, drift = columns(*parameters)
    angle = 2 * np.pi * 30 * (np.arange(40) * 0.618034 % 1) / period + phase
    return drift + speed * (np.cos(angle) + eccentricity * np.cos(2 * angle))


def rabi(*parameters):
    """The excited share of a driven two-level system that dephases."""
    (frequency, contrast, rate, floor), t = columns(*parameters), np.linspace(0, 5, 60)
    return floor + contrast / 2 * (1 - np.exp(-rate * t) * np.cos(frequency * t))


def two_lines(*parameters):
    """A narrow Lorentzian line and a broad one, each of which may lie anywhere."""
    (at, height, at_2, height_2), t = columns(*parameters), np.linspace(0, 10, 120)
    return height / (1 + ((t - at) / 0.25) ** 2) + height_2 / (1 + ((t - at_2) / 0.6) ** 2)


def sonar(*parameters):
    """A delayed burst of a tone, whose every cycle makes a minimum."""
    (delay, size, length), t = columns(*parameters), np.linspace(0, 8, 160)
    return size * np.exp(-(((t - delay) / length) ** 2)) * np.sin(6 * (t - delay))


def two_tones(*parameters):
    (slow, size, fast, size_2), t = columns(*parameters), np.linspace(0, 8, 80)
    return size * np.sin(slow * t) + size_2 * np.sin(fast * t)


_TURN = 0, 2 * np.pi

DEVELOPMENT = {
    "sine": Case(sine, [(0, 6), (0, 5), _TURN], 0.14),
    "ringing": Case(ringing, [(0, 8), (1, 3), (0.03, 0.4), _TURN, (-1, 1)], 0.1),
    "lone peak": Case(lone_peak, [(0, 10), (0.5, 5), (0.1, 0.6), (-1, 1)], 0.1),
    "echo": Case(echo, [(0, 6), (0.3, 3), (0.6, 1.5)], 0.1),
}
HELD_OUT = {
    "thin film": Case(thin_film, [(0, 1500), (1.3, 1.8), (0.7, 1.3)], 0.05),
    "orbit": Case(orbit, [(4, 40), (10, 100), _TURN, (0, 0.3), (-20, 20)], 0.15),
    "Rabi": Case(rabi, [(0, 15), (0.3, 1), (0.05, 0.6), (0, 0.2)], 0.1),
    "two lines": Case(two_lines, [(0, 10), (1, 3), (0, 10), (1, 3)], 0.05),
    "sonar": Case(sonar, [(0, 8), (0.3, 3), (0.5, 1.5)], 0.1),
    "two tones": Case(two_tones, [(0, 4), (1, 3), (4, 8), (1, 3)], 0.1),
}
CASES = DEVELOPMENT | HELD_OUT
HALVES = {"development": DEVELOPMENT, "held-out": HELD_OUT}
BUDGETS = 30, 60


def multistart(residuals, dimension, seed):
    """The sum of squares of each run. It starts at the centre, and at random whenever it stops."""
    rng, start, squares = np.random.default_rng(seed), np.full(dimension, 0.5), []

    def counted(x):
        if len(squares) == max(BUDGETS):
            raise TimeoutError
        errors = residuals(x)
        squares.append(errors @ errors)
        return errors

    with suppress(TimeoutError):
        while True:
            # A loose tolerance leaves a wrong minimum sooner.
            least_squares(counted, start, bounds=(0, 1), ftol=1e-2)
            start = rng.random(dimension)
    return squares


def outcomes(name, seed):
    """For each budget: found with sd given, with sd learned and by SciPy, and false claims."""
    case = CASES[name]
    truth, data, sd = case.instance(seed)

    def residuals(x):
        return (case.at(x) - data) / sd

    enough = 1.1 * 2 * least_squares(residuals, truth, bounds=(0, 1)).cost
    space = {f"x{i}": (0.0, 1.0) for i in range(len(truth))}
    peer, table = multistart(residuals, len(truth), seed), np.zeros((len(BUDGETS), 4))
    for column, given in enumerate([sd, None]):
        study = kg.Study(space, kg.Calibrate(data, sd=given), budget=max(BUDGETS), seed=seed)
        for row, budget, before in zip(table, BUDGETS, [0, *BUDGETS], strict=False):
            for _ in range(budget - before):
                trial = study.ask()
                study.tell(trial, case.at([*trial.params.values()]))
            fit = study.result()
            estimate, low, high = fit.intervals.to_numpy().T
            row[column] = is_found = (residuals(estimate) ** 2).sum() <= enough
            row[2] = min(peer[:budget]) <= enough
            is_far = np.maximum(low - truth, truth - high) > high - low
            row[3] += not is_found and is_far.any()
    return table.ravel()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", default=list(HALVES), help="names, or a half")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--processes", type=int)
    args = parser.parse_args()
    titles = "{} runs: sd given", "sd learned", "SciPy", "false claims"
    print_header("problem", "parameters", *(each.format(n) for n in BUDGETS for each in titles))
    rows = []
    for name in (each for given in args.problems for each in HALVES.get(given, [given])):
        counts = over_seeds(partial(outcomes, name), range(args.seeds), args.processes)
        rows.append(counts.sum(0).astype(int))
        print_row(name, CASES[name].dimension, *rows[-1])
    print_row("total", "", *sum(rows))
    print_setting()


if __name__ == "__main__":
    main()
