"""What an `Optimum` reports."""

import math

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm, qmc

import krigo as kg

LINE = {"x": (0.0, 1.0)}
GRID = np.linspace(0, 1, 2001)
# A well-known basin near 0.2, a deeper but doubtful one near 0.7, and one lucky run at 0.95.
X = np.array([0.0, *[0.17] * 12, *[0.25] * 12, 0.45, 0.65, 0.75, *[0.95] * 3])
Y = np.array([0.5, *[-0.8] * 12, *[-0.75] * 12, 0.6, -1.1, -1.0, -1.5, 1.2, 1.2])
MODEL = kg.GP(lengthscale=0.15, variance=1.0, mean=0.0, noise_sd=0.3)
CRITERIA = ["observed", "visited-mean", "visited-bound", "mean", "bound"]


@pytest.mark.parametrize("goal", [kg.Minimize, kg.Maximize])
@pytest.mark.parametrize("criterion", CRITERIA[1:])
@pytest.mark.parametrize("alpha", [0.01, 0.4])
def test_a_criterion_picks_the_point_that_it_defines(goal, criterion, alpha, study_of):
    sign, among = 1 if goal is kg.Minimize else -1, X if "visited" in criterion else GRID
    mean, sd = MODEL.fit(X, Y, LINE).predict(among)
    i = (mean + ("bound" in criterion) * norm.isf(alpha) * sd).argmin()

    options = {"model": MODEL, "criterion": criterion, "alpha": alpha}
    optimum = study_of(X, sign * Y, goal=goal, **options).result()
    point = optimum.best(criterion, alpha)
    assert point[:3] == (optimum.params, optimum.value, optimum.interval)
    assert point.params["x"] == pytest.approx(among[i], abs=1e-3)
    assert point.value == pytest.approx(sign * mean[i], abs=1e-3)
    assert_allclose(point.interval, norm.interval(0.9, sign * mean[i], sd[i]), atol=2e-3)
    assert (point.trial is None) == (among is GRID)


def test_the_five_criteria_can_all_differ(study_of):
    optimum = study_of(X, Y, model=MODEL).result()
    assert len({optimum.best(criterion).params["x"] for criterion in CRITERIA}) == 5
    observed = optimum.best("observed")
    assert (observed.params, observed.value) == ({"x": 0.95}, -1.5)
    assert optimum.trials.set_index("id")["value"][observed.trial] == -1.5
    assert optimum.best() == optimum.best("visited-mean")


@pytest.mark.parametrize("criterion", CRITERIA)
def test_every_criterion_keeps_to_the_limits(criterion, study_of):
    x = np.linspace(0, 1, 11)
    results = [{"value": p, "load": p} for p in x]
    point = study_of(x, results, limits={"load": (0.45, None)}).result().best(criterion)
    assert 0.449 < point.params["x"] <= 0.5


def test_a_deterministic_answer_is_its_best_run_with_no_doubt(study_of):
    x = np.linspace(0, 1, 12)
    optimum = study_of(x, np.sin(6 * x), deterministic=True).result()
    assert optimum.interval == (optimum.value, optimum.value) == (np.sin(6 * x).min(),) * 2
    assert optimum.best("mean").params["x"] == pytest.approx(math.pi / 4, abs=0.005)


@pytest.mark.parametrize("sign", [1, -1])
def test_the_trace_follows_the_best_feasible_run(sign, study_of):
    values, loads = sign * np.array([1.0, 5, np.nan, 3, 0, 4, 2]), [2, 0, 0, 0, 2, 0, 0]
    optimum = study_of(
        np.linspace(0, 1, 7),
        [{"value": value, "load": load} for value, load in zip(values, loads, strict=True)],
        goal=kg.Minimize if sign > 0 else kg.Maximize,
        seconds=range(1, 8),
        limits={"load": (None, 1)},
        deterministic=True,
    ).result()
    trace = optimum.trace
    assert list(trace["id"]) == list(optimum.trials["id"])
    assert_array_equal(trace["value"], values)
    assert list(trace["feasible"]) == [False, True, False, True, False, True, True]
    assert_array_equal(sign * trace["best_observed"], [np.nan, 5, 5, 3, 3, 3, 2])
    assert trace["best_estimated"].iloc[-1] == optimum.value
    assert list(trace["seconds"]) == list(range(1, 8))
    assert trace["elapsed"].is_monotonic_increasing


def test_the_estimated_trace_uses_no_later_run(study_of):
    estimates = study_of(X, Y, model=MODEL).result().trace["best_estimated"]
    for count in [1, 3, len(X)]:
        early = study_of(X[:count], Y[:count], model=MODEL).result()
        assert estimates[count - 1] == pytest.approx(early.value)


@pytest.mark.parametrize(
    "truth", [lambda x: 50 + np.sin(6 * x), lambda x: np.exp(8 * x)], ids=["mild", "steep"]
)
@pytest.mark.parametrize("goal", [kg.Minimize, kg.Maximize])
def test_predictions_are_in_the_users_units(truth, goal, study_of):
    x = np.linspace(0, 1, 20)
    results = [{"value": truth(p), "load": 1000 * p**2} for p in x]
    optimum = study_of(x, results, goal=goal, limits={"load": (90, 490)}).result()
    points = pd.DataFrame({"x": [0.2, 0.5, 0.8]}, index=list("abc"))
    prediction = optimum.predict(points)
    assert list(prediction.index) == list("abc")
    assert_allclose(prediction["mean"], truth(points["x"]), rtol=0.02, atol=0.5)
    assert prediction.eval("low <= mean <= high and sd >= 0").all()
    assert_allclose(optimum.predict(points, "load")["mean"], [40, 250, 640], rtol=0.01)
    assert_allclose(optimum.predict_feasible(points), [0, 1, 0], atol=0.01)
    assert_array_equal(optimum.predict_failure(points), 0)


