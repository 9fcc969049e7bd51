import numpy as np
import pytest
from numpy.testing import assert_allclose

import krigo as kg
from krigo.gp.metric import Metric
from krigo.gp.noise import SmoothNoise

GRID = np.linspace(0.02, 0.98, 49)


@pytest.fixture
def smoother(rng):
    x = np.column_stack([rng.random((30, 2)), rng.integers(3, size=30)])
    estimate, freedom = rng.exponential(size=30) * (x[:, 0] > 0.2), rng.uniform(0.5, 9, 30)

    def build(p, rows=slice(None)):
        metric = Metric(np.exp(p[:-1]), np.array([False, False, True]))
        return SmoothNoise(
            metric, np.exp(p[-1]), x[rows], estimate[rows], freedom[rows], np.zeros(3)
        )

    return build


def test_cross_validation_gradient(smoother, finite_differences):
    def total(p):
        return np.log(smoother(p).cross_validate()[0]).sum()

    p = np.log([0.2, 0.5, 0.8, 0.4])
    assert_allclose(smoother(p).cross_validate()[1].sum(0), finite_differences(total, p), rtol=1e-5)


def test_cross_validation_leaves_each_site_out(smoother):
    p = np.log([0.4, 0.5, 0.8, 1e-12])
    whole = smoother(p)
    weights = np.exp(-whole.metric(whole.x, whole.x) / 2) * whole.freedom * (1 - np.eye(30))
    expected = weights @ whole.estimate / weights.sum(1)
    assert_allclose(whole.cross_validate()[0], expected, rtol=1e-6)


@pytest.mark.parametrize(("sites", "replicates"), [(120, 1), (60, 2), (30, 50)])
def test_intervals_cover_when_the_noise_grows_a_hundredfold(sites, replicates, rng):
    x = np.linspace(0, 1, sites).repeat(replicates)
    covered, widths = [], []
    for _ in range(20):
        y = rng.normal(np.sin(6 * x), 0.01 * 100**x)
        mean, sd = kg.GP().fit(x, y).predict(GRID)
        covered.append(np.abs(mean - np.sin(6 * GRID)) < 1.96 * sd)
        widths.append(sd)
    quiet, loud = GRID < 0.3, GRID > 0.7
    assert np.mean(covered, 0)[quiet].mean() > 0.85
    assert np.mean(covered, 0)[loud].mean() > 0.85
    assert np.mean(widths, 0)[loud].mean() > 3 * np.mean(widths, 0)[quiet].mean()


@pytest.mark.parametrize("replicates", [1, 2, 50])
def test_intervals_cover_when_rare_events_leave_variances_of_zero(replicates, rng):
    def chance(x):
        return 0.01 + 0.4 * x**2

    x = np.linspace(0, 1, 40).repeat(replicates)
    covered = []
    for _ in range(25):
        mean, sd = kg.GP().fit(x, rng.random(len(x)) < chance(x)).predict(GRID)
        covered.append(np.abs(mean - chance(GRID)) < 1.96 * sd)
    assert np.mean(covered) > 0.85


def test_skewed_noise_is_not_underestimated(rng):
    x = np.linspace(0, 1, 200).repeat(5)
    fitted = kg.GP(noise_sd="varying").fit(x, (0.2 + x) * (rng.exponential(size=len(x)) - 1))
    assert np.mean((fitted.noise_sd(GRID) / (0.2 + GRID)) ** 2) == pytest.approx(1, abs=0.3)


def test_true_zeros_do_not_drag_their_neighbours_down(rng):
    x = np.linspace(0, 1, 40).repeat(20)
    fitted = kg.GP().fit(x, rng.normal(0, x > 0.5))
    # Twenty zeros do not rule out a rare event, so the silent half keeps a little noise.
    assert fitted.noise_sd([0.2])[0] < 0.3
    assert_allclose(fitted.noise_sd([0.6, 0.8]), 1, atol=0.3)


@pytest.mark.parametrize("noise_sd", ["auto", "constant", "varying"])
@pytest.mark.parametrize("replicates", [1, 4])
def test_constant_noise_is_recovered(noise_sd, replicates, rng):
    x = np.linspace(0, 1, 200 // replicates).repeat(replicates)
    fitted = kg.GP(noise_sd=noise_sd).fit(x, rng.normal(np.sin(6 * x), 0.3))
    assert fitted.noise_sd(GRID).mean() == pytest.approx(0.3, rel=0.2)


def test_noise_that_levels_off_is_not_overstated_at_the_loud_end(rng):
    def sd(x):
        return np.exp(9 * x - 4.5 * x**2)

    # As in a ranking, most of the samples lie in the quiet part.
    x = np.concatenate([np.linspace(0, 0.5, 40).repeat(20), np.linspace(0.55, 1, 12)])
    model = kg.GP().fit(x, rng.normal(100 * x, sd(x)))
    assert 0.1 < model.noise_sd([1.0])[0] / sd(1.0) < 5


@pytest.mark.parametrize("replicates", [5, 500])
def test_weights_do_not_follow_the_luck_of_rare_events(replicates, rng):
    x = np.linspace(0, 1, 200).repeat(replicates)
    errors, covered = [], []
    for _ in range(20):
        y = rng.normal(x, 0.1) + 50 * (rng.random(len(x)) < 0.01)
        mean, sd = kg.GP(link="identity").fit(x, y).predict(GRID)
        errors.append((mean - GRID - 0.5) / sd)
        covered.append(abs(errors[-1]) < 1.645)
    assert abs(np.mean(errors)) < 0.7
    assert np.mean(covered) > 0.8


def test_two_events_close_together_do_not_make_the_rest_quiet(rng):
    x = np.linspace(0, 1, 200).repeat(4)
    y = rng.normal(x, 0.1)
    y[[640, 648]] += 50
    assert kg.GP().fit(x, y).noise_sd(GRID).min() > 0.5 * y.std()
