import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern, WhiteKernel

import krigo as kg

KERNELS = {
    "matern52": lambda lengths: Matern(lengths, nu=2.5),
    "matern32": lambda lengths: Matern(lengths, nu=1.5),
    "squared-exponential": RBF,
}
GRID = np.linspace(0, 1, 101)


@pytest.fixture
def wave(rng):
    x = np.linspace(0, 1, 20).repeat(2)
    return x, rng.normal(np.sin(6 * x), 0.1)


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_given_model_in_the_users_units_equals_scikit_learns(kernel, rng):
    x = rng.uniform([0, -50], [10, 50], (15, 2)).repeat(3, axis=0)
    y, points = rng.normal(7 + np.sin(x[:, 0]), 0.3), rng.uniform([-2, -60], [12, 60], (20, 2))
    model = kg.GP(kernel=kernel, lengthscale=[2, 40], variance=1.5, mean=7, noise_sd=0.3)
    peer = GaussianProcessRegressor(1.5 * KERNELS[kernel]([2, 40]), alpha=0.09, optimizer=None)
    mean, sd = peer.fit(x, y - 7).predict(points, return_std=True)
    assert_allclose(model.fit(x, y).predict(points), (mean + 7, sd), atol=1e-8)
    updated = model.fit(x[:20], y[:20]).update(x[20:], y[20:])
    assert_allclose(updated.predict(points), (mean + 7, sd), atol=1e-8)


def test_a_log_variable_with_functions_for_trend_and_noise_equals_scikit_learns(rng):
    rate, y, points = 10 ** rng.uniform(-3, 0, 20), rng.normal(size=20), np.array([0.002, 0.3])
    model = kg.GP(
        lengthscale={"rate": 1.5},
        variance=2,
        mean=lambda rate: 3 * rate,
        noise_sd=lambda rate: 0.1 + rate,
    )
    fitted = model.fit({"rate": rate}, y, {"rate": kg.Real(1e-3, 1, log=True)})
    peer = GaussianProcessRegressor(
        2 * Matern(1.5, nu=2.5), alpha=(0.1 + rate) ** 2, optimizer=None
    )
    peer.fit(np.log(rate)[:, None], y - 3 * rate)
    mean, sd = peer.predict(np.log(points)[:, None], return_std=True)
    assert_allclose(fitted.predict({"rate": points}), (mean + 3 * points, sd), atol=1e-8)


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_learned_model_is_about_as_likely_as_scikit_learns_best(kernel, rng):
    x = rng.random((70, 2))
    y = rng.normal(np.sin(7 * x[:, 0]) * np.cos(3 * x[:, 1]), 0.1)
    fitted = kg.GP(kernel=kernel, mean=0, noise_sd="constant").fit(x, y)
    start = ConstantKernel() * KERNELS[kernel]([0.3, 0.5]) + WhiteKernel(0.01)
    peer = GaussianProcessRegressor(start).fit(x, y)
    ours = np.log([fitted.variance, *fitted.lengthscale.values(), fitted.noise_sd(x)[0] ** 2])
    assert peer.log_marginal_likelihood(ours) > peer.log_marginal_likelihood_value_ - 1.5


@pytest.mark.parametrize("kernel", KERNELS)
def test_twelve_points_of_a_sine_are_interpolated(kernel):
    x = np.linspace(0, 1, 12)
    fitted = kg.GP(kernel=kernel).fit(x, np.sin(6 * x))
    assert_allclose(fitted.predict(x).mean, np.sin(6 * x), atol=0.01)
    assert_allclose(fitted.predict(GRID).mean, np.sin(6 * GRID), atol=0.04)
    assert fitted.lengthscale["x"] > 0.1


@pytest.mark.parametrize("mean", ["constant", "linear"])
@pytest.mark.parametrize(
    ("x_scale", "x_shift", "y_scale", "y_shift"),
    [(1, 0, 1e-12, 0), (1, 0, 1, 1e9), (1, 1e9, 1, 0), (1e-15, 0, -1e12, 0)],
)
def test_units_do_not_matter(wave, mean, x_scale, x_shift, y_scale, y_shift):
    x, y = wave
    expected = kg.GP(mean=mean).fit(x, y).predict(GRID)
    fitted = kg.GP(mean=mean).fit(x * x_scale + x_shift, y * y_scale + y_shift)
    found = fitted.predict(GRID * x_scale + x_shift)
    assert_allclose((found.mean - y_shift) / y_scale, expected.mean, atol=1e-3)
    assert_allclose(found.sd / abs(y_scale), expected.sd, rtol=1e-2)


def test_the_order_of_rows_does_not_matter(wave, rng):
    (x, y), order = wave, rng.permutation(40)
    shuffled = kg.GP().fit(x[order], y[order])
    assert_allclose(shuffled.predict(GRID), kg.GP().fit(x, y).predict(GRID), atol=1e-6)


def test_a_linear_trend_extrapolates(rng):
    fitted = kg.GP(mean="linear").fit(GRID, rng.normal(5 + 3 * GRID, 0.05))
    assert_allclose(fitted.predict([-2, 4]).mean, [-1, 17], atol=0.7)


