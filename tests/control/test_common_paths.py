"""Values, sensitivities and comparisons on common paths."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import krigo as kg


def test_every_start_gets_the_same_shocks_though_paths_stop(put_policy):
    low, high = (
        put_policy.simulate(300, seed=3, start=[x]).pivot(index="path", columns="date", values="x")
        for x in (36.0, 40.0)
    )
    assert (low.isna() != high.isna()).any(axis=None)
    ratios = (high / low).to_numpy()
    assert ratios[np.isfinite(ratios)] == pytest.approx(40 / 36)


@pytest.mark.parametrize(
    ("name", "start"), [("put_policy", 36.5), ("storage_policy", {"stock": 2})]
)
def test_evaluate_value_and_simulate_follow_the_same_paths(request, name, start):
    policy = request.getfixturevalue(name)
    table = policy.simulate(500, 2, start=start, t=1)
    value = policy.evaluate(500, 2, start=start, t=1).value
    assert table["reward"].sum() / 500 == pytest.approx(value)
    assert policy.value(1, table.iloc[:1], paths=500, seed=2).tolist() == [value]


def test_values_of_a_stopping_agree_with_the_lattice(put, put_policy, best_stopping):
    """From date 2 the put has three dates to go, and may also be exercised at once."""
    x = 38 * 1.08 ** np.array([-2.0, 0.0, 2.0])
    waiting = [best_stopping(put(start=own, dates=3)) for own in x]
    exact = 0.97**2 * np.maximum(waiting, 40 - x)
    assert put_policy.value(2, x) == pytest.approx(exact, abs=0.05)
    assert put_policy.value(2, {"x": 30, "rights": 0}, paths=10).tolist() == [0]
    assert put_policy.value(2, []).shape == (0,)


def test_values_of_a_control_agree_with_the_lattice(storage, storage_policy, best_control):
    starts = [{"price": 5.0, "stock": 1}, {"price": 5.0, "stock": 2}]
    exact = [best_control(storage(start=start), [-1.0, 1.0]) for start in starts]
    assert storage_policy.value(0, starts, paths=20_000) == pytest.approx(exact, rel=0.02)


def test_the_forms_of_a_start(put_policy):
    forms = [38, [38.0], np.array([[38.0]]), {"x": 38}, pd.Series({"x": 38.0}), {"rights": 1}]
    assert {put_policy.evaluate(100, start=form) for form in forms} == {put_policy.evaluate(100)}


def lognormal_step(t, x, rng):
    return x * np.exp(0.15 * rng.standard_normal(x.shape) - 0.15**2 / 2)


def test_sensitivities_agree_with_margrabes_formula():
    """An exchange option that pays only at the last date has a closed form."""
    problem = kg.Stopping(
        start={"long": 10.0, "short": 9.0},
        dates=2,
        step=lognormal_step,
        payoff=lambda t, x: (x[:, 0] - x[:, 1]) * (t == 2),
    )
    table = kg.solve(problem, budget=20_000, seed=0).sensitivities(200_000)
    d = np.log(10 / 9) / 0.3 + np.array([0.15, -0.15])
    assert list(table.index) == ["long", "short"]
    assert table["delta"].to_numpy() == pytest.approx([1, -1] * norm.cdf(d), abs=0.005)
    assert table["gamma"].to_numpy() == pytest.approx(norm.pdf(d) / [3.0, 2.7], rel=0.06)


def test_the_standard_errors_of_sensitivities_match_their_spread(put_policy):
    runs = pd.concat(put_policy.sensitivities(1000, seed, bumps={"x": 1.0}) for seed in range(80))
    for name in ("delta", "gamma"):
        assert 0.7 < runs[name].std() / runs[f"{name}_error"].mean() < 1.3


def test_an_empty_store_is_only_bumped_up(storage_policy):
    row = storage_policy.sensitivities(500, bumps={"stock": 1}, start={"stock": 0}).loc["stock"]
    empty, one = storage_policy.value(0, {"price": 5.0, "stock": [0, 1]}, paths=500)
    assert row["delta"] == pytest.approx(one - empty)
    assert np.isnan(row["gamma"])
    assert list(storage_policy.sensitivities(10).index) == ["price"]


def test_one_policy_under_two_models(put, put_policy):
    richer = put(payoff=lambda t, x: 1.01 * put_policy.problem.payoff(t, x))
    alone = put_policy.evaluate(5000)
    value, error = put_policy.compare(richer, 5000)
    assert (value, error) == pytest.approx((-0.01 * alone.value, 0.01 * alone.standard_error))
    assert put_policy.compare(put_policy, 100) == (0, 0)


def test_two_policies(put, put_policy, best_stopping):
    twice = kg.solve(put(rights=2), budget=100_000, seed=0)
    value, error = twice.compare(put_policy, 40_000)
    exact = best_stopping(twice.problem) - best_stopping(put_policy.problem)
    assert abs(value - exact) < 4 * error + 0.02
    assert error < 0.6 * twice.evaluate(40_000).standard_error


def test_workers_do_not_change_a_value(put_policy):
    with ThreadPoolExecutor(2) as threads:
        shared = put_policy.value(1, [36.0], paths=40_000, executor=threads)
    assert shared == put_policy.value(1, [36.0], paths=40_000)


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("evaluate", {"start": [36, 37]}, "one state, not 2"),
        ("evaluate", {"start": {"spot": 36}}, "start has 'spot'"),
        ("evaluate", {"start": np.nan}, "not finite"),
        ("evaluate", {"start": {"rights": 2}}, "rights must be a whole number from 0 to 1"),
        ("evaluate", {"t": 6}, "last date with an action is 5"),
        ("simulate", {"start": {"rights": 0}}, "no rights left"),
        ("value", {"t": 1, "states": {"x": 36, "wait": 0.5}}, "wait one from 0 to 1"),
        ("sensitivities", {"bumps": {"spot": 1}}, "cannot bump 'spot'"),
        ("sensitivities", {"bumps": {"rights": 1}}, "cannot bump 'rights'"),
        ("sensitivities", {"bumps": {"x": 0}}, r"bumps\['x'\]"),
        ("sensitivities", {"bumps": 0.5}, "bumps must be a dict"),
    ],
)
def test_faulty_requests(put_policy, method, options, message):
    with pytest.raises(ValueError, match=message):
        getattr(put_policy, method)(**options)


def test_a_model_must_be_of_the_same_contract(put, put_policy):
    with pytest.raises(ValueError, match="solved with dates=5, not 4"):
        put_policy.compare(put(dates=4))
    with pytest.raises(TypeError, match="other must be a Policy"):
        put_policy.compare("put.krigo")
