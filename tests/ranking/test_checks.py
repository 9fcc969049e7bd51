"""Spot checks, surprises, the model check, and the confirmation of a tolerance."""

import json

import numpy as np
import pytest
from typer.testing import CliRunner

import krigo as kg
from krigo.cli import app

SPACE = {"x": (0.0, 1.0)}
X = np.linspace(0, 1, 401)


def checks(ranking):
    return ranking.trials.query("origin == 'check'")


def test_spot_checks_take_a_small_share_and_leave_no_wide_gap(lines):
    ranking = kg.rank(lines, SPACE, budget=20_000, seed=0)
    assert 0.05 < checks(ranking).replicates.sum() / 20_000 < 0.1
    for _, own in ranking.trials.groupby("alternative"):
        assert np.diff(np.sort(own.x)).max() < 0.04


def test_with_little_in_doubt_a_third_of_the_trials_are_checks(lines):
    far = {"down": lambda x, rng: rng.normal(5, 0.1)}
    assert len(checks(kg.rank(lines | far, SPACE, budget=200, seed=0))) > 40


def test_an_alternative_with_few_events_is_checked_the_more(lines):
    def down(x, rng, replicates):
        return lines["down"](x, rng, replicates) + 20 * (rng.random(replicates) < 0.003)

    trials = kg.rank(lines | {"down": down}, SPACE, budget=3000, paired=False, seed=0).trials
    trials = trials.query("alternative == 'down'")
    assert np.average(trials.origin == "check", weights=trials.replicates) > 0.2


def test_an_alternative_that_is_far_behind_is_checked_the_less(lines):
    plans = lines | {"far": lambda x, rng: rng.normal(4, 0.1)}
    counts = checks(kg.rank(plans, SPACE, budget=600, paired=False, seed=0)).alternative
    assert counts.value_counts(normalize=True)["far"] < 0.28


def test_a_dear_alternative_is_checked_the_less(lines):
    plans = lines | {"dear": lambda x, rng: rng.normal(4, 0.1)}
    ranking = kg.rank(plans, SPACE, costs={"dear": 50}, budget=2500, seed=0)
    assert 50 * ranking.sample_counts["dear"] < 0.4 * 2500


def test_checks_of_a_finite_space_reach_every_point_and_alternative(lines):
    found = checks(kg.rank(lines, {"x": kg.Choice([0.1, 0.4, 0.9])}, budget=300, seed=0))
    assert len(found.groupby(["alternative", "x"])) == 6


@pytest.mark.parametrize("rule", ["gap-sur", "uniform", lambda candidates: candidates.sd])
def test_other_rules_choose_every_trial(lines, rule):
    assert checks(kg.rank(lines, SPACE, budget=200, seed=0, rule=rule)).empty


def with_results(lines, rng, count):
    """A study with single results of each alternative on a grid, and a budget for more."""
    study = kg.Study(SPACE, kg.Rank(list(lines)), budget=400, seed=0)
    for x in np.linspace(0, 1, count):
        for name, simulator in lines.items():
            study.add({"x": x}, simulator(x, rng, 1), name)
    return study


def test_a_lone_outlier_is_run_again(lines, rng):
    study = with_results(lines, rng, 31)
    study.add({"x": 0.11}, 0.75, "up")
    study.add({"x": 0.51}, 0.3, "down")
    trial = study.ask()
    assert (trial.params, trial.alternative, trial.origin) == ({"x": 0.11}, "up", "check")


def test_a_surprise_brings_a_new_fit_before_one_is_due(lines, rng):
    study = with_results(lines, rng, 64)  # the next refit is due after 192 results
    for x in np.linspace(0.09, 0.11, 4):
        study.add({"x": x}, rng.normal(2.0, 0.1, 4), "up")
    for x in rng.uniform(0.3, 0.5, 28):
        study.add({"x": x}, lines["down"](x, rng, 1), "down")
    near = [abs(trial.params["x"] - 0.1) < 0.03 for trial in study.ask(30)]
    trace = study.result().loss_trace().set_index("samples").expected_loss
    assert any(near)
    assert trace[172] > 3 * trace[128]


def test_an_honest_model_passes(lines):
    found = [kg.rank(lines, SPACE, budget=150, seed=seed).model_check for seed in range(12)]
    assert [check.verdict for check in found].count("good") >= 11
    assert np.mean([check.coverage for check in found]) == pytest.approx(0.9, abs=0.04)


def test_a_sorted_table_is_not_taken_for_a_failure(lines, rng):
    curve = {"up": lambda x, rng, n: rng.normal(np.sin(6 * x), 0.3, n)}
    found = [with_results(lines | curve, rng, 40).result().model_check for _ in range(12)]
    assert [check.verdict for check in found].count("good") >= 11


