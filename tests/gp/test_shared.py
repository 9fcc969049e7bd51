"""Surfaces with a part in common, against dense algebra on every sample."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal
from sklearn.gaussian_process.kernels import Matern

from krigo import gp
from krigo.gp.likelihood import Likelihood
from krigo.gp.shared import SameLabel, labelled

REAL = np.zeros(2, dtype=bool)
NOISE = np.array([0.1, 0.3, 0.2])
TREND = 4.0


def kernel(lengths, variance):
    return gp.Kernel(gp.FAMILIES["matern52"], gp.Metric(np.array(lengths), REAL), variance, 1.0)


PRIOR = gp.SharedPrior(
    kernel([0.2, 0.3], 2.0),
    kernel([0.9, 0.6], 0.4),
    TREND,
    list(map(gp.Constant, NOISE)),
)


def covariance(a, b, common=(0.2, 0.3, 2.0), own=(0.9, 0.6, 0.4)):
    f, g = (p[2] * Matern(p[:2], nu=2.5)(a[:, :2], b[:, :2]) + 1 for p in (common, own))
    return f + g * np.equal.outer(a[:, 2], b[:, 2])


@pytest.fixture
def samples(rng):
    """Labelled points with replicates, their values, and each surface's sites."""
    xs = [rng.random((n, 2)).repeat(rng.integers(1, 4, n), axis=0) for n in (7, 3, 9)]
    ys = [rng.normal(TREND, np.sqrt(noise), len(x)) for x, noise in zip(xs, NOISE, strict=True)]
    return labelled(xs), np.concatenate(ys), list(map(gp.Sites.from_samples, xs, ys))


def dense(x, y, points):
    matrix = covariance(x, x) + np.diag(NOISE[x[:, 2].astype(int)])
    gain = np.linalg.solve(matrix, covariance(x, points)).T
    return TREND + gain @ (y - TREND), covariance(points, points) - gain @ covariance(x, points)


def test_levels_and_differences(samples, rng):
    x, y, sites = samples
    posterior, points = PRIOR.condition(sites), rng.random((5, 2))
    mean, joint = dense(x, y, labelled([points] * 3))
    assert_allclose(posterior.at(points).joint().covariance, joint, atol=1e-9)
    mean, variance = mean.reshape(3, 5), joint.diagonal().reshape(3, 5)
    assert_allclose(posterior.predict(points), [mean, variance], atol=1e-9)

    own, between = posterior.differences(points)
    assert_allclose(own - own[0], mean - mean[0], atol=1e-9)
    assert_allclose(posterior.own_means(points), own, atol=1e-9)
    cross = np.einsum("ipjp->ijp", joint.reshape(3, 5, 3, 5))
    assert_allclose(between, variance[:, None] + variance - 2 * cross, atol=1e-9)


def test_many_points_are_predicted_in_blocks(samples, rng):
    posterior, points = PRIOR.condition(samples[2]), rng.random((40_000, 2))
    for method in (posterior.predict, posterior.differences):
        for whole, few in zip(method(points), method(points[::5000]), strict=True):
            assert_allclose(whole[..., ::5000], few, atol=1e-9)


def test_leave_one_out(samples):
    x, y, sites = samples
    points, residual, variance = PRIOR.condition(sites).leave_one_out()[1]
    left_out = (x[:, :2] == points[0]).all(1)
    mean, doubt = dense(x[~left_out], y[~left_out], x[left_out][:1])
    assert residual[0] == pytest.approx(y[left_out].mean() - mean[0])
    assert variance[0] == pytest.approx(doubt.item() + NOISE[1] / left_out.sum())


def test_likelihood_and_its_gradient(samples, rng, finite_differences):
    x, y, _ = samples
    sites = gp.Sites.from_samples(x, y)
    likelihood = Likelihood(
        kernel([1, 1], 1.0),
        sites._replace(x=sites.x[:, :2]),
        NOISE[sites.x[:, 2].astype(int)],
        (None, SameLabel()(sites.x, sites.x)),
    )

    def expected(p):
        matrix = covariance(x, x, np.exp(p[[0, 1, 4]]), np.exp(p[[5, 6, 9]]))
        matrix += np.diag(np.exp(p[10]) * NOISE[x[:, 2].astype(int)])
        return -multivariate_normal(cov=matrix).logpdf(y)

    parameters = rng.normal(0, 0.7, (4, 11))
    p = parameters[0].copy()
    parameters[:, [2, 3, 7, 8]] = 0  # the bends
    assert np.ptp([likelihood(p)[0] - expected(p) for p in parameters]) < 1e-6
    slopes = finite_differences(lambda p: likelihood(p)[0], p, step=1e-4)
    assert_allclose(likelihood(p)[1], slopes, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("share", [True, False])
def test_a_common_part_is_found_only_where_there_is_one(share, rng):
    model, sites = gp.ModelSpec(REAL, "auto"), []
    for i in range(3):
        x = rng.random((60, 2))
        wave = np.sin(9 * x[:, 0]) * np.cos(7 * x[:, 1]) if share else np.sin(3**i * x[:, i % 2])
        sites.append(gp.Sites.from_samples(x, wave + 0.2 * i * x[:, 0] + rng.normal(0, 0.1, 60)))
    shared = gp.fit_shared(model, [gp.fit(model, own) for own in sites], sites)
    assert (shared is not None) == share
    if share:
        own = shared.condition(sites).own_means(x)
        assert np.abs(own[2] - own[0] - 0.4 * x[:, 0]).mean() < 0.08
        assert 0.06 < np.sqrt(shared.noises[1](x).mean()) < 0.15
