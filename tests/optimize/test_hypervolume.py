"""The hypervolume and its expected improvement, against moocore and Monte Carlo."""

import moocore
import numpy as np
import pytest
from numpy.testing import assert_allclose

from krigo import gp
from krigo.models.warp import LinkScale, Warp
from krigo.optimize.front.improvement import HypervolumeImprovement
from krigo.optimize.front.region import Region, hypervolumes, is_undominated
from krigo.search.maximize import Score


def on_a_sphere(count, objectives, rng):
    y = np.abs(rng.normal(size=(count, objectives)))
    return y / np.linalg.norm(y, axis=1, keepdims=True)


@pytest.mark.parametrize("objectives", range(2, 7))
def test_hypervolumes_and_dominance_agree_with_moocore(objectives, rng):
    y = (on_a_sphere(25, objectives, rng) * rng.uniform(1, 1.5, (25, 1))).round(1)  # with ties
    expected = [moocore.hypervolume(y[: n + 1], ref=1.2) for n in range(25)]
    assert_allclose(hypervolumes(y, np.full(objectives, 1.2)), expected, atol=1e-12)
    assert {*map(tuple, y[is_undominated(y)])} == {*map(tuple, y[moocore.is_nondominated(y)])}


def test_a_hypervolume_agrees_with_monte_carlo(rng):
    y, draws = on_a_sphere(12, 4, rng), rng.random((100_000, 1, 4))
    share = (draws >= y).all(2).any(1).mean()
    assert hypervolumes(y, np.ones(4))[-1] == pytest.approx(share, abs=0.006)


def test_a_sample_of_the_boxes_keeps_their_volume(rng):
    y, volumes = on_a_sphere(40, 5, rng), []
    for _ in range(20):
        region = Region.between(np.zeros(5), np.ones(5))
        for point in y:
            region = region.without(point, 100, rng)
        assert len(region.weight) <= 200
        volumes.append(region.volumes.sum())
    assert np.mean(volumes) == pytest.approx(1 - moocore.hypervolume(y, ref=1), rel=0.05)


SCALES = [Warp(), Warp("log", 0.0, 0.3), LinkScale(gp.Link(0.0, 2.0, is_logit=True))]


def improvement(scales, rng):
    front, models = on_a_sphere(6, len(scales), rng), []
    for scale in scales:
        kernel = gp.Kernel(gp.FAMILIES["matern52"], gp.Metric(np.ones(2), np.zeros(2, bool)), 0.5)
        sites = gp.Sites.from_samples(rng.random((3, 2)), scale(rng.uniform(0.3, 0.7, 3)))
        prior = gp.Prior(kernel, gp.Constant(sites.mean.mean()), gp.Constant(0.1))
        models.append((prior.condition(sites), scale))
    low = np.array([-4, -0.299, 1e-6])[[SCALES.index(scale) for scale in scales]]
    region = Region.between(low, np.full(len(scales), 1.2))
    for point in front:
        region = region.without(point, 1000, rng)
    return HypervolumeImprovement.of(region, models, Score([])), front, models, (1.2 - low).prod()


@pytest.mark.parametrize("scales", [SCALES[:1] * 2, SCALES[1:], SCALES, SCALES[:1] * 4])
def test_the_expected_improvement_agrees_with_draws_judged_by_moocore(scales, rng):
    (score, front, models, box), x = improvement(scales, rng), np.array([[0.4, 0.6]])
    beliefs = [(posterior.predict(x), scale) for posterior, scale in models]
    draws = [scale.inverse(rng.normal(m, np.sqrt(v), 6000)) for (m, v), scale in beliefs]
    volumes = [moocore.hypervolume(np.vstack([front, y]), ref=1.2) for y in np.transpose(draws)]
    gains = np.array(volumes) - moocore.hypervolume(front, ref=1.2)
    margin = 4 * gains.std() / np.sqrt(len(gains)) + 0.02 * gains.mean()
    assert box * np.exp(score(x)[0]) == pytest.approx(gains.mean(), abs=margin)


def test_its_gradient_agrees_with_differences(rng):
    score, x = improvement(SCALES, rng)[0], rng.uniform(0.1, 0.9, (5, 2))
    value, gradient = score.with_gradient(x)
    assert_allclose(value, score(x))
    differences = [(score(x + 1e-6 * unit) - score(x - 1e-6 * unit)) / 2e-6 for unit in np.eye(2)]
    assert_allclose(gradient, np.transpose(differences), atol=1e-5)
