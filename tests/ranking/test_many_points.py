"""Answers at very many points, against the exact ones that fewer points get."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import krigo as kg
from krigo import gp
from krigo.models import minimum
from krigo.models.interpolation import interpolated
from krigo.models.joint import JointSurface
from krigo.models.minimum import MANY_POINTS

LINE = {"x": (0.0, 1.0)}
SQUARE = LINE | {"y": kg.Real(1.0, 100.0, log=True)}
MIXED = LINE | {"c": ["p", "q"], "n": kg.Integer(1, 9, when={"c": ["p"]}), "fixed": (2.0, 2.0)}


def waves(p, i):
    return np.sin(5 * p.x + 2 * i)


def noisy(mean):
    return lambda p, i, rng: rng.normal(mean(p, i), 0.2)


# The space, a sample of alternative i at the points p, and the options.
CASES = {
    "apart": (SQUARE, noisy(lambda p, i: waves(p, i) * np.log10(p.y)), {"models": kg.GP()}),
    "shared": (LINE, noisy(lambda p, i: 5 * np.sin(20 * p.x) + i * (p.x - 0.5)), {}),
    "paired": (LINE, noisy(waves), {"paired": True, "maximize": True}),
    "limits": (LINE, noisy(waves), {"limits": {"load": (None, 0.8)}}),
    "counts": (LINE, lambda p, i, rng: rng.poisson(np.exp(2 * waves(p, i))), {}),
    "a jump": (LINE, noisy(lambda p, i: waves(p, i) + 9 * (p.x > 0.6) * (i == 1)), {}),
    "a step as a trend": (LINE, noisy(waves), {"models": {1: kg.GP(mean=lambda x: x > 0.3)}}),
    "no noise": (LINE, lambda p, i, rng: waves(p, i), {}),
    "choices": (MIXED, noisy(lambda p, i: waves(p, i) * (p.c == "p")), {"models": kg.GP()}),
}


@pytest.mark.parametrize("case", CASES)
def test_a_rankings_answers_stay_within_the_tolerance(case, rng):
    variables, sample, options = CASES[case]
    space = kg.Space(variables)
    study = kg.Study(space, kg.Rank([0, 1, 2], **options), seed=0)
    sites = pd.DataFrame(space.decode(space.spread(30, rng)))
    log = pd.concat(
        sites.assign(alternative=i, value=sample(sites, i, rng), load=rng.normal(sites.x, 0.2))
        for i in range(3)
    )
    study.add_table(log.assign(seed=log.index) if case == "paired" else log)
    ranking, points = study.result(), pd.DataFrame(space.decode(space.sample(MANY_POINTS, rng)))
    assert isinstance(ranking._answer.objective, JointSurface) or case != "shared"

    some, exact = ranking.predict(points)[::25], ranking.predict(points[::25])
    sd = exact.xs("sd", axis=1, level=1).to_numpy().repeat(2, axis=1)
    assert (abs(some - exact) <= 0.005 * sd).all(axis=None)
    chances = ranking.probabilities(points)[::25]
    assert_allclose(chances, ranking.probabilities(points[::25]), atol=0.005)


def test_only_the_points_where_splines_fail_are_predicted_exactly(rng):
    def exact(x):
        asked.append(len(x))
        return np.array([np.sin(5 * x.sum(1)) + (x[:, 0] > 0.5)]), np.array([0.01 + x[:, 1] ** 2])

    metric = gp.Metric(np.full(2, 0.3), np.zeros(2, bool))
    asked, x = [], rng.random((2 * MANY_POINTS, 2))
    mean, variance = interpolated(exact, x, [metric])
    assert sum(asked) < 0.3 * len(x)
    true_mean, true_variance = exact(x)
    assert (abs(mean - true_mean) < 0.005 * np.sqrt(true_variance)).all()
    assert_allclose(variance, true_variance, rtol=0.01)


@pytest.mark.parametrize("k", [3, 4, 12])
@pytest.mark.parametrize("has_limits", [False, True])
def test_the_quick_probabilities_agree_however_unequal_the_variances(k, has_limits, rng):
    mean = rng.normal(0, np.geomspace(0.01, 3, 100), (k, 100))
    variance = np.exp(rng.normal(0, rng.uniform(0, 8, 100), (k, 100)))
    variance[:2, ::10] = 0
    feasible = rng.uniform(0.01, 1, (k, 100)) if has_limits else None
    quick, slow = (race(mean, variance, feasible) for race in (minimum._quick_race, minimum._race))
    assert_allclose(quick, slow, atol=0.001)


@pytest.mark.parametrize("noise", [0.1, 1e-8])
def test_single_precision_is_used_only_where_it_is_close_enough(noise, rng):
    x, new = rng.random((200, 4)), rng.random((20_000, 4))
    kernel = gp.Kernel(
        gp.FAMILIES["squared-exponential"], gp.Metric(np.ones(4), np.zeros(4, bool)), 1e60
    )
    sites = gp.Sites.from_samples(x, 1e30 * np.sin(x.sum(1)))
    posterior = gp.Prior(kernel, gp.Constant(0.0), gp.Constant(1e60 * noise)).condition(sites)
    (mean, variance), exact = posterior.predict_quickly(new, 0.005), posterior.predict(new)
    assert_allclose(variance, exact[1], rtol=0.01)
    assert (abs(mean - exact[0]) < 0.005 * np.sqrt(exact[1])).all()
