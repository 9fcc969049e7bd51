from types import SimpleNamespace

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from krigo import problems


def log_return(problem, shock):
    rng = SimpleNamespace(standard_normal=lambda shape: np.full(shape, shock))
    return np.log(problem.step(0, np.ones((1, len(problem.start))), rng)[0, 0])


def best_value(problem, nodes):
    """By recursion on a grid of log prices that moves with their drift."""
    d, drift = len(problem.start), log_return(problem, 0)
    axis, spacing = np.linspace(-5.5, 5.5, nodes, retstep=True)  # in deviations at the last date
    spread = (log_return(problem, 1) - drift) * np.sqrt(problem.dates)
    offsets = spread * np.stack(np.meshgrid(*[axis] * d), -1).reshape(-1, d)
    width = 1 / np.sqrt(problem.dates) / spacing

    values = np.zeros((problem.rights + 1, problem.wait, *[nodes] * d))  # by rights and wait left
    for t in range(problem.dates, 0, -1):
        payoff = problem.payoff(t, problem.start * np.exp(drift * t + offsets))
        free = np.maximum(values[1:, 0], payoff.reshape([nodes] * d) + values[:-1, -1])
        now = np.concatenate([free[:, None], values[1:, :-1]], axis=1)
        values[1:] = gaussian_filter(now, [0, 0, *[width] * d], truncate=6)
    return values[-1, 0, *[nodes // 2] * d]


@pytest.mark.parametrize("name", ["put36", "put40", "put44", "swing1", "swing3", "swing5"])
def test_a_grid_recursion_gives_the_value_on_one_asset(name):
    case = getattr(problems, name)
    assert best_value(case.problem, 1501) == pytest.approx(case.reference, rel=4e-5)


@pytest.mark.parametrize("name", ["basket_put", "max_call2_90", "max_call2", "max_call2_110"])
def test_a_grid_recursion_gives_the_value_on_two_assets(name):
    case = getattr(problems, name)
    assert best_value(case.problem, 301) == pytest.approx(case.reference, rel=2e-4)


@pytest.mark.parametrize(("name", "assets"), [("max_call3", 3), ("max_call5", 5)])
def test_a_larger_max_call_is_the_same_contract_on_more_assets(name, assets):
    case, two = getattr(problems, name), problems.max_call2.problem
    x = np.random.default_rng(0).uniform(60, 140, (100, assets))
    assert list(case.problem.start) == [100] * assets
    assert (case.problem.step, case.problem.dates) == (two.step, two.dates)
    assert case.problem.payoff(6, x) == pytest.approx(np.exp(-0.1) * (x.max(1) - 100).clip(0))
    assert case.interval[0] < case.value < case.interval[1]


def test_a_known_value_is_its_own_interval():
    assert problems.put36.interval == (problems.put36.value,) * 2 == (4.4778, 4.4778)
