"""Each part of the default rule, on a problem that it is there for."""

import math
from unittest.mock import Mock

import numpy as np
import pytest

import krigo as kg
from krigo.optimize import default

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

    # About 0.012, and 0.07 without the rotation.
    assert np.exp(np.log(minima(valley, "xyz", 50, 6)).mean()) < 0.03


def test_a_restart_finds_a_narrow_well_beside_a_wide_one():
    def wells(x, y):
        wide, narrow = math.hypot(x - 0.3, y - 0.35), math.hypot(x - 0.85, y - 0.8)
        return -math.exp(-(wide**2) / 0.08) - 1.3 * math.exp(-(narrow**2) / 0.012)

    assert np.median(minima(wells, "xy", 45, 3)) < -1.25  # the wide one is 1 deep


def test_the_last_runs_all_polish_the_best_point(bowl, monkeypatch):
    monkeypatch.setattr(default, "trust_region_step", step := Mock(wraps=default.trust_region_step))
    minima(bowl, "xy", 25, 1)
    assert [len(call.args[0].surrogate.runs) for call in step.call_args_list[-3:]] == [22, 23, 24]


def test_every_other_noisy_step_models_only_the_leaders_neighbourhood(study_of, rng, monkeypatch):
    monkeypatch.setattr(default, "noisy_step", step := Mock(wraps=default.noisy_step))
    x = np.linspace(0, 1, 81)
    study_of(x, rng.normal(np.abs(x - 0.4), 0.01), deterministic=False).ask(2)
    near, whole = (call.args[0].objective.sites.x for call in step.call_args_list)
    assert np.abs(near - 0.4).max() < 0.3
    assert len(whole) == len(x)
