"""A posterior's gradients in its inputs, which the search climbs along."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from krigo import gp
from krigo.gp.kernel import FAMILIES, Kernel
from krigo.gp.metric import Metric

TRENDS = {
    "known": (gp.Constant(0.7), {}),
    "constant": (gp.Constant(0.0), {"level": 2.0}),
    "linear": (gp.Constant(0.0), {"level": 2.0, "slope": 3.0}),
    "quadratic": (gp.Constant(0.0), {"level": 2.0, "slope": 3.0, "curve": 4.0}),
    "function": (lambda x: np.sin(3 * x[:, 0]) * x[:, 1], {}),
}


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("trend", TRENDS)
@pytest.mark.parametrize("bend", [None, (2.0, -1.5, 0.0)], ids=["straight", "bent"])
@pytest.mark.parametrize("categorical", [False, True], ids=["numbers", "categories"])
def test_gradients_match_finite_differences(family, trend, bend, categorical, rng):
    x = rng.uniform(0.01, 0.99, (18, 3))
    if categorical:
        x[:, 2] = rng.integers(3, size=len(x))
    sites, points = gp.Sites.from_samples(x[:12], rng.normal(size=12)), x[10:]  # two on sites
    metric = Metric(
        np.array([0.3, 0.6, 0.9]), np.array([False, False, categorical]), bend and np.array(bend)
    )
    field, unknowns = TRENDS[trend]
    prior = gp.Prior(Kernel(FAMILIES[family], metric, 1.7, **unknowns), field, gp.Constant(0.01))
    posterior = prior.condition(sites)

    mean, variance, *gradients = posterior.predict_with_gradient(points)
    gradients = np.array(gradients)
    assert_allclose([mean, variance], posterior.predict(points), atol=1e-10)
    for column, step in enumerate(1e-6 * np.eye(3)):
        change = np.subtract(posterior.predict(points + step), posterior.predict(points - step))
        expected = 0 if categorical and column == 2 else change / 2e-6
        assert_allclose(gradients[:, :, column], expected, rtol=1e-5, atol=1e-4)