def test_a_few_trials_cannot_be_checked(lines):
    ranking = kg.rank(lines, SPACE, budget=12, seed=0)
    assert ranking.model_check.verdict == "not possible"
    assert "provisional" in repr(ranking)


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize(
    "wrong",
    [kg.GP(noise_sd=0.01, lengthscale=1.0, variance=0.3), kg.GP(lengthscale=5.0, variance=0.01)],
    ids=["too quiet", "too smooth"],
)
def test_a_wrong_model_fails_and_its_answer_widens(wrong, paired):
    simulators = {
        "wave": lambda x, rng: rng.normal(0.3 * np.sin(9 * x), 0.1),
        "flat": lambda x, rng: rng.normal(0, 0.02),
    }
    true = stated = failed = 0
    for seed in range(6):
        ranking = kg.rank(simulators, SPACE, budget=2000, seed=seed, models=wrong, paired=paired)
        gap = 0.3 * np.sin(9 * X)
        true += np.mean(abs(gap) * ((ranking.choose({"x": X}) == "wave") != (gap < 0)))
        stated += ranking.expected_loss
        failed += ranking.model_check.verdict == "overconfident"
    assert failed >= 5
    assert true < 4 * stated


def test_every_account_states_the_same_check(lines, tmp_path):
    path, quiet = tmp_path / "study.krigo", kg.GP(noise_sd=0.005, lengthscale=1.0, variance=0.3)
    ranking = kg.rank(lines, SPACE, budget=100, seed=0, models=quiet, path=path)
    ranking.report(tmp_path / "page.html")
    shown, data = (
        CliRunner().invoke(app, ["show", str(path), *more]).stdout for more in ([], ["--json"])
    )
    assert ranking.model_check.widening > 3
    assert json.loads(data)["model_check"] == vars(ranking.model_check)
    for text in (
        repr(ranking),
        shown,
        ranking._repr_html_(),
        (tmp_path / "page.html").read_text("utf-8"),
    ):
        assert "Model check: overconfident." in text
        assert ranking.model_check.meaning in " ".join(text.split())


@pytest.mark.parametrize("options", [{}, {"paired": True}, {"rule": "gap-sur"}], ids=str)
def test_a_tolerance_waits_for_a_thousand_samples_of_each_and_then_for_fresh_ones(lines, options):
    ranking = kg.rank(lines, SPACE, tolerance=0.01, seed=0, **options)
    samples = ranking.trials.groupby("alternative").replicates.sum()
    assert ranking.stop_reason == "tolerance"
    assert samples.min() >= 1000
    assert 2100 < samples.sum() < 6000
    assert ranking.trials.origin.tail(20).eq("model").any()


def test_a_few_rare_events_call_for_more_samples(lines):
    def down(x, rng, replicates):
        return rng.normal(3, 0.1, replicates) + 20 * (rng.random(replicates) < 0.005)

    trials = kg.rank(lines | {"down": down}, SPACE, tolerance=0.01, seed=0).trials
    assert trials.groupby("alternative").replicates.sum()["down"] > 1400


def test_the_first_events_put_off_a_stop_that_was_due(lines, rng):
    def study_with(events):
        study = kg.Study(SPACE, kg.Rank(list(lines), tolerance=10.0, paired=False), seed=0)
        for number, x in enumerate(rng.random(64)):
            for name, simulator in lines.items():
                study.add({"x": x}, simulator(x, rng, 25) + 30 * events * (number == 63), name)
        return study

    assert study_with(np.zeros(25)).stop_reason == "tolerance"
    assert study_with(np.arange(25) == 0).stop_reason is None


def test_dropped_samples_do_not_count_towards_them(lines):
    def up(x, rng, replicates):
        return lines["up"](x, rng, replicates) * (np.nan if 0.1 < x < 0.6 else 1)

    ranking = kg.rank(lines | {"up": up}, SPACE, tolerance=0.01, seed=0, on_error="drop")
    assert ranking.model_check.fewest_samples >= 1000


def test_known_noise_needs_no_such_wait(lines):
    assert kg.rank(lines, SPACE, tolerance=0.01, seed=0, models=kg.GP(noise_sd=0.1)).samples < 200


def test_a_budget_too_small_to_confirm_goes_to_the_rule(lines):
    ranking = kg.rank(lines, SPACE, budget=1500, tolerance=0.01, seed=0)
    assert ranking.stop_reason == "budget"
    assert checks(ranking).replicates.sum() < 200
