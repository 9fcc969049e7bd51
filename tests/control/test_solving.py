"""Policies against exact recursions."""

import re
from itertools import product

import numpy as np
import pytest

import krigo as kg


def assert_near_best(policy, exact, share=0.01):
    value, error = policy.evaluate(40_000, seed=1)
    assert exact - share * abs(exact) - 4 * error <= value <= exact + 4 * error


def test_a_put(put_policy, best_stopping):
    assert_near_best(put_policy, best_stopping(put_policy.problem))
    assert put_policy.act(4, [38 / 1.08**4, 38 * 1.08**2]).tolist() == ["stop", "continue"]


def test_a_swing_with_a_wait(put, best_stopping):
    swing = put(dates=6, rights=3, wait=2)
    policy = kg.solve(swing, budget=150_000, seed=0)
    assert_near_best(policy, best_stopping(swing))
    stops = policy.simulate(300).query("action == 'stop'").groupby("path")["date"]
    assert stops.diff().min() == 2
    assert stops.size().max() == 3


def test_a_storage(storage_policy, best_control):
    assert_near_best(storage_policy, best_control(storage_policy.problem, [-1.0, 1.0]))
    assert storage_policy.simulate(300)["stock"].between(0, 3).all()


def test_switching_with_every_kind_of_state_and_two_shocks(best_control):
    kinds = set()

    def step(t, state, action, shock):
        kinds.add((type(state["mode"][0]), state["windy"].dtype.kind, state["spread"].dtype.kind))
        earned = (state["spread"] + 0.5 - state["windy"]) * (action == "on")
        moved = {"mode": action, "windy": shock[:, 0] > 0, "spread": state["spread"] + shock[:, 1]}
        return earned - 0.8 * (state["mode"] != action), moved

    plant = kg.Control(
        start={"mode": "off", "windy": False, "spread": 0},
        dates=5,
        actions=["off", "on"],
        shocks=lambda t, paths, rng: rng.choice([-1, 1], (paths, 2)),
        step=step,
    )
    policy = kg.solve(plant, budget=150_000, seed=0)
    assert kinds == {(str, "b", "i")}
    assert_near_best(policy, best_control(plant, list(product([-1, 1], repeat=2))), share=0.02)
    # At the last date, 0.5 pays for running but not for starting.
    states = {"mode": ["on", "off"], "windy": False, "spread": 0}
    assert policy.act(4, states).tolist() == ["on", "off"]


def test_a_whole_start_may_go_on_to_fractions():
    problem = kg.Control(
        start={"x": 1},
        dates=3,
        actions=["halve", "keep"],
        shocks=lambda t, paths, rng: np.zeros(paths),
        step=lambda t, s, action, shock: (0.0, {"x": s["x"] / (2 if action == "halve" else 1)}),
        terminal=lambda state: -state["x"],
    )
    assert kg.solve(problem, budget=5000, seed=0).evaluate(2).value == -0.125


def test_functions_may_change_their_arguments(put, storage):
    def spoiling(function):
        def spoil(*arguments):
            copies = [
                {k: v.copy() for k, v in a.items()} if isinstance(a, dict) else a for a in arguments
            ]
            result = function(*[a.copy() if isinstance(a, np.ndarray) else a for a in copies])
            for argument in arguments:
                for part in argument.values() if isinstance(argument, dict) else [argument]:
                    if isinstance(part, np.ndarray):
                        part[...] = -7
            return result

        return spoil

    for build, names in [(put, ["step", "payoff"]), (storage, ["step", "allowed", "terminal"])]:
        clean = build(dates=2)
        messy = build(dates=2, **{name: spoiling(getattr(clean, name)) for name in names})
        first, second = (kg.solve(p, budget=5000, seed=0).simulate(50) for p in (clean, messy))
        assert first.equals(second)


def test_a_long_horizon_uses_fitted_values():
    """Every twentieth date has a choice, which pays off only over the rest of the horizon."""

    def step(t, state, action, shock):
        level = state["level"] + (action == "invest")
        return 0.1 * state["level"] + shock - 6.5 * (action == "invest"), {"level": level}

    problem = kg.Control(
        start={"level": 0},
        dates=130,
        actions=["idle", "invest"],
        shocks=lambda t, paths, rng: rng.choice([-0.01, 0.01], paths),
        step=step,
        allowed=lambda t, state, action: action == "idle" or t % 20 == 0,
    )
    # An investment at date t earns 0.1 (129 − t) − 6.5.
    exact = sum(max(0, 0.1 * (129 - t) - 6.5) for t in range(0, 130, 20))
    policy = kg.solve(problem, budget=400_000, seed=0)
    assert policy.evaluate(500).value == pytest.approx(exact, rel=0.04)
    assert policy.transitions <= 400_000


@pytest.mark.parametrize(("rights", "wait"), [(1, 1), (3, 2)])
def test_stopping_without_volatility(put, best_stopping, rights, wait):
    problem = put(
        dates=8,
        step=lambda t, x, rng: 0.95 * x,
        payoff=lambda t, x: (1.2 + np.sin(2 * t)) * (40 - x[:, 0]) * 0.85**t,
        rights=rights,
        wait=wait,
    )
    value, error = kg.solve(problem, budget=30_000, seed=0).evaluate(10)
    assert value == pytest.approx(best_stopping(problem, [0.95]))
    assert error == pytest.approx(0, abs=1e-12)


def test_storage_without_volatility(storage, best_control):
    problem = storage(dates=8, shocks=lambda t, paths, rng: np.zeros(paths))
    policy = kg.solve(problem, budget=60_000, seed=0)
    assert policy.evaluate(10).value == pytest.approx(best_control(problem, [0.0]))


def test_a_payoff_that_is_never_positive(put):
    policy = kg.solve(put(payoff=lambda t, x: -x[:, 0]), budget=5000, seed=0)
    assert policy.evaluate(10) == policy.upper_bound(2, 5) == (0, 0)


@pytest.mark.parametrize("times", [1, 7])
@pytest.mark.parametrize("kind", ["put", "swing", "storage"])
def test_the_least_budget_works_and_none_is_exceeded(put, storage, kind, times):
    build = storage if kind == "storage" else put
    settings = {"dates": 3} | ({"rights": 2} if kind == "swing" else {})
    plain, counts = build(**settings), []

    def step(t, state, *rest):
        counts.append(len(state["price"] if kind == "storage" else state))
        return plain.step(t, state, *rest)

    problem = build(step=step, **settings)
    with pytest.raises(ValueError, match="a budget of 50 transitions is too small") as refusal:
        kg.solve(problem, budget=50)
    assert not counts
    least = int(re.search(r"at least ([\d,]+\d)", str(refusal.value))[1].replace(",", ""))
    policy = kg.solve(problem, budget=times * least, seed=0)
    assert policy.transitions == sum(counts) <= times * least


def test_the_progress_bar_shows_only_when_asked(put, capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    kg.solve(put(dates=1), budget=2000)
    assert capsys.readouterr() == ("", "")
    kg.solve(put(dates=1), budget=2000, progress=True)
    assert "2/2" in capsys.readouterr().err
