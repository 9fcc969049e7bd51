"""Wins, rare counts and a possible range: what is known of an output before any model."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import krigo as kg
from krigo import gp

SPACE = {"x": (0.0, 1.0)}
X = np.linspace(0, 1, 101)


def told(goal, results):
    """Single samples of each alternative, evenly over x."""
    study = kg.Study(SPACE, goal, seed=0)
    for name, outputs in results.items():
        x = np.linspace(0, 1, len(outputs["value"]))
        study.add_table({"x": x, "alternative": [name] * len(x), **outputs})
    return study.result()


@pytest.mark.parametrize("events", [{0: 0}, {0: 1}, {60: 1}, {3: 1, 4: 1}, {10: 2, 90: 1}], ids=str)
def test_a_limit_is_no_surer_than_the_count_allows(events, rng):
    """Neither these events in 120 samples, nor none, show that a rate is below 1%."""
    bad = np.zeros(120)
    bad[list(events)] = list(events.values())
    results = {
        "some": {"value": rng.normal(1, 0.1, 120), "bad": bad},
        "none": {"value": rng.normal(2, 0.1, 120), "bad": 0 * bad},
    }
    chance = told(kg.Rank(list(results), limits={"bad": (None, 0.01)}), results).predict_feasible
    assert chance({"x": X}).max(axis=None) < 0.95


def test_the_interval_of_a_rate_reaches_as_far_as_its_law():
    """By Clopper and Pearson, two events in 200 samples leave a rate of 3.1% open."""
    x = np.linspace(0, 1, 200)
    mean, sd = kg.GP().fit(x, np.isin(np.arange(200), [50, 150]) * 1.0).predict([0.5])
    assert 0.028 < mean + 1.645 * sd < 0.06


def test_wins_that_agree_on_one_seed_are_no_proof_of_a_tie():
    chances = {"a": lambda x: 0.4 + 0.1 * x, "b": lambda x: 0.45 + 0 * x}
    simulators = {
        name: lambda x, rng, p=p: 1.0 * (rng.random() < p(x)) for name, p in chances.items()
    }
    covered = []
    for seed in range(4):
        ranking = kg.rank(simulators, SPACE, budget=100, seed=seed)
        table, sd = ranking.predict({"x": X}), ranking.gaps({"x": X}).xs("sd", axis=1, level=1)
        error = table["a", "mean"] - table["b", "mean"] - (0.1 * X - 0.05)
        covered.append(np.mean(abs(error) < 1.645 * sd.max(axis=1)))
    assert np.mean(covered) > 0.7


@pytest.mark.parametrize(
    ("possible", "bound", "is_logit"),
    [((0, 100), 0, True), ((-np.inf, 100), 100, False), ((0, 1e9), 0, False)],
)
def test_the_possible_range_gives_the_link(possible, bound, is_logit, rng):
    link = gp.suggested_link(gp.Sites.from_samples(X[:, None], rng.uniform(20, 90, 101)), possible)
    assert (link.bound, link.is_logit) == (bound, is_logit)


@pytest.mark.parametrize("models", [None, kg.GP(link="identity")], ids=["learned", "no link"])
def test_predictions_stay_within_what_is_possible(models, rng):
    yields = {"up": 100 * expit(30 * X - 15), "down": 100 * expit(15 - 30 * X)}
    results = {name: {"value": rng.normal(y, 3).clip(0, 100)} for name, y in yields.items()}
    goal = kg.Rank(list(results), possible={"value": (0, 100)}, models=models)
    means = told(goal, results).predict({"x": X}).xs("mean", axis=1, level=1)
    assert 0 <= means.min(axis=None) < 3
    assert 97 < means.max(axis=None) <= 100


def logged_recalls(replicates, noise):
    """Both plans risk a loss of 60, but the careful one has been lucky."""
    rng, rows = np.random.default_rng(0), []
    for x in np.linspace(0, 1, 600 // replicates):
        for plan, cost in [("ship", x), ("inspect", 0.3 + 1.3 * x)]:
            values = cost + noise * rng.normal(size=replicates)
            values += 60 * (plan == "ship") * (rng.random(replicates) < 1 / 60)
            rows += [{"x": x, "alternative": plan, "value": value} for value in values]
    return pd.DataFrame(rows)


@pytest.mark.parametrize("noise", [0, 0.3])
@pytest.mark.parametrize("replicates", [1, 10])
def test_an_alternative_that_has_shown_no_event_may_have_its_rivals(replicates, noise):
    study = kg.Study({"x": (0.0, 1.0)}, kg.Rank(["ship", "inspect"]), budget=2000)
    study.add_table(logged_recalls(replicates, noise))
    mean, sd = study.result().predict({"x": [0.5]})["inspect"].iloc[0]
    # With one event in 600 samples expected, none shows 37 times in a hundred.
    assert mean + 2 * sd > 0.95 + 60 / 600
    assert sd < 0.3


def test_an_alternative_that_has_shown_no_event_is_sampled_until_it_would():
    def cost(risk, fee, x, rng, replicates):
        return x + fee + 60 * (rng.random(replicates) < risk * (0.5 + x))

    plans = {"ship": partial(cost, 0.012, 0.0), "inspect": partial(cost, 0.002, 0.6)}
    for seed in range(6):
        ranking = kg.rank(plans, {"x": (0.0, 1.0)}, budget=6000, seed=seed)
        assert ranking.sample_counts["inspect"] > 800
        assert ranking.predict({"x": [0.5]})["inspect", "sd"].item() > 0.01


@pytest.mark.parametrize("seed", range(3))
def test_an_event_in_a_single_sample_is_not_taken_for_a_narrow_feature(seed):
    rng = np.random.default_rng(seed)
    x, plan = rng.random(600), np.resize(["a", "b"], 600)
    value = x + 0.5 * (plan == "b") + 60 * np.isin(np.arange(600), [0, 1, 2, 3, 4, 6])
    ranking = kg.rank_log({"x": x, "alternative": plan, "value": value})
    mean, sd = ranking.predict({"x": X})["b"].to_numpy().T
    assert np.mean(abs(mean - (X + 0.5 + 60 * 2 / 300)) < 2 * sd) > 0.7


@pytest.mark.parametrize("noise", [0, 0.1])
@pytest.mark.parametrize("events", [{"ship": [7]}, {"ship": [7], "inspect": [300]}], ids=str)
def test_even_a_few_events_among_replicates_are_a_risk_everywhere(events, noise, rng):
    x = np.linspace(0, 1, 200).repeat(3)
    study = kg.Study(SPACE, kg.Rank(["ship", "inspect"]), budget=2000)
    for plan, cost in [("ship", x), ("inspect", 0.1 + x)]:
        value = rng.normal(cost, noise) + 120 * np.isin(np.arange(600), events.get(plan, []))
        study.add_table({"x": x, "alternative": [plan] * 600, "value": value})
    ranking = study.result()
    # One event more or fewer moves a mean by twice the fee.
    assert ranking.probabilities({"x": X}).max(axis=None) < 0.95
    assert ranking.predict({"x": X}).xs("sd", axis=1, level=1).min(axis=None) > 0.1


def test_an_alternative_without_events_keeps_its_slope_beside_one_that_has_them():
    x = np.linspace(0, 1, 50).repeat(2)
    ship = x + 60 * np.isin(np.arange(100), [20, 50, 90])
    study = kg.Study(SPACE, kg.Rank(["ship", "inspect"], paired=False), budget=2000)
    for plan, value in [("ship", ship), ("inspect", x)]:
        study.add_table({"x": x, "alternative": [plan] * 100, "value": value})
    mean, sd = study.result().predict({"x": X})["inspect"].to_numpy().T
    assert np.all(abs(mean - X) < 1.645 * sd)
    assert np.ptp(mean) > 0.3


@pytest.mark.parametrize("seed", range(4))
def test_a_queue_near_saturation_is_no_rare_event(seed):
    x, rng = np.linspace(0.1, 0.99, 20).repeat(30)[:, None], np.random.default_rng(seed)
    waits = rng.exponential(1 / (1 - x[:, 0])), rng.normal(2, 0.3, 600)
    assert not gp.noise_of_rare_events([gp.Sites.from_samples(x, y) for y in waits]).any()


def test_a_long_tail_is_no_rare_event():
    rng = np.random.default_rng(0)
    tail, quiet = (
        gp.Sites.from_samples(rng.random((500, 2)), rng.lognormal(0, sd, 500)) for sd in (2, 0.1)
    )
    assert not gp.noise_of_rare_events([tail, quiet]).any()


def test_rare_events_count_however_few_of_them_a_fit_is_made_on():
    rng = np.random.default_rng(2)
    x, plan = rng.random((1200, 3)).repeat(2, 0), np.resize(["a", "b"], 2400)
    value = rng.normal(x[:, 0] + 0.5 * (plan == "b"), 0.3)
    value[rng.choice(2400, 8, replace=False)] += 60
    ranking = kg.rank_log(
        dict(zip("xyz", x.T, strict=True)) | {"alternative": plan, "value": value}
    )
    sd = ranking.predict({"x": X, "y": X, "z": X[::-1]}).xs("sd", axis=1, level=1)
    assert sd.min(axis=None) > 60 * 2 / 1200  # that of four events in so many samples


@pytest.mark.parametrize(
    "exact",
    [lambda x: np.exp(-((x - 0.4) ** 2).sum(1) / 0.004), lambda x: np.floor(5 * x[:, 0])],
    ids=["a peak", "stairs"],
)
def test_an_exact_feature_is_seldom_taken_for_rare_events(exact):
    designs = np.random.default_rng(0).random((10, 300, 3))
    each = (gp.Sites.from_samples(x, exact(x)) for x in designs)
    assert sum(gp.noise_of_rare_events([sites]).any() for sites in each) <= 2
