"""Statistics and rules against their definitions, by quadrature or Monte Carlo."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import trapezoid
from scipy.special import entr, ndtr
from scipy.stats import t as student

from krigo.models import minimum
from krigo.models.stakes import m_gap
from krigo.ranking import Candidates, pointwise


def exact_m_gap(m, v):
    """min m − E[min] for one point, from the survival function of the minimum."""
    y = np.linspace(m.min() - 9 * np.sqrt(v.max()), m.min() + 9 * np.sqrt(v.max()), 4001)
    survival = ndtr((m[:, None] - y) / np.sqrt(v)[:, None]).prod(0)
    return m.min() - y[0] - trapezoid(survival, y)


def exact_probabilities(m, v):
    """For one point: the mean, over each alternative's quantiles, that all others are higher."""
    z = np.linspace(-8, 8, 4001)
    weight, sd = np.exp(-(z**2) / 2), np.sqrt(v)
    higher = ndtr((m[:, None] - (m[:, None, None] + sd[:, None, None] * z)) / sd[:, None])
    higher[np.diag_indices(len(m))] = 1
    return higher.prod(1) @ weight / weight.sum()


def each_point(function, m, v):
    return np.array([function(*belief) for belief in zip(m.T, v.T, strict=True)]).T


def beliefs(k, rng):
    return rng.normal(0, 0.5, (k, 12)), rng.uniform(0.3, 1, (k, 12)) ** 2


@pytest.mark.parametrize("k", [2, 3, 5, 20])
def test_m_gap(k, rng):
    m, v = beliefs(k, rng)
    error = np.abs(m_gap(m, v) / each_point(exact_m_gap, m, v) - 1)
    # Beyond two alternatives, the fold is an approximation.
    assert error.max() < (1e-6 if k == 2 else 0.1)
    assert error.mean() < 0.04


@pytest.mark.parametrize("k", [2, 3, 5, 12])
def test_probabilities(k, rng):
    m, v = beliefs(k, rng)
    p = minimum.probabilities(m, v)
    assert_allclose(p, each_point(exact_probabilities, m, v), atol=2e-3)
    assert_allclose(p.sum(0), 1)


@pytest.mark.parametrize("k", [2, 3, 7])
@pytest.mark.parametrize("variance", [0, 1e-30, 1, 1e20])
def test_identical_alternatives_share_equally(k, variance):
    p = minimum.probabilities(np.full((k, 1), 5.0), np.full((k, 1), float(variance)))
    assert_allclose(p, 1 / k)


@pytest.mark.parametrize(
    ("m", "sd"),
    [
        ([0, 0, 0], [1e-6, 1e-3, 1]),
        ([0, 1e-4, 0.5], [1e-4, 1e-4, 1]),
        ([0, 1e-10, 0.5], [1e-10, 1e-10, 1]),
        ([0, 0.2, 0.5], [0, 1, 1]),
        ([0, 0.1, 0.5], [0, 0, 1]),
        ([0.3, 0, 1e6], [1, 0, 1]),
        ([0, 1, 100], [1, 1, 100]),
        ([0, 1, 2], [0, 0, 0]),
        ([0, 0.5], [0, 1]),
        ([0, 0.5], [0, 0]),
    ],
    ids=str,
)
def test_very_unequal_and_zero_variances(m, sd, rng):
    m, sd = np.array(m, float)[:, None], np.array(sd, float)[:, None]
    draws = rng.normal(m, sd, (len(m), 200_000))
    wins = np.bincount(draws.argmin(0), minlength=len(m)) / draws.shape[1]
    assert_allclose(minimum.probabilities(m, sd**2)[:, 0], wins, atol=0.006)
    loss = m.min() - draws.min(0).mean()
    assert m_gap(m, sd**2)[0] == pytest.approx(loss, rel=0.06, abs=1e-12)


@pytest.mark.parametrize("k", [2, 4])
@pytest.mark.parametrize(("scale", "shift"), [(1, 1e9), (1e-12, 0), (1e12, 0)])
def test_units_and_order_do_not_matter(k, scale, shift, rng):
    m, v = beliefs(k, rng)
    moved = (m * scale + shift)[::-1], v[::-1] * scale**2
    assert_allclose(m_gap(*moved) / scale, m_gap(m, v), atol=1e-6)
    p = minimum.probabilities(m, v)
    assert_allclose(minimum.probabilities(*moved)[::-1], p, atol=1e-6)


@pytest.mark.parametrize("freedom", [4, 30])
def test_chances_under_estimated_variances_are_those_of_a_t_test(freedom):
    z = np.array([0.0, 0.7, 2.3, 4.0])
    found = minimum.with_student_tails(ndtr([z, -z]), freedom)
    assert_allclose(found, student.cdf([z, -z], freedom), atol=1e-4)


@pytest.fixture(params=[2, 3])
def candidates(request, rng):
    m, v = beliefs(request.param, rng)
    noise, gamma = rng.uniform(0.05, 1, m.shape), rng.uniform(0.5, 2, (len(m), 1))
    return Candidates(rng.random((12, 1)), m, v, noise, np.ones((len(m), 1)), gamma)


def variance_after(c):
    return 1 / (1 / c.variance + 1 / c.noise)


def gaps(m):
    return np.array([np.abs(m[i] - np.delete(m, i, 0).min(0)) for i in range(len(m))])


def test_gap_sur(candidates):
    c, score = candidates, pointwise.CRITERIA["gap-sur"](candidates)
    before = each_point(exact_m_gap, c.mean, c.variance)
    for i, row in enumerate(score):
        variance = c.variance.copy()
        variance[i] = variance_after(c)[i]
        expected = before - each_point(exact_m_gap, c.mean, variance)
        assert_allclose(row, expected, atol=1e-7 if len(score) == 2 else 0.015)


def test_rules_that_add_an_exploration_term(candidates):
    c = candidates
    p, sd = each_point(exact_probabilities, c.mean, c.variance), np.sqrt(c.variance)
    best, second = (p[rank, np.arange(12)] for rank in c.mean.argsort(0)[:2])
    expected = {
        "gap-ucb": -gaps(c.mean) + c.gamma * sd,
        "gap-alc": -gaps(c.mean) + c.gamma * (sd - np.sqrt(variance_after(c))),
    }
    for name, doubt in {"entropy": entr(p).sum(0), "bvsb": second - best, "best": -best}.items():
        expected[f"{name}-ucb"] = doubt + c.gamma * sd
        expected[f"concurrent-{name}"] = doubt + (c.gamma * sd).sum(0)
    for name, score in expected.items():
        assert_allclose(pointwise.CRITERIA[name](c), score, atol=4e-3, err_msg=name, strict=True)


def test_rules_that_choose_the_point_first(candidates):
    c = candidates
    loss, gap = each_point(exact_m_gap, c.mean, c.variance), np.diff(np.sort(c.mean, 0), axis=0)[0]
    assert_allclose(pointwise.CRITERIA["concurrent-m-gap"](c), loss, rtol=0.1)
    for name, of_point, of_alternative in [
        ("m-gap", loss, c.variance),
        ("two-step", -gap, c.variance),
        ("two-step-alc", -gap, c.variance - variance_after(c)),
    ]:
        score = pointwise.CRITERIA[name](c)
        assert_allclose(score.max(0), of_point, rtol=0.1, err_msg=name)
        assert (score.argmax(0) == of_alternative.argmax(0)).all(), name


def test_a_hundred_contenders_share_the_probability():
    assert_allclose(minimum.probabilities(np.zeros((100, 2)), np.ones((100, 2))), 0.01)
