"""Fits whose sum of squares has several minima."""

import numpy as np
import pytest
from pandas.testing import assert_frame_equal
from scipy.stats import truncnorm

import krigo as kg

T = np.linspace(0, 12, 25)
WAVE = {"frequency": (0.5, 6.0), "size": (0.1, 5.0), "phase": (0.0, 6.28)}


def wave(frequency, size, phase):
    return size * np.sin(frequency * T + phase)


DATA = np.random.default_rng(0).normal(wave(5.3, 2, 1), 0.2)


@pytest.mark.parametrize("sd", [0.2, None])
def test_a_sine_is_found_among_many_minima(sd):
    fits = [kg.calibrate(wave, WAVE, DATA, sd=sd, seed=seed) for seed in range(6)]
    assert sum(abs(fit.params["frequency"] - 5.3) < 0.05 for fit in fits) >= 4


@pytest.mark.parametrize("sd", [0.2, None])
def test_runs_too_few_to_find_the_basin_claim_no_fit(sd):
    fit = kg.calibrate(wave, WAVE, DATA, sd=sd, budget=7, seed=0)
    assert "No good fit was found" in str(fit)
    assert fit.intervals.loc["frequency", "low"] < 1 < 5.3 < fit.intervals.loc["frequency", "high"]
    assert fit.draws()["frequency"].std() > 1
    assert fit.predict().eval("high - low").mean() > 1


def test_a_faint_peak_in_much_noise_is_still_a_fit():
    def peak(at, height):
        return height * np.exp(-((np.linspace(0, 10, 200) - at) ** 2) / 0.3)

    data = np.random.default_rng(0).normal(peak(8, 2), 0.45)
    fit = kg.calibrate(peak, {"at": (0.0, 10.0), "height": (0.0, 5.0)}, data, budget=40, seed=0)
    assert 7.8 < fit.intervals.loc["at", "low"] < fit.intervals.loc["at", "high"] < 8.2


def fit_from(model, space, data, start, budget):
    """With every run near `start`, as a search that is caught there would leave them."""
    study, rng = kg.Study(space, kg.Calibrate(data), seed=0), np.random.default_rng(0)
    low, high = np.transpose([*space.values()])
    for x in rng.normal(start, 0.01 * (high - low), (budget, len(start))).clip(low, high):
        study.add(dict(zip(space, x, strict=True)), model(*x))
    return study.result()


def test_a_narrow_line_that_the_fit_misses_shows_in_its_errors():
    def lines(at, height):
        t = np.linspace(0, 10, 120)
        return 1 / (1 + ((t - at) / 0.15) ** 2) + height / (1 + ((t - 4) / 0.6) ** 2)

    data = np.random.default_rng(0).normal(lines(8, 2), 0.003)
    fit = fit_from(lines, {"at": (0.0, 10.0), "height": (1.0, 3.0)}, data, [4, 1.6], 20)
    assert "stay on one side" in str(fit.cautions)
    assert fit.intervals.loc["at", "high"] > 8


def test_a_phase_that_is_held_at_the_wrong_end_of_its_range_is_no_fit():
    times = np.random.default_rng(1).uniform(0, 20, 40)

    def swing(frequency, phase):
        return np.sin(frequency * (times - 10) + phase)

    data = np.random.default_rng(0).normal(swing(2, 5.7), 0.1)
    fit = fit_from(swing, {"frequency": (0.5, 6.0), "phase": (0.0, 6.28)}, data, [2, 0], 20)
    assert "edge of the range of phase" in str(fit.cautions)
    assert fit.intervals.loc["phase", "high"] > 5.7


def test_a_survey_resumes_exactly_and_keeps_a_batch_apart(tmp_path):
    def study_of(path=None):
        return kg.Study(WAVE, kg.Calibrate(DATA), budget=24, seed=0, path=path)

    study = study_of(tmp_path / "wave.krigo")
    for _ in range(13):
        trial = study.ask()
        study.tell(trial, wave(**trial.params))
    resumed, whole = (each.run(wave).trials for each in (kg.load(study.path), study_of()))
    assert "survey" in set(whole["origin"])
    assert_frame_equal(resumed[[*WAVE]], whole[[*WAVE]], check_exact=True)

    study = study_of()
    while batch := study.ask(4):
        assert len({repr(trial.params) for trial in batch}) == len(batch)
        for trial in batch:
            study.tell(trial, wave(**trial.params))


@pytest.mark.parametrize("seed", range(3))
def test_runs_of_zero_counts_are_no_misfit(seed):
    def peak(size, at, width):
        return size * np.exp(-(((np.linspace(0, 30, 120) - at) / width) ** 2) / 2)

    data = np.random.default_rng(seed).poisson(peak(20, 14, 2))
    fit = kg.calibrate(
        peak, {"size": (5.0, 50.0), "at": (10.0, 20.0), "width": (1.0, 4.0)}, data, seed=0
    )
    assert not fit.cautions


def test_a_line_that_misfits_has_no_other_basin_to_miss():
    space, data = {"slope": (0.0, 1.0), "level": (0.0, 5.0)}, 0.5 * T + 2 + 0.7 * np.sin(T)
    fit = kg.calibrate(lambda slope, level: slope * T + level, space, data, seed=0)
    assert fit.intervals.eval("high - low")["slope"] < 0.3


def test_intervals_hold_the_truth_before_the_search_has_converged():
    def decay(size, rate, floor):
        return size * np.exp(-rate * T) + floor

    space, held = {"size": (0.0, 10.0), "rate": (0.05, 3.0), "floor": (0.0, 2.0)}, []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        truth = rng.uniform([6, 0.2, 0.2], [9, 0.8, 1.8])
        fit = kg.calibrate(decay, space, rng.normal(decay(*truth), 0.02), budget=6, seed=seed)
        assert "not converged" in str(fit) or "No good fit" in str(fit)
        held.append((fit.intervals["low"] <= truth) & (truth <= fit.intervals["high"]))
    assert np.mean(held) > 0.75


def test_an_interval_on_a_bound_has_the_width_of_its_posterior(rng):
    shape = rng.choice([-1.0, 1.0], 1600)
    data, sd = rng.normal(-0.125 * shape, 1), 1 / 40
    fit = kg.calibrate(lambda size: size * shape, {"size": (0.0, 9.0)}, data, sd=1.0, seed=0)
    mean = np.mean(data * shape)
    exact = truncnorm.ppf(0.95, -mean / sd, np.inf, mean, sd)
    assert fit.intervals.loc["size", "high"] == pytest.approx(exact, rel=0.3)
