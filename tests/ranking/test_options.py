import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import krigo as kg
from krigo.ranking.goal import _RULES
from krigo.ranking.pointwise import CRITERIA

SPACE = {"x": (0.0, 1.0)}
KNOWN = kg.GP(lengthscale=1.0, variance=0.3, mean=0.4, noise_sd=0.1)
RULES = [*_RULES, *CRITERIA]


def rank(simulators, budget=60, **settings):
    return kg.rank(simulators, SPACE, budget=budget, seed=0, **({"models": KNOWN} | settings))


def chosen(ranking):
    return ranking.trials.query("origin != 'initial'")


@pytest.mark.parametrize("rule", RULES)
def test_every_rule_spends_the_budget_and_finds_the_boundary(lines, rule):
    ranking = rank(lines, 61, rule=rule, initial=10, replicates=1)
    assert (ranking.samples, ranking.stop_reason) == (61, "budget")
    assert len(chosen(ranking)) == 51
    assert ranking.choose({"x": [0.05, 0.3, 0.5, 0.95]}).tolist() == ["up", "up", "down", "down"]
    assert chosen(ranking)["id"].duplicated().any() == rule.startswith("concurrent")
    distance = (chosen(ranking)["x"] - 0.4).abs().median()
    assert (distance > 0.15) == (rule in ("uniform", "lhs"))


def test_a_users_rule_sees_points_in_the_users_units():
    def near_seven(c):
        return -np.abs(c.points["x"] - 7) - np.array([[1], [0]])

    simulators = dict.fromkeys("ab", lambda x, rng: rng.normal(x))
    trials = chosen(kg.rank(simulators, {"x": (0, 10)}, budget=30, seed=0, rule=near_seven))
    assert set(trials["alternative"]) == {"b"}
    assert_allclose(trials["x"], 7, atol=0.2)


def test_gamma_follows_its_schedule_for_each_alternative(lines):
    def record(c):
        seen.append(c.gamma[:, 0])
        return c.sd

    seen = []
    rank(lines, 20, rule=record, gamma={"up": 2, "down": 0.5}, initial=10, replicates=1)
    assert_allclose(seen, np.outer(np.sqrt(np.log(np.arange(10, 20))), [2, 0.5]))


@pytest.mark.parametrize("epsilon", [0, 0.3, 1])
def test_epsilon_is_the_share_of_random_trials(lines, epsilon):
    trials = chosen(rank(lines, 200, epsilon=epsilon, replicates=1))
    assert (trials["origin"] == "random").mean() == pytest.approx(epsilon, rel=0.4)


def test_lhs_splits_the_budget_by_noise_variance(lines):
    models = {"up": kg.GP(noise_sd=0.2), "down": kg.GP(noise_sd=0.1)}
    trials = rank(lines, 100, rule="lhs", models=models, initial=10).trials
    assert trials.query("alternative == 'up'")["replicates"].sum() == pytest.approx(80, abs=2)


@pytest.mark.parametrize("rule", ["integrated", "gap-sur"])
def test_a_costly_alternative_is_sampled_less(lines, rule):
    ranking = rank(lines, 400, rule=rule, costs={"up": 9})
    samples = ranking.trials.groupby("alternative")["replicates"].sum()
    assert 9 * samples["up"] + samples["down"] == 400
    assert samples["down"] > 1.5 * samples["up"]


@pytest.mark.parametrize(("cost", "budget"), [(0.1, 2), (0.1, 3), (0.3, 6), (0.2, 5), (0.7, 21)])
def test_fractional_costs_use_the_whole_budget(lines, cost, budget):
    ranking = rank(lines, budget, costs=dict.fromkeys(lines, cost), replicates=1)
    assert ranking.samples == round(budget / cost)


@pytest.mark.parametrize("budget", [None, 10**6])
def test_a_tolerance_stops_the_run_once_it_is_met(lines, budget):
    ranking = rank(lines, budget, tolerance=2e-6, models=None, paired=False)
    assert ranking.stop_reason == "tolerance"
    assert 2e-7 < ranking.expected_loss <= 2e-6


def test_replicates_grow_so_that_trials_stay_few(lines):
    ranking = rank(lines, 200_000, models=None)
    assert ranking.samples == 200_000
    assert len(ranking.trials) < 1000
    assert ranking.choose({"x": [0.398, 0.402]}).tolist() == ["up", "down"]


@pytest.mark.parametrize(
    "weights",
    [lambda x: x > 0.5, pd.DataFrame({"x": np.linspace(0.5, 1, 201)})],
    ids=["f", "table"],
)
def test_weights_steer_the_samples_and_the_shares(weights):
    simulators = {
        "bowl": lambda x, rng: rng.normal(8 * (x - 0.2) * (x - 0.7), 0.1),
        "flat": lambda x, rng: rng.normal(0, 0.1),
    }
    ranking = rank(simulators, weights=weights, models=None)
    assert (chosen(ranking)["x"] >= 0.5).mean() > 0.9
    assert ranking.shares["bowl"] == pytest.approx(0.4, abs=0.06)


