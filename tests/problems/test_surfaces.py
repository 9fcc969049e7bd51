import numpy as np
import pytest

from krigo.problems import five_surfaces, toy


def test_the_toy_surfaces_cross_where_the_paper_says():
    means = toy().means({"x": [0.31934, 0.31936, 0.92790, 0.92792]})
    assert means.idxmin(axis=1).tolist() == ["flat", "curve", "curve", "flat"]
    assert (means["flat"] == 0.5).all()


def test_each_of_the_five_surfaces_wins_its_share_of_the_square():
    problem = five_surfaces()
    shares = problem.means(problem.grid).idxmin(axis=1).value_counts(normalize=True)
    expected = [0.537, 0.178, 0.126, 0.033, 0.127]
    assert shares[list(problem.simulators)].tolist() == pytest.approx(expected, abs=0.0015)


@pytest.mark.parametrize(
    ("problem", "point", "noise_sd"),
    [(toy(), {"x": 0.7}, [0.2, 0.1]), (five_surfaces(), {"x": 0.4, "y": -1.1}, [0.5] * 5)],
)
def test_samples_have_the_stated_mean_and_noise(problem, point, noise_sd):
    rng = np.random.default_rng(0)
    means = problem.means({name: [value] for name, value in point.items()}).iloc[0]
    assert list(problem.noise_sd.values()) == noise_sd
    for name, simulate in problem.simulators.items():
        samples = simulate(**point, rng=rng, replicates=40_000)
        assert samples.mean() == pytest.approx(means[name], abs=5 * problem.noise_sd[name] / 200)
        assert samples.std() == pytest.approx(problem.noise_sd[name], rel=0.02)
