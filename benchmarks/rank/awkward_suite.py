"""Ranking problems with outputs as real simulators give them, and their true means.

krigo was developed on `DEVELOPMENT`. `HELD_OUT` is for judging it: tune nothing on those.
"""

from dataclasses import dataclass, replace
from functools import cache, partial
from math import factorial

import numpy as np
import simpy
from scipy.interpolate import RectBivariateSpline
from scipy.special import expit
from scipy.stats import qmc

import krigo as kg
from benchmarks.rank.suite import cube, normal, waves
from krigo.problems import RankingProblem


@dataclass(frozen=True)
class Case:
    problem: RankingProblem  # its budget is the smaller of the two
    tolerance: float
    paired: bool = False


def sobol(**ranges):
    points = qmc.scale(
        qmc.Sobol(len(ranges), seed=0).random(2**13), *zip(*ranges.values(), strict=True)
    )
    return dict(zip(ranges, points.T, strict=True))


def event(chance, point, rng, count):
    return 1.0 * (rng.random(count) < chance)


def with_draws(problem, *draws):
    """The same means, with a kind of noise for each alternative."""
    each = zip(problem.simulators.items(), draws, strict=True)
    return replace(problem, simulators={name: replace(s, draw=draw) for (name, s), draw in each})


def call_centre():
    """Three to eight agents take 60 calls, of which a share are long. The truth is brute force."""
    space = {"rate": (10.0, 30.0), "mix": (0.1, 0.6)}

    def wait(agents, rate, mix, rng, replicates):
        arrivals = rng.exponential(1 / rate, (60, replicates)).cumsum(0)
        lengths = rng.exponential(0.1, arrivals.shape) * (1 + (rng.random(arrivals.shape) < mix))
        free, total, days = np.zeros((replicates, agents)), 0, np.arange(replicates)
        for arrival, length in zip(arrivals, lengths, strict=True):
            agent = free.argmin(1)
            start = np.maximum(free[days, agent], arrival)
            free[days, agent] = start + length
            total += start - arrival
        return total / 60

    def simulate(agents, rate, mix, rng, replicates):
        return 25 * agents + 40 * rate * wait(agents, rate, mix, rng, replicates)

    @cache
    def log_wait(agents):
        rates, mixes = np.linspace(*space["rate"], 9), np.linspace(*space["mix"], 5)
        table = [
            [wait(agents, r, m, np.random.default_rng(0), 40_000).mean() for m in mixes]
            for r in rates
        ]
        return RectBivariateSpline(rates, mixes, np.log(table))

    def mean(agents, rate, mix):
        return 25 * agents + 40 * rate * np.exp(log_wait(agents).ev(rate, mix))

    plans = {f"{agents} agents": agents for agents in range(3, 9)}
    simulators, means = ({n: partial(f, a) for n, a in plans.items()} for f in (simulate, mean))
    return RankingProblem("call centre", space, simulators, 600, means, None, sobol(**space))


def rates():
    means = [lambda x: 0.001 + 0.02 * x[0] ** 2, lambda x: 0.008 + 0 * x[0]]
    return cube("rates near 1%", 1, 10_000, means, event)


def claims():
    """Insure for 1, or risk a claim of 200."""
    problem = cube("rare claims", 1, 4000, [lambda x: 1 + 0 * x[0], lambda x: 2 * x[0]], None)
    return with_draws(problem, normal(0.05), lambda mean, *rest: 200 * event(mean / 200, *rest))


def shocks():
    """One sample in a hundred costs 50 more."""

    def shocked(mean, point, rng, count):
        return rng.normal(mean - 0.5, 0.1, count) + 50 * event(0.01, point, rng, count)

    problem = cube("shocks", 1, 3000, [lambda x: 1 + x[0], lambda x: 1.5 + 0 * x[0]], None)
    return with_draws(problem, shocked, normal(0.1))


def dip():
    """Four alternatives share a wave, and the runner-up wins on a twentieth of the range."""

    def mean(offset, depth, x):
        return 2 * np.sin(12 * x[0]) + offset - depth * np.exp(-(((x[0] - 0.37) / 0.02) ** 2))

    means = [partial(mean, *own) for own in [(0, 0), (0.2, 1), (0.3, 0), (0.4, 0)]]
    return cube("narrow dip", 1, 300, means, normal(0.05))


def jump():
    """A fee falls due beyond a threshold."""
    means = [lambda x: 0.5 * x[0] + (x[0] > 0.62), lambda x: 0.9 - 0.3 * x[0]]
    return cube("jump", 1, 400, means, normal(0.2))


