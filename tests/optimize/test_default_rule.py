"""Each part of the default rule, on a problem that it is there for."""

import math

import numpy as np
import pytest

import krigo as kg

ROTATION = np.array([[2, -2, 1], [1, 2, 2], [2, 1, -2]]) / 3


def minima(function, variables, budget, seeds, **options):
    space = dict.fromkeys(variables, (0.0, 1.0))
    options |= {"budget": budget, "deterministic": True}
    return [kg.minimize(function, space, seed=seed, **options).value for seed in range(seeds)]


# The user's model is slower to start: at 40 runs the bound below is its median over seeds.
@pytest.mark.parametrize(("model", "budget"), [(None, 40), (kg.GP(), 52)], ids=["ours", "user's"])
def test_the_trust_region_closes_in_on_a_cusp(model, budget):
    def cusp(x, y):
        return math.hypot(x - 0.31, y - 0.62) ** 0.7 + 0.1 * (math.sin(9 * x) * (x - 0.31)) ** 2

    # About 0.002, and 0.008 without it.
    assert np.median(minima(cusp, "xy", budget, 7, model=model)) < 0.004


def test_the_trust_region_turns_to_follow_a_valley():
    def valley(x, y, z):
        return ([1, 30, 900] @ (ROTATION @ [x - 0.3, y - 0.6, z - 0.45]) ** 2) ** 0.75

    assert np.exp(np.log(minima(valley, "xyz", 50, 6)).mean()) < 0.03


def test_a_restart_finds_a_narrow_well_beside_a_wide_one():
    def wells(x, y):
        wide, narrow = math.hypot(x - 0.3, y - 0.35), math.hypot(x - 0.85, y - 0.8)
        return -math.exp(-(wide**2) / 0.08) - 1.3 * math.exp(-(narrow**2) / 0.012)

    assert np.median(minima(wells, "xy", 45, 3)) < -1.25  # the wide one is 1 deep


def test_the_last_runs_all_polish_the_best_point(bowl):
    best = kg.minimize(bowl, dict.fromkeys("xy", (0.0, 1.0)), budget=25, seed=0, deterministic=True)
    assert list(best.trials["origin"][22:]) == ["local"] * 3


def test_a_noisy_step_may_go_far_beyond_the_leader_and_its_rival(study_of, rng):
    model = kg.GP(lengthscale=0.1, variance=1e-6, noise_sd=0.02, mean="quadratic")
    x = np.append(np.linspace(0.4, 0.6, 31), [0.3, 0.7])
    study = study_of(x, rng.normal(10 * (x - 0.5) ** 2, 0.02), model=model)
    grid = np.linspace(0, 1, 2001)
    best = study.result()
    rival = grid[np.argmax(best.acquisition({"x": grid}))]
    assert abs(best.next_point["x"] - 0.5) > 2 * abs(rival - 0.5)


def test_the_leaders_value_counts_as_known_in_a_rivals_score(study_of, rng):
    x = np.linspace(0, 1, 21)
    best = study_of(x, rng.normal(4 * (x - 0.5) ** 2, 0.1), deterministic=False).result()
    leader = x[best.predict({"x": x})["mean"].argmin()]
    at_leader, *beside = best.acquisition({"x": leader + np.array([0, -0.02, 0.02])})
    assert at_leader < max(beside) - 2
