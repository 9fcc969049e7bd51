"""Upper bounds for several rights and for a `Control`, against recursions on lattices."""

import numpy as np
import pytest

import krigo as kg


def under(problem, policy, folder):
    policy.save(folder / "policy.krigo")
    return kg.Policy.load(folder / "policy.krigo", problem)


def bound_and_value(policy, paths, inner):
    lower, gap = policy.evaluate(200_000), policy.duality_gap(paths, inner)
    return lower.value + gap.value, np.hypot(lower.standard_error, gap.standard_error), lower.value


@pytest.mark.parametrize("wait", [1, 2])
def test_several_rights(put, best_stopping, wait):
    policy = kg.solve(put(dates=6, rights=3, wait=wait), budget=200_000, seed=0)
    exact = best_stopping(policy.problem)
    value, error = policy.upper_bound(100, 500)
    assert exact - 4 * error < value < 1.01 * exact + 4 * error


def test_several_rights_and_a_poor_policy(put, best_stopping, tmp_path):
    terms = {"dates": 6, "rights": 2, "wait": 2}
    rising = put(**terms, payoff=lambda t, x: 1.2**t * np.maximum(40 - x[:, 0], 0))
    policy = under(rising, kg.solve(put(**terms), budget=100_000, seed=0), tmp_path)
    exact, (upper, error, lower) = best_stopping(rising), bound_and_value(policy, 1000, 100)
    assert lower + 6 * error < exact < upper + 3 * error


def test_a_control(storage_policy, best_control):
    exact = best_control(storage_policy.problem, [-1.0, 1.0])
    value, error = storage_policy.upper_bound(100, 500)
    assert exact - 4 * error < value < 1.02 * exact + 4 * error


def test_a_control_and_a_poor_policy(storage, storage_policy, best_control, tmp_path):
    dear = storage(terminal=lambda state: 7.0 * state["stock"])
    policy = under(dear, storage_policy, tmp_path)
    exact = best_control(dear, [-1.0, 1.0])
    upper, error, lower = bound_and_value(policy, 400, 100)
    assert lower + 6 * error < exact < upper + 3 * error


def test_without_noise_the_gap_is_the_policys_shortfall(storage, best_control, tmp_path):
    def shocks(t, paths, rng):
        return np.zeros(paths)

    dear = storage(shocks=shocks, terminal=lambda state: 7.0 * state["stock"])
    policy = under(dear, kg.solve(storage(shocks=shocks), budget=50_000, seed=0), tmp_path)
    assert policy.duality_gap(2, 1).value > 1
    assert policy.upper_bound(2, 1).value == pytest.approx(best_control(dear, [0.0]))


def test_a_few_paths_that_meet_no_wrong_decision_do_not_claim_certainty(
    put, put_policy, best_stopping, tmp_path
):
    """The changed payoff makes the policy wrong only on the eighth of paths that fall thrice."""

    def payoff(t, x):
        return put_policy.problem.payoff(t, x) + 3.0 * (t == 3) * (x[:, 0] < 31)

    policy = under(put(payoff=payoff), put_policy, tmp_path)
    shortfall = best_stopping(policy.problem) - policy.evaluate(400_000).value
    gaps, errors = np.array([policy.duality_gap(4, 100, seed) for seed in range(40)]).T
    assert shortfall > 0.1
    assert (errors > 0).all()
    assert (gaps + 3 * errors > shortfall).mean() >= 0.9


def test_a_control_whose_actions_never_meet_again_is_refused():
    problem = kg.Control(
        start={"x": 1.0},
        dates=9,
        actions=["keep", "risk"],
        shocks=lambda t, paths, rng: rng.normal(0, 0.1, paths),
        step=lambda t, state, action, shock: (0, {"x": state["x"] + shock * (action == "risk")}),
        terminal=lambda state: np.abs(state["x"] - 1),
    )
    with pytest.raises(ValueError, match=r"no upper bound for this Control.* 128 states by date 7"):
        kg.solve(problem, budget=60_000, seed=0).upper_bound()
