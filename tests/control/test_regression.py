"""Several continuous parts: solved by regression, and bounded on a grid of the stock."""

import numpy as np
import pytest

import krigo as kg
from krigo import problems
from krigo.control.lookahead import check_factors
from krigo.control.probe import steered_columns

DATES, FLOW = 8, {"inject": 0.37, "hold": 0.0, "withdraw": -0.61}


def store(leak=0.0, worth=0.0, **changes):
    """The price is the sum of two factors that decay alike, and so acts as one factor."""

    def step(t, state, action, shock):
        after = np.clip(state["stock"] + FLOW[action], 0, 2) * (0.97 + leak * np.tanh(shock[:, 2]))
        factors = {name: 0.6 * state[name] + 0.5 * shock[:, i] for i, name in enumerate("ab")}
        traded = np.clip(state["stock"] + FLOW[action], 0, 2) - state["stock"]
        return -traded * (5 + state["a"] + state["b"]), {"stock": after} | factors

    parts = {
        "start": {"stock": 1.0, "a": 0.0, "b": 0.0},
        "dates": DATES,
        "actions": list(FLOW),
        "shocks": lambda t, paths, rng: rng.standard_normal((paths, 3)),
        "step": step,
        "terminal": lambda state: worth * state["stock"],
    }
    return kg.Control(**parts | changes)


def best_value(worth=0.0, may_inject=lambda price: True):
    """By recursion on a fine grid. A small leak that is fair on average changes next to nothing."""
    stocks, prices = np.linspace(0, 2, 401), np.linspace(-5, 5, 201)
    chances = np.exp(-((prices[:, None] - 0.6 * prices) ** 2))
    value = np.tile(worth * stocks[:, None], len(prices))
    for _ in range(DATES):
        later, each = value @ (chances / chances.sum(0)), []
        for flow in FLOW.values():
            after = np.clip(stocks + flow, 0, 2)
            rest = np.array([np.interp(0.97 * after, stocks, column) for column in later.T]).T
            total = rest - (after - stocks)[:, None] * (5 + prices)
            each.append(np.where((flow <= 0) | may_inject(prices), total, -np.inf))
        value = np.max(each, 0)
    return value[200, 100]


def is_regressed(policy):
    return all(record.surfaces for record in policy._records.values())


def assert_best(policy, best, share=0.003):
    value, error = policy.evaluate(20_000)
    assert is_regressed(policy)
    assert value == pytest.approx(best, abs=3.5 * error + share * best)


@pytest.fixture(scope="module")
def policy():
    return kg.solve(store(), budget=400_000, seed=0)


def test_a_store_with_two_factors_is_all_but_optimal_and_its_bound_says_so(policy):
    assert_best(policy, best := best_value())
    assert policy._records[4].surfaces.is_level.tolist() == [True, False, False]
    assert -0.001 * best < policy.duality_gap(16).value < 0.01 * best


def test_the_bound_of_a_poor_policy_is_above_the_best_value(policy, tmp_path):
    policy.save(tmp_path / "policy.krigo")
    assert kg.Policy.load(tmp_path / "policy.krigo", store()).evaluate(500) == policy.evaluate(500)
    poor, best = kg.Policy.load(tmp_path / "policy.krigo", store(worth=7.0)), best_value(7.0)
    lower, (gap, error) = poor.evaluate(10_000).value, poor.duality_gap(64, 500)
    assert lower + 6 * error < best < lower + gap + 3 * error < 1.1 * best


def test_a_stock_that_shocks_move_too():
    policy = kg.solve(store(leak=0.02), budget=800_000, seed=0)
    assert_best(policy, best := best_value())
    assert -0.001 * best < policy.duality_gap(8, 1000).value < 0.02 * best


def test_an_action_that_the_factors_forbid():
    def allowed(t, state, action):
        return (action != "inject") | (state["a"] + state["b"] > -0.825)

    policy = kg.solve(store(allowed=allowed), budget=400_000, seed=0)
    assert_best(policy, best_value(may_inject=lambda price: price > -0.825))


