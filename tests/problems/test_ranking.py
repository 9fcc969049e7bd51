import pickle
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.optimize import brentq

from krigo.problems import epidemic, five_surfaces, toy

PROBLEMS = [toy, five_surfaces, epidemic]


def biased(problem, bias):
    """A ranking that knows the truth, but overrates the cost of the first alternative."""

    def choose(points):
        means = problem.means(points)
        means.iloc[:, 0] += bias
        return means.columns.to_numpy()[means.to_numpy().argmin(axis=1)]

    return SimpleNamespace(choose=choose)


def always(name):
    return SimpleNamespace(choose=lambda points: np.full(len(points["x"]), name))


def toy_gap(x):
    return 5 / 8 * (np.sin(10 * x) / (1 + x) + 2 * x**3 * np.cos(5 * x) + 0.841) - 0.5


@pytest.mark.parametrize("make", PROBLEMS)
def test_the_truth_has_no_loss(make):
    assert make().true_loss(biased(make(), 0.0)) == pytest.approx(0, abs=1e-16)


@pytest.mark.parametrize("shift", [3e-2, 1e-3, 5e-5, 1e-6])
def test_the_toy_loss_is_accurate_however_thin_the_error(shift):
    low, high = brentq(toy_gap, 0.2, 0.4), brentq(toy_gap, 0.9, 1.0)
    asked = []

    def choose(points):
        x = points["x"]
        asked.extend(x)
        return np.where((low + shift < x) & (x < high + shift), "curve", "flat")

    expected = quad(toy_gap, high, high + shift)[0] - quad(toy_gap, low, low + shift)[0]
    loss = toy().true_loss(SimpleNamespace(choose=choose))
    assert loss == pytest.approx(expected, rel=1e-3, abs=0)
    assert len(asked) < 10_000


def test_the_toy_loss_of_a_ranking_without_boundaries():
    expected = -quad(toy_gap, 0.31935, 0.92791)[0]
    assert toy().true_loss(always("flat")) == pytest.approx(expected)


def test_the_loss_on_a_grid_is_the_mean_excess_there():
    x = np.linspace(0, 1, 1000)
    expected = np.maximum(toy_gap(x), 0).mean()
    assert toy().grid_loss(always("curve"), {"x": x}) == pytest.approx(expected)


def test_the_five_surface_loss_agrees_with_monte_carlo():
    problem = five_surfaces()
    ranking = biased(problem, 0.3)
    x, y = np.random.default_rng(0).uniform(-2, 2, (2, 400_000))
    expected = problem.grid_loss(ranking, {"x": x, "y": y})
    assert problem.true_loss(ranking) == pytest.approx(expected, rel=0.04)


def test_the_epidemic_loss_agrees_with_the_sum_over_every_state():
    problem = epidemic()
    ranking = biased(problem, 5.0)
    s, i = np.mgrid[1200:1801, 0:201].reshape(2, -1)
    expected = problem.grid_loss(ranking, {"s": s, "i": i})
    assert problem.true_loss(ranking) == pytest.approx(expected, rel=0.03)


def test_a_ranking_of_other_alternatives_is_refused():
    with pytest.raises(ValueError, match=r"'wait'.*curve"):
        toy().true_loss(always("wait"))


@pytest.mark.parametrize(
    ("make", "point"),
    [(toy, {"x": 0.2}), (five_surfaces, {"x": 0.0, "y": 1.0}), (epidemic, {"s": 1500, "i": 9})],
)
def test_simulators_can_be_sent_to_a_worker(make, point):
    for simulate in make().simulators.values():
        copy = pickle.loads(pickle.dumps(simulate))
        here, there = (
            f(**point, rng=np.random.default_rng(1), replicates=3) for f in (simulate, copy)
        )
        assert here.shape == (3,)
        assert here.tolist() == there.tolist()
