import numpy as np

from krigo.gp.inducing import InducingRegression


def test_many_outputs_that_vary_along_one_direction(rng):
    def outputs(x):
        return np.sin(x.sum(1, keepdims=True) + np.linspace(0, 3, 40))

    x, fresh = rng.uniform(-1, 1, (2, 1000, 5))
    y = outputs(x) + 0.1 * rng.standard_normal((1000, 40))
    regression = InducingRegression(x, y, 60, rng)
    weights, loadings = regression.low_rank(y, 0.03)
    assert len(loadings) == 3  # a sine, a cosine and the level
    assert (regression.basis.times(fresh, weights) @ loadings - outputs(fresh)).std() < 0.04
    assert (regression.fitted(y) - outputs(x)).std() < 0.05


def test_noise_alone_is_not_followed_and_equal_inputs_give_the_mean(rng):
    y = 3 + rng.standard_normal((500, 1))
    for x in rng.standard_normal((500, 2)), np.zeros((500, 2)):
        regression = InducingRegression(x, y, 50, rng)
        weights, loadings = regression.low_rank(y, 0.0)
        assert np.abs(regression.basis.times(x, weights) @ loadings - 3).mean() < 0.2


def test_exact_outputs_at_inputs_that_lie_on_a_line(rng):
    """The kernel among the inducing points is then all but singular."""
    x = rng.lognormal(0, 0.5, (4000, 1)) + [0, 1e-6] * rng.standard_normal((4000, 2))
    for y in 3 * x[:, :1], np.exp(-x[:, :1]):
        regression = InducingRegression(x, y, 300, rng)
        weights, loadings = regression.low_rank(y, 0.0)
        assert (regression.basis.times(x, weights) @ loadings - y).std() < 1e-3 * y.std()
