"""The ascent, against SciPy's optimizers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize

from krigo.search.bfgs import batched_bfgs


def hill(top, rng):
    """Concave, with tilted axes, and not a quadratic."""
    root = np.eye(len(top)) * 3 + rng.normal(0, 0.6, (len(top), len(top)))

    def function(x):
        u = (x - top) @ root
        return -(u**2 + 0.1 * u**4).sum(1), -(2 * u + 0.4 * u**3) @ root.T

    return function


def scipy_top(function, start, bounds=None, **options):
    def negated(x):
        value, gradient = function(x[None])
        return -value[0], -gradient[0]

    bounds = bounds or [(0, 1)] * len(start)
    found = optimize.minimize(negated, start, jac=True, bounds=bounds, tol=1e-13, **options)
    return found.x, -found.fun


def climb(function, starts, movable=True, **options):
    movable = np.broadcast_to(movable, starts.shape)
    reach = np.full(len(starts), 0.05)
    x, value = batched_bfgs(function, starts, movable, reach, good_enough=1e-10, **options)
    assert ((x >= 0) & (x <= 1)).all()
    assert_allclose(value, function(x)[0])
    assert (value >= function(starts)[0]).all()
    return x, value


@pytest.mark.parametrize(
    "top", [[0.4], [0.3, 0.8], [1.3, 0.5], [-0.4, 1.5], [0.2, 0.5, 1.2, -0.1, 0.7, 0.4]], ids=str
)
def test_it_reaches_the_top_that_lbfgsb_finds(top, rng):
    function, starts = hill(np.array(top), rng), rng.random((6, len(top)))
    x, value = climb(function, starts)
    expected, height = scipy_top(function, starts[0])
    assert value.max() == pytest.approx(height, abs=1e-3)
    assert_allclose(x[value.argmax()], expected, atol=0.01)
    on_bound = (expected == 0) | (expected == 1)
    assert_array_equal(x[value.argmax(), on_bound], expected[on_bound])


def test_a_start_on_a_higher_hill_wins_though_it_begins_lower():
    def function(x):
        return np.sin(14 * x[:, 0]) + x[:, 0], 14 * np.cos(14 * x) + 1

    x, value = climb(function, np.array([[0.11], [0.38]]))
    assert_allclose(x[value.argmax()], scipy_top(function, np.array([0.55]), [(0.4, 0.7)])[0], 1e-4)


def test_entries_that_may_not_move_stay(rng):
    function, starts = hill(np.array([0.3, 0.8, 0.5]), rng), rng.random((4, 3))
    starts[:, 1] = 0.6
    x, value = climb(function, starts, [True, False, True])
    assert_array_equal(x[:, 1], 0.6)
    height = scipy_top(function, starts[0], [(0, 1), (0.6, 0.6), (0, 1)])[1]
    assert value.max() == pytest.approx(height, abs=1e-5)


def test_it_keeps_an_equality_and_reaches_the_top_that_slsqp_finds(rng):
    function, starts = hill(np.array([0.3, 0.6, 0.5]), rng), rng.dirichlet([3, 3, 3], 6)
    x, value = climb(
        function, starts, project=np.eye(3) - 1 / 3, allowed=lambda x: abs(x.sum(1) - 1) < 1e-12
    )
    total = optimize.LinearConstraint(np.ones(3), 1, 1)
    assert_allclose(x.sum(1), 1)
    assert value.max() == pytest.approx(scipy_top(function, starts[0], constraints=total)[1], 1e-4)


def test_it_stops_at_the_edge_of_what_is_allowed(rng):
    starts = rng.uniform(0, 0.4, (4, 1))
    x, _ = climb(hill(np.array([0.9]), rng), starts, allowed=lambda x: x[:, 0] <= 0.5)
    assert 0.49 < x.max() <= 0.5


def test_it_stays_put_on_a_plateau(rng):
    starts = rng.random((3, 2))
    assert_array_equal(climb(lambda x: (np.zeros(len(x)), 0 * x), starts)[0], starts)
