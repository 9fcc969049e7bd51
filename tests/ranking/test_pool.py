"""A pool's cheap updates and gains, against conditioning from scratch."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

import krigo as kg
from krigo.ranking.books import SiteLog
from krigo.ranking.pool import Draw
from krigo.ranking.surfaces import Observation, Surfaces

SPACE = kg.Space({"x": (0.0, 1.0)})
POINTS = np.linspace(0, 1, 15)[:, None]


def observation(x, alternatives, size, rng):
    k = len(alternatives)
    return Observation(x, alternatives, size, rng.normal(0, 0.5, k), np.zeros((k, k)))


def believe(observations, sign):
    models = [kg.GP(lengthscale=0.3, variance=1, mean=0, noise_sd=sd) for sd in (30, 50)]
    surfaces = Surfaces([model.encoded(SPACE) for model in models], sign)
    samples = SiteLog(surfaces)
    for each in observations:
        samples.add(each)
    sites = samples.sites(len(observations))
    return surfaces.condition(surfaces.fit(sites, None), sites)


@pytest.fixture
def seen(rng):
    return [observation(rng.random(1), (i % 2,), 10**4, rng) for i in range(8)]


@pytest.mark.parametrize("sign", [1.0, -1.0])
@pytest.mark.parametrize("weight", [None, np.full(15, 1 / 15)], ids=["pointwise", "integrated"])
def test_updates_inside_and_outside_the_pool(seen, sign, weight, rng):
    pool, outside = Draw(believe(seen, sign), POINTS, weight).pool(), np.array([0.123])
    for x, alternatives in [
        (POINTS[3], (0,)),
        (outside, (1,)),
        (POINTS[3], (0, 1)),
        (outside, (0,)),
    ]:
        seen.append(observation(x, alternatives, 5000, rng))
        pool = pool.updated(seen[-1:])
        assert_allclose(pool.beliefs(), believe(seen, sign)(pool.x), atol=1e-9)


@pytest.mark.parametrize("sign", [1.0, -1.0])
def test_the_gain_is_the_fall_in_expected_loss(seen, sign, rng):
    # Under noise this loud a trial is a small step, for which the first-order formula is exact.
    belief, weight = believe(seen, sign), rng.dirichlet(np.ones(15))
    gap = np.abs(np.subtract(*belief(POINTS)[0]))

    def loss(observations):
        sd = np.sqrt(believe(observations, sign)(POINTS)[1].sum(0))
        return weight @ (sd * norm.pdf(gap / sd) - gap * norm.sf(gap / sd))

    guest, before = np.array([0.123]), loss(seen)
    trials = [[observation(x, (i,), 2, rng) for x in [*POINTS, guest]] for i in (0, 1)]
    expected = [[before - loss([*seen, trial]) for trial in row] for row in trials]
    assert_allclose(Draw(belief, POINTS, weight).pool([guest]).gain(2), expected, rtol=0.01)
