"""Bad input, and the rules for runs that go wrong."""

import math
import subprocess
import warnings

import numpy as np
import pytest

import krigo as kg

LINE = {"x": (0.0, 1.0)}
may_fail_first = pytest.mark.filterwarnings("ignore:nothing has succeeded yet")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"budget": 0}, "budget"),
        ({"budget": 2.5}, "budget"),
        ({"budget": None}, "never stop"),
        ({"seed": -1}, "seed"),
        ({"acqusition": "auto"}, "acqusition"),
        ({"acquisition": "ei"}, "acquisition.*expected-improvement"),
        ({"acquisition": lambda mean, sd: sd}, "acquisition"),
        ({"criterion": "median"}, "criterion.*visited-mean"),
        ({"pending": "liar"}, "pending.*clipped"),
        ({"exploration_ratio": 0}, "exploration_ratio"),
        ({"alpha": 0.95}, "alpha"),
        ({"initial": 0}, "initial"),
        ({"replicates": 0}, "replicates"),
        ({"paired": "yes"}, "paired"),
        ({"paired": True, "deterministic": True}, "paired"),
        ({"tolerance": 0}, "tolerance"),
        ({"most_sites": 1}, "most_sites"),
        ({"most_sites": None}, "most_sites"),
        ({"objective": 3}, "objective"),
        ({"model": "matern52"}, "model must be a GP"),
        ({"model": kg.GP(lengthscale={"z": 1})}, "'z'"),
        ({"model": kg.GP(noise_sd=lambda z: z)}, "noise_sd"),
        ({"limits": [("load", 0, 1)]}, "limits must be a dict"),
        ({"limits": {"load": 250}}, "load"),
        ({"limits": {"load": (2, 1)}}, "load"),
        ({"limits": {"load": (None, None)}}, "load"),
        ({"limits": {"load": (math.nan, 1)}}, "load"),
        ({"limits": {"load": ("0", 1)}}, "load"),
        ({"limits": {"value": (0, 1)}}, "objective"),
        ({"limits": {"x": (0, 0.5)}}, "'x'"),
        ({"limits": {"status": (0, 0.5)}}, "status"),
        ({"deterministic": "yes"}, "deterministic"),
        ({"deterministic": ["load"]}, "deterministic.*load"),
        ({"initial_points": {"x": [1.5]}}, "1.5"),
        ({"initial_points": {"z": [0.5]}}, "'x'"),
        ({"initial_points": [0.5]}, "points"),
        ({"past": {"x": [0.5]}}, "no column 'value'"),
        ({"past": {"x": [0.5], "value": ["low"]}}, "row 0"),
        ({"past": {"x": [math.nan], "value": [1.0]}}, "'x'"),
        ({"past": {"x": [0.5], "value": [1.0]}, "limits": {"load": (0, 1)}}, "no column 'load'"),
        ({"time_limit": -1}, "time_limit"),
        ({"callback": ["stop"]}, "callback"),
        ({"callback": 3}, "callback"),
        ({"callback": 3, "verbose": True}, "callback"),
    ],
    ids=lambda case: "+".join(case) if isinstance(case, dict) else case,
)
def test_a_bad_option_is_refused_by_name_before_any_run(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        kg.minimize(lambda x: pytest.fail("it ran"), LINE, **options)


@pytest.mark.parametrize(("function", "message"), [(lambda z: z, "z"), (3.0, "function|callable")])
def test_a_function_that_cannot_work_is_refused(function, message):
    with pytest.raises((ValueError, TypeError), match=message):
        kg.minimize(function, LINE)


@pytest.mark.parametrize(
    ("returned", "limits", "message"),
    [
        ((1.0, 2.0), None, "dict of named outputs.*tuple"),
        ("1.0", None, "must be a number"),
        (np.ones(3), None, r"shape \(3,\)"),
        ({"loss": 1.0}, None, "without 'value'"),
        (1.0, {"load": (0, 1)}, '"load": '),
        ({"value": 1.0}, {"load": (0, 1)}, "without 'load'"),
    ],
)
def test_a_result_of_the_wrong_form_stops_with_the_right_form(returned, limits, message):
    with pytest.raises(kg.TrialError, match=message) as caught:
        kg.minimize(lambda x: returned, LINE, limits=limits)
    assert list(caught.value.study.trials["status"]) == ["pending"]


@pytest.mark.parametrize(
    "acquisition", [lambda forecast: 1.0, lambda forecast: forecast.mean * math.nan]
)
def test_a_broken_acquisition_loses_no_result(acquisition):
    with pytest.raises(kg.TrialError, match="acquisition must give a number") as caught:
        kg.minimize(lambda x: x, LINE, acquisition=acquisition, initial=4)
    assert list(caught.value.study.trials["status"]) == ["ok"] * 4


def test_a_broken_callback_loses_no_result():
    with pytest.raises(kg.TrialError, match=r"callback.*ZeroDivisionError") as caught:
        kg.minimize(lambda x: x, LINE, callback=lambda so_far: 1 / (3 - len(so_far.trials)))
    assert list(caught.value.study.trials["status"]) == ["ok"] * 3


@pytest.mark.parametrize(
    ("query", "message"),
    [
        (lambda optimum: optimum.best("median"), "criterion"),
        (lambda optimum: optimum.best("bound", alpha=2), "alpha"),
        (lambda optimum: optimum.predict({"x": [0.5]}, "load"), "output.*load"),
        (lambda optimum: optimum.predict({"z": [0.5]}), "'x'"),
        (lambda optimum: optimum.predict({"x": [math.nan]}), "'x'"),
    ],
)
def test_a_bad_query_names_its_fault(query, message, study_of):
    with pytest.raises(ValueError, match=message):
        query(study_of([0, 0.5, 1], [1.0, 0.0, 2.0]).result())


def test_the_first_failure_warns_at_once_if_nothing_has_succeeded():
    warned_by_then = []

    def slow_starter(x):
        warned_by_then.append(len(warned))
        return x if len(warned_by_then) > 3 else {}["licence"]

    with pytest.warns(RuntimeWarning, match="(?s)Traceback.*slow_starter.*licence") as warned:
        optimum = kg.minimize(slow_starter, LINE, budget=5, seed=0)
    assert warned_by_then == [0, 1, 1, 1, 1]
    assert list(optimum.trials["status"]) == ["failed"] * 3 + ["ok"] * 2


@pytest.mark.parametrize("error", [ArithmeticError, NameError])
def test_after_a_success_failures_neither_warn_nor_stop(error):
    def fragile(x):
        if x != 0.5:
            raise error
        return 1.0

    with warnings.catch_warnings(action="error"):
        optimum = kg.minimize(fragile, LINE, budget=33, seed=0, initial_points={"x": [0.5]})
    assert (optimum.params, optimum.stop_reason) == ({"x": 0.5}, "budget")


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda folder: misspelt, "NameError"),  # noqa: F821
        (lambda folder: __import__("krigo.absent"), "ModuleNotFoundError"),
        (lambda folder: subprocess.run([folder / "solver"]), "FileNotFoundError"),
    ],
)
def test_an_error_that_no_point_could_avoid_stops_at_once_and_costs_nothing(
    mistake, message, tmp_path
):
    with pytest.raises(kg.TrialError, match=f"(?s)Traceback.*{message}") as caught:
        kg.minimize(lambda x: mistake(tmp_path), LINE, budget=4, seed=0)
    study = caught.value.study
    assert len(study.trials) == 1
    assert list(study.run(lambda x: x).trials["status"]) == ["ok"] * 4


@may_fail_first
def test_a_missing_output_file_may_be_the_points_fault(tmp_path):
    optimum = kg.minimize(lambda x: (tmp_path / "out.txt").read_text(), LINE, budget=3, seed=0)
    assert list(optimum.trials["status"]) == ["failed"] * 3
    assert optimum.params is None


def test_an_interrupted_trial_is_run_again_under_its_id():
    def interrupted(x):
        raise KeyboardInterrupt

    study = kg.Study(LINE, kg.Minimize(), budget=3, seed=0)
    assert study.run(interrupted).stop_reason == "interrupted"
    [trial] = study.pending
    trials = study.run(lambda x: x).trials.set_index("id")
    assert list(trials["status"]) == ["ok"] * 3
    assert trials["value"][trial.id] == trial.params["x"]


def test_a_limited_output_that_is_not_a_number_fails_the_run(study_of):
    study = study_of([], [], limits={"load": (0, 1)})
    study.tell(study.ask(), {"value": 1.0, "load": math.nan})
    assert list(study.trials["status"]) == ["failed"]
    assert "load" in study.trials["error"][0]


def test_an_optimization_needs_a_variable():
    with pytest.raises(ValueError, match="at least one variable"):
        kg.minimize(lambda: 0.0, {})
