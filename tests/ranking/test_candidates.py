"""Cheap updates and look-ahead gains, against conditioning from scratch."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

import krigo as kg
from krigo.gp.joint import JointPrior, JointSpec
from krigo.gp.joint.noise import Amplitude, degrees_of_features
from krigo.gp.joint.prior import Identity
from krigo.gp.priors import joint_beliefs, joint_noise_beliefs
from krigo.models.data import Dataset, Observation
from krigo.models.joint import Joint
from krigo.models.lookahead import Lookahead
from krigo.models.separate import Separate
from krigo.models.stakes import loss_slope
from krigo.ranking.pointwise import _Followed

SPACE = kg.Space({"x": (0.0, 1.0)})
POINTS = np.linspace(0, 1, 7)[:, None]
PAIRS = np.array([(0, 1), (1, 0), (2, 0), (1, 2), (0, 1), (2, 1), (0, 2)])
TARGETS = 5  # the further points can be run, but nothing is at stake there
MEMBERS = [0], [1], [0, 1]
NOISE_SD = np.array([30.0, 50.0, 40.0])


def observation(x, alternatives, size, rng, *, paired=True):
    scatter = np.diag(NOISE_SD[list(alternatives)] ** 2 * (size - 1))
    results, seed = [(rng.normal(0, 0.5, len(alternatives)), scatter)], int(rng.integers(2**31))
    return Observation(x, tuple(alternatives), size, results=results, seed=seed, paired=paired)


def separate(sign, seen):
    models = [kg.GP(lengthscale=0.3, variance=1, mean=0, noise_sd=sd) for sd in NOISE_SD]
    model = Separate([each.encoded(SPACE) for each in models], sign)
    return model, model.fit(Dataset(model.layout, 1, seen), len(seen))


def joint(sign, seen):
    """At the beliefs' centres, where the alternatives share more than half of their noise."""
    spec = JointSpec(SPACE.categorical, 3)
    beliefs = joint_beliefs(spec, 1.0) | joint_noise_beliefs(
        spec, degrees_of_features(spec), is_shared=True, overdispersion=1.0
    )
    values = {name: belief.centre for name, belief in beliefs.items()}
    values["sd"][:4] = *np.log(NOISE_SD / 2), 0.3
    model = Joint(spec, sign)
    sites = model.sites(seen)
    return model, JointPrior(
        spec,
        2.0,
        Identity(0.4, 2.0),
        np.zeros(spec.tasks),
        values,
        Amplitude.of(spec, values, sites),
    )


@pytest.fixture
def seen(rng):
    runs = [(0,), (1,), (2,), (0, 1), (1, 2), (0, 1, 2)] * 2
    return [observation(rng.random(1), run, 10**4, rng) for run in runs]


@pytest.fixture(
    params=itertools.product([separate, joint], [1.0, -1.0]),
    ids=lambda param: f"{param[0].__name__}, sign {param[1]:+.0f}",
)
def condition(request, seen):
    """The posterior after further observations, with the hyperparameters that it had."""
    kind, sign = request.param
    model, fitted = kind(sign, seen)

    def posterior_after(further=()):
        data = Dataset(model.layout, 1, [*seen, *further])
        return model.condition(fitted, data, len(data))

    return posterior_after


def test_updates_equal_conditioning_from_scratch(condition, rng):
    candidates, further = condition().at(POINTS), []
    assert_allclose(candidates.predict(), condition().contrasts(POINTS), atol=1e-9)
    for point, alternatives, paired in [
        (3, (0,), False),
        (5, (2, 0), True),
        (3, (0, 1), False),
        (5, (0, 2), True),
        (0, (0, 1, 2), True),
    ]:
        further.append(observation(POINTS[point], alternatives, 5000, rng, paired=paired))
        candidates = candidates.updated(point, further[-1])
        assert_allclose(candidates.predict(), condition(further).contrasts(POINTS), atol=1e-9)


def test_updates_inside_and_outside_the_set(condition, rng):
    posterior, outside, further = condition(), np.array([0.123]), []
    followed = _Followed(posterior, POINTS, posterior.at(POINTS))
    for x, run in [(POINTS[3], (0,)), (outside, (1,)), (POINTS[3], (0, 1)), (outside, (0,))]:
        further.append(observation(x, run, 5000, rng))
        followed = followed.updated(further[-1:])
        expected = condition(further).contrasts(followed.x)
        assert_allclose(followed.current.predict(), expected, atol=1e-9)
    assert len(followed.x) == len(POINTS) + 1


