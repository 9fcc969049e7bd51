"""A pool's cheap updates and gains, against conditioning from scratch."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

import krigo as kg
from krigo import gp
from krigo.gp.shared import SharedKernel
from krigo.ranking.books import SiteLog
from krigo.ranking.pool import Draw
from krigo.ranking.sharing import SharedBelief
from krigo.ranking.surfaces import Observation, Surfaces

SPACE = kg.Space({"x": (0.0, 1.0)})
POINTS = np.linspace(0, 1, 15)[:, None]
MODEL = kg.GP().encoded(SPACE)
NOISE = np.array([900.0, 2500.0])


def observation(x, alternatives, size, rng):
    k = len(alternatives)
    scatter = np.diag(NOISE[list(alternatives)] * (size - 1))
    return Observation(x, alternatives, size, rng.normal(0, 0.5, k), scatter)


def separate(sign, sites):
    models = [kg.GP(lengthscale=0.3, variance=1, mean=0, noise_sd=sd) for sd in NOISE**0.5]
    surfaces = Surfaces([model.encoded(SPACE) for model in models], sign)
    return surfaces.condition(surfaces.fit(sites, None), sites)


def shared(sign, sites):
    common, own = (
        gp.Kernel(gp.FAMILIES["matern52"], gp.Metric(np.array([length]), SPACE.categorical), 1.0)
        for length in (0.2, 0.5)
    )
    prior = gp.SharedPrior(SharedKernel(common, own), 0.0, list(map(gp.Constant, NOISE)))
    return SharedBelief(Surfaces([MODEL] * 2, sign), prior.condition(sites))


@pytest.fixture(params=itertools.product([separate, shared], [1.0, -1.0]))
def believe(request):
    kind, sign = request.param

    def belief_after(observations):
        samples = SiteLog(Surfaces([MODEL] * 2, sign))
        for each in observations:
            samples.add(each)
        return kind(sign, samples.sites(len(observations)))

    return belief_after


@pytest.fixture
def seen(rng):
    return [observation(rng.random(1), (i % 2,), 10**4, rng) for i in range(8)]


@pytest.mark.parametrize("weight", [None, np.full(15, 1 / 15)], ids=["pointwise", "integrated"])
def test_updates_inside_and_outside_the_pool(seen, believe, weight, rng):
    pool, outside = Draw(believe(seen), POINTS, weight).pool(), np.array([0.123])
    for x, alternatives in [
        (POINTS[3], (0,)),
        (outside, (1,)),
        (POINTS[3], (0, 1)),
        (outside, (0,)),
    ]:
        seen.append(observation(x, alternatives, 5000, rng))
        pool, belief = pool.updated(seen[-1:]), believe(seen)
        mean, variance = belief.levels(pool.x)
        assert_allclose(pool.views.beliefs(), (belief.surfaces.sign * mean, variance), atol=1e-9)


@pytest.mark.parametrize("reach", [1.0, 0.4])
def test_the_gain_is_the_value_of_resolving_more_of_the_doubt(seen, believe, reach, rng):
    # Under noise this loud a trial is a small step, for which the first-order formula is exact.
    belief, weight = believe(seen), rng.dirichlet(np.ones(15))
    mean, variance = belief(POINTS)
    gap, variance = np.abs(mean[0] - mean[1]), variance.sum(0)

    def value(observations):
        """Of choosing after a move in each gap, by reach of its variance and what these resolve."""
        sd = np.sqrt(reach * variance + variance - believe(observations)(POINTS)[1].sum(0))
        return weight @ (sd * norm.pdf(gap / sd) - gap * norm.sf(gap / sd))

    guest, before = np.array([0.123]), value(seen)
    trials = [[observation(x, (i,), 1, rng) for x in [*POINTS, guest]] for i in (0, 1)]
    expected = np.array([[value([*seen, trial]) - before for trial in row] for row in trials])
    gain = Draw(belief, POINTS, weight).pool([guest]).gain(1, reach)
    assert_allclose(gain, expected, rtol=0.01, atol=0.002 * expected.max())
