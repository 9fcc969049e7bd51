"""Logs of single results at many distinct points."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import krigo as kg
from krigo.gp.regression import Regression, fit_kernel
from krigo.models.data import Observation
from krigo.models.logs import Log, unrun_regions
from krigo.models.seeds import by_seed

SQUARE = {"x": (0.0, 1.0), "z": (0.0, 1.0)}


def table_of(x, results, is_run=True):
    """With a row for each result that was run."""
    point, task = np.nonzero(np.broadcast_to(is_run, results.shape))
    columns = dict(zip("xzw", x[point].T, strict=False))
    return pd.DataFrame(
        columns | {"alternative": np.array([*"ABC"])[task], "value": results[point, task]}
    )


def study_of(table, space=SQUARE, budget=None, **options):
    study = kg.Study(
        space, kg.Rank(sorted(set(table.alternative)), **options), seed=0, budget=budget
    )
    study.add_table(table)
    return study


def real_loss(result, x, means):
    chosen = result.choose(dict(zip("xzw", x.T, strict=False)))
    return np.mean(means[np.arange(len(x)), np.searchsorted([*"ABC"], chosen)] - means.min(1))


def lines(x):
    return np.column_stack([x[:, 0], 1 - x[:, 0], 0.1 + x[:, 1]])


def solvers(rng, n):
    """Features that span decades, jumps, a cap, and a hardness that the features miss."""
    z = rng.normal(size=(n, 3))
    edge = np.c_[1.5 * np.sign(z[:, 1]), -1.5 * np.sign(z[:, 1]), np.where(z[:, 2] > 0.8, -3, 2)]
    return np.exp(2 * z), np.exp(4 + z[:, :1] + edge + 2.5 * rng.normal(size=(n, 1))).clip(0, 1800)


def test_features_that_span_decades_and_results_that_jump(rng):
    real, stated = [], []
    for _ in range(3):
        (x, times), (new, truth) = solvers(rng, 250), solvers(rng, 3000)
        result = study_of(table_of(x, times), dict.fromkeys("xzw", (0.0, 1e5))).result()
        real.append(real_loss(result, new, truth))
        stated.append(result.expected_loss)
    assert np.mean(real) < (truth.mean(0).min() - truth.min(1).mean()) / 10
    assert 0.4 < np.sum(stated) / np.sum(real) < 2.5


def test_a_hard_instance_weighs_more_but_is_no_more_exact(rng):
    x, new = rng.random((300, 2)), rng.random((3000, 2))
    luck = 1.5 * rng.normal(size=(300, 1)) + 0.5 * rng.normal(size=(300, 3))
    result = study_of(table_of(x, np.exp(2 * lines(x) + luck - 1.25))).result()
    real = real_loss(result, new, np.exp(2 * lines(new)))
    assert real < 0.04
    assert 0.4 < result.expected_loss / real < 2.5


@pytest.mark.parametrize("share_run", [1, 0.8])
def test_a_hardness_that_multiplies_all_results_cancels(rng, share_run):
    x, new = rng.random((150, 2)), rng.random((3000, 2))
    times = np.exp(lines(x) + 1.5 * rng.normal(size=(150, 1)))
    result = study_of(table_of(x, times, rng.random(times.shape) < share_run)).result()
    assert real_loss(result, new, lines(new)) < 0.004


@pytest.mark.parametrize("points", [40, 150])
def test_rows_at_one_point_share_their_noise_unless_that_is_forbidden(rng, points):
    x = rng.random((points, 2))
    table = table_of(x, lines(x) + rng.normal(size=(points, 1)) + rng.normal(0, 0.03, (points, 3)))
    shared, apart = (study_of(table, paired=flag).result() for flag in (None, False))
    assert shared.expected_loss < apart.expected_loss / 10
    new = rng.random((3000, 2))
    assert real_loss(apart, new, lines(new)) < 3 * apart.expected_loss


def test_several_rows_of_one_alternative_at_a_point_go_with_no_other():
    rows = [Observation(np.zeros(1), (i,), 1, "added", is_unseeded=True) for i in (0, 1, 1, 2)]
    groups = [[each.alternatives[0] for each in group] for group in by_seed(rows)]
    assert groups == [[0, 2], [1], [1]]


def test_a_log_is_averaged_over_its_own_inputs_and_says_so(rng):
    x = rng.random((120, 2)) ** [3, 1]
    table = table_of(x, lines(x)[:, :2] + rng.normal(0, 0.05, (120, 2)))
    result = study_of(table).result()
    assert result.shares["A"] == pytest.approx(np.mean(x[:, 0] < 0.5), abs=0.03)
    assert "averaged over the log's inputs" in str(result)
    assert "not finished" not in str(result)
    for options in ({"weights": lambda x, z: 1.0}, {"budget": 1000}):
        other = study_of(table, **options).result()
        assert other.shares["A"] == pytest.approx(0.5, abs=0.05)
        assert "log's inputs" not in str(other)
    assert "not finished" in str(other)


@pytest.mark.parametrize("replicates", [1, 3])
def test_where_an_alternative_was_never_run_the_answer_is_in_doubt(rng, replicates):
    x = rng.random((200, 2)).repeat(replicates, 0)
    is_run = np.column_stack([x[:, 0] < 0.4, x[:, 0] >= 0.4])
    result = study_of(table_of(x, rng.normal([1, 1.5], 0.3, is_run.shape), is_run)).result()
    assert result.probabilities({"x": [0.95], "z": [0.5]})["A"].item() < 0.9
    assert result.cautions[0].startswith(
        ("A was never run where x is above 0.4", "A was never run where x is above 0.39")
    )


def test_unrun_boxes_are_found_and_none_is_made_up(rng):
    x = np.column_stack([rng.random((3000, 5)), rng.integers(6, size=3000)])
    size, categorical = np.eye(3)[rng.choice(3, 3000, p=[0.8, 0.19, 0.01])], np.arange(6) == 5
    assert not unrun_regions(Log(x, size, size, size, x[:, 0] < 0), categorical)
    size[(is_unrun := (x[:, 1] > 0.5) & np.isin(x[:, 5], [1, 4])), 0] = 0
    (box,) = unrun_regions(Log(x, size, size, size, x[:, 0] < 0), categorical)
    assert (box.task, box.labels) == (0, {5: (1, 4)})
    assert np.mean(box.holds(x) == is_unrun) > 0.99


def test_a_log_beyond_the_exact_models_is_ranked_and_can_be_continued(rng):
    x, new = rng.random((5200, 2)), rng.random((3000, 2))
    is_run = np.eye(2, dtype=bool)[rng.integers(2, size=5200)]
    table = table_of(x, -lines(x)[:, :2] + rng.normal(0, 0.5, is_run.shape), is_run)
    result = (study := study_of(table, maximize=True)).result()
    assert result.samples == 5200
    assert max(real_loss(result, new, lines(new)[:, :2]), result.expected_loss) < 0.004
    levels = result.predict({"x": new[:50, 0], "z": new[:50, 1]})["A"]
    assert_allclose(levels["mean"], -new[:50, 0], atol=0.1)
    assert np.mean(((levels["mean"] + new[:50, 0]) / levels["sd"]) ** 2) < 3
    assert study.ask().id == 5200
    with pytest.raises(ValueError, match="limit"):
        study_of(table, models=kg.GP(kernel="matern52"))


@pytest.mark.parametrize("rule", ["integrated", "gap-sur"])
def test_every_part_of_a_logs_answer_works(rng, rule):
    x = rng.random((100, 2))
    result = study_of(table_of(x, lines(x) + rng.normal(0, 0.1, (100, 3))), rule=rule).result()
    points = {"x": [0.1, 0.5], "z": [0.9, 0.9]}
    assert (np.diff(result.scores(points)["A"]) > 0).all()
    assert result.gaps(points)["B", "mean"][0] == pytest.approx(0.8, abs=0.15)
    assert result.importance.index[0] == "x"
    assert set(result.rules()["alternative"]) == set("ABC")
    assert 0.7 < np.std(result.leave_one_out().eval("residual / sd")) < 1.3
    assert result.model_check.coverage == pytest.approx(0.9, abs=0.08)


def test_a_paired_log_with_a_row_missing_is_used(rng):
    x = rng.random((30, 2))
    table = table_of(x, lines(x) + rng.normal(size=(30, 1))).assign(seed=np.arange(90) // 3)
    assert study_of(table.drop(index=4), paired=True).result().samples == 89


def test_intervals_of_means_hold_where_skewed_results_span_decades():
    covered = []
    for rng in map(np.random.default_rng, range(3)):
        x = rng.random((1500, 2))
        means = np.exp(9 * x[:, :1] + lines(x[:, ::-1]))
        results = means * rng.lognormal(-0.5, 1, (1500, 1)) * rng.lognormal(0, 0.1, means.shape)
        ranking = study_of(table_of(x[:1000], results[:1000])).result()
        table = ranking.predict({"x": x[1000:, 0], "z": x[1000:, 1]})
        mean, sd = (table.xs(part, axis=1, level=1).to_numpy() for part in ("mean", "sd"))
        covered.append(np.mean(np.abs(mean - means[1000:]) < 1.645 * sd))
    assert np.mean(covered) > 0.8


def test_a_faint_signal_leaves_the_surface_in_doubt():
    rng = np.random.default_rng(3)
    x, y, w = rng.random((3000, 3)), rng.normal(size=(3000, 1)), np.ones((3000, 1))
    fitted = Regression.of(fit_kernel(x, y, w, np.zeros(3, bool), 3000), x, y, w)
    ends = np.array([[0.0] * 3, [1.0] * 3])
    # A straight line would leave the difference between the ends an sd of 0.11.
    assert np.array([1, -1]) @ fitted.covariance(ends, 0) @ [1, -1] > 0.03**2


def test_a_long_log_shows_that_effects_that_add_up_are_smooth():
    rng = np.random.default_rng(0)
    x, w = rng.random((9000, 6)), np.ones((9000, 1))
    y = rng.normal(np.sin(5 * x + np.arange(6)).sum(1, keepdims=True), 0.3)
    assert fit_kernel(x, y, w, np.zeros(6, bool), 1500).corner
