"""Noise is assumed until it is ruled out, and ruling it out costs little."""

import numpy as np
import pytest

import krigo as kg

SQUARE = {"x": (0.0, 1.0), "y": (0.0, 1.0)}
GRID = {"x": kg.Real(0, 1, step=0.05), "y": kg.Real(0, 1, step=0.05)}
BOTH = {"value": "max", "cost": "min"}


def hill(x, y):
    return 90 * np.exp(-4 * (x - 0.7) ** 2 - 3 * (y - 0.4) ** 2)


def in_batches(goal, sd, seed):
    study, rng = kg.Study(GRID, goal, budget=32, seed=seed), np.random.default_rng(seed)
    while trials := study.ask(8):
        for trial in trials:
            results = {"value": rng.normal(hill(**trial.params), sd), "cost": trial.params["x"]}
            study.tell(trial, results)
    return study.result()


def of_table(goal, x, y, value):
    study = kg.Study(SQUARE, goal, seed=0)
    study.add_table({"x": x, "y": y, "value": value, "cost": x})
    return study.result()


@pytest.mark.parametrize("seed", range(2))
def test_batches_on_a_grid_find_slight_noise_and_confirm_the_answer(seed):
    best = in_batches(kg.Maximize(), 1, seed)
    origins = best.trials["origin"].tolist()
    assert origins.count("repeat") == 1
    assert origins[-3:] == ["confirm"] * 3
    assert np.ptp(best.interval) > 0.5


def test_batches_of_an_exact_function_lose_two_runs_at_most():
    best = in_batches(kg.Maximize(), 0, 0)
    assert best.trials.duplicated(["x", "y"]).sum() <= 2
    assert best.interval == (best.trials["value"].max(),) * 2


def test_a_front_in_batches_is_tested_for_noise():
    front = in_batches(kg.Pareto(objectives=BOTH, deterministic=["cost"]), 3, 0)
    points = front.points
    assert "repeat" in set(front.trials["origin"])
    truth = hill(points["x"], points["y"])
    assert truth.between(points["value low"], points["value high"]).mean() > 0.7


@pytest.mark.parametrize("deterministic", [None, True])
def test_a_front_that_was_never_repeated_is_estimated_unless_declared_exact(rng, deterministic):
    x, y = rng.random((2, 20))
    goal = kg.Pareto(objectives=BOTH, deterministic=deterministic)
    front = of_table(goal, x, y, rng.normal(hill(x, y), 5))
    assert ("value low" in front.points) == (not deterministic)
    assert ("of value are estimates" in front.summary.certainty) == (not deterministic)


def test_an_exact_objective_with_two_values_is_shown_as_measured():
    def run(x, y):
        return {"value": hill(x, y), "cost": 1 + (x > 0.4)}

    assert (
        kg.pareto(run, SQUARE, objectives=BOTH, budget=24, seed=0).points["cost"].isin([1, 2]).all()
    )


def test_a_few_noisy_results_on_a_plane_do_not_pass_for_exact():
    exact = 0
    for seed in range(15):
        rng = np.random.default_rng(seed)
        x, y = rng.random((2, 8))
        exact += of_table(
            kg.Maximize(), x, y, 60 * x + 30 * y + rng.normal(0, 0.3, 8)
        ).deterministic
    assert exact <= 1
    assert of_table(kg.Maximize(), x, y, 60 * x + 30 * y).deterministic


def test_no_yield_twice_does_not_rule_noise_out(rng):
    x, y = rng.random((2, 15))
    x[:2] = y[:2] = 0
    value = np.append([0, 0], 20 + rng.normal(hill(x, y), 5)[2:])
    assert not of_table(kg.Maximize(), x, y, value).deterministic


def test_a_repeat_at_an_exact_plant_does_not_vouch_for_a_noisy_lab(rng):
    study = kg.Study(SQUARE, kg.Maximize(context={"site": ["lab", "plant"]}), seed=0)
    x, y = rng.random((2, 60))
    x[-1], y[-1], is_lab = x[-2], y[-2], np.arange(60) < 40
    value = rng.normal(hill(x, y), 15 * is_lab)
    study.add_table({"x": x, "y": y, "site": np.where(is_lab, "lab", "plant"), "value": value})
    assert not study.result().deterministic
