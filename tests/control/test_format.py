"""Files of every format must open for ever. Never write these fixtures again: add new ones."""

import shutil
import sqlite3
from contextlib import closing
from itertools import product
from pathlib import Path

import numpy as np
import pytest

import krigo as kg

FIXTURES = Path(__file__).parent.parent / "fixtures"


def run_or_rest(t, state, action, shock):
    reward = state["spread"] * (action == "on") - 0.5 * (state["mode"] != action)
    return reward, {"mode": action, "spread": state["spread"] + shock}


PLANT = kg.Control(
    start={"mode": "off", "spread": 0.0},
    dates=2,
    actions=["off", "on"],
    shocks=lambda t, paths, rng: rng.standard_normal(paths),
    step=run_or_rest,
)
CALL = kg.Stopping(
    start=[100.0] * 3,
    dates=2,
    step=lambda t, x, rng: x * np.exp(rng.normal(-0.05, 0.2, x.shape)),
    payoff=lambda t, x: 0.95**t * np.maximum(x.max(1) - 100, 0),
)


def trade(t, state, action, shock):
    after = np.clip(state["stock"] + {"buy": 0.3, "sell": -0.4}[action] + 0.01 * state["a"], 0, 1)
    factors = {
        name: 0.5 * state[name] + shock[:, i] for i, name in enumerate("ab") if name in state
    }
    return (state["stock"] - after) * (5 + sum(state[name] for name in factors)), factors | {
        "stock": after
    }


def store(factors):
    return kg.Control(
        start={"stock": 0.5} | dict.fromkeys(factors, 0.0),
        dates=4,
        actions=["buy", "sell"],
        shocks=lambda t, paths, rng: rng.standard_normal((paths, 2)),
        step=trade,
        terminal=lambda state: 5 * state["stock"],
    )


def stored(name, problem, folder, version=1):
    path = shutil.copy(FIXTURES / f"v{version}-policy-{name}.krigo", folder)
    return kg.Policy.load(path, problem)


def execute(path, statement):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement).fetchall()


def test_a_grid(tmp_path):
    policy = stored("grid", PLANT, tmp_path)
    states = {"mode": ["off"] * 2 + ["on"] * 2, "spread": [0.45, 0.55, -0.55, -0.45]}
    assert policy.act(1, states).tolist() == ["off", "on", "off", "on"]
    assert (policy.transitions, policy.extent(0)) == (19968, {"spread": (0, 0)})


def test_a_sum_of_kernels_over_three_assets(tmp_path):
    policy = stored("assets", CALL, tmp_path)
    actions = policy.act(1, list(product([75, 105, 115, 135], repeat=3)))
    letters = "".join(action[0] for action in actions)
    assert letters == "cccscccsccccsscccccsccccccccssccccccccccccccscccssccssccsccccccc"
    assert policy.transitions == 8862


def test_an_unfinished_file_of_format_1_is_finished_in_format_2(tmp_path):
    old, path = stored("grid", PLANT, tmp_path), tmp_path / "v1-policy-grid.krigo"
    old.save(path)
    assert execute(path, "PRAGMA user_version") == [(1,)]
    execute(path, "DELETE FROM dates WHERE date = 0")
    kept = execute(path, "SELECT * FROM dates")
    new = kg.solve(PLANT, budget=old._metadata["budget"], path=path)
    assert execute(path, "PRAGMA user_version") == [(2,)]
    assert execute(path, "SELECT * FROM dates WHERE date = 1") == kept
    assert kg.Policy.load(path, PLANT).evaluate(500) == new.evaluate(500) == old.evaluate(500)


@pytest.mark.parametrize(
    ("name", "factors", "letters"),
    [
        ("rounded", "a", "bbbbbbssbbbbssssbbbsssss"),
        ("regression", "ab", "bbbbbsssbbbsssssbsssssss"),
    ],
)
def test_format_2(tmp_path, name, factors, letters):
    policy = stored(name, store(factors), tmp_path, version=2)
    stock, a = np.array(list(product([0.1, 0.5, 0.9], np.linspace(-1.05, 1.05, 8)))).T
    actions = policy.act(2, {"stock": stock, "a": a, "b": 0.4})
    assert "".join(action[0] for action in actions) == letters