def test_models_declared_free_of_noise():
    ranking = rank({"up": lambda x: x, "down": lambda x: 0.8 - x}, models=kg.GP(noise_sd=0))
    assert ranking.choose({"x": [0.399, 0.401]}).tolist() == ["up", "down"]


def test_the_objective_names_the_output_that_counts():
    simulators = {"a": lambda x: {"value": 0, "cost": 1}, "b": lambda x: {"value": 1, "cost": 0}}
    assert rank(simulators, 12, objective="cost").choose({"x": [0.5]}) == ["b"]


def test_added_results_give_an_answer_and_a_batch_complements_itself(lines, rng):
    study = kg.Study(SPACE, kg.Rank(list(lines), models=KNOWN, initial=10), seed=0)
    for name, simulator in lines.items():
        for x in np.linspace(0, 1, 6):
            study.add({"x": x}, simulator(x, rng, 1), name)
    assert study.result().choose({"x": [0.1, 0.9]}).tolist() == ["up", "down"]
    batch = study.ask(8)
    assert {trial.origin for trial in batch} == {"model"}
    assert {trial.alternative for trial in batch} == {"up", "down"}


def test_a_batch_equals_single_asks(lines):
    def started():
        study = kg.Study(SPACE, kg.Rank(list(lines), initial=10, replicates=1), seed=0)
        for trial in study.ask(10):
            study.tell(trial, lines[trial.alternative](trial.params["x"], trial.rng, 1))
        return study

    study = started()
    assert [study.ask() for _ in range(8)] == started().ask(8)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"budget": None}, "never stop"),
        ({"budget": 3}, "budget of 3 is too small.*at least"),
        ({"budget": 50.5}, "budget must be a whole number"),
        ({"initial": 100}, "too small.*initial=100"),
        ({"initial": 1}, "initial=1 is too small"),
        ({"replicates": 0}, "replicates must be a whole number"),
        ({"seed": -1}, "seed must be a whole number"),
        ({"time_limit": 0}, "time_limit must be a positive"),
        ({"tolerance": -1}, "tolerance must be a positive"),
        ({"rule": "sur"}, "rule must be one of.*'gap-sur'"),
        ({"rule": "lhs", "budget": None, "tolerance": 1}, "needs a budget"),
        ({"rule": lambda c: np.zeros(3)}, r"must give shape.*not \(3,\)"),
        ({"rule": lambda c: c.mean * np.nan}, "score is NaN at {'x'"),
        ({"epsilon": 2}, "epsilon must be.*not 2"),
        ({"epsilon": "0.1"}, "epsilon must be"),
        ({"gamma": -1}, "gamma must"),
        ({"gamma": [1, 2]}, "gamma must"),
        ({"maximize": "no"}, "maximize must be"),
        ({"costs": {"up": 0}}, "cost of 'up' must be a positive"),
        ({"costs": {"left": 1}}, "costs names 'left'"),
        ({"models": {"left": kg.GP()}}, "models names 'left'"),
        ({"models": "matern52"}, "models must be a GP"),
        ({"on_error": "ignore"}, "on_error must be one of"),
        ({"weights": lambda x: x - 0.5}, "weights must not be negative.*'x'"),
        ({"weights": lambda x: 0}, "weights are zero"),
        ({"weights": lambda z: 1}, "weights requires 'z'"),
        ({"weights": {"z": [0.5]}}, "'x'"),
        ({"space": {"x": (1, 0)}}, "'x'"),
        ({"simulators": [abs, abs]}, "must be a dict"),
        ({"simulators": {"only": abs}}, "two or more alternatives"),
        ({"tolerence": 1}, "tolerence"),
    ],
)
def test_bad_settings(lines, settings, message):
    with pytest.raises((ValueError, TypeError, kg.TrialError), match=message):
        kg.rank(**({"simulators": lines, "space": SPACE, "budget": 50} | settings))


@pytest.mark.parametrize("names", ["ab", ["a", "a"], ["a", ""], [1, "1"], [True, 2], [1, None]])
def test_bad_names(names):
    with pytest.raises(ValueError, match="distinct names"):
        kg.Rank(names)


def test_a_callback_can_stand_in_for_a_budget(lines):
    ranking = kg.rank(lines, SPACE, seed=0, callback=lambda so_far: so_far.samples >= 25)
    assert (ranking.samples, ranking.stop_reason) == (25, "callback")