def test_a_tabulated_stock_has_a_bound():
    def shocks(t, paths, rng):
        return np.sqrt(2) * rng.standard_normal((paths, 1)) * [1, 0, 0]

    policy = kg.solve(store(shocks=shocks), budget=4_000_000, seed=0)
    assert policy._records[4].value is not None
    assert -0.005 < policy.duality_gap(16).value < 0.01 * best_value()


def test_a_state_that_is_steered_in_every_part():
    """Each part is pushed towards 0 while it is farthest, and a label says how hard."""

    def step(t, state, action, shock):
        push = np.where(state["gear"] == "high", 1.0, 0.5)
        moved = {
            n: state[n] * (1 - push * (n == action)) + shock[:, i] for i, n in enumerate("xyz")
        }
        gear = np.where(shock[:, 3] > 0, "high", "low")
        return -sum(moved[name] ** 2 for name in "xyz"), moved | {"gear": gear}

    problem = kg.Control(
        start=dict.fromkeys("xyz", 0.0) | {"gear": "low"},
        dates=4,
        actions=list("xyz"),
        shocks=lambda t, paths, rng: rng.standard_normal((paths, 4)),
        step=step,
    )
    policy = kg.solve(problem, budget=100_000, seed=0)
    states = dict(zip("xyz", 2 * np.eye(3) - 0.2, strict=True)) | {"gear": "high"}
    assert is_regressed(policy)
    assert policy.act(2, states).tolist() == list("xyz")


def test_a_max_call_is_regressed_unless_transitions_are_scarce():
    case = problems.max_call3
    assert_best(kg.solve(case.problem, budget=100_000, seed=0), case.value)
    assert not kg.solve(case.problem, budget=10_000, seed=0)._records[4].surfaces


def test_the_probe_follows_an_action_through_other_parts():
    def step(t, state, action, shock):
        moved = {
            "valve": (action == "open") + 0.0,
            "level": state["level"] + state["valve"] + shock,
        }
        return 0.0, moved | {"rain": state["rain"] + shock, "clock": state["clock"] + 1}

    problem = kg.Control(
        start=dict.fromkeys(["valve", "level", "rain", "clock"], 0.0),
        dates=3,
        actions=["shut", "open"],
        shocks=lambda t, paths, rng: rng.random(paths),
        step=step,
    )
    pilot = [states for states, _ in problem.pilot(100, np.random.default_rng(0))]
    assert steered_columns(problem, pilot, 0)[0].tolist() == [True, True, False, False]
    with pytest.raises(ValueError, match="actions move 'rain'"):
        check_factors(problem, 1, pilot[1], np.zeros(100, int), np.arange(4) < 2)


def test_a_failed_regression_hands_over_to_the_ranking_and_is_paid_for():
    plain, rows, faults = store(), [(0, 0)], [KeyError()]

    def step(t, state, action, shock):
        rows.append((t, len(shock)))
        if t == 1 and rows[-2][0] == 2 and faults:
            raise faults.pop()
        return plain.step(t, state, action, shock)

    policy = kg.solve(store(step=step, dates=3), budget=100_000, seed=0)
    assert [bool(policy._records[t].surfaces) for t in range(3)] == [False, False, True]
    assert sum(count for _, count in rows) <= policy.transitions <= 100_000


def test_an_interrupted_regression_goes_on_to_the_same_policy(policy, tmp_path):
    plain, path, dates = store(), tmp_path / "policy.krigo", []

    def step(t, state, action, shock):
        dates.append(t)
        if t == 3 and dates[-2] == 4:
            raise KeyboardInterrupt
        return plain.step(t, state, action, shock)

    with pytest.raises(KeyboardInterrupt):
        kg.solve(store(step=step), budget=400_000, seed=0, path=path)
    with pytest.raises(ValueError, match="4 dates solved so far"):
        kg.Policy.load(path, plain)
    assert kg.solve(plain, budget=400_000, path=path).evaluate(500) == policy.evaluate(500)
