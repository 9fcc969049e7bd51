"""On a clock that only the problem's own step advances."""

from types import SimpleNamespace

import numpy as np
import pytest

import krigo as kg
from krigo.control import pace


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(pace, "time", SimpleNamespace(monotonic=lambda: clock.now))
    return clock


def slow_put(clock, assets=1, seconds=lambda t: 1e-4):
    def step(t, x, rng):
        clock.now += seconds(t) * len(x)
        return x * np.exp(0.1 * rng.standard_normal(x.shape))

    return kg.Stopping(start=[1.0] * assets, dates=8, step=step, payoff=lambda t, x: 1 - x.mean(1))


@pytest.mark.parametrize(("assets", "limit"), [(1, 40), (3, 20), (3, 2)])
def test_tables_regressions_and_rankings_keep_to_it(clock, assets, limit):
    """The step is timed at date 0, where it is three times as quick as later."""
    problem = slow_put(clock, assets, lambda t: 3e-4 if t else 1e-4)
    policy = kg.solve(problem, time_limit=limit, seed=0)
    assert 0.3 * limit < clock.now < 1.05 * limit
    assert policy.act(7, [[0.6] * assets, [0.995] * assets]).tolist() == ["stop", "continue"]


def test_a_limit_that_is_too_short_or_no_number_is_refused(clock):
    with pytest.raises(ValueError, match=r"a time_limit of 0\.01 s is too short for 8 dates"):
        kg.solve(slow_put(clock), time_limit=0.01)
    with pytest.raises(ValueError, match="time_limit must be a positive number"):
        kg.solve(slow_put(clock), time_limit=0)


def test_a_file_keeps_the_budget_that_the_limit_gave(clock, tmp_path):
    path, problem = tmp_path / "put.krigo", slow_put(clock)
    policy = kg.solve(problem, time_limit=40, seed=0, path=path)
    assert kg.solve(problem, time_limit=5, path=path).evaluate(500) == policy.evaluate(500)
    with pytest.raises(ValueError, match="another time limit"):
        kg.solve(problem, time_limit=60, seed=0).save(path)
