"""Random ranking problems with exact means, on which nothing was tuned.

In each general suite, half of the problems have a common part, and half have noise that a seed
shares. The others hold fresh instances of one kind of case that a test guards.
"""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
from scipy import stats
from scipy.special import expit, ndtr

import krigo as kg
from benchmarks.rank.suite import waves


@dataclass(frozen=True)
class Problem:
    dimension: int
    budget: int
    means: list  # functions of an array with a row for each input
    laws: list  # each gives samples from a mean, a point and standard normal draws
    sharing: float  # the correlation of two alternatives' draws on one seed
    costs: list | None = None
    options: dict = field(default_factory=dict)  # of `Rank`

    @property
    def space(self):
        return {f"x{i}": (0.0, 1.0) for i in range(self.dimension)}

    @property
    def simulators(self):
        return {f"a{i}": partial(self._simulate, i) for i in range(len(self.means))}

    def _simulate(self, alternative, rng, replicates, **point):
        x, z = np.array(list(point.values())), rng.normal(size=(len(self.means) + 1, replicates))
        draws = np.sqrt(self.sharing) * z[-1] + np.sqrt(1 - self.sharing) * z[alternative]
        return self.laws[alternative](self.means[alternative](x), x, draws)


def start(suite, number):
    """The problem's generator, the height of its common part, and the sharing of its noise."""
    rng = np.random.default_rng([number, *suite.encode()])
    return rng, rng.uniform(1, 3) * (rng.random() < 0.5), rng.uniform(0.5, 0.9) * (number % 2)


def contenders(rng, dimension, count, height, frequency=(2, 5)):
    """Smooth means with equal averages."""
    common, x = waves(rng, dimension, 4.0), rng.random((dimension, 64))
    each = [waves(rng, dimension, rng.uniform(*frequency)) for _ in range(count)]
    levels = [f(x).mean() for f in each]
    return [
        lambda x, f=f, level=level: height * common(x) + f(x) - level
        for f, level in zip(each, levels, strict=True)
    ]


def normal(sd):
    return lambda mean, x, z: mean + sd * z


def smooth(number):
    rng, height, sharing = start("smooth", number)
    dimension, count = rng.integers(1, 4), rng.integers(2, 5)
    means, laws = contenders(rng, dimension, count, height), [normal(rng.uniform(0.2, 0.8))] * count
    return Problem(dimension, int(25 * count * (1 + dimension)), means, laws, sharing)


def multimodal(number):
    """A narrow dip or a jump decides part of the map, for an alternative that may lag elsewhere."""
    rng, height, sharing = start("multimodal", number)
    dimension, count = 1 + (rng.random() < 0.3), rng.integers(2, 4)
    means = contenders(rng, dimension, count, height, (2, 8))
    centre, width = (
        rng.uniform(0.05, 0.95, dimension),
        rng.uniform(0.01, 0.03) * 3 ** (dimension - 1),
    )
    direction, is_jump = rng.normal(size=dimension), rng.random() < 0.35
    behind, plain = rng.uniform(1, 4) * (rng.random() < 0.6), means[0]
    depth = behind + rng.uniform(1.5, 3)

    def with_feature(x):
        offset = x.T - centre
        shape = offset @ direction > 0 if is_jump else np.exp(-((offset / width) ** 2).sum(-1))
        return plain(x) + behind - depth * shape

    laws, budget = [normal(rng.uniform(0.1, 0.4))] * count, 10 ** rng.uniform(1.8, 3) * count
    return Problem(dimension, int(budget * dimension), [with_feature, *means[1:]], laws, sharing)


def badly_scaled(number):
    """Means that soar at an edge or over the whole range, with unequal noises and costs."""
    rng, height, sharing = start("badly scaled", number)
    dimension, count = rng.integers(1, 3), rng.integers(2, 5)
    plain, rate = contenders(rng, dimension, count, height / 2), rng.uniform(3, 6)
    sds, costs = 0.5 * 3 ** rng.uniform(-1, 1, count), 3 ** rng.uniform(0, 1, count)
    if rng.random() < 0.5:
        means = [lambda x, f=f: 1e3 * np.exp(0.5 * f(x) + rate * x[0]) for f in plain]
        laws = [lambda mean, x, z, s=s: mean * np.exp(s * z - s * s / 2) for s in sds]
    else:
        each = zip(plain, rng.normal(0, 6, count), strict=True)
        means = [lambda x, f=f, h=h: f(x) + h * np.exp(-3 * rate * x[0]) for f, h in each]
        laws = [lambda mean, x, z, s=s: mean + s * (0.5 + 6 * np.exp(-5 * x[0])) * z for s in sds]
    return Problem(dimension, int(150 * costs.sum() * dimension), means, laws, sharing, list(costs))


