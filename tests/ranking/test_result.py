import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern

import krigo as kg

SPACE = {"x": (0.0, 10.0)}
POINTS = pd.DataFrame({"x": [1.0, 3.9, 4.1, 9.0]}, index=list("pqrs"))
SIMULATORS = {
    "cost $a$": lambda x, rng: rng.normal(x, 1),
    "[b]": lambda x, rng: rng.normal(8 - x, 1),
}


def rank(**settings):
    model = kg.GP(lengthscale=8, variance=20, mean=4, noise_sd=1)
    return kg.rank(SIMULATORS, SPACE, budget=120, seed=0, replicates=2, models=model, **settings)


@pytest.fixture(scope="module", params=[False, True], ids=["minimize", "maximize"])
def ranking(request):
    return rank(maximize=request.param)


def peer(ranking, x):
    """Each alternative's mean and sd, from scikit-learn and the table of trials."""
    found = []
    for name in SIMULATORS:
        own = ranking.trials[ranking.trials["alternative"] == name]
        model = GaussianProcessRegressor(20 * Matern(8, nu=2.5), alpha=0.5, optimizer=None)
        model.fit(own[["x"]].to_numpy(), own["value"] - 4)
        found.append(model.predict(np.asarray(x)[:, None], return_std=True))
    mean, sd = np.swapaxes(found, 0, 1)
    return mean + 4, sd


def test_answers_at_points(ranking):
    mean, sd = peer(ranking, POINTS["x"])
    predicted, p = ranking.predict(POINTS), ranking.probabilities(POINTS)
    for i, name in enumerate(SIMULATORS):
        assert_allclose(predicted[name][["mean", "sd"]].T, [mean[i], sd[i]], atol=1e-7)
    lead = (mean[1] - mean[0]) * (-1 if ranking.maximize else 1)
    assert_allclose(p["cost $a$"], norm.cdf(lead / np.hypot(*sd)), atol=1e-7)
    assert ranking.choose(POINTS).tolist() == np.where(lead > 0, *SIMULATORS).tolist()
    assert list(p.index) == list(predicted.index) == list("pqrs")


def test_integrals_equal_those_on_a_fine_grid(ranking):
    x = np.linspace(0, 10, 5001)
    mean, sd = peer(ranking, x)
    s = np.hypot(*sd)
    z = np.abs(mean[0] - mean[1]) / s
    loss = s * (norm.pdf(z) - z * norm.sf(z))
    assert_allclose(ranking.local_loss({"x": x}), loss, atol=1e-7)
    assert ranking.expected_loss == pytest.approx(loss.mean(), rel=0.05)
    assert ranking.error_probability == pytest.approx(norm.sf(z).mean(), rel=0.05)


def test_the_loss_trace_falls_to_the_expected_loss(ranking):
    trace = ranking.loss_trace()
    assert (np.diff(trace["samples"]) > 0).all()
    assert trace.iloc[-1].tolist() == [120, ranking.expected_loss]
    assert trace["expected_loss"].iloc[0] > 2 * ranking.expected_loss


@pytest.mark.parametrize("rule", ["integrated", "gap-sur", "concurrent-m-gap"])
def test_scores_peak_near_the_boundary(rule):
    x = np.linspace(0, 10, 601)
    assert_allclose(x[rank(rule=rule).scores({"x": x}).idxmax()], 4, atol=1)


def test_a_rule_that_is_not_adaptive_has_no_score():
    with pytest.raises(ValueError, match="'uniform' is not adaptive"):
        rank(rule="uniform").scores(POINTS)


def test_leave_one_out_has_a_row_for_each_site(ranking):
    table = ranking.leave_one_out()
    assert len(table) == len(ranking.trials.drop_duplicates(["alternative", "x"]))
    assert np.std(table["residual"] / table["sd"]) == pytest.approx(1, abs=0.4)


def test_a_variable_named_like_a_column_does_not_clash():
    ranking = kg.rank(
        dict.fromkeys("ab", lambda sd, rng: rng.normal(sd)), {"sd": (1, 2)}, budget=12
    )
    assert ranking.trials.columns.is_unique
    assert ranking.leave_one_out().columns.is_unique


def test_the_summary(ranking):
    summary = str(ranking)
    assert ("highest" if ranking.maximize else "lowest") + " mean, depending on" in summary
    assert "60 trials." in summary
    assert "Samples: 120 " in summary
    assert float(summary.partition("Expected loss: ")[2].split()[0]) == pytest.approx(
        ranking.expected_loss, rel=0.05
    )
    for name, share in ranking.shares.items():
        assert any(name in line and f" {share:.0%} " in line for line in summary.splitlines())


def test_before_any_sample_there_is_a_summary_but_no_answer():
    ranking = kg.Study(SPACE, kg.Rank(["a", "b"])).result()
    assert "no answer yet" in str(ranking)
    with pytest.raises(ValueError, match="'a' has no samples"):
        ranking.choose(POINTS)


@pytest.mark.parametrize("points", [{"z": [1.0]}, {"x": [np.nan]}, {"x": ["one"]}], ids=str)
def test_bad_points_name_the_variable(ranking, points):
    with pytest.raises(ValueError, match="'x'"):
        ranking.choose(points)


def test_no_points_give_no_answers(ranking):
    assert len(ranking.choose({"x": []})) == len(ranking.probabilities({"x": []})) == 0
    assert ranking.predict({"x": []}).shape == (0, 4)
