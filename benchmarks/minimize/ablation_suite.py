"""The problems of the ablation. Each is drawn from its number, and krigo was tuned on none.

A suite's function gives the log of the regret, and under noise whether the answer's 90% interval
holds its true mean. The later suites are for parts that cannot act on a plain minimization.
"""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import cocoex
import numpy as np
from scipy.optimize import minimize
from scipy.special import expit
from scipy.stats import special_ortho_group

import krigo as kg
from benchmarks.minimize.context import together

FIRST_INSTANCE = 101  # of BBOB
SOLVED, SOLVED_UNDER_NOISE = 1e-6, 1e-4  # floors on the regret
# A part that only bears on what is reported is judged on stored runs, which are made once.
STORED = tempfile.TemporaryDirectory()


class Problem(NamedTuple):
    mean: Callable  # of a point in the unit cube; its least value is 0
    dimension: int
    budget: int
    sample: Callable | None = None  # given the mean, a generator and a count
    shift: float = 0.0  # is added to the mean


def generator(suite, number):
    return np.random.default_rng([number, *suite.encode()])


def cube(dimension, letter="x"):
    return {f"{letter}{i}": (0.0, 1.0) for i in range(dimension)}


def array(point):
    return np.array(list(point.values()))


def file_of(suite, number):
    return Path(STORED.name) / f"{suite}-{number}.krigo"


def bbob(function, dimension, number):
    problem = cocoex.BareProblem("bbob", function, dimension, FIRST_INSTANCE + number)
    return lambda x: problem(10 * x - 5) - problem.best_value()


def quadratic(rng, dimension, condition=10.0):
    """Askew, with a mean of about 1 over the cube."""
    centre, turn = rng.uniform(0.15, 0.85, dimension), special_ortho_group.rvs(dimension, 1, rng)
    weights = condition ** np.linspace(0, 1, dimension)
    return lambda x: 8 * weights @ (turn @ (x - centre)) ** 2 / weights.sum()


def bowl(rng, dimension):
    """One minimum, with sides that are straight, level off, or grow steeper."""
    q = quadratic(rng, dimension)
    sides = [lambda q: np.sqrt(0.01 + q) - 0.1, lambda q: -np.expm1(-2 * q), lambda q: q + q * q]
    side = sides[rng.integers(3)]
    return lambda x: side(q(x))


def wells(rng, dimension, count):
    """Gaussian wells of unequal depths and widths."""
    centres, depths = rng.uniform(0.1, 0.9, (count, dimension)), rng.uniform(0.5, 1, count)
    widths = rng.uniform(0.06, 0.2, (count, dimension)) * np.sqrt(dimension)

    def height(x):
        return -depths @ np.exp(-(((x - centres) / widths) ** 2).sum(1))

    least = min(minimize(height, centre, tol=1e-10).fun for centre in centres)
    return lambda x: height(x) - least


def smooth(number):
    rng, dimension = generator("smooth", number), (2, 3, 5)[number % 3]
    function = (1, 8, 9, 14, None, None, None, None)[number % 8]
    mean = bbob(function, dimension, number) if function else bowl(rng, dimension)
    return Problem(mean, dimension, 20 + 6 * dimension)


def multimodal(number):
    rng, dimension = generator("multimodal", number), (2, 3, 4)[number % 3]
    function = (15, 16, 17, 20, 21, 22)[rng.integers(6)]
    mean = bbob(function, dimension, number) if number % 2 else wells(rng, dimension, 5)
    return Problem(mean, dimension, 30 + 10 * dimension)


