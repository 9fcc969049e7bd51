"""Alternatives that learn from each other: a common part of their means, and of their noise."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import krigo as kg

SPACE = {"x": (0.0, 1.0)}
X = np.linspace(0, 1, 501)
TILTS = {"up": (1.0, 0.0), "flat": (0.0, 0.3), "down": (-1.0, 1.0)}


def own_part(name, x):
    slope, level = TILTS[name]
    return 0.5 * (level + slope * x)


def simulators(scale=1.0, offset=0.0, sd=0.1):
    """Three lines on one wave, which is far taller than their gaps."""

    def simulator(name):
        return lambda x, rng: (
            offset + scale * rng.normal(3 * np.sin(25 * x) + own_part(name, x), sd)
        )

    return {name: simulator(name) for name in TILTS}


def true_loss(ranking):
    parts = np.array([own_part(name, X) for name in TILTS])
    chosen = [list(TILTS).index(name) for name in ranking.choose({"x": X})]
    return np.mean(parts[chosen, np.arange(len(X))] - parts.min(0))


@pytest.fixture(scope="module")
def ranking():
    return kg.rank(simulators(), SPACE, budget=150, paired=False, seed=0)


def test_a_common_part_drops_out_of_the_choice():
    together, apart = (
        [kg.rank(simulators(), SPACE, budget=120, seed=seed, **options) for seed in range(5)]
        for options in ({"paired": False}, {"models": kg.GP()})
    )
    true, expected = sum(map(true_loss, together)), sum(r.expected_loss for r in together)
    assert expected < 0.5 * sum(r.expected_loss for r in apart)
    assert 0.1 < true / expected < 4


def test_the_result_agrees_with_itself(ranking):
    points = {"x": X}
    levels, chances = ranking.predict(points), ranking.probabilities(points)
    means = levels.xs("mean", axis=1, level=1)
    assert list(means.idxmin(axis=1)) == list(ranking.choose(points))
    assert_allclose(chances.sum(axis=1), 1)
    assert ranking.local_loss(points).mean() == pytest.approx(ranking.expected_loss, rel=0.1)
    error = means["flat"] - 3 * np.sin(25 * X) - own_part("flat", X)
    assert np.mean(abs(error) < 3 * levels["flat", "sd"]) > 0.85
    fit = ranking.leave_one_out()
    assert set(fit.alternative) == set(TILTS)
    assert 0.7 < np.std(fit.residual / fit.sd) < 1.4
    assert (ranking.scores(points) >= 0).all(axis=None)
    assert ranking.loss_trace().expected_loss.iloc[-1] == ranking.expected_loss


def test_maximizing_in_other_units_is_the_same(ranking):
    options = {"budget": 150, "paired": False, "maximize": True}
    other = kg.rank(simulators(-1024.0, 1024.0), SPACE, seed=0, **options)
    assert np.mean(other.choose({"x": X}) == ranking.choose({"x": X})) > 0.9
    assert 0.3 < other.expected_loss / 1024 / ranking.expected_loss < 3


@pytest.mark.parametrize("sd", [0.0, 1e-6])
def test_simulators_with_next_to_no_noise(sd):
    assert true_loss(kg.rank(simulators(sd=sd), SPACE, budget=100, seed=0)) < 1e-5


def test_copies_without_noise_are_tied():
    ranking = kg.rank(dict.fromkeys("abc", lambda x: np.sin(9 * x)), SPACE, budget=60, seed=0)
    assert_allclose(ranking.probabilities({"x": X}), 1 / 3, atol=0.2)


@pytest.mark.parametrize("rule", ["integrated", "gap-sur"])
def test_a_resumed_study_equals_an_uninterrupted_one(rule, tmp_path):
    options = {"budget": 100, "seed": 1, "rule": rule}
    path = tmp_path / "study.krigo"
    kg.rank(simulators(), SPACE, path=path, callback=lambda r: r.samples == 75, **options)
    a, b = (kg.rank(simulators(), SPACE, path=where, **options) for where in (path, None))
    assert_frame_equal(a.predict({"x": X}), b.predict({"x": X}), check_exact=True)
