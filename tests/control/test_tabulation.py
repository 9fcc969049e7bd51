"""Problems with few dimensions are tabulated, and the others are ranked."""

import numpy as np
import pytest
from scipy.stats import kstest

import krigo as kg
from krigo import problems
from krigo.control import induction
from krigo.control.stratified import StratifiedGenerator
from krigo.control.tabulation import _sharpened


def is_tabulated(policy):
    return [not record.solved.kernels.size for record in policy._records.values() if record.solved]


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


def test_sharpening_cancels_the_bias_of_linear_interpolation():
    axis, x = np.linspace(-3, 3, 25), np.linspace(-2, 2, 1001)
    table = _sharpened(axis**2, np.ones((25, 1)), [axis])
    assert np.mean(np.interp(x, axis, axis**2) - x**2) > 0.01
    assert np.mean(np.interp(x, axis, table) - x**2) == pytest.approx(0, abs=1e-4)


def test_a_swing_is_all_but_optimal_on_a_small_budget():
    policy = kg.solve(problems.swing5.problem, budget=500_000, seed=0)
    value, error = policy.evaluate(100_000)
    assert all(is_tabulated(policy))
    assert value == pytest.approx(problems.swing5.value, abs=4 * error)


@pytest.mark.parametrize("tabulated", [True, False])
def test_both_methods_solve_a_lattice(
    tabulated, put, storage, best_stopping, best_control, monkeypatch
):
    if not tabulated:
        monkeypatch.setattr(induction, "layouts", lambda *_, **__: (None, 0))
    swing, store = put(dates=20, rights=2, wait=2), storage()
    for problem, best in [(swing, best_stopping(swing)), (store, best_control(store, [-1.0, 1.0]))]:
        policy = kg.solve(problem, budget=2_000_000 if tabulated else 200_000, seed=0)
        value, error = policy.evaluate(50_000)
        assert set(is_tabulated(policy)) == {tabulated}
        assert value == pytest.approx(best, abs=4 * error + 0.01 * best)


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


def test_states_that_do_not_fill_their_box_are_ranked():
    def step(t, x, rng):
        price = x[:, 0] * np.exp(rng.normal(0, 0.1, len(x)))
        return np.column_stack([price, price * np.exp(rng.normal(0, 0.01, len(x)))])

    problem = kg.Stopping(start=[1, 1], dates=4, step=step, payoff=lambda t, x: 1 - x[:, 0])
    assert not any(is_tabulated(kg.solve(problem, budget=100_000, seed=0)))
