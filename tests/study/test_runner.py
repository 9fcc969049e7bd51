import io
import itertools
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import krigo as kg
from krigo.study import runner

SPACE = {"x": (0.0, 1.0)}


def failing(function, call, failure):
    """The simulator, except that one call does `failure` instead."""
    calls = itertools.count(1)
    return lambda x, rng, replicates: (
        failure() if next(calls) == call else function(x, rng, replicates)
    )


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        (lambda: 1 / 0, "ZeroDivisionError.*on_error"),
        (lambda: np.nan, "value is nan.*on_error"),
        (lambda: None, "None"),
        (lambda: (1.0, 2.0), "must be a number.*tuple"),
        (lambda: np.zeros(3), r"shape \(3,\)"),
        (lambda: {"cost": 1.0}, "without 'value'"),
    ],
)
def test_a_bad_sample_stops_the_run_and_loses_nothing(lines, failure, message):
    lines["down"] = failing(lines["down"], 3, failure)
    with pytest.raises(kg.TrialError, match=message) as caught:
        kg.rank(lines, SPACE, budget=40, seed=0, replicates=1)
    trial, study = caught.value.trial, caught.value.study
    assert f"'down' at {trial.params}" in str(caught.value)
    assert f"seed {trial.seed}" in str(caught.value)
    assert study.trials["status"].tolist() == ["ok"] * trial.id + ["pending"]


def test_the_users_exception_is_the_cause(lines):
    with pytest.raises(kg.TrialError) as caught:
        kg.rank(lines | {"up": lambda x: 1 / 0}, SPACE, budget=40)
    assert isinstance(caught.value.__cause__, ZeroDivisionError)


def test_the_seed_in_the_message_is_the_one_that_failed(lines):
    seeds = []

    def down(x, seed):
        seeds.append(seed)
        return np.nan if len(seeds) == 5 else 0.8 - x

    with pytest.raises(kg.TrialError) as caught:
        kg.rank(lines | {"down": down}, SPACE, budget=40, initial=6, rule="concurrent-m-gap")
    assert f"seed {seeds[-1]}" in str(caught.value)


def test_an_error_in_the_users_rule_loses_nothing(lines):
    with pytest.raises(Exception, match="division by zero") as caught:
        kg.rank(lines, SPACE, budget=40, initial=10, rule=lambda candidates: 1 / 0)
    assert caught.value.study.spent == 10


def test_an_interrupt_is_not_dropped_and_the_study_goes_on(lines):
    def interrupt():
        raise KeyboardInterrupt

    study = kg.Study(SPACE, kg.Rank(list(lines), on_error="drop"), budget=30, seed=0)
    ranking = study.run(lines | {"up": failing(lines["up"], 3, interrupt)})
    assert (ranking.stop_reason, ranking.dropped, len(study.pending)) == ("interrupted", 0, 1)
    assert study.run(lines).samples == 30


def test_a_finished_study_runs_nothing(lines):
    study = kg.Study(SPACE, kg.Rank(list(lines)), budget=20, seed=0)
    study.run(lines)
    assert study.run(dict.fromkeys(lines, lambda x: 1 / 0)).samples == 20


def test_dropped_samples_are_counted_and_left_out_of_the_mean():
    def flaky(x, rng):
        luck = rng.random()
        failures.append(luck < 0.3)
        return 1 / 0 if luck < 0.15 else np.nan if luck < 0.3 else 2.0

    failures, simulators = [], {"flaky": flaky, "steady": lambda x: 4 * x}
    ranking = kg.rank(simulators, SPACE, budget=120, seed=0, replicates=3, on_error="drop")
    assert ranking.dropped == ranking.trials["dropped"].sum() == sum(failures) > 0
    assert ranking.samples == 120 - sum(failures)
    assert set(ranking.trials.query("alternative == 'flaky'")["value"].dropna()) == {2.0}
    assert f"{sum(failures)} failed replicates were dropped" in repr(ranking)


def test_a_wrong_form_is_never_dropped(lines):
    with pytest.raises(kg.TrialError, match="tuple"):
        kg.rank(lines | {"up": lambda x: (1, 2)}, SPACE, budget=40, on_error="drop")


def test_every_sample_has_randomness_of_its_own():
    draws = []

    def by_rng(x, rng):
        draws.append(rng.random())
        return draws[-1]

    def by_seed(x, seed):
        return by_rng(x, np.random.default_rng(seed))

    simulators = {"a": by_rng, "b": by_seed, "c": by_rng}
    kg.rank(simulators, SPACE, budget=90, seed=0, replicates=3, rule="concurrent-m-gap")
    assert len(set(draws)) == len(draws) == 90


def test_keyword_arguments_hold_the_variables_alone():
    names = set()

    def simulate(**variables):
        names.update(variables)
        return variables["lambda"]

    kg.rank({"a": simulate, "b": simulate}, {"lambda": (0, 1), "flow rate": (1, 2)}, budget=8)
    assert names == {"lambda", "flow rate"}


@pytest.mark.parametrize(
    ("function", "message"),
    [(lambda x, z: 0, "requires 'z'"), (lambda: 0, "does not accept 'x'"), (3, "be a function")],
)
def test_an_unusable_signature_is_refused_before_anything_runs(function, message):
    with pytest.raises(TypeError, match=f"simulator of 'b'.*{message}"):
        kg.rank({"a": lambda x: pytest.fail("it ran"), "b": function}, SPACE, budget=40)


def test_a_missing_simulator_is_refused(lines):
    with pytest.raises(TypeError, match=r"a function for each of.*'flat'"):
        kg.Study(SPACE, kg.Rank([*lines, "flat"]), budget=40).run(lines)


def test_no_trial_starts_after_the_time_limit(monkeypatch):
    calls = []

    def one_second(x, rng):
        calls.append(x)
        return rng.normal(x)

    monkeypatch.setattr(runner, "time", SimpleNamespace(monotonic=lambda: len(calls), time=int))
    ranking = kg.rank({"a": one_second, "b": one_second}, SPACE, time_limit=24.5, replicates=1)
    assert len(calls) == ranking.samples == 25
    assert "time" in ranking.stop_reason


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(("progress", "shown"), [(None, True), (False, False)])
def test_a_terminal_shows_progress(lines, monkeypatch, capsys, progress, shown):
    monkeypatch.setenv("TERM", "xterm")
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", terminal := Terminal())
        kg.rank(lines, SPACE, budget=20, seed=0, progress=progress)
    assert ("20/20" in terminal.getvalue()) == bool(terminal.getvalue()) == shown
    assert capsys.readouterr().out == ""


def test_elsewhere_a_run_is_silent(lines, capfd):
    kg.rank(lines, SPACE, budget=20, seed=0)
    assert capfd.readouterr() == ("", "")