def noisy(number):
    """The noise is several times the signal, and in a third it varies tenfold."""
    rng, height, sharing = start("noisy", number)
    dimension, count = rng.integers(1, 4), rng.integers(2, 4)
    sd, growth = rng.uniform(3, 10), 10 if rng.random() < 1 / 3 else 1
    laws = [lambda mean, x, z: mean + sd * growth ** (x[0] - 0.5) * z] * count
    budget = int(30 * sd**2 * count * dimension)
    return Problem(dimension, budget, contenders(rng, dimension, count, height), laws, sharing)


def event(chance, x, z):
    return 1.0 * (ndtr(z) < chance)


def poisson(mean, x, z):
    return np.searchsorted(stats.poisson.cdf(np.arange(20 + 5 * mean), mean), ndtr(z)) * 1.0


def lognormal(mean, x, z):
    return mean * np.exp(1.3 * z - 1.3**2 / 2)


def rare_cost(chance, mean, x, z):
    """A small scatter, and now and then a cost that makes up the mean."""
    return 0.1 * z + mean / chance * (ndtr(-z) < chance)


def rare_claim(chance, mean, x, z):
    """The cost is fixed, and its chance varies."""
    return 0.1 * z + (ndtr(-z) < chance * mean) / chance


def shock(chance, mean, x, z):
    """Rare costs that are alike everywhere, on top of the mean."""
    return mean - 1 + 0.1 * z + (ndtr(-z) < chance) / chance


RARE = rare_cost, rare_claim, shock


def awkward(number):
    """By turns 0 or 1, counts, skewed costs, and three kinds of rare cost."""
    rng, height, sharing = start("awkward", number)
    dimension, count, kind = rng.integers(1, 3), rng.integers(2, 4), number // 2 % 6
    plain, chance = contenders(rng, dimension, count, height / 2), 10 ** rng.uniform(-2.5, -1.5)
    means = [lambda x, f=f: np.exp(0.6 * f(x)) for f in plain]
    if kind == 0:
        level = rng.uniform(-4, 0)
        means, law, each = [lambda x, f=f: expit(level + f(x)) for f in plain], event, 1500
    elif kind < 3:
        law, each = (poisson, lognormal)[kind - 1], 400
    else:
        law, each = partial(RARE[kind - 3], chance), 30 / chance
    return Problem(dimension, int(each * count * dimension), means, [law] * count, sharing)


