"""Integrals over the inputs, against very fine grids."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

import krigo as kg
from krigo.ranking.loss import Regret
from krigo.search.weights import domain_of

LINE = kg.Space({"x": (0.0, 1.0)})
SQUARE = kg.Space({"x": (0.0, 1.0), "y": (0.0, 1.0)})


def midpoints(n):
    return (np.arange(n) + 0.5) / n


def local_loss(gap, sd):
    return sd * norm.pdf(gap / sd) - np.abs(gap) * norm.sf(np.abs(gap) / sd)


def integrate(domain, gap, sd, seeds=3):
    """The mean loss, error probability and share, for a surface against an exact zero."""

    def predict(x):
        zero = np.zeros(len(x))
        return np.array([gap(x), zero]), np.array([zero + sd**2, zero])

    found = []
    for seed in range(seeds):
        q = Regret(SimpleNamespace(contrasts=predict)).assess(
            domain, 4096, 600, np.random.default_rng(seed)
        )
        assert q.weight.sum() == pytest.approx(1)
        found.append([q.expected_loss, q.weight @ q.wrong(), q.weight @ (q.choice == 0)])
    return np.mean(found, 0)


def assert_agrees(found, gap, sd, weight=None):
    near = np.abs(gap) < 8 * sd
    weight = np.full(len(gap), 1 / len(gap)) if weight is None else weight / weight.sum()
    loss, error = local_loss(gap[near], sd), norm.sf(np.abs(gap[near]) / sd)
    assert_allclose(found[:2], [weight[near] @ loss, weight[near] @ error], rtol=0.2)
    assert found[2] == pytest.approx(weight @ (gap < 0), abs=0.02)


def wave(x):
    return np.sin(9 * x[:, 0]) - 0.3


def ring(x):
    return np.hypot(x[:, 0] - 0.45, x[:, 1] - 0.55) - 0.3


@pytest.mark.parametrize("sd", [0.3, 1e-2, 1e-4])
def test_thin_boundaries_on_a_line(sd):
    found = integrate(domain_of(LINE, None), wave, sd)
    assert_agrees(found, wave(midpoints(10**6)[:, None]), sd)


@pytest.mark.parametrize("sd", [0.03, 1e-3, 1e-5])
def test_a_thin_ring(sd):
    # In polar coordinates the plane's integral is one over the radius.
    loss, error, share = integrate(domain_of(SQUARE, None), ring, sd)
    radius = 0.3 + 6 * sd * (2 * midpoints(2000) - 1)
    area = 2 * np.pi * radius * (radius[1] - radius[0])
    assert loss == pytest.approx(area @ local_loss(radius - 0.3, sd), rel=0.2)
    assert error == pytest.approx(area @ norm.sf(np.abs(radius - 0.3) / sd), rel=0.2)
    assert share == pytest.approx(np.pi * 0.09, abs=0.02)


def test_a_density():
    x = midpoints(10**6)
    found = integrate(domain_of(LINE, lambda x: x**2), wave, 1e-3, seeds=1)
    assert_agrees(found, wave(x[:, None]), 1e-3, x**2)


def test_a_density_on_a_log_variable_is_per_unit_of_the_variable():
    space, rate = kg.Space({"rate": kg.Real(0.01, 1, log=True)}), 0.01 + 0.99 * midpoints(10**6)
    found = integrate(domain_of(space, lambda rate: 2 - rate), wave, 3e-3, seeds=1)
    assert_agrees(found, wave(space.encode({"rate": rate})), 3e-3, 2 - rate)


def test_a_density_on_a_log_integer_is_per_value():
    space, n = kg.Space({"n": kg.Integer(1, 50, log=True)}), np.arange(1, 51)
    found = integrate(domain_of(space, lambda n: 1.0), wave, 0.2, seeds=1)
    assert_agrees(found, wave(space.encode({"n": n})), 0.2)


@pytest.mark.parametrize("rows", [300, 200_000])
def test_a_table(rows, rng):
    space, table = kg.Space({"x": kg.Real(0.01, 1, log=True)}), {"x": rng.uniform(0.01, 1, rows)}
    found = integrate(domain_of(space, table), wave, 0.02, seeds=1)
    assert_agrees(found, wave(space.encode(table)), 0.02)


def test_a_known_constraint():
    space = kg.Space({"x": (0.0, 1.0)}, [lambda x: x < 0.5])
    found = integrate(domain_of(space, None), wave, 1e-3, seeds=1)
    assert_agrees(found, wave(midpoints(10**6)[:, None] / 2), 1e-3)


def test_without_a_boundary_there_is_no_loss():
    found = integrate(domain_of(SQUARE, None), lambda x: 1 + x[:, 0], 0.01, seeds=1)
    assert_allclose(found, 0, atol=1e-12)
