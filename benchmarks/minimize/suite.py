"""The optimization problems on which `minimize` is compared with its peers.

Most are textbook functions, moved so that no optimum is central. The peers' cached regrets are
filed under a problem's name, so a problem that changes needs a new name.
"""

import math
from dataclasses import replace
from functools import cache

import numpy as np
from scipy.stats import special_ortho_group
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.metrics import brier_score_loss
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import scale
from sklearn.svm import SVR

import krigo as kg
from krigo import problems
from krigo.problems import OptimizationProblem


def moved(name, formula, dimension, width, budget, *, rotated=False, minimum=0.0, **options):
    """A formula whose optimum is the origin, in a cube of this width that has it off centre."""
    rng = np.random.default_rng(list(name.encode()))
    optimum = width * rng.uniform(0.1, 0.35, dimension) * rng.choice([-1, 1], dimension)
    turn = special_ortho_group.rvs(dimension, random_state=rng) if rotated else np.eye(dimension)
    space = {f"x{i + 1}": (-width / 2, width / 2) for i in range(dimension)}

    def truth(**variables):
        return formula(turn @ ([variables[name] for name in space] - optimum))

    title = f"{'rotated ' * rotated}{name}-{dimension}"
    return OptimizationProblem(title, space, budget, truth, minimum, **options)


def camel(x, y):
    return (4 - 2.1 * x**2 + x**4 / 3) * x**2 + x * y + (4 * y**2 - 4) * y**2


def goldstein_price(x, y):
    first = 19 - 14 * x + 3 * x**2 - 14 * y + 6 * x * y + 3 * y**2
    second = 18 - 32 * x + 12 * x**2 + 48 * y - 36 * x * y + 27 * y**2
    return (1 + (x + y + 1) ** 2 * first) * (30 + (2 * x - 3 * y) ** 2 * second)


def michalewicz(x, y):
    return -sum(math.sin(z) * math.sin(i * z**2 / math.pi) ** 20 for i, z in [(1, x), (2, y)])


def zakharov(z):
    weighted = np.arange(1, len(z) + 1) @ z / 2
    return z @ z + weighted**2 + weighted**4


def powell(z):
    a, b, c, d = z
    return (a + 10 * b) ** 2 + 5 * (c - d) ** 2 + (b - 2 * c) ** 4 + 10 * (a - d) ** 4


def double_sum(z):
    return np.sum(np.cumsum(z) ** 2)


def sum_of_squares(z):
    return np.arange(1, len(z) + 1) @ z**2


def levy(z):
    w = z / 4
    inner = w[:-1] ** 2 @ (1 + 10 * np.sin(np.pi * w[:-1] + 1) ** 2)
    return np.sin(np.pi * w[0]) ** 2 + inner + w[-1] ** 2 * (1 + np.sin(2 * np.pi * w[-1]) ** 2)


def styblinski_tang(**variables):
    x = np.array(list(variables.values()))
    return np.sum(x**4 - 16 * x**2 + 5 * x) / 2


def alpine(z):
    """The Alpine function, in a cone that leaves it a single optimum."""
    return np.sum(np.abs(z * np.sin(z) + 0.1 * z)) + 0.3 * np.linalg.norm(z)


def step(z):
    return np.sum(np.floor(z + 0.5) ** 2)


def ball(z):
    """A slope, limited to a ball of radius 3 whose lowest point is the origin."""
    uphill = np.ones(len(z)) / math.sqrt(len(z))
    return {"value": uphill @ z, "distance": np.sum((z - 3 * uphill) ** 2)}


def cliff(z):
    """A bowl whose runs fail beyond a plane that passes close to the optimum."""
    return math.nan if z[0] > 0.5 else np.log1p(sum_of_squares(z))


def sparse_hartmann(**variables):
    return problems.noisy_hartmann3().truth(
        x1=variables["x7"], x2=variables["x19"], x3=variables["x26"]
    )


def mixed(x, y, count, size, kind):
    """Branin, tied to two integers, and shifted and raised by a choice."""
    shift, rise = {"a": (1.5, 4.0), "b": (-1.0, 1.5), "c": (0.0, 0.0), "d": (0.5, 9.0)}[kind]
    whole = 0.5 * (count - 9) ** 2 + 0.02 * (size - 12 - 2 * (count - 9)) ** 2
    return problems.branin().truth(x + shift, y) + whole + rise