def rare_events(number):
    """For a tolerance: two alternatives, one or both with costs that 1,000 samples hardly show."""
    rng, height, sharing = start("rare events", number)
    means = [lambda x, f=f: np.exp(0.6 * f(x)) for f in contenders(rng, 1, 2, height / 2)]
    law = partial(RARE[number // 2 % 3], 10 ** rng.uniform(-2.8, -2))
    return Problem(1, 300_000, means, [law, law if rng.random() < 0.5 else normal(0.3)], sharing)


def narrow(number, suite="narrow", widths=(0.012, 0.025), decades=(1.8, 2.5)):
    """Under slight noise, a rival has a narrow dip or the leader a narrow peak."""
    rng, _, sharing = start(suite, number)
    common, centre, width = waves(rng, 1, 8.0), rng.uniform(0.1, 0.9), rng.uniform(*widths)
    is_peak, lead, height = rng.random() < 0.5, rng.uniform(0.2, 0.5), rng.uniform(0, 2)

    def mean(i, x):
        feature = np.exp(-(((x[0] - centre) / width) ** 2)) * (1.5 if is_peak else -1.5)
        return height * common(x) + lead * i + feature * (i == (not is_peak))

    count, budget = rng.integers(2, 4), 10 ** rng.uniform(*decades)
    means, laws = [partial(mean, i) for i in range(count)], [normal(rng.uniform(0.05, 0.1))] * count
    return Problem(1, int(budget * count), means, laws, sharing)


def narrow_with_few_samples(number):
    return narrow(number, "few samples", (0.012, 0.02), (1.6, 1.8))


def narrow_beside_a_crossing(number):
    """The leader has a narrow peak, far from the boundary that draws the rule's trials."""
    rng, _, sharing = start("beside a crossing", number)
    centre, width, crossing = rng.uniform([0.05, 0.004, 0.6], [0.35, 0.012, 0.8])
    means = [
        lambda x: x[0] + 2 * np.exp(-(((x[0] - centre) / width) ** 2)),
        lambda x: crossing + 0 * x[0],
    ]
    return Problem(1, int(10 ** rng.uniform(3, 4.5)), means, [normal(0.2)] * 2, sharing)


def narrow_among_outsiders(number):
    """The same with few samples, beside alternatives that never win."""
    rng, *_ = start("among outsiders", number)
    centre, crossing = rng.uniform([0.02, 0.6], [0.45, 0.8])
    means = [lambda x: x[0] + 2 * np.exp(-(((x[0] - centre) / 0.012) ** 2))]
    means += [lambda x, level=crossing + 1.5 * i: level + 0 * x[0] for i in range(4)]
    return Problem(1, 600, means, [normal(0.15)] * 5, 0.0, options={"paired": False})


def dear_and_hopeless(number):
    """Beside two contenders, one that never wins costs far more."""
    rng, _, sharing = start("dear", number)
    means, dear = [*contenders(rng, 1, 2, 0), lambda x: 8 + x[0]], rng.uniform(20, 80)
    return Problem(1, 2500, means, [normal(0.5)] * 3, sharing, costs=(1, 1, dear))


def too_smooth_and_paired(number):
    """A given model of the difference, which cannot follow its waves."""
    rng, *_ = start("too smooth", number)
    options = {"paired": True, "models": kg.GP(lengthscale=5.0, variance=0.01)}
    return Problem(1, 2000, contenders(rng, 1, 2, 0), [normal(0.2)] * 2, 0.5, options=options)


def wins(number):
    """Chances that differ a little, in single samples on one seed, where they mostly agree."""
    rng, *_ = start("wins", number)
    means = [lambda x, f=f: expit(0.3 * f(x)) for f in contenders(rng, 1, 2, 3.0)]
    return Problem(1, 100, means, [event] * 2, 1.0)


def at_random(budget, means, law, dimension=1, **options):
    """No model chooses the trials, so a part of the model is judged on the same ones."""
    laws, options = [law] * len(means), {"rule": "uniform", **options}
    return Problem(dimension, budget, means, laws, 0.0, options=options)


def rates(number):
    """Unrelated chances, with from a few events to a few dozen."""
    rng, *_ = start("rates", number)
    means = [lambda x, f=f: expit(2 * f(x) - 4) for f in contenders(rng, 1, 2, 0)]
    return at_random(600, means, event, replicates=5)


def waits(number):
    """A common level that spans decades, with noise in proportion."""
    rng, *_ = start("waits", number)
    rate, plain = rng.uniform(3, 6), contenders(rng, 2, 3, 2.0)
    means = [lambda x, f=f: np.exp(rate * x[0] + 0.4 * f(x)) for f in plain]
    return at_random(480, means, lambda m, x, z: m * np.exp(0.4 * z - 0.08), 2, replicates=4)


def jumps(number):
    rng, *_ = start("jumps", number)
    (plain, rival), at, height = contenders(rng, 1, 2, 0), rng.uniform(0.2, 0.8), rng.uniform(2, 4)
    means = [lambda x: 0.3 * plain(x) + height * ((x[0] > at) - 0.5), lambda x: 0.3 * rival(x)]
    return at_random(400, means, normal(rng.uniform(0.05, 0.2)), replicates=4)


def jumps_to_a_tolerance(number):
    """One line jumps past the other, and the default rule must locate that before it stops."""
    rng, *_ = start("jumps to a tolerance", number)
    at, (rise, fall), sd = rng.uniform(0.3, 0.75), rng.uniform(0.2, 0.5, 2), rng.uniform(0.1, 0.3)
    means = [lambda x: rise * x[0] + (x[0] > at), lambda x: 0.9 - fall * x[0]]
    options = {"paired": False, "tolerance": 1e-3}
    return Problem(1, 100_000, means, [normal(sd)] * 2, 0.0, options=options)


def quiet(number):
    """Unrelated smooth means, from few samples with hardly any noise."""
    rng, *_ = start("quiet", number)
    return at_random(70, contenders(rng, 2, 2, 0, (4, 7)), normal(0.01), 2)


def shocks(number):
    """About a dozen large costs for each alternative, on top of a small scatter."""
    rng, *_ = start("shocks", number)
    means = [lambda x, f=f: 1 + 0.5 * f(x) for f in contenders(rng, 1, 2, 0)]
    return at_random(2400, means, partial(shock, 0.01), replicates=20)


def wrong_model(number):
    """The user gives a model that is too smooth."""
    rng, *_ = start("wrong model", number)
    model = kg.GP(lengthscale=rng.uniform(2, 5), variance=0.1)
    return at_random(200, contenders(rng, 1, 2, 0, (6, 12)), normal(0.2), models=model)
