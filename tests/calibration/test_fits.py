"""Fits and their intervals, against regressions, quadrature and SciPy's solver."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.optimize import least_squares

import krigo as kg

T = np.linspace(0, 4, 30)
LINE = {"a": (-5.0, 5.0), "b": (-5.0, 5.0)}
DECAY = {"size": (0.5, 10.0), "rate": kg.Real(0.05, 5, log=True), "floor": (-1.0, 2.0)}


def line(a, b):
    return a + b * T


def decay(size, rate, floor):
    return size * np.exp(-rate * T) + floor


def noisy(curve, sd, seed=0):
    return np.random.default_rng(seed).normal(curve, sd)


def said(fit):
    return " ".join(fit.cautions)


def test_a_line_has_the_intervals_of_a_regression():
    data = noisy(line(1, -2), 0.3)
    fit, plain = kg.calibrate(line, LINE, data, budget=20, seed=0), stats.linregress(T, data)
    reach = stats.t.ppf(0.95, 28) * np.array([plain.intercept_stderr, plain.stderr])
    estimate = np.array([plain.intercept, plain.slope])
    expected = np.column_stack([estimate, estimate - reach, estimate + reach])
    assert_allclose((fit.intervals - expected).T / reach, 0, atol=0.12)
    assert fit.sd == pytest.approx(np.std(data - line(*estimate), ddof=2), rel=0.01)
    assert not fit.cautions


def test_a_prior_and_a_given_sd_give_the_conjugate_posterior():
    space = {"a": stats.norm(0, 0.2), "b": -2.0}
    data = noisy(line(1, -2), 1.0)
    fit = kg.calibrate(line, space, data, sd=1.0, budget=15, seed=0)
    mean, sd = (data + 2 * T).sum() / (30 + 25), (30 + 25) ** -0.5
    draws = fit.draws(3000)
    assert fit.params == pytest.approx({"a": mean, "b": -2.0}, abs=0.01)
    assert (draws["a"].mean(), draws["a"].std()) == pytest.approx((mean, sd), abs=0.015)


def test_a_skewed_posterior_matches_quadrature():
    data, grid = noisy(decay(2, 2, 0), 0.6), np.linspace(0.1, 12, 5000)
    fit = kg.calibrate(
        lambda rate: decay(2, rate, 0), {"rate": (0.1, 12.0)}, data, sd=0.6, budget=25, seed=0
    )
    mass = np.exp(-((decay(2, grid[:, None], 0) - data) ** 2).sum(1) / 0.72).cumsum()
    ends = np.interp([0.05, 0.95], mass / mass[-1], grid)
    assert_allclose(fit.intervals.loc["rate", ["low", "high"]], ends, rtol=0.15)


@pytest.mark.parametrize("seed", range(3))
def test_few_runs_reach_the_least_squares(seed):
    data = noisy(decay(7, 2.5, 0.2), 0.05, seed)
    fit = kg.calibrate(decay, DECAY, data, budget=15, seed=seed)
    least = 2 * least_squares(lambda p: decay(*p) - data, [7, 2.5, 0.2]).cost
    assert ((decay(**fit.params) - data) ** 2).sum() < 1.05 * least


def test_a_models_own_outputs_are_fitted_to_many_digits():
    fit = kg.calibrate(decay, DECAY, decay(7, 2.5, 0.2), budget=40, seed=0)
    assert fit.params == pytest.approx({"size": 7, "rate": 2.5, "floor": 0.2}, rel=1e-4)
    assert "stretches" not in said(fit)


def test_a_noisy_simulator_is_fitted_by_its_mean():
    data = noisy(decay(4, 1, 0.5), 0.1)
    fit = kg.calibrate(
        lambda rng, **p: rng.normal(decay(**p), 0.2), DECAY, data, budget=100, seed=0
    )
    least = 2 * least_squares(lambda p: decay(*p) - data, [4, 1, 0.5]).cost
    assert ((decay(**fit.params) - data) ** 2).sum() - least < 2 * 0.1**2


def test_each_series_gets_its_own_sd_whatever_its_units():
    data = {"small": noisy(1e-3 * line(1, 0), 1e-5), "large": noisy(1e4 * line(1, 2), 5e3, 1)}
    fit = kg.calibrate(
        lambda a, b: {"small": 1e-3 * line(a, 0), "large": 1e4 * line(a, b)}, LINE, data, seed=0
    )
    assert fit.sd == pytest.approx({"small": 1e-5, "large": 5e3}, rel=0.35)
    assert fit.intervals.loc["a", "high"] - fit.intervals.loc["a", "low"] < 0.01


def test_missing_values_are_skipped_and_predicted():
    data = np.where(T < 2, noisy(decay(4, 1, 0.5), 0.02), np.nan)
    curve = kg.calibrate(decay, DECAY, data, budget=40, seed=0).predict()
    assert_allclose(curve["observed"], data)
    assert_allclose((curve["mean"] - decay(4, 1, 0.5)) / curve["sd"], 0, atol=3.5)
    assert curve["sd"].iloc[-1] > 2 * curve["sd"].iloc[7]


@pytest.mark.filterwarnings("ignore:nothing has succeeded yet")
@pytest.mark.parametrize("failure", [None, np.full(30, np.nan), ZeroDivisionError()])
def test_the_search_goes_round_failures_even_at_its_start(failure):
    def brittle(size, rate, floor):
        if rate < 0.7 and isinstance(failure, Exception):
            raise failure
        return failure if rate < 0.7 else decay(size, rate, floor)

    fit = kg.calibrate(brittle, DECAY, noisy(decay(4, 1, 0.5), 0.02), budget=50, seed=0)
    assert fit.status_counts["failed"]
    assert fit.params == pytest.approx({"size": 4, "rate": 1, "floor": 0.5}, rel=0.06)


def test_other_starts_escape_a_wrong_fit():
    def wave(frequency):
        return np.sin(frequency * T)

    fit = kg.calibrate(wave, {"frequency": (1.0, 10.0)}, noisy(wave(8.7), 0.05), seed=0)
    assert fit.params["frequency"] == pytest.approx(8.7, abs=0.02)


def test_two_fits_that_are_equally_good_share_the_draws():
    fit = kg.calibrate(lambda b: b * b * T, {"b": (-2.0, 3.0)}, noisy(T, 0.1), budget=40, seed=0)
    assert (fit.draws()["b"] > 0).mean() == pytest.approx(0.5, abs=0.12)
    assert "Other parameters fit about as well" in said(fit)


def test_it_says_what_the_data_cannot_tell():
    space = dict.fromkeys(["a", "b", "c", "idle"], (0.0, 2.0))
    fit = kg.calibrate(lambda a, b, c, idle: line(c, a + b), space, noisy(line(1, 2), 0.1), seed=0)
    assert "cannot tell a and b apart" in said(fit)
    assert "say little about idle." in said(fit)
    assert np.ptp(fit.intervals.loc["a"]) > 1.5


def test_it_says_when_the_model_cannot_fit_and_widens_the_intervals():
    data = noisy(decay(4, 1, 0), 0.02)
    fit = kg.calibrate(line, LINE, data, sd=0.02, budget=20, seed=0)
    assert "does not fit the data:" in said(fit)
    assert "long stretches" in said(fit)
    assert np.ptp(fit.intervals.loc["b"]) > 2 * 3.29 * stats.linregress(T, data).stderr


def test_it_says_when_the_runs_are_too_few_or_a_range_too_narrow():
    data = noisy(decay(7, 2.5, 0.2), 0.05)
    assert "not converged" in said(kg.calibrate(decay, DECAY, data, budget=5, seed=0))
    narrow = kg.calibrate(decay, DECAY | {"size": (1.0, 6.8)}, data, budget=30, seed=0)
    assert "edge of the range of size" in said(narrow)


def test_data_may_overrule_a_prior():
    space = {"a": stats.norm(0, 1), "b": stats.norm(0, 1)}
    fit = kg.calibrate(line, space, noisy(line(5, 0), 0.01), budget=25, seed=0)
    assert fit.params["a"] == pytest.approx(5, abs=0.02)


def width(fit, name):
    return np.ptp(fit.intervals.loc[name])


def test_a_short_series_has_its_own_sd_and_an_exact_one_changes_nothing():
    data = {"long": noisy(line(300, 1), 0.1), "short": noisy(np.full(6, 2.0), 1.0), "time": T}

    def model(a, b):
        return {"long": line(300, b), "short": np.full(6, a), "time": T}

    fit = kg.calibrate(model, LINE, data, budget=25, seed=0)
    expected = 2 * stats.t.ppf(0.95, 5) * stats.sem(data["short"])
    assert width(fit, "a") == pytest.approx(expected, rel=0.2)
    assert width(fit, "b") == pytest.approx(3.4 * fit.sd["long"] / np.linalg.norm(T), rel=0.2)


def test_labelled_values_are_matched_by_name():
    data = pd.Series({"peak": 2.0, "area": 6.0})
    fit = kg.calibrate(
        lambda a, b: pd.Series({"area": a + b, "peak": a}), LINE, data, sd=0.01, budget=15, seed=0
    )
    assert fit.params == pytest.approx({"a": 2, "b": 4}, abs=0.01)


def test_exact_data_and_steps_have_narrow_intervals():
    assert width(kg.calibrate(decay, DECAY, decay(7, 2.5, 0.2), seed=0), "rate") < 0.01
    step = kg.calibrate(
        lambda at: 5.0 * (at < T), {"at": (0.0, 4.0)}, noisy(5.0 * (T > 1.3), 0.2), seed=0
    )
    assert step.intervals.loc["at", "low"] < 1.35 < step.intervals.loc["at", "low"] + 0.5
    assert width(step, "at") < 0.6


@pytest.mark.parametrize("arranged", [lambda y: np.c_[y, -y], lambda y: y[np.arange(30) * 7 % 30]])
def test_a_misfit_is_seen_however_the_data_are_arranged(arranged):
    data = noisy(arranged(decay(4, 1, 0)), 0.02)
    fit = kg.calibrate(lambda a, b: arranged(line(a, b)), LINE, data, budget=20, seed=0)
    assert "long stretches" in said(fit)
    assert "may have missed a better one" in said(fit)


def test_data_may_be_as_random_as_a_run():
    def drifting(a, b, rng):
        return line(a + rng.normal(0, 0.5), b) + rng.normal(0, 0.05, 30)

    data = drifting(1, 2, np.random.default_rng(5))
    fit = kg.calibrate(drifting, LINE, data, budget=80, seed=0)
    assert width(fit, "a") == pytest.approx(3.29 * 0.5, rel=0.35)
    assert width(fit, "b") < 0.2


def test_the_estimate_is_the_mode_when_a_given_sd_is_rejected():
    data, grid = noisy(np.full(10, 5.0), 3.0), np.linspace(-2, 6, 800)
    fit = kg.calibrate(lambda a: np.full(10, a), {"a": stats.norm(0, 0.5)}, data, sd=0.1, seed=0)
    cost = 10 * np.log(((data - grid[:, None]) ** 2).sum(1)) + 4 * grid**2
    assert fit.params["a"] == pytest.approx(grid[cost.argmin()], abs=0.1)


def test_a_forecast_follows_a_parameter_that_the_data_do_not_show():
    def model(a, late):
        return np.append(line(a, 0), np.exp(late))

    data = np.append(noisy(line(1, 0), 0.1), np.nan)
    fit = kg.calibrate(model, {"a": (-5.0, 5.0), "late": (0.0, 4.0)}, data, seed=0)
    assert_allclose(fit.predict()[["low", "high"]].iloc[-1], np.exp([0.2, 3.8]), rtol=0.25)


@pytest.mark.filterwarnings("ignore:nothing has succeeded yet")
def test_draws_keep_to_where_the_model_runs():
    fit = kg.calibrate(
        lambda a, b: None if a > b else (a + b) * T, LINE, noisy(T, 0.1), budget=60, seed=0
    )
    assert fit.draws().eval("a > b").mean() < 0.15


@pytest.mark.parametrize("seed", range(3))
def test_a_range_that_is_far_off_is_named(seed):
    def decay(size, rate, floor):
        return size * np.exp(-rate * np.linspace(0, 12, 25)) + floor

    data = np.random.default_rng(seed).normal(decay(7, 0.4, 1), 0.05)
    space = {"size": (0.0, 10.0), "rate": (0.05, 3.0), "floor": (1.5, 2.0)}
    assert "edge of the range of floor" in str(kg.calibrate(decay, space, data, seed=seed).cautions)
