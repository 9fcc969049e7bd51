"""Regression on inducing points, against the exact formulas."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from krigo.gp import single_threaded
from krigo.gp.regression import PowerKernel, Regression, _Evidence, fit_kernel, quantile_knots

LABELLED = np.array([False, False, True])


@pytest.fixture(autouse=True)
def one_thread():
    with single_threaded():
        yield


@pytest.fixture
def data(rng):
    """Three columns, of which two have one design."""
    x = np.column_stack([rng.random((60, 2)), rng.integers(3, size=60)])
    y = np.sin(4 * x[:, :1] + [0, 1, 2]) + x[:, 2:] + rng.normal(0, 0.3, (60, 3))
    w = rng.uniform(0.5, 2, (60, 2)) * (rng.random((60, 2)) < 0.8)
    return x, y, w[:, [0, 0, 1]]


@pytest.mark.parametrize("power", [1, 2])
def test_the_gradient_of_the_evidence(data, power):
    kernel = PowerKernel(power, LABELLED, quantile_knots(data[0]), np.ones(3))
    evidence, logs = _Evidence(kernel, *data), np.array([1.0, 0.5, -0.5, -1.0])
    slopes = [(evidence(logs + h)[0] - evidence(logs - h)[0]) / 0.02 for h in 0.01 * np.eye(4)]
    assert_allclose(evidence(logs)[1], slopes, rtol=0.01, atol=0.02)


def test_few_points_give_the_exact_posterior_and_leave_one_out(data, rng):
    (x, y, w), kernel = data, PowerKernel(1, LABELLED, None, np.array([1.0, 0.3, 0.5]))
    fitted, new = Regression.of(kernel, x, y, w), x[:5] + np.array([0.03, 0.1, 0])
    for column, rows in enumerate(w.T > 0):
        signal, weight = fitted.signal[column], w[rows, column]
        inverse = np.linalg.inv(
            signal * kernel(x[rows], x[rows]) + np.diag(fitted.noise[column] / weight)
        )
        centre, cross = np.average(y[rows, column], weights=weight), signal * kernel(new, x[rows])
        alpha = inverse @ (y[rows, column] - centre)
        covariance = signal * kernel(new, new) - cross @ inverse @ cross.T
        mean, variance = fitted.predict(new)
        assert_allclose(mean[:, column], centre + cross @ alpha, atol=1e-6)
        assert_allclose(variance[:, column], covariance.diagonal(), atol=1e-6)
        assert_allclose(fitted.covariance(new, column), covariance, atol=1e-6)
        unseen = fitted.left_out(x, y, w)[0][rows, column]
        assert_allclose(y[rows, column] - unseen, alpha / inverse.diagonal(), atol=1e-5)


@pytest.mark.parametrize(("shape", "power"), [(np.sign, 1), (np.sin, 2)])
def test_the_evidence_tells_a_jump_from_a_wave_and_finds_the_idle_inputs(rng, shape, power):
    x = rng.random((250, 5))
    y = shape(8 * x[:, :1] - 4) + rng.normal(0, 0.1, (250, 1))
    kernel = fit_kernel(x, y, np.ones(y.shape), np.zeros(5, bool), 250)
    assert kernel.power == power
    assert kernel.rates[1:].max() < kernel.rates[0] / 10