def servers():
    """One server, of three speeds, serves 30 jobs from its steady state."""
    space = {"load": (0.3, 0.95), "price": (1.0, 4.0)}

    def simulate(speed, load, price, rng, replicates):
        # The steady wait is 0 with chance 1 − ρ, and otherwise exponential.
        wait = np.maximum(np.log(load / speed / rng.random(replicates)), 0) / (speed - load)
        total = 0
        for work, gap in rng.exponential(size=(30, 2, replicates)):
            total += wait
            wait = np.maximum(wait + work / speed - gap / load, 0)
        return price * speed + total / 30

    def mean(speed, load, price):
        return price * speed + load / speed / (speed - load)

    speeds = {f"speed {speed}": speed for speed in (1.0, 1.3, 1.8)}
    simulators, means = ({n: partial(f, s) for n, s in speeds.items()} for f in (simulate, mean))
    return RankingProblem("server speeds", space, simulators, 1500, means, None, sobol(**space))


def help_desk():
    """Two hours of an M/M/c queue in SimPy, from its steady state. The truth is Erlang's."""
    service, hours, wage, waiting_cost = 4.0, 2.0, 20.0, 30.0

    def steady_state(agents, rate):
        """The chances of 0 to c − 1 calls and of more, and the load."""
        offered = rate / service
        weights = np.array([offered**n / factorial(n) for n in range(agents + 1)])
        weights[-1] /= 1 - offered / agents
        return weights / weights.sum(0), offered / agents

    def simulate(agents, rate, rng):
        chances, load = steady_state(agents, rate)
        present = np.searchsorted(chances.cumsum()[:-1], rng.random())
        present += (present == agents) * int(np.log(rng.random()) / np.log(load))
        env, waits = simpy.Environment(), []
        desk = simpy.Resource(env, agents)

        def call(arrival, length):
            yield env.timeout(arrival)
            with desk.request() as turn:
                yield turn
                waits.append(min(env.now, hours) - arrival)
                yield env.timeout(length)

        arrivals = [*rng.uniform(0, hours, rng.poisson(rate * hours)), *[0.0] * present]
        for arrival in arrivals:
            env.process(call(arrival, rng.exponential(1 / service)))
        env.run()
        return wage * agents + waiting_cost * sum(waits) / hours

    def mean(agents, rate):
        chances, load = steady_state(agents, rate)
        return wage * agents + waiting_cost * chances[-1] * load / (1 - load)

    plans = {f"{agents} agents": agents for agents in (2, 3, 4)}
    simulators, means = ({n: partial(f, a) for n, a in plans.items()} for f in (simulate, mean))
    return RankingProblem("help desk", {"rate": (2.0, 7.6)}, simulators, 600, means, None, None)


def defects():
    """Overdispersed counts, for three processes on three materials."""
    materials = {"steel": (0.0, 0.5, -0.3), "brass": (0.6, -0.4, 0.2), "nylon": (-0.5, 0.0, 0.4)}
    slopes = [(3.0, 0.0), (1.0, 1.5), (-1.0, 2.5)]

    def mean(process, speed, heat, material):
        effect = np.vectorize(lambda name: materials[name][process])(material)
        return np.exp(slopes[process][0] * speed + slopes[process][1] * heat**2 + effect - 2)

    def simulate(process, rng, replicates, **point):
        return 1.0 * rng.poisson(mean(process, **point) * rng.gamma(2, 0.5, replicates))

    ranges = {"speed": (0.0, 1.0), "heat": (0.0, 1.0)}
    grid = sobol(**ranges) | {"material": np.resize(list(materials), 2**13)}
    simulators, means = ({f"a{i}": partial(f, i) for i in range(3)} for f in (simulate, mean))
    space = ranges | {"material": kg.Choice(list(materials))}
    return RankingProblem("defect counts", space, simulators, 1500, means, None, grid)


def heavy_tails():
    """Pareto noise with no third moment, in proportion to the mean."""
    rng = np.random.default_rng(11)
    means = [lambda x, f=waves(rng, 5, 2.0): np.exp(0.6 * f(x)) for _ in range(2)]  # noqa: B008
    return cube("heavy tails", 5, 2000, means, lambda m, _, rng, n: 1.8 * m * rng.pareto(2.8, n))


