"""Each option of `minimize`."""

import math
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist

import krigo as kg

LINE = {"x": (0.0, 1.0)}
SQUARE = {"x": (0.0, 1.0), "y": (0.0, 1.0)}


def parabola(x):
    return (x - 0.3) ** 2


def test_by_default_thirty_runs_find_the_minimum():
    optimum = kg.minimize(parabola, LINE, seed=0)
    assert (len(optimum.trials), optimum.stop_reason) == (30, "budget")
    assert optimum.params == pytest.approx({"x": 0.3}, abs=1e-3)
    assert optimum.deterministic
    assert optimum.value == optimum.trials["value"].min() == parabola(**optimum.params)


@pytest.mark.parametrize(
    ("band", "edge"), [((None, 2), 0.2), ((6, None), 0.6), ((5, 7), 0.5)], ids=str
)
def test_a_limit_moves_the_answer_to_its_edge(band, edge):
    optimum = kg.minimize(
        lambda x: {"value": parabola(x), "load": 10 * x},
        LINE,
        budget=10,
        seed=0,
        limits={"load": band},
    )
    low, high = optimum.limits["load"]
    assert (low, high) == (band[0] or -math.inf, band[1] or math.inf)
    assert low <= 10 * optimum.params["x"] <= high
    assert optimum.params["x"] == pytest.approx(edge, abs=0.02)


def test_two_limits_hold_together_and_maximizing_does_not_flip_them():
    limits = {"a": (None, 0.4), "b": (-0.7, None)}
    optimum = kg.maximize(
        lambda x, y: {"profit": x + y, "a": x, "b": -y},
        SQUARE,
        budget=12,
        seed=0,
        objective="profit",
        limits=limits,
    )
    assert (optimum.objective, optimum.maximize) == ("profit", True)
    assert 1.0 < optimum.value <= 1.1
    assert optimum.trials["value"].equals(optimum.trials["profit"])


def test_a_limit_that_nothing_meets_gives_no_answer():
    optimum = kg.minimize(
        lambda x: {"value": x, "load": x}, LINE, budget=5, seed=0, limits={"load": (2, None)}
    )
    assert optimum.params is None
    assert np.isnan([optimum.value, *optimum.interval]).all()
    assert "No settings are known to meet" in str(optimum)
    assert optimum.trace["best_observed"].isna().all()


def test_a_noisy_limit_is_judged_by_its_model_and_not_by_a_lucky_run(study_of, rng):
    x = np.linspace(0, 1, 80)
    results = [{"value": -p, "load": p + rng.normal(0, 0.15)} for p in x]
    results[-5]["load"] = 0.49
    options = {"limits": {"load": (None, 0.5)}, "deterministic": ["value"]}
    optimum = study_of(x, results, **options).result()
    assert optimum.deterministic
    assert optimum.best("observed").params["x"] > 0.9
    assert 0.3 < optimum.params["x"] < 0.53


@pytest.mark.parametrize("names", [["load"], ["value"], ["value", "load"]], ids=str)
def test_outputs_declared_deterministic_by_name_are_interpolated(names, study_of, rng):
    x, rough = np.linspace(0, 1, 30), rng.normal(0, 0.1, 30)
    results = [{"value": y, "load": y} for y in x + rough]
    optimum = study_of(x, results, limits={"load": (None, 5)}, deterministic=names).result()
    assert optimum.deterministic == ("value" in names)
    for output in ["value", "load"]:
        miss = np.abs(optimum.predict({"x": x}, output)["mean"] - x - rough).max()
        assert miss < 1e-3 if output in names else miss > 0.05


def test_an_objective_declared_noisy_is_estimated(study_of):
    x = np.linspace(0, 1, 15)
    optimum = study_of(x, parabola(x), deterministic=False).result()
    assert not optimum.deterministic
    assert optimum.interval[0] < optimum.value < optimum.interval[1]


def test_finding_out_that_there_is_no_noise_costs_one_run_at_most():
    optimum = kg.minimize(lambda x: abs(math.sin(40 * x)) + x, LINE, budget=24, seed=0)
    assert optimum.trials["x"].duplicated().sum() <= 1
    assert optimum.deterministic
    assert optimum.value == optimum.trials["value"].min()