def badly_scaled(number):
    dimension, function = (2, 3, 4)[number % 3], (2, 6, 10, 11, 12, 13)[number // 3 % 6]
    return Problem(bbob(function, dimension, number), dimension, 20 + 10 * dimension)


def many_variables(number):
    rng, dimension = generator("many variables", number), (20, 30, 40)[number % 3]
    function = (2, 8, 14, None)[number % 4]
    mean = bbob(function, dimension, number) if function else bowl(rng, dimension)
    return Problem(mean, dimension, 3 * dimension)


def noisy(number):
    rng, dimension = generator("noisy", number), (2, 3, 4)[number % 3]
    mean = wells(rng, dimension, 3) if number % 4 == 1 else bowl(rng, dimension)
    sd, budget = 10 ** rng.uniform(-2, -0.4), 1000 if number % 8 == 0 else 40 + 15 * dimension
    return Problem(mean, dimension, budget, lambda mean, rng, n: rng.normal(mean, sd, n))


def awkward(number):
    """Wins, shares, counts and skewed costs."""
    rng, dimension = generator("awkward", number), (2, 3)[number // 4 % 2]
    q, budget = quadratic(rng, dimension), 600 if number % 5 == 0 else 70
    least, rise, sample = [
        (0.1, lambda q: -0.7 * np.expm1(-q), lambda mean, rng, n: rng.binomial(1, mean, n)),
        (0.02, lambda q: -0.5 * np.expm1(-q), lambda mean, rng, n: rng.binomial(50, mean, n) / 50),
        (1.0, lambda q: 8 * q, lambda mean, rng, n: rng.poisson(mean, n)),
        (1.0, lambda q: 4 * q + q * q, lambda mean, rng, n: mean * rng.lognormal(-0.32, 0.8, n)),
    ][number % 4]
    return Problem(lambda x: rise(q(x)), dimension, budget, sample, least)


def solved(problem, number, path=None):
    def simulate(rng, replicates, **point):
        mean = problem.shift + problem.mean(array(point))
        return (
            problem.sample(mean, rng, replicates) if problem.sample else np.full(replicates, mean)
        )

    space = cube(problem.dimension)
    return kg.minimize(simulate, space, budget=problem.budget, seed=number, path=path)


def covers(problem, point):
    low, high = point.interval
    return low <= problem.shift + problem.mean(array(point.params)) <= high


def regret(draw, number):
    problem = draw(number)
    best = solved(problem, number)
    gap = problem.mean(array(best.params))
    if problem.sample is None:
        return np.log(max(gap, SOLVED))
    return np.log(max(gap, SOLVED_UNDER_NOISE)), covers(problem, best.recommended)


def failures(number):
    """Beyond a plane near the minimum, a run fails or returns a penalty."""
    rng, dimension = generator("failures", number), (2, 3)[number // 3 % 2]
    mean, normal = bowl(rng, dimension), rng.normal(size=dimension)
    centre, gap = minimize(mean, np.full(dimension, 0.5)).x, rng.uniform(0.02, 0.2)
    normal *= np.sign(normal @ (centre - 0.5)) / np.linalg.norm(normal)
    instead = (np.nan, 1e6, 1e20)[number % 3]

    def simulate(**point):
        return instead if normal @ (array(point) - centre) > gap else mean(array(point))

    best = kg.minimize(simulate, cube(dimension), budget=15 + 5 * dimension, seed=number)
    return np.log(max(best.value, SOLVED))


def wide_ranges(number):
    """A bowl in the logarithms of variables that were declared on their own scales."""
    rng, dimension = generator("wide ranges", number), (2, 3)[number % 2]
    mean, decades = bowl(rng, dimension), rng.uniform(1.5, 4, dimension)
    space = {f"x{i}": (1.0, 10**each) for i, each in enumerate(decades)}
    best = kg.minimize(
        lambda **point: mean(np.log10(array(point)) / decades), space, budget=30, seed=number
    )
    return np.log(max(best.value, SOLVED))


def limits(is_noisy, number):
    """A slope, within a disc. The limited output soars, or is a small share of 100 cases."""
    rng = generator("limits", number)
    centre, radius, angle = rng.uniform(0.35, 0.65, 2), rng.uniform(0.2, 0.35), rng.uniform(0, 7)
    slope, growth = np.array([np.cos(angle), np.sin(angle)]), rng.uniform(1, 3)

    def excess(x):
        return growth * (((x - centre) ** 2).sum() / radius**2 - 1)

    def simulate(rng, **point):
        share = rng.binomial(100, expit(excess(array(point)) - np.log(19))) / 100
        limited = share if is_noisy else 0.05 * np.exp(excess(array(point)))
        return {"value": slope @ array(point), "limited": limited}

    options = {"limits": {"limited": (None, 0.05)}, "budget": 40 if is_noisy else 25}
    best = kg.minimize(simulate, cube(2), seed=number, **options)
    if best.params is None or excess(array(best.params)) > 0:
        return np.log(2 * radius)  # as bad as the worst feasible point
    return np.log(max(slope @ (array(best.params) - centre) + radius, SOLVED))


def screens(number):
    """Yields of four choices, whose effects add up but for those of pairs."""
    rng = generator("screens", number)
    sizes = rng.integers(4, 11, 4)
    effects = sum(
        rng.normal(0, 0.7 if i == j else 0.35, np.where(np.isin(range(4), (i, j)), sizes, 1))
        for i in range(4)
        for j in range(i + 1)
    )
    yields = expit(effects - effects.mean() - 2)
    space = {f"x{i}": list("abcdefghij"[:size]) for i, size in enumerate(sizes)}

    def simulate(**point):
        return yields[tuple(space[name].index(point[name]) for name in space)]

    best = kg.maximize(simulate, space, budget=40, seed=number, deterministic=True)
    return np.log(yields.max() - best.value + 0.01)


def fronts(is_noisy, number):
    """The hypervolume that is lacking. Each front ends on a floor, as those of ZDT and DTLZ do."""
    rng = generator("fronts", number)
    centre, power, sd = rng.uniform(0.2, 0.8, 2), 2 ** rng.uniform(-1, 1), rng.uniform(0.03, 0.2)

    def means(x):
        g, angle = 1 + 4 * ((x[1:] - centre) ** 2).sum(), np.pi / 2 * x[0]
        if number % 2:
            return g * np.array([np.cos(angle), np.sin(angle)])
        return np.array([x[0], g * (1 - (x[0] / g) ** power)])

    def simulate(rng, **point):
        return dict(zip("ab", rng.normal(means(array(point)), sd * is_noisy), strict=True))

    options = {"objectives": {"a": "min", "b": "min"}, "budget": 40 if is_noisy else 30}
    path = file_of("fronts", number) if is_noisy else None
    points = kg.pareto(simulate, cube(3), seed=number, path=path, **options).points
    y = np.array([means(x) for x in points[list(cube(3))].to_numpy()])
    a, b = y[y[:, 0].argsort()].clip(None, 1.1).T
    volume = np.diff(a, append=1.1) @ (1.1 - np.minimum.accumulate(b))
    lacking = 1.21 - (np.pi / 4 if number % 2 else power / (power + 1)) - volume
    if "a low" not in points or "b low" not in points:
        return np.log(lacking), 0.0 if is_noisy else np.nan
    low, high = (points[[f"a {end}", f"b {end}"]].to_numpy() for end in ("low", "high"))
    return np.log(lacking), np.mean((low <= y) & (y <= high))


def unconfirmed(number):
    """Noisy answers with no fresh runs: those of a study that has no budget to end on."""
    problem = (awkward if number % 5 == 0 else noisy)(number + 1001)
    rng, path = generator("unconfirmed", number), file_of("unconfirmed", number)
    goal = kg.Minimize(deterministic=False)
    study = kg.Study(cube(problem.dimension), goal, seed=number, path=path)
    while study.spent < 20 + 5 * problem.dimension:
        trial = study.ask()
        mean = problem.shift + problem.mean(array(trial.params))
        study.tell(trial, problem.sample(mean, rng, trial.replicates))
    best = study.result()
    gap = problem.mean(array(best.params))
    return np.log(max(gap, SOLVED_UNDER_NOISE)), covers(problem, best.recommended)


def predictions(number):
    """The width and the coverage of `predict` at random points, after a short search."""
    problem = (smooth, multimodal, badly_scaled, noisy, awkward)[number % 5](number + 1001)
    budget = 14 if number % 4 == 0 else 30
    best = solved(problem._replace(budget=budget), number, file_of("predictions", number))
    return accuracy(best, problem, generator("predictions", number))


def contexts(number):
    """The factor by which the stated loss is wrong, on the problems of `decisions`."""
    name = ("throw", "camel", "shifts", "fertiliser")[number % 4]
    true, stated, *_ = together(name, number // 4)
    return abs(np.log(true / stated))


def decisions(number):
    """The true loss on the quicker of the held-out problems with contexts."""
    name = ("throw", "camel", "shifts", "fertiliser")[number // 4 % 4]
    return np.log(together(name, number % 4 + number // 16 * 4)[0])


def valleys(number):
    """The true loss of decisions along a narrow valley, whose floor moves with the context."""
    rng = generator("valleys", number)
    rotation = np.linalg.qr(rng.normal(size=(3, 3)))[0]
    start, end = rng.uniform(0.25, 0.75, (2, 3))
    steepness, quartic = 10 ** rng.uniform([0, 1, 2], [0.5, 2, 3]), number % 2

    def cost(x0, x1, x2, z):
        off = (np.array([x0, x1, x2]).T - start - np.multiply.outer(z, end - start)) @ rotation
        return (off**2 + quartic * off**4) @ steepness

    best = kg.minimize(cost, cube(3), context={"z": (0.0, 1.0)}, budget=60, seed=number)
    z = np.linspace(0, 1, 41)
    return np.log(max(cost(**best.choose({"z": z}), z=z).mean(), 1e-6))


def slips(number):
    """A loss of 2 for a missed slip of the decimal point or a false alarm, and otherwise 1."""
    rng = generator("slips", number)
    x, mean = rng.random((15, 2)), bowl(rng, 2)
    values = np.array([mean(row) for row in x]) + rng.normal(0, 0.03, len(x))
    values = np.exp(4 * values / values.mean()) if number % 2 else 3 + values
    has_slip = number % 4 == 0
    values[0] *= 10 if has_slip else 1
    study = kg.Study(cube(2), kg.Minimize(), seed=number)
    study.add_table({"x0": x[:, 0], "x1": x[:, 1], "value": values})
    return np.log(1 + (bool(study.result()._outliers) != has_slip))


def hidden_wells(number):
    """A narrow well lies far from a wide one, and is deeper. Only the choice of well counts."""
    rng = generator("hidden wells", number)
    wide = rng.uniform(0.2, 0.4, 2)
    narrow, depth = rng.uniform(0.7, 0.9, 2), rng.uniform(1.2, 1.5)
    widths, flip = rng.uniform([0.05, 0.008], [0.1, 0.016]), rng.random(2) < 0.5

    def height(x):
        distances = ((np.where(flip, 1 - x, x) - [wide, narrow]) ** 2).sum(1)
        return -np.exp(-distances / widths) @ [1, depth]

    least = minimize(height, np.where(flip, 1 - narrow, narrow)).fun
    return np.log(solved(Problem(height, 2, 45), number).value - least + 0.01)


def hidden_valleys(number):
    """Noisy functions like Forrester's, after three even past runs that miss the deepest valley."""
    rng, x = generator("hidden valleys", number), np.linspace(0, 1, 3)
    turns, phase, sd = rng.uniform([11.5, 3.7, 0.05], [12.5, 4.3, 0.2])

    def mean(x):
        x = 1 - x if number % 2 else x
        return (6 * x - 2) ** 2 * np.sin(turns * x - phase)

    options = {"past": {"x": x, "value": rng.normal(mean(x), sd)}, "budget": 43, "seed": number}
    best = kg.minimize(lambda x, rng: rng.normal(mean(x), sd), {"x": (0.0, 1.0)}, **options)
    return np.log(mean(best.params["x"]) - mean(np.linspace(0, 1, 2001)).min() + 0.05)


def predicted(best, problem, rng):
    """The truth at random points, and the mean and the interval that `predict` gives there."""
    x = rng.random((200, problem.dimension))
    table = best.predict(dict(zip(cube(problem.dimension), x.T, strict=True)))
    truth = problem.shift + np.array([problem.mean(row) for row in x])
    return truth, *table[["mean", "low", "high"]].to_numpy().T


def accuracy(best, problem, rng):
    """The log error and the coverage."""
    truth, mean, low, high = predicted(best, problem, rng)
    return np.log(np.abs(mean - truth).mean() + SOLVED), np.mean((low <= truth) & (truth <= high))


def interval_score(best, problem, rng):
    """The log of the width plus 20 times any miss, which is a proper score; and the coverage."""
    truth, _, low, high = predicted(best, problem, rng)
    miss = np.abs(truth - truth.clip(low, high))
    return np.log(np.mean(high - low + 20 * miss) + SOLVED), np.mean(miss == 0)


def crowded(number):
    """Predictions along a line, after a search whose runs crowd round the minimum."""
    rng = generator("crowded", number)
    turns, phase, slope = rng.uniform([4, 0, -1], [10, 7, 1])
    problem = Problem(lambda x: np.sin(turns * x[0] + phase) + slope * x[0], 1, 30)
    return accuracy(solved(problem, number), problem, rng)


def from_table(problem, rng, replicates, judge=accuracy):
    study = kg.Study(cube(problem.dimension), kg.Minimize(), seed=0)
    x = rng.random((80 if replicates == 1 else 30, problem.dimension)).repeat(replicates, 0)
    values = problem.sample(problem.shift + np.array([*map(problem.mean, x)]), rng, len(x))
    study.add_table({**dict(zip(cube(problem.dimension), x.T, strict=True)), "value": values})
    return judge(study.result(), problem, rng)


def awkward_tables(number, judge=accuracy):
    """Predictions from a table of awkward outputs, with or without replicates."""
    replicates = (1, 4, 16)[number % 3]
    return from_table(
        awkward(number + 2001), generator("awkward tables", number), replicates, judge
    )


def skewed_tables(number):
    """Predictions from a table of lognormal costs, whose median is far below their mean."""
    rng = generator("skewed tables", number)
    q, rise, sd = quadratic(rng, 2), rng.uniform(0, 2), rng.uniform(0.5, 1.2)

    def sample(mean, rng, n):
        return mean * rng.lognormal(-(sd**2) / 2, sd, n)

    return from_table(Problem(lambda x: rise * q(x), 2, 80, sample, 1.0), rng, 1)
