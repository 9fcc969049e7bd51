"""Frozen SciPy distributions as variables."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import krigo as kg

LAWS = [stats.norm(3, 2), stats.gumbel_r(900, 110), stats.lognorm(1.5), stats.beta(0.5, b=3)]


@pytest.mark.parametrize("law", LAWS, ids=lambda law: law.dist.name)
def test_samples_and_random_walks_follow_the_law(law, rng):
    space = kg.Space({"v": law})
    x = walked = space.sample(3000, rng)
    for _ in range(20):
        walked = space.perturb(walked, 0.1, rng)
    for each in (x, walked):
        assert stats.kstest(space.decode(each)["v"], law.cdf).statistic < 0.04


@pytest.mark.parametrize("law", LAWS[:3], ids=lambda law: law.dist.name)
def test_far_tails_survive_encoding_and_a_file(law):
    space, values = kg.Space({"v": law}), np.array([law.ppf(1e-12), law.median(), law.isf(1e-12)])
    stored = kg.Space.from_data(space.to_data())
    assert_allclose(stored.decode(space.encode({"v": values}), snap=False)["v"], values, rtol=1e-9)


def test_a_ranking_weighs_its_inputs_by_their_law():
    plans = {"rising": lambda v, rng: rng.normal(v, 0.1), "flat": lambda v, rng: rng.normal(2, 0.1)}
    ranking = kg.rank(plans, {"v": stats.expon()}, budget=600, seed=0)
    assert ranking.shares["flat"] == pytest.approx(np.exp(-2), abs=0.02)
    assert "2" in repr(ranking)


def test_contexts_are_weighed_by_their_law():
    context = {"demand": stats.norm(10, 2)}
    best = kg.minimize(
        lambda x, demand: (x - demand) ** 2 + demand**2, {"x": (0.0, 20.0)}, context=context, seed=0
    )
    assert best.value == pytest.approx(104, rel=0.02)
    assert best.choose({"demand": [12.0]})["x"].item() == pytest.approx(12, abs=0.2)


@pytest.mark.parametrize(
    ("attempt", "words"),
    [
        (lambda: kg.Space({"v": stats.poisson(3)}), "must be continuous"),
        (lambda: kg.Space({"v": stats.norm(0, -1)}), "do not give one distribution"),
        (lambda: kg.Space({"v": stats.norm([0, 1])}), "do not give one distribution"),
        (lambda: kg.Space({"v": LAWS[2]}).encode({"v": [1.0, -1.0]}), "cannot be -1"),
        (lambda: kg.Space({"v": LAWS[0]}, [kg.Linear({"v": 1}, high=1)]), "has a distribution"),
        (lambda: kg.minimize(lambda v: v, {"v": LAWS[0]}), "make it a context"),
    ],
)
def test_mistakes_are_named(attempt, words):
    with pytest.raises(ValueError, match=words):
        attempt()
