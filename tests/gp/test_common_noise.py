"""Common random numbers, against the dense formula and against simulated truth."""

import numpy as np
from numpy.testing import assert_allclose

from krigo import gp

SPEC = gp.ModelSpec(np.zeros(1, dtype=bool))


def paired_sites(rng, groups=8, each=10, size=4):
    x = rng.random((groups, each, 1))
    shift, tilt = rng.normal(size=(2, groups, 1, size))
    samples = np.sin(5 * x) + shift + 0.5 * tilt * x + rng.normal(0, 0.05, (groups, each, size))
    samples = samples.reshape(-1, size)
    columns = np.full(len(samples), size), samples.mean(1), size * samples.var(1)
    return gp.Sites(x.reshape(-1, 1), *columns), np.repeat(np.arange(groups), each).astype(float)


def test_the_posterior_is_that_of_the_dense_formula(rng):
    sites, groups = paired_sites(rng)
    prior, noise = gp.fit_with_common_noise(SPEC, gp.fit(SPEC, sites), sites, groups)
    x, sd = rng.random((5, 1)), np.sqrt(prior.noise(sites.x) / 4)
    shared = noise.correlation(sites.x, sites.x) * (groups[:, None] == groups)
    covariance = prior.kernel(sites.x, sites.x) + np.outer(sd, sd) * (
        shared + noise.own * np.eye(80)
    )
    weights = np.linalg.solve(covariance, prior.kernel(sites.x, x))
    mean, variance = noise.condition(prior, sites, groups).predict(x)
    assert_allclose(mean, prior.trend(x) + (sites.mean - prior.trend(sites.x)) @ weights, atol=1e-6)
    expected = prior.kernel.diagonal(x) - (weights * prior.kernel(sites.x, x)).sum(0)
    assert_allclose(variance, expected, atol=1e-6)


def test_differences_are_known_better_than_levels(rng):
    sites, groups = paired_sites(rng)
    prior, noise = gp.fit_with_common_noise(SPEC, gp.fit(SPEC, sites), sites, groups)
    x = np.array([[0.3], [0.6]])
    joint, sign = noise.condition(prior, sites, groups).at(x).joint(), np.array([1, -1])
    sd = np.sqrt(sign @ joint.covariance @ sign)
    assert sd < 0.06 < 0.12 < np.sqrt(joint.variance[0])  # a level rests on 32 seeds
    assert abs(sign @ (joint.mean - np.sin(5 * x[:, 0]))) < 3.5 * sd
