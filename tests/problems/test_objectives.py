import math

import numpy as np
import pytest
from scipy.optimize import minimize

import krigo as kg
from krigo import problems

PUBLISHED = {
    problems.branin: ([math.pi, 2.275], 0.397887),
    problems.hartmann6: ([0.20169, 0.150011, 0.476874, 0.275332, 0.311652, 0.6573], -3.32237),
    problems.noisy_hartmann3: ([0.114614, 0.555649, 0.852547], -3.86278),
    problems.rosenbrock4: ([1] * 4, 0),
    problems.rosenbrock2: ([1] * 2, 0),
    problems.ackley5: ([0] * 5, 0),
    problems.gramacy: ([0.195123, 0.404666], 0.599788),
    problems.failing_disc: ([-1.154701, 1.154701], -3.4641),
}


def regret(x, problem):
    return problem.regret(dict(zip(problem.space, x, strict=True)))


@pytest.mark.parametrize("make", PUBLISHED)
def test_the_minimum_is_the_published_one_and_a_local_search_ends_there(make):
    problem, (point, value) = make(), PUBLISHED[make]
    assert problem.minimum == pytest.approx(value, abs=5e-6)
    polished = minimize(regret, point, (problem,), "Nelder-Mead", tol=1e-11)
    assert polished.fun == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("make", PUBLISHED)
def test_no_random_point_beats_the_minimum(make):
    problem = make()
    low, high = np.transpose(list(problem.space.values()))
    points = np.random.default_rng(0).uniform(low, high, (500, len(low)))
    assert min(regret(x, problem) for x in points) > 0


@pytest.mark.parametrize("make", [problems.branin, problems.noisy_hartmann3, problems.gramacy])
def test_a_problem_gives_the_arguments_of_minimize(make):
    problem = make()
    best = kg.minimize(problem.function, problem.space, limits=problem.limits, budget=8, seed=0)
    assert 0 < problem.regret(best.params) < problem.penalty


def test_no_answer_a_broken_limit_and_a_failure_cost_the_penalty():
    gramacy, disc = problems.gramacy(), problems.failing_disc()
    assert gramacy.regret(None) == gramacy.penalty
    assert gramacy.regret({"x": 0.0, "y": 0.0}) == gramacy.penalty
    assert gramacy.regret({"x": 1.0, "y": 1.0}) == gramacy.penalty
    assert disc.regret({"x": 2.0, "y": 2.0}) == disc.penalty


def test_noise_enters_the_runs_but_not_the_regret():
    problem, rng = problems.noisy_hartmann3(), np.random.default_rng(0)
    point = dict.fromkeys(problem.space, 0.5)
    values = [problem.function(rng, **point)["value"] for _ in range(1000)]
    assert np.std(values) == pytest.approx(0.1, rel=0.1)
    assert np.mean(values) - problem.minimum == pytest.approx(problem.regret(point), abs=0.015)
