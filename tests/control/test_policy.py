import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import krigo as kg


def test_evaluate_is_unbiased_and_its_standard_error_is_right(put_policy):
    x, chance, exact = np.array([38.0]), 1.0, 0.0
    for t in range(1, 6):
        x, chance = np.append(x * 1.08, x / 1.08), chance / 2
        stops = put_policy.act(t, x) == "stop"
        exact += chance * put_policy.problem.payoff(t, x[stops, None]).sum()
        x = x[~stops]
    values, errors = np.array([put_policy.evaluate(500, seed) for seed in range(100)]).T
    scores = (values - exact) / errors
    assert abs(scores.mean()) < 0.4
    assert 0.75 < scores.std() < 1.25


@pytest.mark.parametrize("seed", [0, 1])
def test_fresh_paths_share_no_draws_with_training(put, seed):
    draws = []

    def step(t, x, rng):
        shock = rng.normal(0, 0.1, x.shape)
        draws.extend(shock.ravel())
        return x * np.exp(shock)

    policy = kg.solve(put(dates=3, step=step), budget=4000, seed=seed)
    training, count = set(draws), len(draws)
    assert len(training) == count
    for fresh in range(4):
        policy.evaluate(200, fresh)
        policy.simulate(20, fresh)
        policy.upper_bound(5, 20, fresh)
    assert training.isdisjoint(draws[count:])


def test_the_upper_bound_is_just_above_the_best_value(put_policy, best_stopping):
    exact = best_stopping(put_policy.problem)
    value, error = put_policy.upper_bound(200, 500)
    assert exact - 4 * error < value < 1.01 * exact + 4 * error


def test_the_upper_bound_holds_for_a_poor_policy(put, put_policy, best_stopping, tmp_path):
    """The policy was found for a falling payoff, and stops far too early for a rising one."""
    rising = put(payoff=lambda t, x: 1.2**t * np.maximum(40 - x[:, 0], 0))
    put_policy.save(tmp_path / "put.krigo")
    policy, exact = kg.Policy.load(tmp_path / "put.krigo", rising), best_stopping(rising)
    value, error = policy.upper_bound(400, 200)
    assert policy.evaluate(20_000).value < exact - 6 * error
    assert value > exact - 3 * error


@pytest.mark.parametrize("name", ["put_policy", "storage_policy"])
def test_simulate_agrees_with_evaluate_and_act(request, name):
    policy = request.getfixturevalue(name)
    table = policy.simulate(5000)
    totals = table.groupby("path")["reward"].sum()
    value, error = policy.evaluate(5000, seed=1)
    assert list(table) == ["path", "date", *policy.problem.names, "action", "reward"]
    assert abs(totals.mean() - value) < 4 * np.sqrt(2) * error
    assert totals.sem() == pytest.approx(error, rel=0.1)
    rows = table[table["date"] == 3]
    assert policy.act(3, rows).tolist() == rows["action"].tolist()


def test_the_forms_of_a_stopping_state(put_policy):
    x = [28.0, 45.0]
    tables = [{"x": x}, pd.DataFrame({"x": x}), [{"x": 28}, {"x": 45}]]
    for states in [x, np.array(x)[:, None], pd.Series(x), *tables]:
        assert put_policy.act(4, states).tolist() == ["stop", "continue"]
    assert put_policy.act(4, 28).tolist() == ["stop"]
    assert put_policy.act(4, []).tolist() == []
    assert put_policy.act(0, 28).tolist() == ["continue"]
    barred = {"x": 28, "rights": [0, 1], "wait": [0, 1]}
    assert put_policy.act(4, barred).tolist() == ["continue"] * 2


def test_the_forms_of_a_control_state(storage_policy):
    frame = pd.DataFrame({"stock": [0, 2], "price": [7.0, 7.0], "note": ["a", "b"]})
    for states in [frame, frame.to_dict("records"), {"price": 7, "stock": [0, 2]}]:
        assert storage_policy.act(4, states).tolist() == ["hold", "withdraw"]
    assert storage_policy.act(4, frame.iloc[1]).tolist() == ["withdraw"]


@pytest.mark.parametrize(
    ("name", "t", "states", "message"),
    [
        ("put_policy", 6, [30], "last date with an action is 5, not 6"),
        ("put_policy", 1, [30, np.nan], "state 1 is not finite"),
        ("put_policy", 1, [[30, 31]], r"shape \(paths, 1\)"),
        ("put_policy", 1, {"price": 30}, "no column 'x'"),
        ("storage_policy", 5, {"price": 5, "stock": 1}, "last date with an action is 4"),
        ("storage_policy", 1, np.ones((3, 2)), "no column 'price'"),
        ("storage_policy", 1, {"price": [4, 5], "stock": [1, 2, 3]}, "differ in length"),
    ],
)
def test_states_that_cannot_be_read(request, name, t, states, message):
    with pytest.raises(ValueError, match=message):
        request.getfixturevalue(name).act(t, states)


def test_workers_change_nothing():
    def step(t, x, rng):
        return x + rng.standard_normal(x.shape)

    problem = kg.Stopping(start=0, dates=2, step=step, payoff=lambda t, x: x[:, 0] / t)
    alone = kg.solve(problem, budget=200_000, seed=0)
    shared = kg.solve(problem, budget=200_000, seed=0, workers=2)
    assert shared.transitions == alone.transitions
    with ThreadPoolExecutor(2) as threads:
        assert shared.evaluate(40_000, executor=threads) == alone.evaluate(40_000)


def test_a_notebook_shows_the_first_action_and_keeps_names_as_text():
    problem = kg.Control(
        start={"<b>stock": 2.0, "mode": "idle"},
        dates=3,
        actions=["<i>sell", "keep"],
        shocks=lambda t, paths, rng: rng.standard_normal(paths),
        step=lambda t, state, action, shock: (shock + (action != "keep"), state),
    )
    html = kg.solve(problem, budget=20_000, seed=0)._repr_html_()
    assert "At date 0, &lt;i&gt;sell." in html
    assert "&lt;b&gt;stock" in html
    assert "idle" in html


def test_a_notebook_shows_where_a_stopping_was_learned(put_policy):
    low, high = put_policy.extent(3)["x"]
    assert f"{low:.6g} to {high:.6g}" in put_policy._repr_html_()


def walk(step):
    return kg.Stopping(start=1.0, dates=3, step=step, payoff=lambda t, x: 1.1 - x[:, 0])


def test_lambdas_run_on_a_process_pool_and_their_errors_come_back():
    problem = walk(lambda t, x, rng: x + rng.normal(0, 0.2, x.shape))
    policy = kg.solve(problem, budget=20_000, seed=0)
    broken = kg.Policy(walk(lambda t, x, rng: x[:1]), policy._records, {})
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        shared = kg.solve(problem, budget=20_000, seed=0, executor=pool)
        assert shared.evaluate(1000) == policy.evaluate(1000)
        with pytest.raises(ValueError, match="step must give x of shape"):
            broken.evaluate(1000, executor=pool)


def test_a_column_of_one_value_serves_for_every_state(storage_policy):
    one, each = ({"price": [4.0, 6.0], "stock": stock} for stock in ([2], [2, 2]))
    assert list(storage_policy.act(1, one)) == list(storage_policy.act(1, each))
