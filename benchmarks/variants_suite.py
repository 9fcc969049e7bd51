"""Ranking problems whose alternatives are variants of one system, and their true means.

krigo was developed on `DEVELOPMENT`. `HELD_OUT` is for judging it: tune nothing on those.

Means without a formula come from brute force, and are kept in cache/variants_truth.npz.
`python benchmarks/variants_suite.py` computes those that are missing, in minutes each, and
describes each contest. After changing a problem, give its name to compute it afresh.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import simpy
from harness import print_header, print_row
from scipy.special import gamma, gammainc, gammaincinv
from scipy.stats import qmc

import krigo as kg

TRUTHS = Path(__file__).parent / "cache" / "variants_truth.npz"
BLOCK = 2000


@dataclass(frozen=True)
class Case:
    """The lowest mean wins. Each function takes a plan first, and then the inputs by name."""

    name: str
    space: dict
    plans: dict  # by the name or number of the alternative
    simulate: Callable
    budget: int
    tolerance: float  # about a third of the loss of commit f45648b at the budget
    mean: Callable | None = None  # a formula, over columns of inputs
    samples: int = 0  # or else this many of each plan at each point, in an even number of blocks
    twin: Callable | None = None  # which brute force runs where `simulate` is too slow

    @property
    def simulators(self):
        return {name: partial(self.simulate, plan) for name, plan in self.plans.items()}

    def design(self, count, seed):
        """Sobol points, as a dict of columns."""
        unit = qmc.Sobol(len(self.space), seed=seed).random_base2((count - 1).bit_length())
        return {
            name: np.array(span.values)[(u * len(span.values)).astype(int)]
            if isinstance(span, kg.Choice)
            else span[0] + u * (span[1] - span[0])
            for (name, span), u in zip(self.space.items(), unit[:count].T, strict=True)
        }

    @cached_property
    def points(self):
        return self.design(4096 if self.mean else 1024, seed=2024)

    @cached_property
    def truth(self):
        """The means, with a row for each of `points` and a column for each alternative."""
        if self.mean:
            return np.column_stack([self.mean(plan, **self.points) for plan in self.plans.values()])
        if self.name not in truths():
            raise SystemExit(f"{self.name} has no truth: run python benchmarks/variants_suite.py")
        return truths()[self.name].mean(0, dtype=float)

    def loss(self, chosen):
        """The true loss of choosing these columns of `truth`."""
        return excess(self.truth, chosen)

    def brute_force(self):
        """Two independent halves of the truth, each on common random numbers."""
        simulate, blocks = self.twin or self.simulate, self.samples // BLOCK
        means = np.empty((blocks, 1024, len(self.plans)))
        for i, point in enumerate(rows(self.points)):
            for block in range(blocks):
                for j, plan in enumerate(self.plans.values()):
                    rng = np.random.default_rng([2024, i, block])
                    means[block, i, j] = simulate(plan, **point, rng=rng, replicates=BLOCK).mean()
        return np.float32([means[::2].mean(0), means[1::2].mean(0)])

    def error(self):
        """The loss that a perfect answer would seem to have, against this truth.

        It goes with the variance, which is four times as large between the halves.
        """
        if self.mean:
            return 0.0
        one, other = truths()[self.name]
        return (excess(one, other.argmin(1)) + excess(other, one.argmin(1))) / 8


def truths():
    return dict(np.load(TRUTHS)) if TRUTHS.exists() else {}


def excess(means, chosen):
    return float(np.mean(means[np.arange(len(means)), chosen] - means.min(1)))


def rows(columns):
    each = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in each]


def lognormal(rng, spread, size):
    """Factors with a mean of 1."""
    return np.exp(spread * rng.standard_normal(size) - spread**2 / 2)


def emergency_department():
    """An hour's cost of a rota, over 50 patients. Every rota sees the same patients."""
    space = {
        "rate": (4.0, 9.0),
        "urgent": (0.1, 0.5),
        "length": (0.3, 0.6),
        "spread": (0.4, 1.0),
        "peak": (0.0, 0.8),
        "wage": (80.0, 160.0),
        "priority": (2.0, 8.0),
    }
    # For each role: the hours that a minor and an urgent case wait before it helps, pace and pay.
    roles = {
        "D": (0.0, 0.0, 1.0, 1.0),  # a doctor
        "S": (0.0, 0.0, 1.25, 1.28),  # a doctor with a scribe
        "N": (0.0, np.inf, 1.0, 0.7),  # a nurse on a fast track for minor cases
        "U": (1.0, 0.0, 1.0, 0.75),  # a doctor kept for urgent cases
        "C": (0.6, 0.25, 1.0, 0.2),  # a doctor on call, who is also paid for each case
    }
    plans = {
        "three doctors": "DDD",
        "four doctors": "DDDD",
        "six doctors": "DDDDDD",
        "fast track": "NDDD",
        "scribes": "SSSS",
        "urgent bay": "UNDDD",
        "on call": "DDDC",
    }

    def simulate(rota, rate, urgent, length, spread, peak, wage, priority, rng, replicates):
        *delays, pace, pay = np.array([roles[role] for role in rota]).T
        size, days = (50, replicates), np.arange(replicates)
        rush = 1 - peak * np.sin(np.linspace(0, 2 * np.pi, 50))[:, None]
        arrivals = (rng.exponential(1 / rate, size) * rush).cumsum(0)
        grave = rng.random(size) < urgent
        works = length * np.where(grave, 1.8, 0.7) * lognormal(rng, spread, size)
        delays, free = np.array(delays), np.zeros((replicates, len(rota)))
        starts, seen_by = np.empty(size), np.empty(size, int)
        for i, kind in enumerate(grave.astype(int)):
            ready = np.maximum(free, arrivals[i, :, None] + delays.take(kind, 0))
            seen_by[i] = who = ready.argmin(1)
            starts[i] = ready[days, who]
            free[days, who] = starts[i] + works[i] / pace[who]
        waiting = 40 * (starts - arrivals) * np.where(grave, priority, 1)
        called = 1.8 * wage * works * (seen_by == rota.find("C"))
        return wage * pay.sum() + rate * (waiting + called).mean(0)

    return Case("emergency department", space, plans, simulate, 7000, 1.6, samples=12_000)


