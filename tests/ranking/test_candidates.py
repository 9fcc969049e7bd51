"""A candidate set's cheap updates and gains, against conditioning from scratch."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

import krigo as kg
from krigo import gp
from krigo.models.data import Dataset, Observation
from krigo.models.shared import SharedComponentPosterior
from krigo.models.structure import Structure
from krigo.ranking.loss import loss_slope
from krigo.ranking.rules import CandidateSet

SPACE = kg.Space({"x": (0.0, 1.0)})
POINTS = np.linspace(0, 1, 15)[:, None]
MODEL = kg.GP().encoded(SPACE)
NOISE = np.array([900.0, 2500.0])


def observation(x, alternatives, size, rng):
    k = len(alternatives)
    scatter = np.diag(NOISE[list(alternatives)] * (size - 1))
    return Observation(x, alternatives, size, results=[(rng.normal(0, 0.5, k), scatter)])


def separate(sign, sites):
    models = [kg.GP(lengthscale=0.3, variance=1, mean=0, noise_sd=sd) for sd in NOISE**0.5]
    structure = Structure([model.encoded(SPACE) for model in models], sign)
    return structure.condition(structure.fit(sites), sites)


def shared(sign, sites):
    common, own = (
        gp.Kernel(gp.FAMILIES["matern52"], gp.Metric(np.array([length]), SPACE.categorical), 1.0)
        for length in (0.2, 0.5)
    )
    prior = gp.SharedPrior(common, own, 0.0, list(map(gp.Constant, NOISE)))
    return SharedComponentPosterior(Structure([MODEL] * 2, sign), prior.condition(sites))


@pytest.fixture(params=itertools.product([separate, shared], [1.0, -1.0]))
def condition(request):
    kind, sign = request.param

    def posterior_after(observations):
        samples = Dataset(Structure([MODEL] * 2, sign).layout, 1, observations)
        return kind(sign, samples.sites(len(observations)))

    return posterior_after


@pytest.fixture
def seen(rng):
    return [observation(rng.random(1), (i % 2,), 10**4, rng) for i in range(8)]


@pytest.mark.parametrize("weight", [None, np.full(15, 1 / 15)], ids=["pointwise", "integrated"])
def test_updates_inside_and_outside_the_set(seen, condition, weight, rng):
    candidates, outside = CandidateSet.of(condition(seen), POINTS, weight), np.array([0.123])
    for x, alternatives in [
        (POINTS[3], (0,)),
        (outside, (1,)),
        (POINTS[3], (0, 1)),
        (outside, (0,)),
    ]:
        seen.append(observation(x, alternatives, 5000, rng))
        candidates, posterior = candidates.updated(seen[-1:]), condition(seen)
        mean, variance = posterior.levels(candidates.x)
        assert_allclose(
            candidates.current.predict(), (posterior.structure.sign * mean, variance), atol=1e-9
        )


@pytest.mark.parametrize("share", [1.0, 0.4])
def test_the_gain_is_the_value_of_resolving_more_of_the_doubt(seen, condition, share, rng):
    # Under noise this loud a trial is a small step, for which the first-order formula is exact.
    posterior, weight = condition(seen), rng.dirichlet(np.ones(15))
    mean, variance = posterior.contrasts(POINTS)
    gap, variance = np.abs(mean[0] - mean[1]), variance.sum(0)

    def value(observations):
        """Of choosing after a move in each gap, by share of its variance and what these resolve."""
        sd = np.sqrt(
            share * variance + variance - condition(observations).contrasts(POINTS)[1].sum(0)
        )
        return weight @ (sd * norm.pdf(gap / sd) - gap * norm.sf(gap / sd))

    further, before = np.array([0.123]), value(seen)
    trials = [[observation(x, (i,), 1, rng) for x in [*POINTS, further]] for i in (0, 1)]
    expected = np.array([[value([*seen, trial]) - before for trial in row] for row in trials])
    candidates = CandidateSet.of(posterior, POINTS, weight).extended(further[None])
    gain = candidates.current.gain(lambda gap, v: loss_slope(gap, share * v), candidates.weight, 1)
    assert_allclose(gain, expected, rtol=0.01, atol=0.002 * expected.max())
