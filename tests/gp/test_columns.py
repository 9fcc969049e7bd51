"""Many outputs under one kernel."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from krigo import gp

SPEC = gp.ModelSpec(np.zeros(2, bool), "squared-exponential")


def curves(x):
    return np.column_stack([np.sin(4 * x[:, 0]), np.exp(3 * x[:, 1]) / 9, 0.02 * x[:, 0]])


@pytest.fixture
def model(rng):
    x = rng.random((80, 2))
    return gp.Columns.fit(SPEC, x, rng.normal(curves(x), [0.001, 0.05, 0.1]), is_noisy=True)


def test_each_column_is_smoothed_by_its_own_noise(model, rng):
    mean, _ = model.predict(x := rng.uniform(0.1, 0.9, (200, 2)))
    assert (np.sqrt(np.mean((mean - curves(x)) ** 2, 0)) < [0.003, 0.03, 0.04]).all()


def test_slopes_match_finite_differences(model, rng):
    x = rng.uniform(-0.2, 1.2, (9, 2))
    _, _, jacobian, by_variance = model.with_slopes(x)
    for j, step in enumerate(1e-4 * np.eye(2)):
        above, below = model.predict(x + step), model.predict(x - step)
        assert_allclose(jacobian[..., j], (above[0] - below[0]) / 2e-4, atol=1e-4)
        assert_allclose(by_variance[:, j], (above[1] - below[1]).sum(1) / 2e-4, atol=1e-5)