def test_failures_are_predicted_and_count_against_feasibility(study_of):
    x, points = np.linspace(0, 1, 20), {"x": [0.2, 0.5, 0.9]}
    optimum = study_of(x, np.where(x > 0.7, np.nan, x)).result()
    assert_allclose(optimum.predict_failure(points), [0, 0, 1], atol=0.1)
    assert_allclose(
        optimum.predict_feasible(points), 1 - optimum.predict_failure(points), atol=1e-12
    )


def test_run_time_is_predicted_over_orders_of_magnitude(study_of):
    x = np.linspace(0, 1, 12)
    optimum = study_of(x, x, seconds=0.01 * 1e4**x).result()
    assert_allclose(optimum.predict_seconds({"x": [0.25, 0.5, 0.75]}), [0.1, 1, 10], rtol=0.1)
    with pytest.raises(ValueError, match="no run has been timed"):
        study_of(x, x).result().predict_seconds({"x": [0.5]})


def test_the_next_point_is_the_one_that_ask_gives(study_of):
    study = study_of(X, Y)
    assert study.result().next_point == study.ask().params
    assert study.result().next_point == study.ask().params


def test_a_result_does_not_change_with_its_study(study_of):
    study = study_of(X, Y, model=MODEL)
    optimum = study.result()
    study.add({"x": 0.5}, -100.0)
    assert len(optimum.trials) == len(optimum.trace) == len(X)
    assert optimum.best("observed").value == -1.5


def test_leave_one_out_equals_refitting_without_each_site(study_of):
    x = np.linspace(0, 1, 6)
    y = np.cos(5 * x)
    table = study_of(x, y, goal=kg.Maximize, model=MODEL).result().leave_one_out()
    assert_allclose(table[["x", "value"]].T, [x, y])
    for i, row in table.iterrows():
        mean, sd = MODEL.fit(np.delete(x, i), np.delete(y, i), LINE).predict(x[i])
        assert_allclose(row["predicted"], mean[0])
        assert_allclose(row["z"], (y[i] - mean[0]) / np.hypot(sd[0], 0.3))


@pytest.mark.parametrize(
    ("function", "count", "indices"),
    [
        # Ishigami's function, with a = 7 and b = 0.1
        (
            lambda a, b, c, d: np.sin(a) + 7 * np.sin(b) ** 2 + 0.1 * c**4 * np.sin(a),
            256,
            [0.558, 0.442, 0.244, 0],
        ),
        # A product of independent factors with E[g²]/E[g]² = t·coth t, for t = π and π/10
        (lambda a, b, c, d: np.exp(a + 0.1 * b), 64, [0.986, 0.046, 0, 0]),
    ],
    ids=["ishigami", "steep"],
)
def test_importance_matches_known_sobol_indices(function, count, indices):
    x = math.pi * (2 * qmc.Sobol(4, seed=0).random(count).T - 1)
    study = kg.Study(dict.fromkeys("abcd", (-math.pi, math.pi)), kg.Minimize(), seed=0)
    study.add_table(dict(zip("abcd", x, strict=True)) | {"value": function(*x)})
    importance = study.result().importance
    assert importance.is_monotonic_decreasing
    assert_allclose(importance[list("abcd")], indices, atol=0.1)


@pytest.mark.parametrize("told", [[], [math.nan]], ids=["empty", "failed"])
def test_a_result_without_a_success_says_so(told, study_of):
    optimum = study_of([0.5] * len(told), told).result()
    assert optimum.params is optimum.best("mean") is None
    assert math.isnan(optimum.value)
    assert ("no trial has succeeded" if told else "has no results") in str(optimum)
    assert len(optimum.trace) == len(told)
    assert 0 <= optimum.next_point["x"] <= 1
    for query in [optimum.predict, optimum.predict_feasible, optimum.acquisition]:
        with pytest.raises(ValueError, match="no run has given a value"):
            query({"x": [0.5]})


@pytest.mark.parametrize("values", [[2.0], [2.0] * 6], ids=["one run", "constant"])
def test_every_part_of_a_result_works_on_values_that_never_vary(values, study_of):
    optimum = study_of(np.linspace(0, 1, len(values)), values).result()
    for criterion in CRITERIA:
        assert optimum.best(criterion).value == pytest.approx(2)
    assert_allclose(optimum.predict({"x": [0.3]})["mean"], 2)
    assert_allclose(optimum.trace["best_estimated"], 2)
    assert_allclose(optimum.leave_one_out()["predicted"], 2)
    assert np.isfinite(optimum.acquisition({"x": [0.3]})).all()
    assert list(optimum.importance) == [0]


def test_the_summary_gives_limited_outputs_and_leaves_out_inactive_variables():
    space = {"kind": ["plain", "ribbed"], "ribs": kg.Integer(1, 5, when={"kind": ["ribbed"]})}
    study = kg.Study(space, kg.Minimize(limits={"stress": (None, 250)}, deterministic=True))
    study.add({"kind": "plain"}, {"value": 1.5, "stress": 212.0})
    study.add({"kind": "ribbed", "ribs": 2}, {"value": 3.0, "stress": 100.0})
    assert "found, kind=plain, give value = 1.5." in str(study.result())
    assert "stress: 212 (measured; must be at most 250)" in str(study.result())