def repair_shop():
    """Twenty days of eight machines in SimPy, from the steady state of a birth-death chain.

    A plan is a number of fitters and of spares, and its number in the catalogue is a mere label.
    Draws are made as events occur, so plans on one seed soon drift apart.
    """
    machines, days = 8, 20.0
    space = {
        "failures": (0.05, 0.2),
        "repair": (0.6, 2.0),
        "downtime": (200.0, 900.0),
        "wage": (120.0, 260.0),
        "rent": (20.0, 80.0),
    }
    plans = {
        101: (3, 2),
        102: (1, 1),
        103: (2, 5),
        104: (4, 4),
        105: (1, 3),
        106: (3, 5),
        107: (2, 1),
        108: (2, 3),
    }

    def steady_state(fitters, spares, load):
        """The chances of each number of broken units."""
        weights = [np.ones_like(load)]
        for broken in range(machines + spares):
            running = min(machines, machines + spares - broken)
            weights.append(weights[-1] * load * running / min(broken + 1, fitters))
        return np.array(weights) / sum(weights)

    def simulate(plan, failures, repair, downtime, wage, rent, rng):
        fitters, spares = plan
        broken = np.searchsorted(steady_state(*plan, failures * repair).cumsum()[:-1], rng.random())
        env, worked = simpy.Environment(), []
        shop = simpy.Resource(env, fitters)
        shelf = simpy.Container(env, init=machines + spares - broken)

        def mend():
            with shop.request() as turn:
                yield turn
                yield env.timeout(rng.exponential(repair))
            shelf.put(1)

        def machine():
            while True:
                yield shelf.get(1)
                life = rng.exponential(1 / failures)
                worked.append(min(life, days - env.now))
                yield env.timeout(life)
                env.process(mend())

        for process in [machine] * machines + [mend] * broken:
            env.process(process())
        env.run(days)
        return wage * fitters + rent * spares + downtime * (machines - sum(worked) / days)

    def mean(plan, failures, repair, downtime, wage, rent):
        fitters, spares = plan
        idle = np.maximum(np.arange(machines + spares + 1) - spares, 0)
        lost = idle @ steady_state(*plan, failures * repair)
        return wage * fitters + rent * spares + downtime * lost

    return Case("repair shop", space, plans, simulate, 4000, 3.2, mean)