def uptime():
    """Shares near 100%, negated since the lowest mean wins."""
    means = [
        lambda x: -expit(6 - 4 * x[0] - x[1]),
        lambda x: -expit(2.5 + 2 * x[1]),
        lambda x: -expit(3.2 + np.sin(5 * x[0])),
    ]
    return cube("uptime", 2, 5000, means, lambda mean, *rest: -event(-mean, *rest))


def outages():
    """A spare costs 0.6 and cuts the cost of a rare outage, on top of a running cost."""

    def simulate(spare, age, use, rng, replicates):
        outage = event(0.002 + 0.02 * age * use, None, rng, replicates)
        loss = outage * rng.exponential(120, replicates) * (1 - 0.8 * spare)
        return rng.normal(3 * use, 0.5, replicates) + 0.6 * spare * (0.5 + use) + loss

    def mean(spare, age, use):
        loss = (0.002 + 0.02 * age * use) * 120 * (1 - 0.8 * spare)
        return 3 * use + 0.6 * spare * (0.5 + use) + loss

    space, plans = {"age": (0.0, 1.0), "use": (0.0, 1.0)}, {"none": 0, "spare": 1}
    simulators, means = ({n: partial(f, s) for n, s in plans.items()} for f in (simulate, mean))
    return RankingProblem("outages", space, simulators, 8000, means, None, sobol(**space))


def tariff():
    """A jump along a slanting line."""
    means = [lambda x: x[1] + 0.8 * (x[0] + 0.4 * x[1] > 0.7), lambda x: 0.7 + 0.3 * x[0] * x[1]]
    return cube("tariff", 2, 600, means, normal(0.25))


def resonance():
    """The usual winner has a narrow peak, far from where the alternatives cross."""
    means = [
        lambda x: x[0] + 1.5 / (1 + ((x[0] - 0.23) / 0.015) ** 2),
        lambda x: 1.1 - 0.5 * x[0],
        lambda x: 1.3 + 0 * x[0],
    ]
    return cube("resonance", 1, 600, means, lambda m, _, rng, n: m * rng.gamma(25, 0.04, n))


def repairs():
    """Weibull repair times with a very long tail, on top of a fixed time."""

    def draw(mean, point, rng, count):
        return 0.5 + (mean - 0.5) * rng.weibull(0.5, count) / 2

    means = [
        lambda x: 0.8 + 2 * x[0] * x[1] + 0.3 * x[3],
        lambda x: 1.0 + 1.2 * (x[2] - x[0]) ** 2 + 0.3 * x[1],
    ]
    return cube("repair times", 4, 2000, means, draw)


def recalls():
    """An inspection costs more for large batches, and catches most of the rare recalls."""

    def simulate(inspect, batch, rng, replicates):
        chance, caught = 0.004 + 0.025 * batch**2, inspect * event(0.7, None, rng, replicates)
        recall = event(chance, None, rng, replicates) * rng.lognormal(4, 0.5, replicates)
        return batch + inspect * (0.3 + 0.3 * batch) + recall * (1 - caught)

    def mean(inspect, batch):
        recall = (0.004 + 0.025 * batch**2) * np.exp(4.125)
        return batch + inspect * (0.3 + 0.3 * batch) + recall * (1 - 0.7 * inspect)

    plans = {"ship": 0, "inspect": 1}
    simulators, means = ({n: partial(f, i) for n, i in plans.items()} for f in (simulate, mean))
    return RankingProblem("recalls", {"batch": (0.0, 1.0)}, simulators, 6000, means, None, None)


def notch():
    """A rival wins in a narrow notch, apart from the plain crossing."""
    means = [
        lambda x: 0.4 * np.cos(3 * x[0]),
        lambda x: 0.25 - 1.1 * np.maximum(1 - abs(x[0] - 0.71) / 0.04, 0),
    ]
    return cube("notch", 1, 500, means, normal(0.12))


DEVELOPMENT = [
    Case(call_centre(), 0.1),
    Case(rates(), 2e-5),
    Case(claims(), 5e-3),
    Case(shocks(), 2e-3),
    Case(dip(), 1e-3),
    Case(jump(), 1e-3),
    Case(servers(), 2e-3, paired=True),
    Case(heavy_tails(), 0.01),
    Case(outages(), 0.01, paired=True),
    Case(resonance(), 5e-4),
    Case(repairs(), 0.015),
]
HELD_OUT = [
    Case(help_desk(), 0.03, paired=True),
    Case(defects(), 3e-3),
    Case(uptime(), 3e-4),
    Case(tariff(), 4e-3),
    Case(recalls(), 5e-3, paired=True),
    Case(notch(), 5e-4),
]
