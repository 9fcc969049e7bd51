"""Problems with few dimensions are tabulated, and the others are not."""

import numpy as np
import pytest
from scipy.stats import kstest, poisson

import krigo as kg
from krigo import problems
from krigo.control import induction
from krigo.control.method import Choice
from krigo.control.stratified import StratifiedGenerator
from krigo.control.tabulation import _debiased


def is_tabulated(policy):
    solved = [record for record in policy._records.values() if record.solved]
    return [not (record.solved.kernels.size or record.surfaces) for record in solved]


@pytest.mark.parametrize(
    ("draw", "law"),
    [
        (lambda rng: rng.standard_normal((4000, 2)), "norm"),
        (lambda rng: rng.normal(np.zeros((2, 4000)), 1).T, "norm"),
        (lambda rng: rng.multivariate_normal([0, 0], np.eye(2), 4000), "norm"),
        (lambda rng: np.column_stack([rng.random(4000), rng.uniform(0, 1, 4000)]), "uniform"),
    ],
)
def test_stratified_draws_balance_in_each_group_and_are_right_for_each_path(draw, law, rng):
    groups = draw(StratifiedGenerator(rng, 4000, 8)).reshape(500, 8, 2)
    assert groups.mean(1).std(0).max() < 1e-9
    for member in (0, 5):
        assert kstest(groups[:, member, 1], law).pvalue > 1e-4
        assert abs(np.corrcoef(groups[:, member].T)[0, 1]) < 0.18


def test_debiasing_cancels_the_bias_of_linear_interpolation():
    axis, x = np.linspace(-3, 3, 25), np.linspace(-2, 2, 1001)
    table = _debiased(axis**2, np.ones((25, 1)), [axis])
    assert np.mean(np.interp(x, axis, axis**2) - x**2) > 0.01
    assert np.mean(np.interp(x, axis, table) - x**2) == pytest.approx(0, abs=1e-4)


def test_a_swing_is_all_but_optimal_on_a_small_budget():
    policy = kg.solve(problems.swing5.problem, budget=500_000, seed=0)
    value, error = policy.evaluate(100_000)
    assert all(is_tabulated(policy))
    assert value == pytest.approx(problems.swing5.value, abs=4 * error)


def assert_solved(policy, best, *, tabulated):
    value, error = policy.evaluate(50_000)
    assert set(is_tabulated(policy)) == {tabulated}
    assert value == pytest.approx(best, abs=4 * error + 0.01 * best)


def test_both_methods_solve_a_swing_on_a_lattice(put, best_stopping, monkeypatch):
    swing = put(dates=20, rights=2, wait=2)
    best = best_stopping(swing)
    assert_solved(kg.solve(swing, budget=600_000, seed=0), best, tabulated=True)
    monkeypatch.setattr(
        induction, "choose_method", lambda plan, *_, **__: Choice(None, 0, plan.budget)
    )
    assert_solved(kg.solve(swing, budget=200_000, seed=0), best, tabulated=False)


def test_both_methods_solve_a_storage_on_a_lattice(storage, storage_policy, best_control):
    best = best_control(storage(), [-1.0, 1.0])
    assert_solved(kg.solve(storage(), budget=600_000, seed=0), best, tabulated=True)
    assert_solved(storage_policy, best, tabulated=False)


def test_rare_shocks_get_many_samples_and_are_not_foreseen():
    def step(t, state, action, shock):
        loss = 60.0 * (shock < 0.02)  # 1.2 on average
        return -(1.0 if action == "insure" else loss), {"x": state["x"] + shock - 0.5}

    def shocks(t, paths, rng):
        return rng.random(paths)

    problem = kg.Control(
        start={"x": 0.0}, dates=12, actions=["insure", "risk"], shocks=shocks, step=step
    )
    assert kg.solve(problem, budget=1_000_000, seed=0).evaluate(100).value == -12


def test_a_node_that_cannot_occur_hands_over_to_the_ranking():
    def step(t, state, action, shock):
        if (state["on"] != (state["hours"] > 0)).any():
            raise KeyError("no such state")
        on = np.full(len(shock), action == "run")
        following = {"price": state["price"] + shock, "on": on, "hours": on * (state["hours"] + 1)}
        return on * state["price"], following

    start, actions = {"price": 0.0, "on": False, "hours": 0}, ["rest", "run"]
    problem = kg.Control(
        start=start,
        dates=4,
        actions=actions,
        shocks=lambda t, n, rng: rng.normal(size=n),
        step=step,
    )
    policy = kg.solve(problem, budget=100_000, seed=0)
    assert list(policy.act(2, {"price": [-1, 1], "on": True, "hours": 1})) == actions


def test_states_that_do_not_fill_their_box_are_not_tabulated():
    def step(t, x, rng):
        price = x[:, 0] * np.exp(rng.normal(0, 0.1, len(x)))
        return np.column_stack([price, price * np.exp(rng.normal(0, 0.01, len(x)))])

    problem = kg.Stopping(start=[1, 1], dates=4, step=step, payoff=lambda t, x: 1 - x[:, 0])
    assert not any(is_tabulated(kg.solve(problem, budget=100_000, seed=0)))


def test_a_stock_that_both_orders_and_demand_move_is_not_given_too_few_nodes():
    def step(t, state, action, demand):
        stock = state["stock"] + int(action) - demand
        return -20.0 * (action != "0") - np.maximum(stock, -9 * stock), {"stock": stock}

    stocks, demands, sizes = np.arange(-250, 500), np.arange(40), ["0", "10", "20", "40"]
    chances, value = poisson.pmf(demands, 10), np.zeros(len(stocks))
    for _ in range(12):
        each = (step(0, {"stock": stocks[:, None]}, size, demands) for size in sizes)
        value = np.max([(r + np.interp(s["stock"], stocks, value)) @ chances for r, s in each], 0)
    problem = kg.Control(
        start={"stock": 0},
        dates=12,
        actions=sizes,
        shocks=lambda t, n, rng: rng.poisson(10, n),
        step=step,
    )
    found = kg.solve(problem, budget=1_000_000, seed=0).evaluate(20_000).value
    assert found == pytest.approx(value[250], rel=0.02)


@pytest.mark.parametrize("seed", range(3))
def test_a_rare_event_of_one_date_is_not_missed(seed):
    def step(t, state, action, shock):
        cost = 1.0 if action == "hedge" else 1000.0 * (t == 7) * (shock[:, 1] < 0.003)
        return -cost * np.exp(state["x"]), {"x": 0.8 * state["x"] + 0.2 * shock[:, 0]}

    def shocks(t, paths, rng):
        return np.column_stack([rng.standard_normal(paths), rng.random(paths)])

    problem = kg.Control(
        start={"x": 0.0}, dates=12, actions=["bare", "hedge"], step=step, shocks=shocks
    )
    assert kg.solve(problem, budget=1_000_000, seed=seed).act(7, {"x": 0.0})[0] == "hedge"


def test_a_step_may_spawn_generators_and_a_failed_table_is_paid_for(put):
    rows = []

    def step(t, x, rng):
        rows.append(len(x))
        if t == 2 and len(rows) > 12 and isinstance(rng, StratifiedGenerator):
            raise KeyError
        return x * np.exp(0.1 * rng.spawn(1)[0].standard_normal(x.shape))

    policy = kg.solve(put(step=step), budget=1_000_000, seed=0)
    assert set(is_tabulated(policy)) == {True, False}
    assert sum(rows) <= policy.transitions <= 1_000_000
