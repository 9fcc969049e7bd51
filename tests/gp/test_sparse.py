"""Conditioning through inducing points, against the exact posterior."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import krigo as kg
from krigo import gp
from krigo.gp.sparse import condition_sparsely


def wave(x):
    return np.sin(5 * x[:, 0]) * np.cos(3 * x[:, 1])


@pytest.mark.parametrize("kernel", ["squared-exponential", "matern52"])
def test_it_agrees_with_the_exact_posterior(kernel):
    rng = np.random.default_rng(0)
    x, new = rng.random((1500, 2)), rng.random((50, 2))
    sites = gp.Sites(x, rng.integers(1, 4, 1500) * 1.0, rng.normal(wave(x), 0.2), np.zeros(1500))
    metric = gp.Metric(np.array([0.3, 0.5]), np.zeros(2, bool))
    prior = gp.Prior(
        gp.Kernel(gp.FAMILIES[kernel], metric, 1.0), gp.Constant(0.2), lambda x: 0.02 + x[:, 0] / 10
    )
    exact, sparse = prior.condition(sites), condition_sparsely(prior, sites)
    assert len(sparse.x) < len(x)
    assert_allclose(sparse.predict(new), exact.predict(new), rtol=0.01, atol=1e-4)
    assert_allclose(sparse.leave_one_out(), exact.leave_one_out(), rtol=0.01, atol=1e-3)


def test_a_gp_takes_many_points_and_further_ones():
    rng = np.random.default_rng(0)
    x, new = rng.random((12_000, 2)), rng.random((500, 2))
    y = rng.normal(wave(x), 0.3)
    model = kg.GP(kernel="squared-exponential")
    model = model.fit(x[:6000], y[:6000]).update(x[6000:], y[6000:])
    mean, sd = model.predict(new)
    assert np.std(mean - wave(new)) < 0.025
    assert np.mean(abs(mean - wave(new)) < 2.5 * sd) > 0.85
    points, residual, residual_sd = model.leave_one_out()
    assert len(points["x0"]) == len(x)
    assert np.std(residual / residual_sd) == pytest.approx(1, abs=0.15)


def test_many_wins_keep_their_link():
    rng = np.random.default_rng(0)
    x = rng.random(8000)
    model = kg.GP().fit(x, 1.0 * (rng.random(8000) < 0.02 + 0.3 * x**2))
    assert model.link == "logit"
    assert_allclose(model.predict([0.1, 0.5, 0.9]).mean, [0.023, 0.095, 0.263], atol=0.03)


def test_an_isolated_point_counts():
    rng = np.random.default_rng(0)
    x = rng.random(20_000)
    model = kg.GP(kernel="squared-exponential", lengthscale=0.3, noise_sd=0.05)
    model = model.fit(x, rng.normal(np.sin(6 * x), 0.05)).update([4.0], [2.0])
    assert model.predict([4.0]).mean.item() == pytest.approx(2, abs=0.1)


def test_behind_a_link_an_update_follows_the_data_into_a_new_region():
    rng = np.random.default_rng(0)
    near, far = rng.uniform(0, 0.5, 300), rng.uniform(0, 1.5, 5000)
    first, later = (np.exp(3 * np.sin(4 * x)) * rng.gamma(20, 0.05, len(x)) for x in (near, far))
    model = kg.GP(kernel="squared-exponential", link="log").fit(near, first).update(far, later)
    assert_allclose(model.predict([0.8, 1.2]).mean, np.exp(3 * np.sin([3.2, 4.8])), rtol=0.15)


def test_a_link_is_checked_against_every_value():
    values = np.where(np.arange(6000) == 17, -5.0, 1 + np.arange(6000) % 7)
    with pytest.raises(ValueError, match="needs values of 0 or more"):
        kg.GP(link="log").fit(np.arange(6000.0), values)
