"""Ranking problems whose alternatives are variants of one system, and their true means.

krigo was developed on `DEVELOPMENT`. `HELD_OUT` is for judging it: tune nothing on those.

Means without a formula come from brute force, and are kept in cache/variants_truth.npz.
`python -m benchmarks.rank.variants_suite` computes those that are missing, in minutes each, and
describes each contest. After changing a problem, give its name to compute it afresh.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import simpy
from scipy.special import gamma, gammainc, gammaincinv, ndtr
from scipy.stats import qmc

import krigo as kg
from benchmarks.harness import print_header, print_row

TRUTHS = Path(__file__).parents[1] / "cache" / "variants_truth.npz"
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
            raise SystemExit(
                f"{self.name} has no truth: run python -m benchmarks.rank.variants_suite"
            )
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


def dispatch_rules():
    """The cost of a job, of 20 in two families on one machine, in SimPy with a vectorised twin."""
    space = {
        "load": (0.6, 1.1),
        "spread": (0.3, 1.0),
        "setup": (0.0, 0.6),
        "allowance": (2.0, 9.0),
        "holding": (0.1, 1.0),
        "lateness": (0.5, 5.0),
        "fine": (0.0, 15.0),
    }
    # The waiting job with the lowest score goes next.
    plans = {
        "shortest": lambda work, slack, change: work,
        "earliest due": lambda work, slack, change: slack + work,
        "same family": lambda work, slack, change: slack + work + 100 * change,
        "shortest with setup": lambda work, slack, change: work + 3 * change,
        "modified due": lambda work, slack, change: np.maximum(slack, 0) + work + change,
        "savable first": lambda work, slack, change: np.where(slack < 0, 50, slack) + work,
    }

    def orders(load, spread, allowance, rng, size):
        arrivals = rng.exponential(1 / load, size).cumsum(-1)
        works = lognormal(rng, spread, size)
        dues = arrivals + works + allowance * rng.uniform(0.2, 1.8, size)
        return arrivals, works, dues, rng.random(size) < 0.5

    def cost(ends, arrivals, dues, holding, lateness, fine):
        late = np.maximum(ends - dues, 0)
        return (holding * (ends - arrivals) + lateness * late + fine * (late > 0)).mean(-1)

    def simulate(rule, load, spread, setup, allowance, rng, **prices):
        arrivals, works, dues, families = orders(load, spread, allowance, rng, 20)
        env, queue, ends = simpy.Environment(), [], np.empty(20)
        waiting = simpy.Container(env)

        def arrive(job):
            yield env.timeout(arrivals[job])
            queue.append(job)
            waiting.put(1)

        def machine(family):
            while True:
                yield waiting.get(1)
                changes = setup * (families != family)
                job = min(queue, key=rule(works, dues - works - env.now, changes).__getitem__)
                queue.remove(job)
                yield env.timeout(changes[job] + works[job])
                family, ends[job] = families[job], env.now

        for process in [*map(arrive, range(20)), machine(False)]:
            env.process(process)
        env.run()
        return cost(ends, arrivals, dues, **prices)

    def twin(rule, load, spread, setup, allowance, rng, replicates, **prices):
        arrivals, works, dues, families = orders(load, spread, allowance, rng, (replicates, 20))
        left, ends, days = arrivals.copy(), np.empty_like(works), np.arange(replicates)
        now, family, latest = 0.0, False, dues - works
        for _ in range(20):
            now = np.maximum(now, left.min(1, keepdims=True))
            changes = setup * (families != family)
            job = days, np.where(left <= now, rule(works, latest - now, changes), np.inf).argmin(1)
            ends[job], left[job] = now[:, 0] + changes[job] + works[job], np.inf
            now, family = ends[job][:, None], families[job][:, None]
        return cost(ends, arrivals, dues, **prices)

    return Case("dispatch rules", space, plans, simulate, 3000, 0.06, samples=8000, twin=twin)


def flow_line():
    """The cost of a part, of 60 through three machines with two buffers of a given size.

    A machine that was blocked takes time to restart. Those draws differ from plan to plan.
    """
    space = {
        "spread": (0.1, 0.7),
        "jams": (0.0, 0.06),
        "clearing": (2.0, 8.0),
        "middle": (0.8, 1.3),
        "restart": (0.0, 0.8),
        "floor": (0.1, 2.0),
    }

    def simulate(places, spread, jams, clearing, middle, restart, floor, rng, replicates):
        size = (60, 3, replicates)
        works = np.array([1, middle, 1])[:, None] * lognormal(rng, spread, size)
        jammed = rng.random(size) < jams
        works[jammed] += rng.exponential(clearing, jammed.sum())
        # When each part leaves each machine, after rows of zeros for the empty line.
        leaves, cold = np.zeros((places + 61, 3, replicates)), np.zeros((3, replicates), bool)
        for i, work in enumerate(works, places + 1):
            work[cold] += rng.exponential(restart, cold.sum())
            for m in range(3):
                done = np.maximum(leaves[i - 1, m], leaves[i, m - 1] if m else 0) + work[m]
                leaves[i, m] = np.maximum(done, leaves[i - places - 1, m + 1] if m < 2 else 0)
                cold[m] = leaves[i, m] > done
        return floor * places + leaves[-1, -1]

    plans = {places: places for places in (1, 2, 3, 4, 6, 8, 11, 15)}
    return Case("flow line", space, plans, simulate, 5000, 0.17, samples=8000)


def hedging():
    """How often to rebalance the hedge of a sold call: fees, plus a charge on the squared loss."""
    space = {
        "volatility": (0.15, 0.5),
        "strike": (88.0, 112.0),
        "fee": (0.001, 0.012),
        "aversion": (0.05, 0.8),
        "crashes": (0.0, 0.4),
    }

    def simulate(trades, volatility, strike, fee, aversion, crashes, rng, replicates):
        size, whole = (48, replicates), volatility / 2  # a quarter of a year
        moves = lognormal(rng, whole / 48**0.5, size) - 0.08 * (rng.random(size) < crashes / 48)
        prices = 100 * np.vstack([np.ones(replicates), moves]).cumprod(0)[:: 48 // trades]
        left = whole * np.sqrt(1 - np.arange(trades) / trades)[:, None]
        upper = np.log(prices[:-1] / strike) / left + left / 2
        held = ndtr(upper)
        premium = 100 * held[0] - strike * ndtr(upper[0] - whole)
        gains = (held * np.diff(prices, axis=0)).sum(0)
        loss = np.maximum(prices[-1] - strike, 0) - premium - gains
        fees = fee * (abs(np.diff(held, axis=0, prepend=0)) * prices[:-1]).sum(0)
        return fees + aversion * np.maximum(loss, 0) ** 2

    plans = {trades: trades for trades in (2, 4, 8, 12, 24, 48)}
    return Case("hedging", space, plans, simulate, 8000, 0.026, samples=40_000)


def dosing():
    """The days in hospital after a dose, which may fail or be toxic. Each dose has its own arm."""
    clearances = {"slow": 0.6, "usual": 1.0, "rapid": 1.6}
    space = {
        "weight": (45.0, 120.0),
        "kidneys": (0.4, 1.3),
        "resistance": (0.5, 2.0),
        "frailty": (0.0, 1.0),
        "metabolism": kg.Choice(list(clearances)),
    }

    def margins(dose, weight, kidneys, resistance, frailty, metabolism):
        """How far the typical log exposure is below what cures, and above what harms."""
        liver = np.vectorize(clearances.get)(metabolism)
        exposure = np.log(dose / (100 * (weight / 70) ** 0.75 * (kidneys + liver)))
        return np.log(resistance) - exposure, exposure - 1.4 + 0.5 * frailty

    def simulate(dose, seed, replicates, **patient):
        rng = np.random.default_rng([seed, dose])
        under, over = margins(dose, **patient)
        own, cure, harm = rng.normal(0, [[0.3], [0.4], [0.4]], (3, replicates))
        days = 4 + 8 * (under - own > cure) + (6 + 8 * patient["frailty"]) * (over + own > harm)
        return days * rng.gamma(8, 1 / 8, replicates)

    def mean(dose, **patient):
        under, over = margins(dose, **patient)
        return 4 + 8 * ndtr(under / 0.5) + (6 + 8 * patient["frailty"]) * ndtr(over / 0.5)

    plans = {dose: dose for dose in (100, 150, 200, 250, 300, 400, 500, 650, 800)}
    return Case("dosing", space, plans, simulate, 10_000, 0.087, mean)


def battery_rules():
    """A day's bill for a site with a battery and panels, with price spikes and a peak charge."""
    space = {
        "capacity": (100.0, 400.0),
        "solar": (0.0, 250.0),
        "swing": (0.1, 0.7),
        "spikes": (0.0, 0.03),
        "bursts": (0.1, 0.4),
        "peak": (0.0, 0.8),
        "wear": (0.01, 0.06),
        "efficiency": (0.8, 0.95),
    }
    hours = np.arange(24)[:, None]
    evening, sun = np.cos((hours - 18) * np.pi / 12), np.cos((hours - 12) * np.pi / 12).clip(0)
    # The charge that each rule asks for, from the net load and the price.
    plans = {
        "idle": lambda net, price: 0 * net,
        "store the sun": lambda net, price: -net,
        "timer": lambda net, price: 40 * (hours < 6) - 70 * (hours >= 17) + 0 * net,
        "follow the price": lambda net, price: 60 * (price < 0.11) - 100 * (price > 0.2),
        "shave peaks": lambda net, price: 130 - net,
        "wait for spikes": lambda net, price: np.where(price > 0.4, -net, (110 - net).clip(0)),
    }

    def simulate(
        rule, capacity, solar, swing, spikes, bursts, peak, wear, efficiency, rng, replicates
    ):
        size = (24, replicates)
        load = 100 * (1 + 0.3 * evening) * lognormal(rng, bursts, size)
        net = load - solar * sun * rng.beta(3, 1.5, replicates)
        price = 0.15 * (1 + swing * evening) * lognormal(rng, 0.15, size)
        price += (rng.random(size) < spikes * (1 + evening)) * rng.exponential(1.0, size)
        flows, level = np.maximum(rule(net, price), -net.clip(0)), capacity / 2
        for flow in flows:
            flow[:] = np.minimum(np.maximum(flow, -level), (capacity - level) / efficiency)
            level = level + np.minimum(flow, efficiency * flow)
        bought = (net + flows).clip(0)
        bill = (price * bought - wear * flows.clip(None, 0)).sum(0) + peak * bought.max(0)
        return bill + 0.12 * (capacity / 2 - level)

    return Case("battery rules", space, plans, simulate, 4000, 0.9, samples=20_000)


