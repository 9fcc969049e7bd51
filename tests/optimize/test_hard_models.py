"""Objectives and data that are hard to model."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist

import krigo as kg

LINE = {"x": (0.0, 1.0)}
SQUARE = {"x": (0.0, 1.0), "y": (0.0, 1.0)}
GRID = np.linspace(0, 1, 101)
may_fail_first = pytest.mark.filterwarnings("ignore:nothing has succeeded yet")


@pytest.mark.parametrize("deterministic", [None, True, False])
@pytest.mark.parametrize("width", [1e-10, 0], ids=["close", "equal"])
def test_coinciding_points_with_different_values_give_proposals(
    deterministic, width, study_of, rng
):
    study = study_of(0.5 + width * rng.random(40), rng.normal(size=40), deterministic=deterministic)
    for trial in study.ask(2):
        assert 0 <= trial.params["x"] <= 1
    assert math.isfinite(study.result().value)


def test_a_cluster_of_past_results_does_not_make_ordinary_values_look_like_failures(study_of, rng):
    x = np.concatenate([0.35 + 1e-10 * rng.random(40), np.linspace(0, 1, 9)])
    optimum = study_of(x, (x - 0.3) ** 2).result()
    assert optimum.predict_failure({"x": GRID}).max() < 0.1
    assert_allclose(optimum.predict({"x": [0.0, 1.0]})["mean"], [0.09, 0.49], atol=0.02)


def test_a_fallback_is_recorded(study_of, monkeypatch):
    def singular(*_):
        raise np.linalg.LinAlgError

    study = study_of(GRID[::20], np.sin(6 * GRID[::20]))
    monkeypatch.setattr("krigo.gp.posterior.cholesky", singular)
    assert 0 <= study.ask().params["x"] <= 1
    assert study.trials["origin"].iloc[-1] == "fallback"


def test_a_constant_objective_gets_spread_out_points():
    optimum = kg.minimize(lambda x, y: 3.0, SQUARE, budget=15, seed=0)
    assert pdist(optimum.trials[["x", "y"]]).min() > 0.1
    assert optimum.value == pytest.approx(3.0)


def test_fifteen_asks_before_any_tell_are_spread_out():
    study = kg.Study(SQUARE, kg.Minimize(), seed=0)
    assert pdist([list(study.ask().params.values()) for _ in range(15)]).min() > 0.1


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (lambda: math.nan, "nan"),
        (lambda: math.inf, "inf"),
        (lambda: -math.inf, "-inf"),
        (lambda: None, "None"),
        (lambda: 1 + 2j, "2j"),
        (lambda: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_a_failure_is_kept_with_its_reason(bad, reason):
    optimum = kg.minimize(
        lambda x: bad() if x > 0.6 else (x - 0.3) ** 2,
        LINE,
        budget=5,
        seed=0,
        initial_points={"x": [0.2, 0.8]},
    )
    trials = optimum.trials
    failed = trials[trials["status"] == "failed"]
    assert len(trials) == 5
    assert list(failed.index) == list(trials.index[trials["x"] > 0.6]) != []
    assert failed["error"].str.contains(reason).all()
    assert optimum.params["x"] <= 0.6


@may_fail_first
def test_the_search_learns_to_avoid_where_runs_fail(bowl):
    def partial(x, y):
        return math.nan if x > 0.5 else bowl(x, y)

    optimum = kg.minimize(partial, SQUARE, budget=24, seed=0)
    assert (optimum.trials["status"][8:] == "failed").mean() < 0.35  # blindly, half would
    assert optimum.value < 1e-2
    safe, unsafe = optimum.predict_failure({"x": [0.3, 0.9], "y": [0.6, 0.5]})
    assert safe < 0.2 < 0.6 < unsafe


def test_if_every_run_raises_it_stops_early_with_the_users_traceback():
    def diverging_solver(x, y):
        raise ArithmeticError("the mesh is tangled")

    with (
        pytest.warns(RuntimeWarning, match="(?s)Traceback.*diverging_solver.*tangled") as warned,
        pytest.raises(kg.TrialError, match=r"(?s)Traceback.*diverging_solver.*tangled") as caught,
    ):
        kg.minimize(diverging_solver, SQUARE, budget=100, seed=0)
    assert len(warned) == 1
    assert len(caught.value.study.trials) == 30


@may_fail_first
def test_if_most_of_the_box_raises_it_goes_on(bowl):
    def fragile(x, y):
        if max(abs(x - 0.35), abs(y - 0.55)) > 0.18:
            raise ArithmeticError
        return bowl(x, y)

    optimum = kg.minimize(fragile, SQUARE, budget=32, seed=0)
    assert optimum.stop_reason == "budget"
    assert optimum.value < 0.02


@may_fail_first
@pytest.mark.parametrize("penalty", [1e10, 1e308])
def test_a_penalty_does_about_as_well_as_a_failure(bowl, penalty):
    def regret(bad):
        points = {"x": [0.95, 0.92]}
        options = {"budget": 12, "seed": 0, "initial_points": points}
        return kg.minimize(lambda x: bad if x > 0.9 else bowl(x, 0.6), LINE, **options).value

    assert regret(penalty) < max(10 * regret(math.nan), 1e-4)


def test_a_steep_objective_is_no_penalty(study_of):
    x = np.linspace(0, 1, 12)
    assert study_of(x, np.exp(25 * x)).result().predict_failure({"x": x}).max() < 0.1


@pytest.mark.parametrize(
    ("variable", "to_unit", "scale", "shift"),
    [
        (kg.Real(1e-18, 1e-13, log=True), lambda x: (math.log10(x) + 18) / 5, 1, 0),
        ((1e9, 1e9 + 1), lambda x: x - 1e9, 1, 0),
        ((0.0, 1.0), lambda x: x, 1e-12, 0),
        ((0.0, 1.0), lambda x: x, 1, 1e9),
    ],
    ids=["tiny x", "shifted x", "tiny y", "shifted y"],
)
def test_the_quality_is_the_same_in_any_units(bowl, variable, to_unit, scale, shift):
    optimum = kg.minimize(
        lambda x: bowl(to_unit(x), 0.6) * scale + shift, {"x": variable}, budget=11, seed=0
    )
    assert to_unit(optimum.params["x"]) == pytest.approx(0.3, abs=0.01)
    assert (optimum.value - shift) / scale == pytest.approx(0, abs=2e-4)


def test_twelve_points_of_a_sine_are_interpolated(study_of):
    x = np.linspace(0, 1, 12)
    optimum = study_of(x, np.sin(6 * x)).result()
    assert_allclose(optimum.predict({"x": x})["mean"], np.sin(6 * x), atol=1e-3)
    assert_allclose(optimum.predict({"x": GRID})["mean"], np.sin(6 * GRID), atol=0.03)


def test_an_optimum_on_a_bound_is_tried_and_nothing_underflows():
    optimum = kg.minimize(lambda x: x, LINE, budget=100, seed=0)
    assert optimum.params["x"] == 0
    assert np.isfinite(optimum.acquisition({"x": GRID})).all()
    assert "fallback" not in set(optimum.trials["origin"])


@pytest.mark.parametrize(
    ("replicates", "model"), [(1, None), (2, None), (50, None), (1, kg.GP(noise_sd="varying"))]
)
def test_intervals_cover_where_the_noise_varies(replicates, model, study_of, rng):
    x, covered = np.linspace(0, 1, 40), []
    for _ in range(16 if replicates == 1 else 8):
        samples = rng.normal(np.sin(6 * x), 0.01 * 100**x, (replicates, len(x))).T
        samples = samples.round(1) if replicates == 2 else samples  # so some variances are zero
        prediction = study_of(x, samples, model=model).result().predict({"x": GRID})
        covered.append(np.abs(np.sin(6 * GRID) - prediction["mean"]) <= 1.645 * prediction["sd"])
    quiet, loud = np.array(covered)[:, GRID < 0.25], np.array(covered)[:, GRID > 0.75]
    assert 0.75 < np.mean(covered) < 0.99
    assert min(quiet.mean(), loud.mean()) > 0.7


def test_under_noise_the_recommendation_is_not_the_luckiest_draw(study_of, rng):
    x, errors, luck = np.linspace(-1, 1, 60), [], []
    for _ in range(6):
        values = x**2 + rng.normal(size=len(x))
        optimum = study_of(x, values, space={"x": (-1.0, 1.0)}).result()
        assert not optimum.deterministic
        assert optimum.best("observed").value == values.min()
        errors.append(optimum.value - optimum.params["x"] ** 2)
        luck.append(values.min() - x[values.argmin()] ** 2)
    assert np.mean(luck) < -1.5
    assert abs(np.mean(errors)) < 0.6
    assert f"is about {optimum.value:.2f}" in str(optimum)
    assert f"Best single run: {values.min():.6g}" in str(optimum)


def test_pure_noise_at_distinct_points_is_not_interpolated(study_of, rng):
    x, followed = np.linspace(0, 1, 60), 0
    for values in rng.normal(size=(12, len(x))):
        followed += study_of(x, values).result().value < 0.8 * values.min()
    assert followed <= 1


def test_skewed_noise_is_averaged_in_the_users_units(study_of, rng):
    y = rng.lognormal(0, 1, 80)
    mean = study_of(np.linspace(0, 1, 80), y).result().predict({"x": GRID})["mean"]
    assert mean.mean() == pytest.approx(y.mean(), rel=0.2)  # the median is 40% lower


def test_a_search_under_noise_does_not_take_it_for_signal():
    optimum = kg.minimize(lambda x, rng: x**2 + rng.normal(), {"x": (-1, 1)}, budget=24, seed=0)
    assert not optimum.deterministic
    assert optimum.value > optimum.trials["value"].min() + 0.5


def test_runs_that_crowd_round_the_minimum_do_not_spoil_the_model_elsewhere():
    def wave(x):
        return np.sin(7 * x) + x

    mean = kg.minimize(wave, LINE, budget=30, seed=0).predict({"x": GRID})["mean"]
    assert np.sqrt(np.mean((mean - wave(GRID)) ** 2)) < 0.1 * wave(GRID).std()
