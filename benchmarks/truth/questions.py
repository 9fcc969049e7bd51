"""Each question on an instance of a problem, and its answer's claims beside the truth."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.stats import qmc

import krigo as kg
from krigo.gp.normal import NINETY
from krigo.optimize.front.region import hypervolumes, is_undominated


class Figures(NamedTuple):
    coverage: float  # of the 90% intervals of what was chosen
    true: float  # loss
    stated: float
    right: float = np.nan  # the share of the choices said to be 95% sure of a limit that meet it


def holds(low, truth, high):
    return float(np.mean((low - 1e-9 <= truth) & (truth <= high + 1e-9)))


class Question:
    budgets: tuple[int, int]  # small and large
    of_30_variables: tuple[int, int]
    takes_exact = False

    def __init__(self, problem, seed):
        self.problem, self.seed, self.rng = problem, seed, np.random.default_rng([seed, 1])
        self.mean, self.centres = problem.surface(self.rng), problem.centres(3, self.rng)
        self.x = qmc.Sobol(problem.dimension, seed=0).random(256)

    def function(self, means):
        """A simulator of the outputs whose means are these functions of a point."""

        def simulate(rng, replicates, **point):
            x, draw = np.array([point[name] for name in self.problem.space]), self.problem.law
            return {name: draw.samples(mean(x), rng, replicates) for name, mean in means.items()}

        return simulate

    def around(self, centre):
        return partial(self.mean, centre=centre)

    def run(self, budget):
        study = kg.Study(self.problem.space, self.goal(), budget=budget, seed=self.seed)
        return study.run(self.simulators(), progress=False)


class Rank(Question):
    """Three variants of one system."""

    budgets, of_30_variables = (300, 5000), (600, 3000)

    def means(self, alternative):
        near = self.centres[0] + 0.4 * (self.centres[alternative] - self.centres.mean(0))
        return {"value": self.around(near)}

    def goal(self):
        return kg.Rank([0, 1, 2])

    def simulators(self):
        return {name: self.function(self.means(name)) for name in range(3)}

    def judge(self, ranking):
        points = self.problem.table(self.x)
        truth = np.array([self.means(name)["value"](self.x) for name in range(3)])
        is_feasible, choice = self.is_feasible(), ranking.choose(points)
        at = np.flatnonzero([name is not None for name in choice])
        chosen = choice[at].astype(int), at
        mean, sd = ranking.predict(points).to_numpy().T.reshape(3, 2, -1).swapaxes(0, 1)
        regret = truth[chosen] - np.where(is_feasible, truth, np.inf).min(0)[at]
        true, reach = regret.clip(0).sum() / len(self.x), NINETY * sd[chosen]
        if not len(at):
            return Figures(np.nan, true, ranking.expected_loss)
        coverage = holds(mean[chosen] - reach, truth[chosen], mean[chosen] + reach)
        right = is_feasible[chosen].mean() if ranking.limits else np.nan
        return Figures(coverage, true, ranking.expected_loss, right)

    def is_feasible(self):
        return np.ones((3, len(self.x)), bool)


class RankUnderLimits(Rank):
    def means(self, alternative):
        return super().means(alternative) | {"load": self.around(self.centres[alternative])}

    def loads(self):
        return np.array([self.means(name)["load"](self.x) for name in range(3)])

    def goal(self):
        return kg.Rank([0, 1, 2], limits={"load": (None, np.quantile(self.loads(), 0.6))})

    def is_feasible(self):
        return self.loads() <= np.quantile(self.loads(), 0.6)


class Minimize(Question):
    budgets, of_30_variables, takes_exact = (30, 1500), (80, 250), True

    def goal(self):
        return kg.Minimize()

    def simulators(self):
        return self.function({"value": self.around(self.centres[0])})

    def judge(self, optimum):
        mean = self.around(self.centres[0])
        truth, (low, high) = mean(np.array([*optimum.params.values()])), optimum.interval
        return Figures(
            holds(low, truth, high), truth - mean(self.centres[0]), optimum.expected_loss
        )


class Contexts(Question):
    """The first variable is the context. It moves the best decision, and the level."""

    budgets, of_30_variables = (60, 1500), (80, 200)

    def best(self, context):
        best = self.centres[0] + context[..., None] * (self.centres[1] - self.centres[0]) / 2
        best[..., 0] = context
        return best

    def value(self, x):
        return self.mean(x, self.best(x[..., 0])) * (1 - 0.2 * x[..., 0]) + 0.1 * x[..., 0]

    def goal(self):
        return kg.Minimize(context=["x0"])

    def simulators(self):
        return self.function({"value": self.value})

    def judge(self, decisions):
        contexts = {"x0": (z := np.linspace(0.02, 0.98, 25))}
        chosen = decisions.choose(contexts).assign(**contexts)[list(self.problem.space)]
        truth, table = self.value(chosen.to_numpy()), decisions.predict(contexts)
        true = np.mean(truth - self.value(self.best(z)))
        return Figures(holds(table["low"], truth, table["high"]), true, decisions.expected_loss)


class Pareto(Question):
    budgets, of_30_variables = (40, 1500), (80, 200)

    def goal(self):
        return kg.Pareto(objectives={"a": "min", "b": "min"})

    def simulators(self):
        return self.function({"a": self.around(self.centres[0]), "b": self.around(self.centres[1])})

    def values(self, x):
        return np.column_stack([self.mean(x, centre) for centre in self.centres[:2]])

    def true_front(self):
        """By a plain evolutionary search, from the line between the two minima."""
        rng, (a, b, _) = np.random.default_rng(0), self.centres
        x = np.vstack([a + np.linspace(0, 1, 200)[:, None] * (b - a), self.x])
        for _ in range(12):
            x = x[is_undominated(self.values(x))]
            steps = rng.normal(size=(500, len(a))) * 10 ** rng.uniform(-2.5, -0.5, (500, 1))
            x = np.vstack([x, (rng.choice(x, 500) + steps).clip(0, 1)])
        return (y := self.values(x))[is_undominated(y)]

    def judge(self, front):
        points, corner = front.points, np.array([*front.reference.values()])
        truth = self.values(points[list(self.problem.space)].to_numpy())
        low, high = (
            np.column_stack([points.get(f"{name} {end}", points[name]) for name in "ab"])
            for end in ("low", "high")
        )
        found, best = (hypervolumes(y, corner)[-1] for y in (truth, self.true_front()))
        lacking = max(1 - found / best, 0) if best else 0.0
        return Figures(holds(low, truth, high), lacking, front.expected_loss)


QUESTIONS = {
    "rank": Rank,
    "rank under limits": RankUnderLimits,
    "minimize": Minimize,
    "contexts": Contexts,
    "pareto": Pareto,
}
