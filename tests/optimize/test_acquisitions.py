"""The formulas, against Monte Carlo, quadrature and finite differences."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import quad
from scipy.stats import norm

import krigo as kg
from krigo.optimize import acquisitions
from krigo.search.maximize import Score, Term

MEAN, SD = np.array([-1.0, 0.0, 0.3, 0.9, 1.5]), np.array([0.5, 1.0, 0.2, 0.4, 2.0])
BEST, NOISE = 0.3, 0.25
FORMULAS = {
    "expected": acquisitions.expected_improvement(BEST),
    "probability": acquisitions.probability_of_improvement(BEST, NOISE),
    "probability without noise": acquisitions.probability_of_improvement(BEST, 0.0),
    "bound": acquisitions.lower_confidence_bound(BEST, NOISE, 1.0),
    "below": acquisitions.within(-math.inf, 0.5),
    "above": acquisitions.within(0.5, math.inf),
    "between": acquisitions.within(-0.2, 0.5),
    "lowest": acquisitions.lowest(2.0),
}
UNIT = np.ones(1)


def worth(name, mean=MEAN, sd=SD):
    return np.exp(FORMULAS[name](mean, sd)[0])


def gain(f):
    return np.maximum(BEST - f, 0)


@pytest.mark.parametrize(
    ("name", "payoff"),
    [
        ("expected", lambda f, noise: gain(f)),
        ("probability", lambda f, noise: f + noise < BEST - NOISE),
        ("probability without noise", lambda f, noise: f < BEST),
        ("below", lambda f, noise: f <= 0.5),
        ("above", lambda f, noise: f >= 0.5),
        ("between", lambda f, noise: (f >= -0.2) & (f <= 0.5)),
    ],
)
def test_a_formula_matches_monte_carlo(name, payoff, rng):
    shape = (100_000, len(MEAN))
    samples = payoff(rng.normal(MEAN, SD, shape), rng.normal(0, NOISE, shape))
    error = samples.std(0) / math.sqrt(len(samples))
    assert (np.abs(worth(name) - samples.mean(0)) < 6 * error + 1e-4).all()


def test_the_confidence_bound_keeps_its_order_and_is_never_negative(rng):
    mean, sd = rng.normal(0, 30, 500), rng.uniform(0, 2, 500)
    bound = 2 * np.hypot(sd, NOISE) - mean
    logarithm = FORMULAS["bound"](mean, sd)[0]
    assert np.isfinite(logarithm).all()
    assert (logarithm.argsort() == bound.argsort()).all()
    clear = bound + BEST > 1
    ratio = np.exp(logarithm[clear]) / (bound[clear] + BEST)
    assert_allclose(ratio, ratio[0])


@pytest.mark.parametrize("depth", [1, 5, 30, 40, 1e3, 9_999, 10_001, 1e6, 1e12])
def test_expected_improvement_is_right_far_in_the_tail(depth):
    # With f = best − t/z for z = depth: E[max(0, best − f)] = φ(z)/z² ∫ t exp(−t − t²/2z²) dt
    def moment(power):
        return quad(lambda t: t**power * math.exp(-t - 0.5 * (t / depth) ** 2), 0, np.inf)[0]

    value, by_mean, by_sd = acquisitions.expected_improvement(0.0)(depth * UNIT, UNIT)
    expected = norm.logpdf(depth) - 2 * math.log(depth) + math.log(moment(1))
    assert_allclose(value, expected, rtol=1e-14, atol=1e-6)
    assert_allclose(by_mean, -depth * moment(0) / moment(1), rtol=1e-6)
    assert_allclose(by_sd, depth**2 / moment(1), rtol=1e-6)


@pytest.mark.parametrize("lead", [10, 1e3, 1e12])
def test_a_sure_improvement_is_worth_its_size(lead):
    value, by_mean, by_sd = acquisitions.expected_improvement(0.0)(-lead * UNIT, UNIT)
    assert_allclose([value, by_mean * lead, by_sd], [[math.log(lead)], [-1], [0]], atol=1e-12)


@pytest.mark.parametrize("depth", [3, 10, 40, 1e3, 1e6])
@pytest.mark.parametrize("width", [1e-3, 1, math.inf])
@pytest.mark.parametrize("side", [-1, 1])
def test_the_chance_of_a_band_is_right_far_in_either_tail(depth, width, side):
    # P(z ≤ f ≤ z + w) = φ(z)/z ∫ exp(−t − t²/2z²) dt, from 0 to wz
    def moment(power):
        end = min(width * depth, 60)
        return quad(lambda t: t**power * math.exp(-t - 0.5 * (t / depth) ** 2), 0, end)[0]

    band = sorted([side * depth, side * (depth + width)])
    value, by_mean, _ = acquisitions.within(*band)(0 * UNIT, UNIT)
    assert_allclose(value, norm.logpdf(depth) + math.log(moment(0) / depth), rtol=1e-14, atol=1e-6)
    assert_allclose(by_mean, side * (depth + moment(1) / moment(0) / depth), rtol=1e-6)


@pytest.mark.parametrize("name", FORMULAS)
def test_a_formula_stays_finite_at_any_scale(name):
    sizes = 10.0 ** np.arange(-12, 13, 2)
    mean, sd = (a.ravel() for a in np.meshgrid([*-sizes, BEST, *sizes], sizes))
    assert all(np.isfinite(part).all() for part in FORMULAS[name](mean, sd))


@pytest.mark.parametrize("name", FORMULAS)
def test_the_gradient_of_a_score_matches_finite_differences(name, rng, finite_differences):
    x = rng.random((10, 2))
    model = kg.GP(lengthscale=0.3, variance=1.0, noise_sd=0.05)
    space = {"a": (0.0, 1.0), "b": (0.0, 1.0)}
    objective = model.fit(x, 2 * np.sin(5 * x[:, 0]) + x[:, 1], space).posterior
    limited = model.fit(x, x[:, 0] - x[:, 1], space).posterior
    score = Score([Term(objective, FORMULAS[name]), Term(limited, FORMULAS["between"])])
    points = np.vstack([rng.random((12, 2)), x[:4] + 0.01])
    value, gradient = score.with_gradient(points)
    assert_allclose(value, score(points), rtol=1e-8, atol=1e-10)
    expected = [finite_differences(lambda p: score(p[None])[0], p, 1e-6) for p in points]
    assert_allclose(gradient, expected, rtol=1e-4, atol=1e-5)
