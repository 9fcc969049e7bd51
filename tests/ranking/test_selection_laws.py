"""Rankings without inputs, on rare events, shares and counts."""

from functools import partial

import numpy as np
import pytest
from scipy import stats

import krigo as kg
from krigo.ranking.selection.samples import Samples

SURE = {"confidence": 0.95, "indifference": 0.1}


def plan(level, sd, chance, jump, rng, replicates):
    return rng.normal(level, sd, replicates) + jump * (rng.random(replicates) < chance)


def steady(level, sd=0.1):
    return partial(plan, level, sd, 0, 0)


def selection_of(samples, **options):
    study = kg.Study(None, kg.Rank(range(len(samples)), **options))
    for name, each in enumerate(samples):
        study.add({}, each, name)
    return study.result()


def events(count, size):
    return 1.0 * (np.arange(size) < count)


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize("maximize", [False, True])
def test_an_event_of_one_in_ten_is_waited_for(maximize, paired):
    plans = {"steady": steady(0.5), "risky": partial(plan, 0, 0.1, 0.1, 10)}
    options = {"maximize": maximize, "paired": paired, **SURE}
    picks = [kg.rank(plans, seed=seed, **options).best for seed in range(15)]
    assert picks.count("risky" if maximize else "steady") >= 13


def test_the_winner_and_a_rival_that_never_varied_take_enough_to_show_one_in_fifty():
    plans = {i: steady(10 * i, 0.1 * (i != 5)) for i in range(12)}
    pick = kg.rank(plans, seed=0, **SURE)
    assert pick.sample_counts == dict.fromkeys(plans, 20) | {0: 150, 5: 150}
    assert "as rare as 1 in 50 would have shown in its samples, and 1 in 7 in" in " ".join(
        str(pick).split()
    )


def test_initial_replaces_the_wait():
    pick = kg.rank({i: steady(10 * i) for i in range(3)}, initial=15, seed=0, **SURE)
    assert pick.sample_counts == {0: 20, 1: 5, 2: 5}


def test_a_leader_that_has_yet_to_show_its_rivals_rare_cost_is_sampled():
    plans = {"best": partial(plan, 1, 0, 0.002, 500), "lucky": partial(plan, 0, 0, 0.006, 500)}
    plans["loser"] = partial(plan, 0, 0, 0.02, 500)
    picks = [kg.rank(plans, confidence=0.95, indifference=0.5, seed=seed) for seed in range(12)]
    assert sum(pick.best == "best" for pick in picks) >= 9
    assert sum(p.sample_counts["loser"] for p in picks) < 0.2 * sum(p.samples for p in picks)


def test_a_loud_loser_lends_the_contenders_no_noise():
    plans = {0: steady(0), 1: steady(0.2), 2: partial(plan, 1e4, 100, 0.3, 1000)}
    assert kg.rank(plans, seed=0, **SURE).samples < 500


@pytest.mark.parametrize("clicks", [0, 3, 250])
def test_a_share_has_clopper_and_pearsons_interval(clicks):
    row = selection_of([events(clicks, 250), events(100, 250)]).predict().loc[0]
    exact = stats.binomtest(clicks, 250).proportion_ci(0.9)
    assert [row["low"], row["high"]] == pytest.approx(exact, abs=1e-9)
    assert row["sd"] >= stats.beta(clicks + 0.5, 250.5 - clicks).std()


@pytest.mark.parametrize("total", [0, 4])
def test_a_count_has_at_least_poissons_interval(total, rng):
    row = selection_of([events(total, 100), rng.poisson(3, 100)]).predict().loc[0]
    assert 0 <= row["low"] <= (stats.gamma.ppf(0.05, total) / 100 if total else 0) + 1e-12
    assert 1 - 1e-9 < row["high"] / (stats.gamma.ppf(0.95, total + 1) / 100) < 1.5


def test_whole_numbers_that_hardly_vary_are_no_counts(rng):
    table = selection_of(rng.integers([[999], [1009]], [[1002], [1012]], (2, 30))).predict()
    assert (table["sd"] < 0.2).all()


@pytest.mark.parametrize("count", [0, 1, 6])
def test_a_limit_on_a_rate_is_no_surer_than_its_count_allows(count, rng):
    samples = [{"value": rng.normal(i, 1, 400), "bad": events(count, 400)} for i in range(2)]
    pick = selection_of(samples, limits={"bad": (None, 0.01)})
    exact = stats.beta.cdf(0.01, count + 1, 400 - count)
    assert pick.predict_feasible()[0] == pytest.approx(exact)
    assert (pick.best is None) == (exact < 0.95)
    assert pick.predict("bad")["low"].min() >= 0


def test_intervals_and_the_loss_stay_within_what_is_possible():
    pick = selection_of([[99.9, 0.5], [99.5, 90]], maximize=True, possible={"value": (0, 100)})
    table = pick.predict()
    assert (table["low"].min(), table["high"].max()) == (0, 100)
    assert 0 < pick.expected_loss < 100


@pytest.mark.parametrize(("chance", "square"), [(0, 0), (0.01, 400)])
def test_the_size_of_a_rare_event_is_read_from_the_trials_moments(chance, square, rng):
    draws = plan(5, 0.3, chance, 20, rng, (400, 50))
    ones = np.ones(400)
    moments = draws.mean(1), 50 * draws.var(1)
    samples = Samples(1, np.zeros(400, int), ones, 50 * ones, *moments, 0 * ones, 0 * ones)
    assert samples.squared_jumps[0].item() == pytest.approx(square, rel=0.35, abs=0.1)


@pytest.mark.parametrize("unit", [1e-12, 1e30])
def test_tiny_and_huge_numbers_are_not_taken_for_whole_ones(unit, rng):
    samples = rng.normal(5, 1, (3, 8))
    scaled = selection_of(unit * samples).predict() / unit
    assert scaled.to_numpy() == pytest.approx(selection_of(samples).predict().to_numpy(), rel=1e-4)


def test_a_few_whole_numbers_that_vary_widely_have_intervals_that_cover(rng):
    table = selection_of(rng.normal(1e5, 1e4, (300, 3)).round()).predict()
    half = 1.645 * 1e4 / 3**0.5
    assert (table["high"] - table["low"]).median() > 2 * half


@pytest.mark.parametrize("margins", [[-100, 102], [-3, 6]])
def test_signed_whole_numbers_are_not_taken_for_counts(margins):
    goal = kg.Rank(["a", "b"], limits={"margin": (0, None)}, replicates=4)
    study = kg.Study(None, goal, budget=16, seed=0)
    for trial in study.ask(4):
        study.tell(trial, {"value": [0.1, 0.5, 0.2, 0.9], "margin": margins * 2})
    assert (study.result().predict_feasible() < 0.9).all()