def reorder_points():
    """A week's cost of an (s, S) rule over half a year, with lost sales and a fickle supplier."""
    space = {
        "demand": (10.0, 40.0),
        "variation": (0.3, 1.0),
        "lead": (1.0, 2.5),
        "holding": (0.2, 0.8),
        "margin": (3.0, 15.0),
        "fee": (20.0, 100.0),
    }

    def simulate(level, demand, variation, lead, holding, margin, fee, rng, replicates):
        demands = demand * lognormal(rng, variation, (26, replicates))
        deliveries = rng.random(demands.shape) < 1 / lead
        top = level + np.sqrt(2 * fee * demand / holding)
        stock, ordered, cost = np.full(replicates, (level + top) / 2), 0.0, 0.0
        for wanted, delivered in zip(demands, deliveries, strict=True):
            ordering = (stock <= level) & (ordered == 0)
            ordered = ordered + ordering * (top - stock)
            sold = np.minimum(stock, wanted)
            cost = cost + fee * ordering + holding * (stock - sold) + margin * (wanted - sold)
            stock, ordered = stock - sold + ordered * delivered, ordered * ~delivered
        return cost / 26

    plans = {level: level for level in (10, 20, 30, 40, 50, 60, 75, 90, 105, 120, 150, 180)}
    return Case("reorder points", space, plans, simulate, 6000, 0.5, samples=20_000)


def project_network():
    """Ways to speed up a project that pays for each week past its deadline."""
    space = {
        "design": (6.0, 14.0),
        "permit": (4.0, 16.0),
        "supply": (10.0, 24.0),
        "build": (10.0, 20.0),
        "software": (12.0, 30.0),
        "spread": (0.15, 0.5),
        "rework": (0.05, 0.4),
        "deadline": (42.0, 56.0),
        "penalty": (5.0, 30.0),
        "premium": (10.0, 30.0),
    }
    # The shares of their usual times that supply, building and software take, the share of the
    # design that they overlap, and the price in premiums.
    plans = {
        "as planned": (1.0, 1.0, 1.0, 0.0, 0.0),
        "air freight": (0.6, 1.0, 1.0, 0.0, 0.7),
        "second shift": (1.0, 0.7, 1.0, 0.0, 1.2),
        "more coders": (1.0, 1.0, 0.65, 0.0, 0.6),
        "overlap": (1.0, 1.0, 1.0, 0.5, 0.4),
        "crash all": (0.6, 0.7, 0.65, 0.0, 3.2),
    }

    def simulate(plan, spread, rework, deadline, penalty, premium, rng, replicates, **weeks):
        *shares, overlap, price = plan
        usual = [weeks[task] for task in ("design", "permit", "supply", "build", "software")]
        times = np.array([*usual, 4, 8])[:, None] * lognormal(rng, spread, (7, replicates))
        times[2:5] *= np.array(shares)[:, None]
        design, permit, supply, build, software, test, redo = times
        start = design * (1 - overlap)
        built = np.maximum(design + permit, start + supply) + build
        end = np.maximum(built, start + 1.4 * software) + test
        end += redo * (rng.random(replicates) < rework * (1 + overlap))
        return price * premium + 1.5 * end + penalty * np.maximum(end - deadline, 0)

    return Case("project network", space, plans, simulate, 3000, 1.7, samples=100_000)