@pytest.mark.parametrize("form", [dict, pd.DataFrame, lambda c: [{"x": x} for x in c["x"]]])
def test_initial_points_run_first_exactly_as_given(form):
    points = form({"x": [0.1 + 0.2, 1.0, 0.123456789]})
    optimum = kg.minimize(parabola, LINE, budget=5, seed=0, initial_points=points)
    assert list(optimum.trials["x"][:3]) == [0.1 + 0.2, 1.0, 0.123456789]
    assert list(optimum.trials["origin"] == "given") == [True] * 3 + [False] * 2


def test_an_initial_point_listed_twice_is_run_twice():
    points = {"x": [0.5, 0.5, 0.9]}
    optimum = kg.minimize(
        lambda x, rng: rng.normal(x), LINE, budget=3, initial_points=points, deterministic=False
    )
    assert sorted(optimum.trials["x"]) == points["x"]


def test_the_model_waits_for_enough_successes():
    study = kg.Study(LINE, kg.Minimize(initial=5), seed=0)
    for i in range(8):
        trial = study.ask()
        study.tell(trial, math.nan if i in (1, 3) else parabola(**trial.params))
    assert list(study.trials["origin"] == "initial") == [True] * 7 + [False]


def test_past_results_are_taken_as_they_are_and_count_towards_the_budget():
    past = pd.DataFrame({"x": [0.0, 0.2, 0.5, 0.7, 1.0], "value": [0.09, 0.01, 0.04, 0.16, None]})
    calls = []
    optimum = kg.minimize(
        lambda x: calls.append(x) or parabola(x), LINE, budget=8, seed=0, past=past
    )
    assert len(calls) == 3
    assert_allclose(optimum.trials[["x", "value"]][:5], past)
    assert optimum.trials["status"][4] == "failed"
    assert "initial" not in set(optimum.trials["origin"])
    again = kg.minimize(lambda x: pytest.fail("it ran"), LINE, budget=8, past=optimum.trials)
    assert again.params == optimum.params


def test_other_outputs_and_notes_are_kept_for_each_run():
    def run(x):
        return {"value": x if x < 0.5 else math.nan, "mass": 2 * x, "log": f"at {x}", "fit": [x, 1]}

    trials = kg.minimize(run, LINE, budget=2, initial_points={"x": [0.25, 0.75]}).trials
    assert list(trials["log"]) == ["at 0.25", "at 0.75"]
    assert list(trials["fit"]) == [[0.25, 1], [0.75, 1]]
    assert trials["mass"][0] == 0.5


def test_a_failed_run_keeps_its_other_outputs(study_of):
    trials = study_of([0.5], [{"value": math.nan, "residual": 1.5}]).trials
    assert trials.iloc[0].get("residual") == 1.5


def test_every_callback_sees_each_run_and_any_can_stop():
    counts = []
    callbacks = [lambda so_far: len(so_far.trials) == 4, lambda so_far: counts.append(so_far)]
    optimum = kg.minimize(parabola, LINE, budget=None, seed=0, callback=callbacks)
    assert optimum.stop_reason == "callback"
    assert [len(so_far.trials) for so_far in counts] == [1, 2, 3, 4]
    assert [so_far.stop_reason for so_far in counts] == [None] * 4


def test_no_run_starts_after_the_time_limit(monkeypatch):
    runs = []
    clock = SimpleNamespace(monotonic=lambda: len(runs), time=lambda: len(runs))
    monkeypatch.setattr("krigo.study.runner.time", clock)
    optimum = kg.minimize(lambda x: runs.append(x) or x, LINE, budget=None, time_limit=3.5)
    assert (len(optimum.trials), optimum.stop_reason) == (4, "time limit")


def test_replicates_share_a_trial_and_the_budget_counts_samples():
    def noisy(x, rng, replicates):
        return rng.normal(parabola(x), 0.01, replicates)

    optimum = kg.minimize(noisy, LINE, budget=103, seed=0, replicates=10)
    assert list(optimum.trials["replicates"]) == [10] * 10 + [3]
    assert optimum.params["x"] == pytest.approx(0.3, abs=0.1)
    assert not optimum.deterministic


