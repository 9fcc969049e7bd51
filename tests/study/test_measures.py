"""Quantiles and CVaRs in place of means."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import krigo as kg
from krigo.trials.measures import Tail

SPACE = {"x": (0.0, 1.0)}
CVAR, Q95 = {"value": kg.CVaR(0.95)}, {"value": kg.Quantile(0.95)}


def steady(rng, replicates, x=0.0):
    return rng.normal(1 + 2 * x, 0.1, replicates)


def risky(rng, replicates, x=0.0):
    """The lower mean everywhere. Its 95% quantile is 1.5, and its CVaR 2."""
    return rng.exponential(0.5, replicates)


PLANS = {"steady": steady, "risky": risky}


@pytest.mark.parametrize("law", [stats.norm(), stats.expon(), stats.lognorm(0.6), stats.t(5)])
@pytest.mark.parametrize("is_mean", [False, True])
def test_small_trials_are_all_but_unbiased_and_show_their_error(law, is_mean):
    tail, start = Tail("y", 0.05, 1.0, is_mean), law.ppf(0.95)
    samples = law.rvs((4000, 60), random_state=0)
    values = np.array([tail.pseudo_values(row) for row in samples])
    estimates, exact = values.mean(1), law.expect(lb=start, conditional=True) if is_mean else start
    assert abs(estimates.mean() - exact) < 0.09 * estimates.std()
    assert 0.7 < values.var(1, ddof=1).mean() / 60 / estimates.var() < 1.8


def test_the_low_tail_mirrors_the_high_one():
    samples = np.random.default_rng(0).gamma(2, size=100)
    high, low = (Tail("y", 0.1, side, is_mean=True) for side in (1.0, -1.0))
    assert_allclose(low.pseudo_values(-samples), -high.pseudo_values(samples))


@pytest.mark.parametrize(("measures", "of_risky", "z"), [(CVAR, 1.998, 2.063), (Q95, 1.498, 1.645)])
def test_a_ranking_finds_the_boundary_of_the_measure(measures, of_risky, z):
    ranking = kg.rank(PLANS, SPACE, measures=measures, budget=20_000, seed=0)
    boundary = (of_risky - 1 - 0.1 * z) / 2
    assert ranking.shares["steady"] == pytest.approx(boundary, abs=0.05)
    mean, sd = ranking.predict({"x": [boundary]})["risky"].iloc[0]
    assert abs(mean - of_risky) < 3.5 * sd < 0.25
    assert "has the lowest 95% " in str(ranking)
    # The table keeps the means.
    of_each = ranking.trials.groupby("alternative")["value"].mean()
    assert of_each["risky"] == pytest.approx(0.5, abs=0.03)


def test_a_selection_is_by_the_measure():
    pick = kg.rank(PLANS, measures=Q95, confidence=0.95, indifference=0.05, seed=0)
    assert (pick.best, pick.stop_reason) == ("steady", "confidence")


def test_the_worst_of_a_maximized_output_are_its_lowest():
    def profit(x, rng, replicates):  # its CVaR is x − 2.063 x², which is highest at 0.242
        return rng.normal(x, x * x, replicates)

    best = kg.maximize(profit, SPACE, measures=CVAR, budget=8000, seed=0)
    assert best.params["x"] == pytest.approx(0.242, abs=0.06)
    assert best.value == pytest.approx(0.121, abs=0.01)
    assert "95% CVaR of value is about 0.1" in str(best)
    assert "one run varies" not in str(best)
    assert best.counted_trials["value"].median() < 0.13 < best.trials["value"].median()


def test_a_limit_holds_for_the_measure():
    def desk(x, rng, replicates):  # the 90% quantile of the wait is 2.303 x
        return {"value": rng.normal(-x, 0.01, replicates), "wait": rng.exponential(x, replicates)}

    options = {"limits": {"wait": (None, 1.0)}, "measures": {"wait": kg.Quantile(0.9)}}
    best = kg.minimize(desk, SPACE, budget=8000, seed=0, **options)
    assert 0.38 < best.params["x"] < 0.445
    assert "90% quantile of wait at most 1" in str(best)


def test_a_file_does_not_grow_with_the_samples_and_keeps_its_measures(tmp_path):
    paths = {size: tmp_path / f"{size}.krigo" for size in (100, 100_000)}
    for size, path in paths.items():
        options = {"replicates": size, "budget": 12 * size, "seed": 0, "path": path}
        best = kg.minimize(steady, SPACE, measures=Q95, **options)
    assert paths[100_000].stat().st_size <= 1.1 * paths[100].stat().st_size
    assert kg.load(path).result().value == best.value
    for other in (CVAR, None):
        with pytest.raises(ValueError, match="measures"):
            kg.minimize(steady, SPACE, measures=other, **options)


def test_past_samples_at_a_point_are_pooled_and_means_are_refused():
    rng, x = np.random.default_rng(0), np.linspace(0, 1, 6).repeat(200)
    table = pd.DataFrame({"x": x, "value": rng.exponential(1 + x)})
    study = kg.Study(SPACE, kg.Minimize(measures=Q95))
    with pytest.raises(ValueError, match="quantile"):
        study.add_table(table.groupby("x", as_index=False).mean().assign(replicates=200, sd=1.0))
    study.add_table(table)
    assert study.trials["replicates"].tolist() == [200] * 6
    exact = -np.log(0.05) * (1 + np.unique(x))
    assert_allclose(study.trials["value q0.95"], exact, rtol=0.3)


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"measures": Q95, "replicates": 10}, ValueError, "at least 40 samples at a time, not 10"),
        ({"measures": Q95, "budget": 100}, ValueError, "a budget of 100 is too small"),
        ({"measures": {"wait": kg.CVaR(0.9)}}, ValueError, "measures names 'wait'"),
        ({"measures": {"value": 0.95}}, TypeError, "must be a Quantile or CVaR"),
        ({"measures": kg.CVaR(0.9)}, TypeError, "measures must be a dict"),
        ({"measures": {"y": kg.CVaR(0.9)}, "limits": {"y": (0, 1)}}, ValueError, "no worst end"),
    ],
)
def test_a_mistake_is_named(options, error, words):
    options = {"budget": 5000} | options
    with pytest.raises(error, match=words):
        kg.minimize(steady, SPACE, **options)
    with pytest.raises(error, match=words):
        kg.rank(PLANS, SPACE, **options)


@pytest.mark.parametrize(("kind", "level"), [(kg.Quantile, 95), (kg.CVaR, 0.05), (kg.CVaR, 1)])
def test_a_level_is_checked(kind, level):
    with pytest.raises(ValueError, match="level"):
        kind(level)


def test_a_trial_that_is_told_too_few_samples_stays_open():
    study = kg.Study(SPACE, kg.Minimize(measures=Q95), budget=5000, seed=0)
    trial = study.ask()
    with pytest.raises(ValueError, match="samples"):
        study.tell(trial, 1.5)
    assert study.trials["status"].tolist() == ["pending"]


def outages(rng, replicates, x=0.0):
    """Its 95% quantile is 1.216, since outages are just rarer than that."""
    return rng.normal(1, 0.1, replicates) + 10 * (rng.random(replicates) < 0.035)


def test_no_answer_is_sure_of_a_quantile_at_a_gap():
    plans = {"outages": outages, "safe": lambda rng, replicates, x=0: steady(rng, replicates, 0.25)}
    ranking = kg.rank(plans, SPACE, measures=Q95, budget=8000, seed=0)
    mean, sd = ranking.predict({"x": [0.5]})["outages"].iloc[0]
    assert abs(mean - 1.216) < 1.645 * sd
    assert ranking.error_probability > 0.15
    low, high = kg.minimize(outages, SPACE, measures=Q95, budget=4000, seed=0).interval
    assert low < 1.216 < high
    pick = kg.rank(plans, measures=Q95, confidence=0.95, indifference=0.05, seed=0)
    assert pick.best == "outages"


@pytest.mark.parametrize(
    ("sign", "limits"), [(1, (None, 3)), (1, (1, 3.9)), (-1, (-3, None))], ids=str
)
def test_the_quantile_of_a_count_meets_a_limit_when_the_true_one_does(sign, limits):
    def desk(x, rng, replicates):
        queue = sign * rng.poisson(3 * x, replicates)
        return {"value": rng.normal(-x, 0.01, replicates), "queue": queue}

    options = {"limits": {"queue": limits}, "measures": {"queue": kg.Quantile(0.5 + sign * 0.45)}}
    best = kg.minimize(desk, SPACE, budget=8000, seed=0, **options)
    assert 0.4 < best.params["x"] < 0.465  # from 0.455 on, the quantile is 4


def test_a_wait_that_is_often_zero_is_no_count():
    def desk(x, rng, replicates):
        wait = rng.normal(0.1 * x - 0.05, 0.01, replicates).clip(0)
        return {"value": rng.normal(-x, 0.01, replicates), "wait": wait}

    options = {"limits": {"wait": (None, 0.02)}, "measures": {"wait": kg.Quantile(0.95)}}
    best = kg.minimize(desk, SPACE, budget=2000, replicates=100, seed=0, **options)
    assert 0.5 < best.params["x"] < 0.54


def test_a_ranking_takes_a_count_whose_quantile_is_on_its_limit():
    def desk(load, x, rng, replicates):  # 95% quantiles of 2 and 3
        return {"value": rng.normal(-load, 0.1, replicates), "queue": rng.poisson(load, replicates)}

    plans = {load: partial(desk, load) for load in (0.5, 1.2)}
    options = {"limits": {"queue": (None, 3)}, "measures": {"queue": kg.Quantile(0.95)}}
    assert kg.rank(plans, SPACE, budget=20_000, seed=0, **options).choose({"x": [0.5]})[0] == 1.2


def test_a_selection_takes_a_count_whose_quantile_is_on_its_limit():
    def desk(load, rng, replicates):  # 95% quantiles of 2, 3 and 4
        return {"value": rng.normal(-load, 0.1, replicates), "queue": rng.poisson(load, replicates)}

    plans = {load: partial(desk, load) for load in (0.5, 1.2, 1.6)}
    options = {"limits": {"queue": (None, 3)}, "measures": {"queue": kg.Quantile(0.95)}}
    assert kg.rank(plans, budget=30_000, seed=0, **options).best == 1.2


def test_a_colour_bar_names_the_measure():
    def cost(x, y, rng, replicates):
        return rng.normal(x + y, 0.1, replicates)

    best = kg.minimize(cost, SPACE | {"y": (0.0, 1.0)}, measures=Q95, budget=1000, seed=0)
    assert "95% quantile of value" in [ax.get_ylabel() for ax in best.plot("model").axes]


def test_a_trial_survives_the_loss_of_a_few_samples():
    def flaky(x, rng, replicates):
        return np.where(rng.random(replicates) < 0.05, np.nan, steady(rng, replicates, x))

    best = kg.minimize(flaky, SPACE, measures=Q95, budget=2000, seed=0)
    assert set(best.trials["status"]) == {"ok"}
    assert best.value == pytest.approx(1.16, abs=0.05)


@pytest.mark.filterwarnings("ignore:nothing has succeeded yet")
def test_infinite_samples_are_not_dropped_from_a_tail():
    def wait(x, rng, replicates):  # beyond a half, a fifth of the callers are never served
        is_lost = (x > 0.5) & (rng.random(replicates) < 0.2)
        return np.where(is_lost, np.inf, rng.normal(2 - x, 0.05, replicates))

    assert 0.4 < kg.minimize(wait, SPACE, measures=Q95, budget=2000, seed=0).params["x"] <= 0.5


@pytest.mark.parametrize(
    ("draw", "is_at_gap"),
    [
        (lambda rng, n: rng.normal(1, 0.1, n) + 10 * (rng.random(n) < 0.035), True),
        (lambda rng, n: rng.poisson(2, n), False),
        (lambda rng, n: rng.lognormal(0, 1, n), False),
        (lambda rng, n: rng.normal(size=n), False),
    ],
)
@pytest.mark.parametrize("size", [40, 200])
def test_a_caution_names_a_quantile_at_a_gap(draw, is_at_gap, size):
    plans = {"other": lambda x, rng, replicates: draw(rng, replicates), "steady": steady}
    options = {"replicates": size, "initial": 60 * size, "budget": 60 * size, "seed": 0}
    cautions = kg.rank(plans, SPACE, measures=Q95, **options).cautions
    assert any("leap near the 95% quantile" in each for each in cautions) == is_at_gap


def test_tiny_values_are_not_taken_for_counts():
    def plan(x, rng, replicates):
        return {"value": rng.normal(x, 1, replicates), "leak": rng.exponential(1e-9, replicates)}

    ranking = kg.rank(
        {"a": plan, "b": plan},
        {"x": (0.0, 1.0)},
        limits={"leak": (None, 1e-9)},
        measures={"leak": kg.Quantile(0.9)},
        budget=4000,
        seed=0,
    )
    assert ranking.predict_feasible({"x": [0.5]}).max(axis=None) < 0.05  # the quantile is 2.3e-9