def reinsurance():
    """A year's cost of lognormal claims under a treaty, with a charge on what exceeds reserves."""
    space = {"frequency": (4.0, 20.0), "spread": (0.5, 1.4), "loading": (0.1, 0.6)}
    # The share of each claim that is kept, the most that is kept, and the treaty's loading.
    plans = {
        "keep all": (1.0, 1e9, 0.0),
        "quota share": (0.7, 1e9, 1.0),
        "excess of loss": (1.0, 3.0, 2.5),
    }

    def simulate(plan, frequency, spread, loading, rng, replicates):
        share, most, markup = plan
        years = np.arange(replicates).repeat(rng.poisson(frequency, replicates))
        claims = lognormal(rng, spread, len(years))
        kept = np.bincount(years, share * np.minimum(claims, most), replicates)
        z = np.log(most) / spread
        ceded = frequency * (1 - share * (ndtr(z - spread / 2) + most * ndtr(-z - spread / 2)))
        return (1 + markup * loading) * ceded + kept + 2 * np.maximum(kept - 1.3 * frequency, 0)

    return Case("reinsurance", space, plans, simulate, 9000, 0.03, samples=200_000)


def surges():
    """How much to stock against a demand that sometimes triples. Shortfalls cost their square."""
    space = {
        "demand": (40.0, 90.0),
        "spread": (0.15, 0.45),
        "surge": (0.0, 0.06),
        "holding": (0.5, 2.0),
        "penalty": (0.02, 0.15),
    }

    def simulate(stock, demand, spread, surge, holding, penalty, rng, replicates):
        size = (4, replicates)  # weeks
        asked = demand * lognormal(rng, spread, size) * np.where(rng.random(size) < surge, 3, 1)
        left = stock - asked
        return (holding * left.clip(0) + penalty * (-left).clip(0) ** 2).mean(0)

    def mean(stock, demand, spread, surge, holding, penalty):
        def cost(level):
            z = (np.log(level / stock) - spread**2 / 2) / spread
            over = [
                level**n * np.exp(n * (n - 1) * spread**2 / 2) * ndtr(z + n * spread)
                for n in range(3)
            ]
            left = stock - level + over[1] - stock * over[0]
            return holding * left + penalty * (over[2] - 2 * stock * over[1] + stock**2 * over[0])

        return (1 - surge) * cost(demand) + surge * cost(3 * demand)

    plans = {stock: stock for stock in (50, 65, 80, 100, 125, 155, 190)}
    return Case("surges", space, plans, simulate, 7000, 0.5, mean)


