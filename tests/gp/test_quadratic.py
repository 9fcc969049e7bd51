import numpy as np
import pytest
from scipy.optimize import approx_fprime

from krigo import gp
from krigo.gp import priors


@pytest.fixture
def model(rng):
    z = rng.normal(0, 0.6, (12, 3))
    weights = np.array(priors.LOCAL_WEIGHTS)
    return gp.QuadraticGP(z, np.sin(z).prod(1) + z[:, 0] ** 2, rng.normal(size=(3, 3)), weights)


def test_derivatives_match_differences(model, rng):
    t = rng.normal(0, 0.5, 3)
    slopes = approx_fprime(t, lambda t: np.array(model.predict(t)[:2]), 1e-6)
    assert np.array(model.predict(t)[2:]) == pytest.approx(slopes, abs=1e-4)
    hessian = approx_fprime(0 * t, lambda t: model.predict(t)[2], 1e-6)
    assert model.hessian() == pytest.approx(hessian, abs=1e-4)


def test_a_believed_point_keeps_the_mean_and_loses_its_doubt(model, rng):
    t, other = rng.normal(0, 0.5, (2, 3))
    believing = model.believing(t[None])
    assert believing.predict(other)[0] == pytest.approx(model.predict(other)[0])
    assert believing.predict(t)[1] < 0.2 * model.predict(t)[1]


def test_the_weights_learn_that_a_function_is_a_quadratic(rng):
    z, root = rng.normal(0, 0.6, (20, 3)), rng.normal(size=(3, 3))
    weights, y = np.array(priors.LOCAL_WEIGHTS), ((z @ root) ** 2).sum(1) / 2
    for _ in range(20):
        weights = (model := gp.QuadraticGP(z, y, np.eye(3), weights)).next_weights()
    assert model.hessian() == pytest.approx(root @ root.T, abs=1e-3)