@pytest.mark.parametrize("noise_sd", [0.5, lambda x: 0.01 + x], ids=["constant", "varying"])
@pytest.mark.parametrize("goal", [kg.Minimize, kg.Maximize])
@pytest.mark.parametrize("mean", [2.0, lambda x: 3 * x], ids=["number", "function"])
def test_a_given_model_predicts_as_it_does_alone(noise_sd, goal, mean, study_of, rng):
    x, points = np.linspace(0, 0.7, 10), np.linspace(0, 1, 9)
    y = rng.normal(np.sin(6 * x), 0.3)
    model = kg.GP(lengthscale=0.2, variance=1.0, mean=mean, noise_sd=noise_sd)
    prediction = study_of(x, y, goal=goal, model=model).result().predict({"x": points})
    expected = model.fit(x, y, LINE).predict(points)
    assert_allclose(prediction[["mean", "sd"]].T, expected, atol=1e-8)


def test_a_known_noise_level_is_not_overruled_by_the_fit(study_of, rng):
    x = np.linspace(0, 1, 40)
    model = kg.GP(noise_sd=lambda x: 1e-4 if x < 0.5 else 1.0)
    y = -3 * x + np.where(x < 0.5, 1e-4, 1.0) * rng.normal(size=len(x))
    optimum = study_of(x, y, model=model).result()
    assert not optimum.deterministic
    assert optimum.value > y.min()


@pytest.mark.parametrize(
    "pending", ["model-prediction", "clipped-model-prediction", "max-observed", "min-observed"]
)
def test_batches_are_distinct_and_find_the_minimum(pending):
    study = kg.Study(LINE, kg.Minimize(pending=pending, deterministic=True), budget=14, seed=0)
    sizes = []
    while batch := study.ask(4):
        sizes.append(len(batch))
        assert pdist([list(trial.params.values()) for trial in batch]).min() > 0
        for trial in batch:
            study.tell(trial, parabola(**trial.params))
    assert sizes == [4] * 3 + [2]
    assert study.result().value < 0.003


def test_a_batch_spreads_over_the_gaps_in_the_data(study_of):
    x = np.linspace(0, 1, 5)
    model = kg.GP(lengthscale=0.1, variance=1.0, mean=0.0, noise_sd=0.01)
    batch = study_of(x, [0.1, 0, 0.1, 0, 0.1], model=model).ask(4)
    assert pdist([[trial.params["x"]] for trial in batch]).min() > 0.03


def test_a_cap_on_sites_keeps_the_best_and_loses_no_trial(study_of):
    x = np.linspace(0, 1, 101)
    results = [{"value": parabola(p), "load": p} for p in x]
    optimum = study_of(x, results, most_sites=12, limits={"load": (None, 2)}).result()
    assert (len(optimum.trials), len(optimum.leave_one_out())) == (101, 12)
    assert optimum.params == {"x": 0.3}
    assert optimum.leave_one_out()["value"].min() == pytest.approx(0, abs=1e-9)


def test_a_cap_on_sites_keeps_the_feasible_ones(study_of):
    x = np.linspace(0, 1, 101)
    results = [{"value": p, "load": p} for p in x]
    study = study_of(x, results, most_sites=10, limits={"load": (0.595, 0.625)})
    assert study.result().params == {"x": 0.6}
    assert study.ask().origin != "feasibility"


def test_the_verbose_table_has_a_row_for_each_run_and_a_summary(capsys):
    optimum = kg.minimize(
        lambda x: {"value": math.nan if x > 0.9 else x, "load": x},
        LINE,
        budget=5,
        limits={"load": (0.2, None)},
        initial_points={"x": [0.5, 0.1, 0.95, 0.3, 0.7]},
        verbose=True,
    )
    table, summary = capsys.readouterr().out.split("\n\n", 1)
    header, *rows = (line.split() for line in table.splitlines())
    assert header[:3] + header[-2:] == ["id", "status", "value", "load", "x"]
    assert [row[1:4] for row in rows] == [
        ["best", "0.5", "0.5"],
        ["ok", "0.1", "0.5"],
        ["failed", "nan", "0.5"],
        ["best", "0.3", "0.3"],
        ["ok", "0.7", "0.3"],
    ]
    assert summary == f"{optimum}\n"
    assert "4 with a result and 1 failed" in summary


def test_nothing_is_printed_by_default(capsys):
    kg.minimize(parabola, LINE, budget=5, seed=0)
    assert capsys.readouterr() == ("", "")
