"""Files of format version 1 must open for ever. Never write these fixtures again: add new ones."""

import shutil
from itertools import product
from pathlib import Path

import numpy as np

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


def stored(name, problem, folder):
    return kg.Policy.load(shutil.copy(FIXTURES / f"v1-policy-{name}.krigo", folder), problem)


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
