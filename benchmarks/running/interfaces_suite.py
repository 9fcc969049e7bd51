"""A problem for each of krigo's questions, in seven inputs, with its study file."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

import krigo as kg

NAMES = ["load", "speed", "depth", "angle", "heat", "wear", "mix"]
SPACE = dict.fromkeys(NAMES, (0.0, 1.0))
HOURS = np.linspace(0, 10, 40)
PLANS = ["steady", "surge", "reserve", "manual"]
STAFF = {f"{count} staff": count for count in range(10, 30)}


def drag(load, speed, depth, angle, heat, wear, mix):
    bowl = 4 * (speed - 0.6) ** 2 + 2 * (depth - 0.3 - 0.4 * load) ** 2 + (angle - 0.7) ** 2
    return 1 + bowl + 0.2 * np.sin(5 * heat) + 0.1 * wear * mix


def drag_and_mass(**x):
    return {"drag": drag(**x), "mass": 2 + 3 * (1 - x["speed"]) ** 2 + x["depth"] + 0.3 * x["mix"]}


def curve(load, speed, depth, angle, heat, wear, mix):
    rise = (1 + 4 * load) * (1 - np.exp(-(0.2 + speed) * HOURS))
    wave = (0.5 + depth) * np.exp(-0.3 * wear * HOURS) * np.sin((2 + 0.3 * angle) * HOURS + heat)
    return rise + wave + mix


def mean_cost(plan, load, speed, depth, angle, heat, wear, mix):
    """One plan wins all around the centre, and two of the last inputs decide the contest."""
    leads = {
        "steady": 0.0,
        "surge": 14 - 6 * wear - 12 * heat**2,
        "reserve": 2 + 14 * mix - 5 * wear,
        "manual": 40 + 10 * angle,
    }
    level = 100 + 30 * load + 10 * np.sin(3 * speed) + 5 * depth
    return level + leads[plan]


def plan_cost(plan, rng, **x):
    return mean_cost(plan, **x) + rng.normal(0, 4) + rng.normal(0, 1, 4)[PLANS.index(plan)]


def staff_cost(count, rng):
    return rng.normal(count + 400 / count, 2)


OBSERVED = curve(0.6, 0.4, 0.5, 0.3, 0.7, 0.4, 0.2) + np.random.default_rng(0).normal(0, 0.05, 40)


def variables(names=NAMES, heading="variables"):
    return f"[{heading}]\n" + "".join(f"{name} = {{ low = 0.0, high = 1.0 }}\n" for name in names)


@dataclass(frozen=True)
class Question:
    usual: int  # its budget
    call: Callable  # of the budget, the seed and the path
    study_file: str
    answer: Callable  # of a trial
    plots: list[str]


def of_trial(function):
    return lambda trial: function(**trial.params)


def ranking(simulators, usual, space, plots):
    def answer(trial):
        def samples(name):
            rngs = (np.random.default_rng(trial.seed_of(name, i)) for i in range(trial.replicates))
            return [simulators[name](rng=rng, **trial.params) for rng in rngs]

        told = {name: samples(name) for name in trial.alternatives}
        return told if len(told) > 1 else told.popitem()[1]

    file = f'goal = "rank"\nalternatives = {list(simulators)}\n' + variables() * bool(space)
    return Question(usual, partial(kg.rank, simulators, space), file, answer, plots)


QUESTIONS = {
    "rank": ranking(
        {plan: partial(plan_cost, plan) for plan in PLANS},
        2000,
        SPACE,
        ["map", "gap", "score", "order", "loss", "fit"],
    ),
    "select": ranking(
        {name: partial(staff_cost, count) for name, count in STAFF.items()},
        5000,
        None,
        ["contenders"],
    ),
    "minimize": Question(
        40,
        partial(kg.minimize, drag, SPACE),
        'goal = "minimize"\n' + variables(),
        of_trial(drag),
        ["model", "acquisition", "values", "progress", "importance", "fit"],
    ),
    "contexts": Question(
        30,
        partial(kg.minimize, drag, SPACE, context=NAMES[:2]),
        'goal = "minimize"\n' + variables(NAMES[2:]) + variables(NAMES[:2], "context"),
        of_trial(drag),
        ["decision", "value"],
    ),
    "pareto": Question(
        30,
        partial(kg.pareto, drag_and_mass, SPACE, objectives={"drag": "min", "mass": "min"}),
        'goal = "pareto"\nobjectives = { drag = "min", mass = "min" }\n' + variables(),
        of_trial(drag_and_mass),
        ["front", "progress", "model"],
    ),
    "calibrate": Question(
        60,
        partial(kg.calibrate, lambda **x: {"level": curve(**x)}, SPACE, {"level": OBSERVED}),
        'goal = "calibrate"\nobserved = "observed.csv"\nseries = ["level"]\n' + variables(),
        of_trial(lambda **x: {"level": curve(**x)}),
        ["fit", "pairs", "progress"],
    ),
    "explore": Question(
        40,
        partial(kg.explore, drag, SPACE),
        'goal = "explore"\n' + variables(),
        of_trial(drag),
        ["model", "sobol", "distribution", "fit"],
    ),
}


def points(count, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).random((count, len(NAMES))), columns=NAMES)


def table_of_runs(count):
    """Noisy results of two inputs, each at a point of its own."""
    table = points(count)[NAMES[:2]]
    bowl = (table["load"] - 0.3) ** 2 + (table["speed"] - 0.6) ** 2
    return table.assign(value=np.random.default_rng(1).normal(bowl, 0.05))


def log_of_plans(count, sites):
    """Results of one plan each, at some number of distinct points."""
    rng = np.random.default_rng(1)
    table = points(sites).iloc[np.arange(count) % sites]
    plans = rng.choice(PLANS[:2], count)
    costs = [mean_cost(plan, **table) + rng.normal(0, 4, count) for plan in PLANS[:2]]
    return table.assign(alternative=plans, value=np.where(plans == PLANS[0], *costs))
