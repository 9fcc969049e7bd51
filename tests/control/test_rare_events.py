"""An event that pilot paths seldom meet must not be left out, nor cost more than the budget."""

import numpy as np
import pytest

import krigo as kg


def insurance(chance):
    """Insurance costs 0.3, and going bare costs 1 on average."""

    def step(t, state, action, u):
        reward = -0.3 if action == "insure" else -1.0 * (u < chance) / chance
        return reward, {"x": 0.8 * state["x"] + u - 0.5}

    return kg.Control(
        start={"x": 0.0},
        dates=2,
        actions=["bare", "insure"],
        shocks=lambda t, paths, rng: rng.random(paths),
        step=step,
    )


def test_the_unspent_budget_finds_a_loss_that_the_first_probe_is_too_small_for():
    policy = kg.solve(insurance(1e-5), seed=0)
    assert (policy.act(1, {"x": np.linspace(-0.4, 0.4, 20)}) == "insure").mean() > 0.7


def test_an_event_too_rare_for_the_budget_is_reported():
    plain, events = insurance(1e-9), [0.0]

    def shocks(t, paths, rng):
        u = rng.random(paths)
        if t == 1 and events:
            u[0] = events.pop()
        return u

    problem = kg.Control(
        start=plain.start, dates=2, actions=plain.actions, shocks=shocks, step=plain.step
    )
    with pytest.warns(RuntimeWarning, match="a rare event showed about once in"):
        kg.solve(problem, budget=1_000_000, seed=0)


def test_a_rare_ruin_is_avoided_with_draws_in_proportion_to_the_budget():
    drawn = []

    def shocks(t, paths, rng):
        drawn.append(paths)
        return rng.random(paths)

    def step(t, state, action, u):
        is_hit = (u < 1e-3) & (action == "cheap")
        reward = -2000.0 * (state["ruined"] == 1) + 0.3 * (action == "cheap")
        return reward, {"ruined": state["ruined"] | is_hit}

    problem = kg.Control(
        start={"ruined": 0}, dates=3, actions=["cheap", "safe"], shocks=shocks, step=step
    )
    policy = kg.solve(problem, budget=2_000_000, seed=0)
    assert sum(drawn) <= policy.transitions <= 2_000_000
    assert [policy.act(t, {"ruined": 0})[0] for t in range(3)] == ["safe", "safe", "cheap"]


def test_every_date_has_nodes_where_a_spike_leads():
    def step(t, x, rng):
        return 0.5 * x + 0.2 * rng.standard_normal(x.shape) + 6 * (rng.random(x.shape) < 5e-4)

    problem = kg.Stopping(start=0.0, dates=10, step=step, payoff=lambda t, x: np.exp(x[:, 0]))
    policy = kg.solve(problem, budget=1_000_000, seed=0)
    assert all(policy._records[t].value.axes[0][-1] > 5 for t in range(1, 11))
    # Spikes alone make the right worth 9 × 5e-4 × e⁶ = 1.8 at date 1, and the rest over 1 more.
    assert policy.act(1, [np.log(2.3), 5.0]).tolist() == ["continue", "stop"]
