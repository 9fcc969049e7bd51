import numpy as np
import pytest
from numpy.testing import assert_allclose

import krigo as kg
from krigo.trials import History, Outcome
from krigo.trials.trial import Moments


def new_study(budget=None, seed=0, **settings):
    goal = kg.Rank(["up", "down"], **settings)
    return kg.Study({"x": (0.0, 1.0)}, goal, budget=budget, seed=seed)


def test_a_trial_is_pending_until_told():
    study = new_study(replicates=3)
    trial = study.ask()
    assert (study.pending, study.spent) == ([trial], 3)
    assert study.trials["status"].tolist() == ["pending"]
    study.tell(trial.id, [1, 2, 6])
    row = study.trials.iloc[0]
    assert (study.pending, study.spent) == ([], 3)
    assert (row["x"], row["alternative"]) == (trial.params["x"], trial.alternative)
    assert (row["status"], row["replicates"], row["value"]) == ("ok", 3, 3)
    assert row["sd"] == pytest.approx(np.std([1, 2, 6], ddof=1))
    assert "1 trials told, 0 pending" in repr(study)


def test_asking_before_any_tell_gives_distinct_trials():
    trials = new_study().ask(40)
    assert [trial.id for trial in trials] == list(range(40))
    assert len({(trial.params["x"], trial.alternative) for trial in trials}) == 40
    assert len({(trial.seed, trial.alternative) for trial in trials}) == 40


def test_pending_trials_use_the_budget():
    study = new_study(budget=20)
    assert sum(trial.replicates for trial in study.ask(100)) == 20
    assert study.ask(3) == []
    with pytest.raises(kg.Finished, match="budget"):
        study.ask()


def test_changing_a_trials_params_leaves_the_history_alone():
    study = new_study()
    trial = study.ask()
    x = trial.params.pop("x")
    study.tell(trial, 1.0)
    assert study.trials["x"].tolist() == [x]


def test_a_result_is_unchanged_by_later_trials(lines):
    study = new_study(budget=40)
    study.add({"x": 0.5}, 0.5, "up")
    early = study.result()
    study.run(lines)
    assert (len(early.trials), early.samples) == (1, 1)


def test_a_fresh_seed_is_kept():
    study = new_study(seed=None)
    assert study.ask(4) == new_study(seed=study.seed).ask(4)


def test_named_outputs_and_notes_are_kept():
    study = new_study(objective="cost", replicates=2)
    study.tell(study.ask(), {"cost": [1, 3], "delay": [10, 20], "log": "fine", "status": "warm"})
    row = study.trials.iloc[0]
    assert (row["value"], row["delay"], row["log"], row["status"]) == (2, 15, "fine", "ok")


def test_added_results_count_even_outside_the_bounds():
    study = new_study()
    trial = study.add({"x": 1.02}, [1.0, 2.0], "down")
    assert (trial.replicates, study.spent) == (2, 2)
    assert study.trials.loc[0, ["x", "value", "origin"]].tolist() == [1.02, 1.5, "added"]


@pytest.mark.parametrize(
    ("params", "value", "alternative", "message"),
    [
        ({"x": 0.5}, 1.0, "left", "one of.*'up', 'down'.*'left'"),
        ({}, 1.0, "up", "'x'"),
        ({"x": 0.5}, np.nan, "up", "'up' at {'x': 0.5}.*nan"),
        ({"x": 0.5}, [], "up", "must be a number"),
    ],
)
def test_a_refused_addition_leaves_no_trace(params, value, alternative, message):
    study = new_study()
    with pytest.raises(ValueError, match=message):
        study.add(params, value, alternative)
    assert study.trials.empty


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (1.0, "an array of 2 numbers"),
        ((1.0, 2.0), "but is the tuple"),
        ("12", "but is '12'"),
        (np.zeros((2, 2)), r"shape \(2, 2\)"),
        ({"cost": [1, 2]}, r"without 'value', only \['cost'\]"),
        ([1, np.nan], "value is nan"),
        ([1, -np.inf], "value is -inf"),
        ([1, None], "value is None"),
        ([1, 2j], "value is 2j"),
        (None, "the result is None"),
        (OSError("no licence"), "no licence"),
    ],
)
def test_a_refused_result_names_its_trial_and_can_be_told_again(value, message):
    study = new_study(replicates=2)
    trial = study.ask()
    with pytest.raises(ValueError, match=message) as caught:
        study.tell(trial, value)
    assert f"{trial.alternative!r} at {trial.params}" in str(caught.value)
    study.tell(trial, [1, 2])
    assert study.trials["value"].tolist() == [1.5]


def test_a_conflicting_result_is_refused():
    study = new_study()
    study.tell(trial := study.ask(), 1.0)
    with pytest.raises(ValueError, match="trial 0 already has"):
        study.tell(trial, 2.0)
    assert study.trials["value"].tolist() == [1.0]


def test_a_foreign_trial_is_refused():
    study = new_study()
    study.ask()
    for foreign in (7, new_study(seed=1).ask()):
        with pytest.raises(ValueError, match="not asked for by this study"):
            study.tell(foreign, 1.0)


def test_a_trial_of_several_alternatives_is_told_by_name():
    study = new_study(rule="concurrent-m-gap", initial=6, replicates=1)
    for trial in study.ask(6):
        study.tell(trial, trial.rng.normal())
    trial = study.ask()
    with pytest.raises(ValueError, match="needs a dict"):
        study.tell(trial, 1.0)
    study.tell(trial, {"down": 2.0, "up": 1.0})
    rows = study.trials.tail(2)
    assert dict(zip(rows["alternative"], rows["value"], strict=True)) == {"up": 1, "down": 2}


@pytest.mark.parametrize("offset", [0, 1e9])
def test_moments_equal_numpys(offset, rng):
    samples = rng.normal(size=(4, 50))
    mean, comoment = Moments.of(("a", "b"), samples + offset).select("b")
    assert_allclose(mean - offset, samples[1::2].mean(1), atol=1e-6)
    assert_allclose(comoment, 49 * np.cov(samples[1::2]), atol=1e-4)


def test_equal_samples_have_exactly_no_variance():
    moments = Moments.of(("a",), np.full((1, 7), 0.1))
    assert (moments.mean[0], moments.comoment[0, 0]) == (0.1, 0)


def test_lost_and_withdrawn_trials_are_free():
    history, trial = History(), new_study(replicates=3).ask()
    history.open(trial)
    for status, charge in [("lost", 0), ("failed", 3), ("withdrawn", 0), ("withdrawn", 0)]:
        history.record(trial.id, Outcome(status))
        assert history.samples[trial.alternative] == charge