def replacement_ages():
    """A year's cost of replacing a Weibull part at an age, over 12 years from the steady state.

    Each age has its own stream, so no noise is shared.
    """
    space = {"life": (2.0, 6.0), "shape": (1.5, 4.0), "failure": (3.0, 15.0), "part": (0.6, 2.0)}

    def simulate(age, life, shape, failure, part, seed, replicates):
        rng = np.random.default_rng([seed, round(100 * age)])
        reach = gammainc(1 / shape, (age / life) ** shape)
        worn = gammaincinv(1 / shape, reach * rng.random(replicates))  # the hazard so far
        clock, cost = -life * worn ** (1 / shape), 0.0
        while clock.min() < 12:
            lasts = life * (worn + rng.exponential(size=replicates)) ** (1 / shape)
            clock, worn = clock + np.minimum(lasts, age), 0.0
            damage = failure * lognormal(rng, 0.5, replicates) * (lasts < age)
            cost = cost + (part + damage) * (clock < 12)
        return cost / 12

    def mean(age, life, shape, failure, part):
        hazard = (age / life) ** shape
        cycle = life * gamma(1 + 1 / shape) * gammainc(1 / shape, hazard)
        return (part - failure * np.expm1(-hazard)) / cycle

    plans = {age: age for age in (0.75, 1.0, 1.5, 2.0, 3.0, 4.5)}
    return Case("replacement ages", space, plans, simulate, 6000, 0.0065, mean)


def claims_office():
    """Two desks in series with rework, as a Jackson network, or a contractor at a flat price.

    It runs for 80 ticks of the uniformised chain, from its steady state. The plans' clocks tick at
    different rates, so they share only part of their noise.
    """
    space = {
        "rate": (0.4, 0.8),
        "rework": (0.0, 0.17),
        "intake": (0.6, 1.0),
        "review": (0.6, 1.0),
        "delay": (0.5, 2.0),
    }
    # The speeds of the two desks, and the price.
    plans = {
        "as it is": (1.0, 1.0, 4.0),
        "faster intake": (1.4, 1.0, 4.7),
        "faster review": (1.0, 1.4, 4.7),
        "both faster": (1.4, 1.4, 5.6),
        "outsource": None,
    }

    def simulate(plan, rate, rework, intake, review, delay, rng, replicates):
        if plan is None:
            return np.full(replicates, 8.5)
        speeds = np.array([plan[0] / intake, plan[1] / review])
        loads = rate / (1 - rework) / speeds
        first, second = np.log(rng.random((2, replicates))) // np.log(loads)[:, None]
        edges = np.cumsum([rate, speeds[0], rework * speeds[1], (1 - rework) * speeds[1]])
        events, held = np.searchsorted(edges, edges[-1] * rng.random((80, replicates))), 0.0
        for new, passed, back, done in events[:, None] == np.arange(4)[:, None]:
            passed, back, done = passed & (first > 0), back & (second > 0), done & (second > 0)
            first, second = first + new - passed + back, second + passed - back - done
            held = held + first + second
        return plan[2] + delay * held / 80

    def mean(plan, rate, rework, intake, review, delay):
        if plan is None:
            return np.full_like(rate, 8.5)
        loads = rate / (1 - rework) * np.array([intake / plan[0], review / plan[1]])
        return plan[2] + delay * (loads / (1 - loads)).sum(0)

    return Case("claims office", space, plans, simulate, 5000, 0.012, mean)


DEVELOPMENT = [
    emergency_department(),
    repair_shop(),
    reorder_points(),
    project_network(),
    replacement_ages(),
    claims_office(),
]
HELD_OUT = []
CASES = {case.name: case for case in DEVELOPMENT + HELD_OUT}


def main():
    for case in CASES.values():
        if not case.mean and (case.name in sys.argv[1:] or case.name not in truths()):
            halves = {case.name: case.brute_force()}
            np.savez_compressed(TRUTHS, **truths() | halves)
    print_header("problem", "win over 5%", "loss of never switching", "error of the truth")
    for case in CASES.values():
        shares = np.bincount(case.truth.argmin(1)) / len(case.truth)
        fixed = case.loss(case.truth.mean(0).argmin())
        winners = f"{(shares > 0.05).sum()} of {len(case.plans)}"
        print_row(case.name, winners, f"{fixed:.3g}", f"{case.error():.2g}")


if __name__ == "__main__":
    main()
