"""Surfaces behind a link: the algebra, the choice of link, and intervals that cover."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import expit

import krigo as kg
from krigo import gp
from krigo.gp.link import Link

GRID = np.linspace(0, 1, 21)
KERNEL = gp.Kernel(gp.FAMILIES["matern52"], gp.Metric(np.array([0.4]), np.array([False])), 1.5)


def counts(x, rng):
    return rng.poisson(np.exp(8 * x - 5))


def waits(x, rng):
    return 100 + rng.gamma(2, 0.5 / (1.02 - x) ** 2)


def shares(x, rng):
    return 1.0 * (rng.random(len(x)) < expit(14 * x - 7))


# The link and power of a family, its samples at η, and the log likelihood of their mean y.
FAMILIES = {
    "Poisson": (
        Link(0.0, 1.0),
        1,
        lambda e, rng: rng.poisson(np.exp(e)),
        lambda y, e: y * e - np.exp(e),
    ),
    "exponential": (
        Link(0.0, 1.0),
        2,
        lambda e, rng: rng.exponential(np.exp(e)),
        lambda y, e: -e - y * np.exp(-e),
    ),
    "Bernoulli": (
        Link(0.0, 1.0, True),
        1,
        lambda e, rng: rng.random(len(e)) < expit(e),
        lambda y, e: y * e - np.logaddexp(0, e),
    ),
}


@pytest.mark.parametrize("family", FAMILIES)
def test_the_posterior_is_at_the_mode_of_the_exact_one(family, rng):
    link, power, draw, log_likelihood = FAMILIES[family]
    x = np.linspace(0, 1, 9).repeat(6)
    sites = gp.Sites.from_samples(x[:, None], 1.0 * draw(5 * x - 3, rng))
    zero = gp.Constant(0.0)
    prior = gp.LinkedPrior(link, gp.Prior(KERNEL, zero, gp.Constant(1.0)), power, zero)
    root = np.linalg.cholesky(KERNEL(sites.x, sites.x))
    white = minimize(
        lambda w: w @ w / 2 - 6 * log_likelihood(sites.mean, root @ w).sum(), np.zeros(9)
    ).x
    assert_allclose(prior.condition(sites).mean(sites.x), link(root @ white), rtol=0.02)


def test_a_view_follows_a_result_as_a_new_posterior_would(rng):
    x = np.linspace(0, 1, 20).repeat(30)
    fitted = kg.GP(link="log").fit(x, rng.poisson(np.exp(2 * x)))
    view, points = fitted.posterior.at(GRID[:, None]), GRID[:, None]
    news = rng.poisson(np.exp(1.0), 200)
    followed = view.updated(10, news.mean(), fitted.posterior.prior.noise(points)[10] / 200)
    mean, variance = fitted.update([0.5] * 200, news).posterior.predict(points, longer_side=False)
    assert_allclose(followed.mean, mean, rtol=0.005)
    assert_allclose(np.sqrt(followed.variance), np.sqrt(variance), rtol=0.05)


@pytest.mark.parametrize(
    ("draw", "link"),
    [
        (counts, "log"),
        (waits, "log"),
        (lambda x, rng: -waits(x, rng), "log"),
        (shares, "logit"),
        (lambda x, rng: rng.normal(np.sin(6 * x), 0.3), "identity"),
        (lambda x, rng: rng.normal(np.sin(6 * x), 0.01 * 30**x), "identity"),
        (lambda x, rng: np.maximum(np.sin(6 * x), 0), "identity"),
    ],
)
def test_the_data_choose_the_link(draw, link, rng):
    x = np.linspace(0, 1, 50).repeat(8)
    assert sum(kg.GP().fit(x, draw(x, rng)).link == link for _ in range(5)) >= 4


@pytest.mark.parametrize(("sites", "replicates"), [(150, 1), (40, 10)])
@pytest.mark.parametrize(
    ("draw", "truth"),
    [
        (counts, np.exp(8 * GRID - 5)),
        (waits, 100 + (1.02 - GRID) ** -2),
        (shares, expit(14 * GRID - 7)),
    ],
    ids=["counts", "waits", "shares"],
)
def test_intervals_cover_and_are_narrow_near_a_bound(draw, truth, sites, replicates, rng):
    x = np.linspace(0, 1, sites).repeat(replicates)
    mean, sd = np.stack([kg.GP().fit(x, draw(x, rng)).predict(GRID) for _ in range(15)], axis=1)
    assert np.mean(abs(mean - truth) < 1.645 * sd) > 0.78
    assert np.median(sd[:, 2]) < 0.4 * np.median(sd.max(1))


@pytest.mark.parametrize(("scale", "shift"), [(1e-12, 0), (1, 1e6), (-3, 0)])
def test_units_and_direction_do_not_matter(scale, shift, rng):
    x = np.linspace(0, 1, 40).repeat(5)
    y = waits(x, rng)
    expected, found = (kg.GP().fit(x, values).predict(GRID) for values in (y, scale * y + shift))
    assert_allclose((found.mean - shift) / scale, expected.mean, rtol=1e-3)
    assert_allclose(found.sd / abs(scale), expected.sd, rtol=1e-2)


def test_a_floor_that_moves_with_the_input_is_no_bound(rng):
    x = np.linspace(0, 1, 100).repeat(10)
    assert kg.GP().fit(x, x + 100 * (rng.random(len(x)) < 0.01)).link == "identity"


def test_a_kink_without_noise_is_still_interpolated():
    x = np.linspace(0, 1, 12)
    assert_allclose(
        kg.GP().fit(x, (3 * x - 1).clip(0, 1)).predict(x).mean, (3 * x - 1).clip(0, 1), atol=0.02
    )


@pytest.mark.parametrize("link", ["log", "logit"])
def test_zeros_alone_are_no_certainty(link):
    fitted = kg.GP(link=link).fit(GRID, 0 * GRID)
    assert fitted.predict([0.33]).sd[0] > 0.01
    assert 0 < fitted.update([0.33], [0.2]).predict([0.33]).mean[0] < 0.2


def test_samples_beyond_a_learned_bound_count(rng):
    x = np.linspace(0, 1, 40).repeat(5)
    assert kg.GP().fit(x, counts(x, rng)).update([0.1] * 50, [-5.0] * 50).predict([0.1]).mean < -2


def test_refusals(rng):
    with pytest.raises(ValueError, match=r"link='log' needs values of 0 or more, not -1"):
        kg.GP(link="log").fit([0, 1], [-1, 1])
    with pytest.raises(ValueError, match=r"link='logit' needs values from 0 to 1, not 2"):
        kg.GP(link="logit").fit(GRID, rng.random(21)).update([0.33], [2])
    with pytest.raises(ValueError, match="learns its own variance"):
        kg.GP(link="log", noise_sd=1.0)
    with pytest.raises(ValueError, match="differences, which cannot have link='log'"):
        kg.Study({"x": (0, 1)}, kg.Rank(["a", "b"], paired=True, models=kg.GP(link="log")))
    with pytest.raises(kg.TrialError, match="link='log' needs values of 0 or more"):
        kg.maximize(lambda x: x - 0.5, {"x": (0.0, 1.0)}, model=kg.GP(link="log"), seed=0)


@pytest.mark.parametrize("noise", [0, 0.3])
@pytest.mark.parametrize(("search", "sign"), [(kg.minimize, 1), (kg.maximize, -1)])
def test_an_optimization_takes_a_log_link(search, sign, noise):
    def spanning_decades(x, rng):
        return np.exp(sign * 20 * (x - 0.3) ** 2) * rng.lognormal(-(noise**2) / 2, noise)

    best = search(spanning_decades, {"x": (0.0, 1.0)}, model=kg.GP(link="log"), budget=30, seed=0)
    assert best.params["x"] == pytest.approx(0.3, abs=0.02 + 0.4 * noise)
    assert (best.predict({"x": GRID})["low"] > 0).all()
    assert best.predict({"x": [0.8]})["mean"].item() == pytest.approx(np.exp(5 * sign), rel=0.7)
