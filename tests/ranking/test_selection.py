"""Rankings without inputs."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import krigo as kg
from krigo.ranking.selection.shrinkage import shrunk

SURE = {"confidence": 0.95, "indifference": 0.1}


def design(mean, sd, common, rng, replicates):
    luck = common * rng.normal(size=replicates)
    own = np.random.default_rng([rng.integers(2**31), round(1e6 * abs(mean))])
    return luck + own.normal(mean, sd, replicates)


def designs(means, sd=1.0, common=0.0):
    return {i: partial(design, mean, sd, common) for i, mean in enumerate(means)}


def selection_of(samples, **options):
    study = kg.Study(None, kg.Rank(range(len(samples)), **options))
    for name, own in enumerate(samples):
        study.add({}, own, name)
    return study.result()


@pytest.mark.parametrize("paired", [False, True])
def test_the_confidence_holds_with_every_rival_just_beyond_the_margin(paired):
    field = designs([0.101, 0.102, 0.103, 0.104, 0], 0.25, common=1.0 * paired)
    picks = [kg.rank(field, paired=paired, initial=25, seed=seed, **SURE) for seed in range(80)]
    assert np.mean([pick.best == 4 for pick in picks]) >= 0.9
    assert {pick.stop_reason for pick in picks} == {"confidence"}
    # Without pairing, the common noise would take seventeen times as many.
    assert np.mean([pick.samples for pick in picks]) < 400


def test_a_budget_goes_to_the_contenders():
    pick = kg.rank(designs(np.linspace(0, 10, 200)), budget=6000, maximize=True, seed=0)
    assert pick.samples == 6000
    assert pick.best >= 197
    assert sum(list(pick.sample_counts.values())[-20:]) > 3500


def test_a_budget_that_ends_first_is_not_called_confidence():
    pick = kg.rank(designs([0, 0.01]), budget=40, seed=0, **SURE)
    assert pick.stop_reason == "budget"
    assert "has not been reached" in str(pick)


def test_the_estimates_are_those_of_a_t_interval_and_the_chances_follow(rng):
    samples = rng.normal([[0], [0.1]], 1, (2, 400))
    pick = selection_of(samples)
    interval = stats.ttest_1samp(samples[0], 0).confidence_interval(0.9)
    assert pick.predict().loc[0, ["low", "high"]].tolist() == pytest.approx(interval, abs=1e-3)
    one_sided = stats.ttest_ind(*samples, equal_var=False, alternative="less").pvalue
    assert pick.probabilities()[1] == pytest.approx(one_sided, abs=2e-3)


@pytest.mark.parametrize("paired", [False, True])
def test_a_resumed_selection_equals_an_uninterrupted_one(paired, tmp_path):
    field, options = designs(np.linspace(0, 1, 6), 0.5), {"paired": paired, "seed": 0, **SURE}
    whole, path = kg.rank(field, **options), tmp_path / "s.krigo"
    half = 0.8 * len(whole.trials)
    kg.rank(field, path=path, callback=lambda so_far: len(so_far.trials) > half, **options)
    resumed = kg.load(path).run(field)
    assert resumed.trials.drop(columns="seconds").equals(whole.trials.drop(columns="seconds"))


def test_a_large_batch_is_filled_before_any_result():
    study = kg.Study(None, kg.Rank(["a", "b", "c"], **SURE), seed=0)
    assert len(study.ask(20)) == 20
    assert study.result().best is None


def test_the_summary_the_plot_and_the_report_list_the_contenders(tmp_path):
    pick = kg.rank(designs([3, 0, 0.5, 9]), seed=0, **SURE)
    assert "1 seems best" in str(pick)
    assert "With 95% confidence, no alternative is better by more than 0.1." in str(pick)
    assert [label.get_text() for label in pick.plot().axes[0].get_yticklabels()] == list("1203")
    pick.report(tmp_path / "r.html")
    assert "1 seems best" in (tmp_path / "r.html").read_text("utf-8")


def test_the_winners_mean_and_interval_allow_for_its_luck():
    picks = [kg.rank(designs([0] * 50), budget=500, seed=seed) for seed in range(30)]
    winners = pd.DataFrame([pick.predict().loc[pick.best] for pick in picks])
    assert ((winners["low"] <= 0) & (winners["high"] >= 0)).sum() >= 26
    assert winners["raw mean"].mean() < -winners["sd"].mean()
    assert abs(winners["mean"].mean()) < 0.4 * winners["sd"].mean()
    assert all(pick.predict()["mean"].idxmin() == pick.best for pick in picks)


def test_maximizing_mirrors_the_estimates(rng):
    samples = rng.normal(size=(50, 10))
    lowest, highest = (
        selection_of(samples).predict(),
        selection_of(-samples, maximize=True).predict(),
    )
    assert_allclose(highest[["mean", "low", "high"]], -lowest[["mean", "high", "low"]])
    assert_allclose(lowest["raw mean"], samples.mean(1))


@pytest.mark.parametrize(
    "means",
    [[0, *[5] * 29], [*[0] * 10, *range(10, 30)], range(0, 90, 3)],
    ids=["a lone winner", "a few that tie", "spread out"],
)
def test_the_correction_suits_fields_that_are_far_from_normal(means, rng):
    means, ones = np.array(means), np.ones(len(means))
    draws = rng.normal(means, 1, (200, len(means)))
    errors = [(shrunk(m, ones) - means)[m.argmin()] for m in draws]
    assert abs(np.mean(errors)) < 0.5


def test_precise_means_stay_as_they_are_among_thousands(rng):
    means = rng.permutation(100.0 * np.arange(2000))
    assert_allclose(shrunk(means, np.ones(2000)), means, atol=0.01)


def test_an_alternative_without_noise_keeps_its_mean(rng):
    pick = selection_of([[-0.3] * 10, [-0.29] * 10, *rng.normal(size=(30, 10))])
    means = pick.predict()["mean"]
    assert_allclose(means[:2], [-0.3, -0.29])
    assert means[pick.best] == means.min()


@pytest.mark.parametrize("most", [0, -1, 2.5])
def test_a_bad_number_of_contenders_is_refused(most):
    with pytest.raises((TypeError, ValueError), match="most must be a whole number"):
        selection_of([[0, 1], [2, 3]]).contenders(most)


def test_no_contender_is_drawn_as_certain():
    pick = kg.rank(designs([3, 0, 0.8, 9]), seed=0, budget=200)
    assert 0.995 < pick.contenders()["probability"].iloc[0] < 1
    (chances,) = pick.plot().axes[0].child_axes
    assert chances.get_yticklabels()[0].get_text() != "100%"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"confidence": 0.95}, "needs an indifference"),
        ({"budget": 3}, "too small"),
        ({"budget": 60, "replicates": 50}, "at least 100"),
        ({"tolerance": 0.1}, "tolerance needs a ranking with inputs"),
        ({}, "never stop"),
    ],
)
def test_bad_options_are_refused_by_name(options, message):
    with pytest.raises(ValueError, match=message):
        kg.rank(designs([0, 1]), **options)


def test_paired_samples_that_tie_at_first_are_not_taken_for_equal():
    def wins(chance, rng, replicates):
        return rng.random(replicates) < chance

    field = {chance: partial(wins, chance) for chance in (0.55, 0.45)}
    options = {"paired": True, "confidence": 0.95, "indifference": 0.05}
    assert sum(kg.rank(field, seed=seed, **options).best == 0.45 for seed in range(30)) >= 28


def test_dropped_samples_do_not_stall_a_paired_selection():
    def flaky(mean, rng, replicates):
        samples = design(mean, 0.2, 1.0, rng, replicates)
        return np.where(rng.random(replicates) < 0.05, np.nan, samples)

    field = {mean: partial(flaky, mean) for mean in (0, 0.03, 0.06)}
    options = {"paired": True, "on_error": "drop", "confidence": 0.95, "indifference": 0.02}
    assert kg.rank(field, budget=100_000, seed=0, **options).stop_reason == "confidence"


def test_a_study_does_not_run_the_seeds_of_its_past_results_again():
    field = designs([0, 0.2, 0.4])
    past = kg.rank(field, paired=True, budget=200, seed=0).trials
    trials = kg.rank(field, paired=True, budget=400, seed=0, past=past).trials
    assert not trials.duplicated(["alternative", "seed"]).any()


def test_a_few_contenders_among_many_get_most_of_a_budget():
    pick = kg.rank(designs([0, 1e-5, 2e-5, *range(20, 517)]), budget=10_000, seed=0)
    samples = pick.trials.groupby("alternative")["replicates"].sum()
    assert samples[[0, 1, 2]].sum() > 6000


def test_the_loss_among_many_that_are_all_but_equal_is_not_overstated(rng):
    true, stated, errors = [], [], []
    for means in rng.normal(0, 0.04, (10, 100)):
        pick = selection_of(rng.normal(means[:, None], 1, (100, 10)))
        true.append(means[pick.best] - means.min())
        stated.append(pick.expected_loss)
        errors.append(pick.error_probability)
    assert 0.3 < np.mean(true) / np.mean(stated) < 2
    assert np.mean(errors) > 0.85


def test_counts_of_large_events_keep_their_law():
    def plan(chance, rng, replicates):
        return 100_000.0 * (rng.random(replicates) < chance)

    selection = kg.rank({i: partial(plan, 0.004 * i) for i in range(3)}, budget=3000, seed=0)
    assert selection.predict().loc[0, "low"] == 0