@cache
def halves(load):
    """A data set's standardized features and its target, to train on and to test on."""
    x, y = load(return_X_y=True)
    x = scale(x)
    return x[::2], y[::2], x[1::2], y[1::2]


def svr(cost, gamma, epsilon):
    """The share of the variance that support vector regression leaves unexplained."""
    x, y, test_x, test_y = halves(load_diabetes)
    model = SVR(C=cost, gamma=gamma, epsilon=epsilon).fit(x, y)
    return 1 - model.score(test_x, test_y)


def neighbours(count, features, weights, metric):
    """The Brier score of a nearest-neighbour classifier that sees the first few features."""
    x, y, test_x, test_y = halves(load_breast_cancer)
    model = KNeighborsClassifier(count, weights=weights, metric=metric, algorithm="brute")
    chances = model.fit(x[:, :features], y).predict_proba(test_x[:, :features])
    return brier_score_loss(test_y, chances[:, 1].clip(0, 1))


def plane(x, y):
    return {"x": x, "y": y}


BRANIN = problems.branin()
MIXED_SPACE = BRANIN.space | {
    "count": kg.Integer(1, 12),
    "size": kg.Integer(0, 40),
    "kind": kg.Choice(["a", "b", "c", "d"]),
}
SVR_SPACE = {
    "cost": kg.Real(0.1, 1e3, log=True),
    "gamma": kg.Real(1e-4, 10.0, log=True),
    "epsilon": kg.Real(0.1, 100.0, log=True),
}
NEIGHBOURS_SPACE = {
    "count": kg.Integer(1, 50),
    "features": kg.Integer(2, 30),
    "weights": kg.Choice(["uniform", "distance"]),
    "metric": kg.Choice(["euclidean", "manhattan", "cosine"]),
}

KINDS = {
    "smooth": [
        BRANIN,
        OptimizationProblem("camel", plane((-1.5, 3.0), (-1.2, 2.0)), 30, camel, -1.03162845349),
        moved("sum of squares", sum_of_squares, 20, 10, 70),
        OptimizationProblem(
            "Hartmann-3 in 30",
            {f"x{i + 1}": (0.0, 1.0) for i in range(30)},
            60,
            sparse_hartmann,
            problems.noisy_hartmann3().minimum,
        ),
    ],
    "ill-conditioned": [
        problems.rosenbrock4(),
        OptimizationProblem(
            "Goldstein-Price", plane((-1.2, 2.8), (-2.0, 2.0)), 40, goldstein_price, 3.0
        ),
        moved("Zakharov", zakharov, 3, 10, 40, rotated=True),
        moved("Powell", powell, 4, 8, 50),
        moved("double sum", double_sum, 10, 10, 60, rotated=True),
    ],
    "multimodal": [
        problems.hartmann6(),
        moved("Levy", levy, 3, 20, 40, rotated=True),
        OptimizationProblem(
            "Styblinski-Tang-4",
            {f"x{i + 1}": (-5.0, 5.0) for i in range(4)},
            50,
            styblinski_tang,
            4 * -39.16616570377142,
        ),
    ],
    "rugged": [problems.ackley5(), moved("Alpine", alpine, 2, 20, 40, rotated=True)],
    "plateaus": [
        moved("step", step, 4, 20, 40, rotated=True),
        OptimizationProblem(
            "Michalewicz", plane((0.0, 3.2), (0.8, 3.2)), 40, michalewicz, -1.80130341009855
        ),
    ],
    "noisy": [problems.noisy_hartmann3(), replace(BRANIN, name="noisy Branin", noise_sd=2.0)],
    "constrained": [
        problems.gramacy(),
        moved("ball", ball, 4, 10, 40, rotated=True, limits={"distance": (None, 9)}, penalty=10),
    ],
    "failing": [
        problems.failing_disc(),
        moved("cliff", cliff, 3, 10, 40, rotated=True, penalty=10),
    ],
    "mixed": [OptimizationProblem("mixed Branin", MIXED_SPACE, 50, mixed, BRANIN.minimum)],
    # The best known values: from differential evolution, and from trying every point.
    "tuning": [
        OptimizationProblem("SVR", SVR_SPACE, 30, svr, 0.5398747),
        OptimizationProblem("neighbours", NEIGHBOURS_SPACE, 40, neighbours, 0.03160822613101261),
    ],
}
SUITE = {problem.name: problem for group in KINDS.values() for problem in group}