def test_a_pending_trial_is_as_a_result_equal_to_the_means(condition, rng):
    posterior, trial = condition(), observation(POINTS[2], (0, 2), 5000, rng)
    as_expected = [(posterior.levels(POINTS)[0][[0, 2], 2], trial.results[0][1])]
    mean, variance = posterior.at(POINTS).updated(2, trial._replace(results=())).predict()
    assert_allclose(mean, posterior.means(POINTS), atol=1e-9)
    after = condition([trial._replace(results=as_expected)])
    assert_allclose((mean, variance), after.contrasts(POINTS), atol=1e-9)


def at_stake(posterior, *, is_contrast):
    """The mean and variance of each target: the first of its pair, perhaps less the second."""
    x, (first, second), each = POINTS[:TARGETS], PAIRS[:TARGETS].T, np.arange(TARGETS)
    if is_contrast:
        _, mean, variance = posterior.contest(x, np.arange(3)[:, None] == second)
    else:
        mean, variance = posterior.levels(x)
    return mean[first, each], variance[first, each]


def run_at(point, members, size, rng):
    return observation(POINTS[point], PAIRS[point, members].tolist(), size, rng)


@pytest.mark.parametrize("is_contrast", [True, False], ids=["gaps", "levels"])
def test_looking_ahead_equals_conditioning_from_scratch(condition, is_contrast, rng):
    def variance_after(further):
        return at_stake(condition(further), is_contrast=is_contrast)[1]

    ahead = Lookahead(condition(), POINTS, PAIRS, variance_after([]), is_contrast=is_contrast)
    further = []
    for point, members in [(3, [0]), (6, [0, 1]), (3, [1]), (1, [1, 0]), (6, [0, 1])]:
        ahead.run(point, members, 5000)
        further.append(run_at(point, members, 5000, rng))
        assert_allclose(ahead.variance, variance_after(further), rtol=1e-6)

    weight, before = rng.dirichlet(np.ones(TARGETS)), variance_after(further)
    after = [
        [variance_after([*further, run_at(point, members, 3000, rng)]) for point in range(7)]
        for members in MEMBERS
    ]
    assert_allclose(ahead.gains(weight, 3000), (before - after) @ weight, rtol=1e-6, atol=1e-12)


def test_looking_ahead_is_in_the_units_of_the_variance_that_it_is_given(condition, rng):
    posterior, weight, factor = condition(), np.ones(TARGETS), rng.uniform(1, 9, TARGETS)
    variance = at_stake(posterior, is_contrast=True)[1]
    plain, wider = (
        Lookahead(posterior, POINTS, PAIRS, each, is_contrast=True)
        for each in (variance, factor * variance)
    )
    assert_allclose(wider.variance, factor * variance, rtol=1e-6)
    assert_allclose(wider.gains(weight, 100), plain.gains(factor * weight, 100))


@pytest.mark.parametrize("share", [1.0, 0.4])
def test_the_gain_is_the_value_of_resolving_more_of_the_doubt(condition, share, rng):
    # Under noise this loud a trial is a small step, for which the first-order formula is exact.
    posterior, weight = condition(), rng.dirichlet(np.ones(TARGETS))
    gap, variance = np.abs(at_stake(posterior, is_contrast=True))

    def value(further):
        """Of choosing after a move in each gap, by share of its variance and what these resolve."""
        left = at_stake(condition(further), is_contrast=True)[1]
        sd = np.sqrt(share * variance + variance - left)
        return weight @ (sd * norm.pdf(gap / sd) - gap * norm.sf(gap / sd))

    after = [[value([run_at(point, each, 1, rng)]) for point in range(7)] for each in MEMBERS]
    expected = np.array(after) - value([])
    ahead = Lookahead(posterior, POINTS, PAIRS, variance, is_contrast=True)
    gain = ahead.gains(weight * loss_slope(gap, share * variance), 1)
    assert_allclose(gain, expected, rtol=0.01, atol=0.002 * expected.max())