def test_given_values_are_kept_and_the_rest_learned(rng):
    x = pd.DataFrame(rng.uniform(0, 10, (50, 3)), columns=["fast", "idle", "given"])
    fitted = kg.GP(lengthscale={"given": 30}, variance=2).fit(x, np.sin(x["fast"]))
    assert fitted.variance == pytest.approx(2)
    assert fitted.lengthscale["given"] == pytest.approx(30)
    assert fitted.lengthscale["idle"] > 5 * fitted.lengthscale["fast"]
    assert "50 sites" in repr(fitted)


def test_choices_and_integers(rng):
    space = {"n": kg.Integer(1, 9), "kind": kg.Choice(["a", "b", "c"])}
    x = pd.DataFrame({"n": rng.integers(1, 10, 60), "kind": rng.choice(["a", "b", "c"], 60)})
    y = rng.normal(0.2 * x["n"] + 2 * (x["kind"] == "b"), 0.05)
    mean, _ = kg.GP().fit(x, y, space).predict({"n": [5, 5, 5], "kind": ["a", "b", "c"]})
    assert_allclose(mean, [1, 3, 1], atol=0.15)


@pytest.mark.parametrize("model", [kg.GP(), kg.GP(lengthscale=0.3)], ids=["learned", "given"])
def test_a_column_that_never_varies_is_harmless(model, wave):
    x = np.column_stack([wave[0], np.full(40, 3.0)])
    assert_allclose(model.fit(x, wave[1]).predict(x).mean, np.sin(6 * wave[0]), atol=0.25)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("noise_sd", ["auto", 0])
def test_forty_points_that_almost_coincide(kernel, noise_sd, rng):
    x = np.r_[np.linspace(0, 1, 12), 0.5 + 1e-10 * rng.random(40)]
    mean, sd = kg.GP(kernel=kernel, noise_sd=noise_sd).fit(x, np.sin(6 * x)).predict(GRID)
    assert_allclose(mean, np.sin(6 * GRID), atol=0.05)
    assert (sd < 0.2).all()


@pytest.mark.parametrize("noise_sd", ["auto", 0])
def test_one_point_with_two_values(noise_sd):
    fitted = kg.GP(noise_sd=noise_sd).fit([0, 0.5, 0.5, 1], [0, 0.9, 1.1, 2])
    assert fitted.predict([0.5]).mean == pytest.approx([1], abs=0.1)


@pytest.mark.parametrize("x", [[0.3], [0.3, 0.3], [0, 0.5, 1]])
@pytest.mark.parametrize("value", [0.0, 4.0])
def test_equal_values_give_that_value_and_no_certainty(x, value):
    mean, sd = kg.GP().fit(x, [value] * len(x), {"x": (0, 1)}).predict(GRID)
    assert_allclose(mean, value)
    assert (sd > 0).all()


def test_leave_one_out_residuals_are_standard(rng):
    points, residual, sd = kg.GP().fit(5 * GRID, rng.normal(np.sin(6 * GRID), 0.2)).leave_one_out()
    assert_allclose(points["x"], 5 * GRID)
    assert np.std(residual / sd) == pytest.approx(1, abs=0.2)


def test_leave_one_out_after_an_update_leaves_out_whole_sites(wave):
    (x, y), model = wave, kg.GP(lengthscale=0.3, variance=1, mean=0, noise_sd=0.1)
    updated = model.fit(x[::2], y[::2]).update(x[1::2], y[1::2])
    assert_allclose(updated.leave_one_out()[1:], model.fit(x, y).leave_one_out()[1:], atol=1e-8)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"kernel": "cubic"}, "kernel must be one of.*matern52.*'cubic'"),
        ({"lengthscale": 0}, "lengthscale must be positive"),
        ({"lengthscale": {"x": np.nan}}, "lengthscale must be positive"),
        ({"lengthscale": {"z": 1}}, "lengthscale names.*'z'"),
        ({"lengthscale": [1, 2]}, "lengthscale needs one number"),
        ({"variance": -1}, "variance must be.*positive"),
        ({"variance": [1, 2]}, "variance must be"),
        ({"mean": "cubic"}, "mean must be.*'cubic'"),
        ({"mean": lambda x: np.nan}, "mean must be a finite number.*'x': 0"),
        ({"noise_sd": -0.1}, "noise_sd must be a non-negative number"),
        ({"noise_sd": np.array([0.1, 0.2])}, "noise_sd must be"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(ValueError, match=message):
        kg.GP(**settings).fit([0, 1], [0, 1])


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        ([0, 1], [0, 1, 2], "a value for each of 2 points"),
        ([0, 1], [0, np.nan], r"y\[1\] is not a finite"),
        ([0, np.inf], [0, 1], "x must hold finite numbers"),
        ([], [], "x must hold"),
        ({"x": [0, 1]}, [0, 1], "give their space"),
    ],
)
def test_bad_data(x, y, message):
    with pytest.raises((ValueError, TypeError), match=message):
        kg.GP().fit(x, y)


def test_points_with_too_many_columns(wave):
    with pytest.raises(ValueError, match=r"a column for each of.*\(3, 2\)"):
        kg.GP().fit(*wave).predict(np.zeros((3, 2)))