def checkpoints():
    """The hours that a job loses to saving its state, and to the failures that undo its work."""
    space = {
        "work": (10.0, 40.0),
        "failures": (0.02, 0.15),
        "saving": (0.05, 0.6),
        "repair": (0.2, 3.0),
    }

    def simulate(parts, work, failures, saving, repair, rng, replicates):
        stretch, lost = work / parts + saving, np.full(replicates, parts * saving)
        left = np.full(replicates, parts)
        while left.any():
            lasts = rng.exponential(1 / failures, replicates)
            left = (left - lasts // stretch).clip(0)
            lost += (left > 0) * (lasts % stretch + repair * lognormal(rng, 1.0, replicates))
        return lost

    def mean(parts, work, failures, saving, repair):
        return parts * (1 / failures + repair) * np.expm1(failures * (work / parts + saving)) - work

    plans = {parts: parts for parts in (3, 5, 8, 12, 18, 27)}
    return Case("checkpoints", space, plans, simulate, 6000, 0.05, mean)


DEVELOPMENT = [
    emergency_department(),
    repair_shop(),
    reorder_points(),
    project_network(),
    replacement_ages(),
    claims_office(),
]
HELD_OUT = [
    dispatch_rules(),
    flow_line(),
    hedging(),
    dosing(),
    battery_rules(),
    reinsurance(),
    surges(),
    checkpoints(),
]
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
