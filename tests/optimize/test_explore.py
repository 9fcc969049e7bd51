"""Surfaces, indices and chances, against closed forms."""

import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import ndtr
from typer.testing import CliRunner

import krigo as kg
from krigo.cli import app
from krigo.optimize.response.modes import positive_sites
from krigo.search.tails import Sample, chance_below, descend

NORMALS = {"a": stats.norm(), "b": stats.norm()}
SAFE = {"value": (0, None)}


def risk_of(function, space=NORMALS, limits=SAFE, **options):
    options = {"tolerance": 0.05, "budget": 150, "seed": 0} | options
    return kg.explore(function, space, limits=limits, **options)


def assert_chance(risk, exact, rel=0.06):
    assert risk.break_probability == pytest.approx(exact, rel=rel)
    low, high = risk.break_interval
    assert low < risk.break_probability < high < low + 0.3 * exact


@pytest.mark.parametrize(
    ("margin", "dimension", "exact"),
    [
        (lambda z: 5.6 - z.sum(1) / 20**0.5, 20, ndtr(-5.6)),
        (lambda z: 4.5 - np.abs(z).max(1), 3, 6 * ndtr(-4.5)),
        (lambda z: 30 - (z**2).sum(1), 2, np.exp(-15)),
    ],
)
def test_rare_regions_are_integrated(margin, dimension, exact, rng):
    start = Sample(rng.standard_normal((4000, dimension)), np.full(4000, 1 / 4000))
    behind, last = descend(margin, start, rng)
    assert Sample.joined([*behind, last]).weight.sum() == pytest.approx(1)
    estimate, error = chance_below(margin, last.z[margin(last.z) <= 0], 2**17, seed=0)
    assert abs(estimate - exact) < 4 * error < 0.1 * exact


@pytest.fixture(scope="module")
def product():
    space = {"a": stats.norm(1, 1), "b": (0.0, 12**0.5), "idle": stats.expon()}
    return kg.explore(lambda a, b, idle: a * b, space, budget=30, seed=0)


def test_the_indices_and_the_distribution_are_those_of_a_product(product):
    # Var = Var a·Var b + Var a·(E b)² + (E a)²·Var b = 1 + 3 + 1
    table = product.sobol()
    assert list(table.index) == ["a", "b", "idle"]
    assert_allclose(table[["first", "total"]], [[0.6, 0.8], [0.2, 0.4], [0, 0]], atol=0.015)
    assert (table["total low"] <= table["total"]).all()
    assert_allclose(product.importance[table.index], table["total"])
    assert_allclose(product.distribution[["mean", "sd"]], [3**0.5, 5**0.5], rtol=0.02)


def test_the_stated_error_is_near_the_true_one(rng):
    def bumpy(a, b, c):
        return np.sin(5 * a) * np.exp(b) + 1 / (1 + 4 * c)

    x, ratios = dict(zip("abc", rng.random((3, 2000)), strict=True)), []
    for seed in range(4):
        response = kg.explore(bumpy, dict.fromkeys("abc", (0.0, 1.0)), budget=40, seed=seed)
        error = np.sqrt(np.mean((response.predict(x)["mean"] - bumpy(**x)) ** 2))
        assert error < 0.03
        ratios.append(error / response.error)
    assert 0.3 < stats.gmean(ratios) < 1.3


def test_a_tolerance_on_the_surface_stops_the_runs(rng):
    response = kg.explore(lambda a, b: np.tanh(a) + b * b, NORMALS, tolerance=0.02, seed=0)
    assert response.stop_reason == "tolerance"
    a, b = rng.standard_normal((2, 2000))
    assert np.std(response.predict({"a": a, "b": b})["mean"] - np.tanh(a) - b * b) < 0.05


def test_a_chance_of_one_in_a_hundred_million_takes_few_runs():
    space = {f"x{i}": stats.norm(2, 3) for i in range(6)}
    risk = risk_of(lambda **x: 12 + 5.6 * 3 * 6**0.5 - sum(x.values()), space)
    assert_chance(risk, ndtr(-5.6))
    checks = (risk.trials["origin"] == "check").sum()
    assert risk.stop_reason == "tolerance"
    assert checks < 36
    assert len(risk.trials) - checks < 16
    assert "or 1 in 9" in repr(risk)


def test_skewed_laws_are_followed_into_their_tails():
    space = {"strength": stats.lognorm(0.1, scale=300), "load": stats.lognorm(0.3, scale=80)}
    risk = risk_of(lambda strength, load: strength - load, space)
    assert_chance(risk, ndtr(-np.log(300 / 80) / np.hypot(0.1, 0.3)))


@pytest.mark.parametrize("seed", range(3))
def test_every_way_to_fail_is_found(seed):
    risk = risk_of(lambda a, b: min(3 - abs(a), 3.2 - abs(b)), seed=seed)
    assert_chance(risk, 1 - (1 - 2 * ndtr(-3)) * (1 - 2 * ndtr(-3.2)), rel=0.1)


def test_limits_on_two_outputs_and_on_two_sides_add_up():
    limits = {"sum": (-3, 3), "gap": (None, 2.5)}
    risk = risk_of(lambda a, b: {"sum": a + b, "gap": a - b}, limits=limits)
    assert_chance(risk, 1 - (1 - 2 * ndtr(-3 / 2**0.5)) * ndtr(2.5 / 2**0.5))
    assert_allclose(risk.predict_feasible({"a": [0, 2, 2], "b": [0, 2, -1]}), [1, 0, 0], atol=0.01)


def test_under_noise_the_limit_is_on_the_mean():
    risk = risk_of(lambda a, b, rng: 2 - a + rng.normal(0, 0.5), budget=5000, tolerance=0.08)
    assert_chance(risk, ndtr(-2), rel=0.15)
    assert "on the mean" in repr(risk)


def test_a_table_serves_for_dependent_inputs(rng, tmp_path):
    table = pd.DataFrame(
        rng.multivariate_normal([0, 0], [[1, 0.9], [0.9, 1]], 3000), columns=[*"ab"]
    )
    space, path = dict.fromkeys("ab", (-5.0, 5.0)), tmp_path / "risk.krigo"
    risk = risk_of(lambda a, b: 3 - a - b, space, weights=table, path=path)
    assert risk.break_probability == pytest.approx((table.sum(axis=1) > 3).mean(), rel=0.03)
    assert kg.load(path).result().break_probability == pytest.approx(risk.break_probability)
    with pytest.raises(ValueError, match="need independent inputs"):
        risk.sobol()


def test_choices_and_whole_numbers_count_evenly():
    space = {"a": stats.norm(), "kind": ["weak", "strong"], "n": kg.Integer(0, 1)}
    risk = risk_of(lambda a, kind, n: 2 + (kind == "strong") + n / 2 - a, space)
    assert_chance(risk, ndtr([-2, -2.5, -3, -3.5]).mean())


def test_a_limit_that_cannot_be_broken_has_no_chance():
    risk = risk_of(lambda a, b: 3 + a + b, dict.fromkeys("ab", (0.0, 1.0)), budget=20)
    assert risk.break_probability == 0
    assert risk.break_interval[1] < 1e-6
    assert "No inputs are known to break a limit" in repr(risk)


def test_a_resumed_study_equals_one_that_ran_through(tmp_path):
    def margin(a, b):
        return 3 - a - 0.2 * b * b

    study = kg.Study(NORMALS, kg.Explore(limits=SAFE), budget=24, seed=0, path=tmp_path / "a.krigo")
    for _ in range(13):
        study.tell(trial := study.ask(), margin(**trial.params))
    whole = risk_of(margin, budget=24, tolerance=None)
    assert kg.load(study.path).run(margin).break_interval == whole.break_interval


def test_batches_serve_as_well():
    study = kg.Study(NORMALS, kg.Explore(limits=SAFE), budget=36, seed=0)
    while batch := study.ask(6):
        for trial in batch:
            study.tell(trial, 3 - trial.params["a"] - 0.5 * trial.params["b"])
    assert_chance(study.result(), ndtr(-3 / 1.25**0.5))


@pytest.mark.parametrize("kind", ["model", "sobol", "distribution", "fit"])
def test_each_plot_is_drawn(product, kind):
    figure = product.plot(kind)
    figure.canvas.draw()
    assert any(panel.has_data() for panel in figure.axes)
    plt.close(figure)


def test_mistakes_are_named(product):
    with pytest.raises(ValueError, match="no limits to break"):
        _ = product.break_probability
    with pytest.raises(ValueError, match="'cost' has no limits"):
        kg.Explore(objective="cost", limits=SAFE)


@pytest.mark.skipif(sys.platform == "win32", reason="`krigo run` needs POSIX")
def test_the_command_runs_reports_and_predicts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("risk.toml").write_text("""
        goal = "explore"
        command = ["awk", "BEGIN {{ print ARGV[1] - ARGV[2] }}", "{strength}", "{load}"]
        tolerance = 0.05
        seed = 0
        [limits]
        value = { low = 0 }
        [variables]
        strength = { distribution = "norm", parameters = { loc = 50, scale = 3 } }
        load = { distribution = "norm", parameters = { loc = 35, scale = 4 } }
    """)
    answer = json.loads(CliRunner().invoke(app, ["run", "risk.toml", "--json"]).stdout)
    assert answer["break_probability"] == pytest.approx(ndtr(-3), rel=0.05)
    assert CliRunner().invoke(app, ["report", "risk.toml"]).exit_code == 0
    Path("new.csv").write_text("strength,load\n40,45\n")
    row = json.loads(CliRunner().invoke(app, ["predict", "risk.toml", "new.csv", "--json"]).stdout)
    assert (row[0]["mean"], row[0]["feasible"]) == pytest.approx((-5, 0), abs=0.01)


@pytest.mark.parametrize("output", [lambda a: max(0, a - 1), lambda a: float(a > 1), np.floor])
def test_a_value_on_its_limit_is_within_it(output):
    risk = risk_of(lambda a, b: output(a), limits={"value": (None, 0)}, budget=60)
    assert 0.03 < risk.break_interval[0] < ndtr(-1) < risk.break_interval[1] < 0.5
    assert "equal its limit" in repr(risk)


def test_equal_results_bound_the_chance_only_by_their_number():
    risk = risk_of(lambda a, b: 0.0, limits={"value": (None, 0)}, budget=20)
    assert risk.break_interval[1] > 0.1


@pytest.mark.parametrize("seed", [0, 4])
def test_failures_beyond_a_plateau_are_counted(seed):
    risk = risk_of(lambda a, b: max(0, a - 4), limits={"value": (None, 0.1)}, budget=60, seed=seed)
    assert risk.break_probability == pytest.approx(ndtr(-4.1), rel=0.3)


@pytest.mark.parametrize("seed", [1, 8])
@pytest.mark.parametrize("is_table", [False, True])
def test_a_second_way_to_fail_is_found_though_it_is_steep(seed, is_table, rng):
    a, b = rng.standard_normal((2, 20_000))
    exact = np.mean(np.maximum(a, b) > 3) if is_table else 2 * ndtr(-3)
    options = {"weights": {"a": a, "b": b}} if is_table else {}
    risk = risk_of(lambda a, b: min(3 - a, 10 * (3 - b)), seed=seed, **options)
    assert risk.break_probability == pytest.approx(exact, rel=0.1)


TEN = {f"x{i}": stats.norm() for i in range(10)}


def two_modes(**point):
    first, *others = point.values()
    return 3.2 - first, 4 * (3 - sum(others) / 3)


@pytest.mark.parametrize(("seed", "side"), [(0, 1), (2, 1), (1, -1)])
def test_a_second_way_to_fail_is_learned_in_many_inputs(seed, side):
    limits = {"value": (5, None) if side > 0 else (-1000, 5)}
    risk = risk_of(lambda **x: 5 + side * min(two_modes(**x)), TEN, limits, seed=seed)
    assert_chance(risk, 1 - ndtr(3.2) * ndtr(3))
    assert (risk.stop_reason, len(risk.trials) < 90) == ("tolerance", True)
    points = dict.fromkeys(TEN, (0.9, 1.1))
    assert_allclose(risk.predict_feasible(points), [1, 0], atol=0.05)


def test_a_steep_output_is_not_lost_beside_a_gentle_one():
    def margins(a, b):
        return {"gentle": 4.5 - a, "steep": 100 * (4.5 - b)}

    risk = risk_of(margins, limits=dict.fromkeys(["gentle", "steep"], (0, None)))
    assert_chance(risk, 2 * ndtr(-4.5))


@pytest.mark.parametrize("seed", [1, 2])
def test_a_steep_mode_is_not_lost_beside_a_gentle_one(seed):
    # Outputs each have a scale of their own, but modes share one.
    risk = risk_of(lambda a, b: min(4.5 - a, 30 * (4.5 - b)), seed=seed)
    assert risk.break_probability == pytest.approx(2 * ndtr(-4.5), rel=0.06)


def test_a_mode_that_only_far_runs_have_met_is_tried_further_in():
    def margin(**point):
        x = np.array([*point.values()])
        return min(np.exp(0.93) - x[:4].prod(), 6 * (np.exp(0.3 * 6**0.5) - x[4:].prod()))

    laws = [stats.lognorm(0.15)] * 4 + [stats.lognorm(0.1)] * 6
    risk = risk_of(margin, dict(zip(TEN, laws, strict=True)), budget=90)
    assert risk.break_probability == pytest.approx(1 - ndtr(3.1) * ndtr(3), rel=0.15)


def test_a_way_to_fail_in_one_corner_of_the_ranges_is_found():
    def margin(**point):
        x = [*point.values()]
        return min(2.8 - sum(x[:3]), 6 * (sum(x[3:]) - 0.45))

    risk = risk_of(margin, dict.fromkeys("abcdefg", (0.0, 1.0)), seed=1)
    assert_chance(risk, 1 - (1 - 0.2**3 / 6) * (1 - 0.45**4 / 24))


def risk_of_vector(margin, laws, **options):
    space = {f"x{i}": law for i, law in enumerate(laws)}
    return risk_of(lambda **point: margin(np.array([*point.values()])), space, **options)


def assert_covered(risk, exact):
    assert risk.stop_reason == "tolerance"
    assert risk.break_probability == pytest.approx(exact, rel=0.05)
    assert risk.break_interval[0] < exact < risk.break_interval[1]


@pytest.mark.parametrize("seed", [0, 15])
def test_a_bowl_is_found_beside_a_plane_and_bends_in_all_its_inputs(seed):
    def margin(x):
        along = x[3:].sum() / 5**0.5
        return min(3.2 - x[:3].sum() / 3**0.5, 6 * (2.7 - along + (x[3:] @ x[3:] - along**2) / 20))

    bowl = stats.chi2(4).expect(lambda across: ndtr(-2.7 - across / 20))
    assert_covered(
        risk_of_vector(margin, [stats.norm()] * 8, seed=seed), 1 - ndtr(3.2) * (1 - bowl)
    )


def test_no_tolerance_is_met_before_most_corners_of_five_inputs_could_be_checked():
    risk = risk_of_vector(lambda x: 3.2 - x[:3].sum() / 3**0.5, [stats.norm()] * 8, seed=0)
    assert risk.stop_reason == "tolerance"
    assert (risk.trials["origin"] == "check").sum() >= 32 > len(risk.trials) - 24


def test_a_small_table_needs_no_more_checks_than_it_has_rows(rng):
    table = pd.DataFrame(rng.random((25, 5)), columns=[*"abcde"])
    options = {"weights": table, "limits": {"value": (None, 3)}, "tolerance": 0.2, "seed": 0}
    risk = kg.explore(lambda **x: sum(x.values()), dict.fromkeys(table, (0.0, 1.0)), **options)
    assert len(risk.trials) < 32


def test_a_third_way_to_fail_is_found():
    def margin(x):
        along = x[:2].sum() / 2**0.5, x[2:6] @ [1, -1, 2, 1] / 7**0.5, -x[6:].sum() / 3**0.5
        return min([1, 3, 9] * np.subtract([3.2, 3.1, 3.3], along))

    risk = risk_of_vector(margin, [stats.norm()] * 9, seed=2)
    assert_covered(risk, 1 - ndtr([3.2, 3.1, 3.3]).prod())


def test_runs_further_in_do_not_keep_the_checks_from_their_side():
    weibull = stats.weibull_min(1.5)
    capacity = weibull.isf(5e-4)

    def margin(x):
        along = x[1:4].sum() / 3**0.5
        bowl = 2.9 - along + 0.03 * (x[1:4] @ x[1:4] - along**2)
        return min(capacity - x[0], 3 * bowl, 8 * (np.exp(0.384 * 3**0.5) - x[4:].prod()))

    laws = [weibull] + [stats.norm()] * 3 + [stats.lognorm(0.12)] * 3
    assert risk_of_vector(margin, laws, seed=5).break_probability == pytest.approx(2.747e-3, 0.05)


def test_the_interval_covers_a_steep_product_beside_a_sum():
    capacity = stats.gamma(3).isf(1e-3)

    def margin(x):
        return min(capacity - x[:3].sum(), 20 * (np.exp(1.2) - x[3:].prod()))

    risk = risk_of_vector(margin, [stats.expon()] * 3 + [stats.lognorm(0.2)] * 4, seed=1)
    assert_covered(risk, 1 - 0.999 * ndtr(3))


@pytest.mark.parametrize("options", [{}, {"tolerance": None, "budget": 80}])
def test_a_way_to_fail_at_few_corners_of_nine_ranges_is_found(options):
    least = stats.irwinhall(8).ppf(1.5e-3)

    def margin(x):
        return min(x[0] - 1.5e-3, 8 * (x[1:].sum() - least))

    risk = risk_of_vector(margin, [(0.0, 1.0)] * 9, seed=1, **options)
    assert risk.break_probability == pytest.approx(3e-3, rel=0.05)


def test_spare_runs_look_for_other_ways_to_fail_but_the_model_keeps_a_turn():
    late = risk_of(lambda a, b: 3 - a, budget=45, tolerance=None).trials[27:]
    assert late["origin"].value_counts().to_dict() == {"check": 16, "model": 2}


def test_a_chance_says_what_it_may_miss_unless_the_checks_enclose_the_inputs():
    many = risk_of(lambda **x: 3 - x["x0"], TEN)
    assert any("only the ways to fail that the runs have met" in each for each in many.cautions)
    assert not risk_of(lambda a, b: 3 - a).cautions


@pytest.mark.parametrize("limits", [(5000, None), (None, -5000), (5000, 1e6)])
def test_predictions_and_the_drawn_boundary_follow_the_modes(limits):
    side = 1000 if limits[0] else -1000

    def value(a, b):
        return side * (5 + np.minimum(3 - a, 10 * (3 - b)))

    risk = risk_of(value, limits={"value": limits}, budget=40, tolerance=None)
    a, b = (each.ravel() for each in np.meshgrid(*[[0, 2.5, 2.95, 3.05]] * 2))
    table = risk.predict({"a": a, "b": b})
    assert_allclose(table["mean"], value(a, b), atol=20)
    assert table["mean"].between(table["low"], table["high"], inclusive="neither").all()
    assert_allclose(risk.predict_feasible({"a": a, "b": b}), np.maximum(a, b) < 3, atol=0.05)
    draws = risk.draws(100)
    assert_allclose(draws["value"], risk.predict(draws[["a", "b"]])["mean"])
    (line,) = (own for own in risk.plot().axes[0].collections if own.get_gid() == "limit")
    assert_allclose(line.get_paths()[0].vertices.max(1), 3, atol=0.1)


def test_far_checks_keep_each_input_within_the_tails_that_matter():
    trials = risk_of(lambda **x: 3 - sum(x.values()) / 10**0.5, TEN).trials
    checks = trials.loc[trials["origin"] == "check", list(TEN)].to_numpy()
    assert abs(checks).max() < 4.2 < 8 < np.linalg.norm(checks, axis=1).max()


def test_a_resumed_study_finds_the_same_modes(tmp_path):
    def margin(a, b):
        return min(3 - a, 10 * (3 - b) - b * b)

    study = kg.Study(NORMALS, kg.Explore(limits=SAFE), budget=30, seed=0, path=tmp_path / "a.krigo")
    for _ in range(21):
        study.tell(trial := study.ask(), margin(**trial.params))
    whole = risk_of(margin, budget=30, tolerance=None)
    assert kg.load(study.path).run(margin).break_interval == whole.break_interval


def test_stand_ins_for_bounds_match_draws_that_keep_them(rng):
    mean, covariance = np.array([0.5, -0.5, 0]), 0.5 + 0.5 * np.eye(3)
    precision, shift, log_chance = positive_sites(mean, covariance, np.zeros(3), sweeps=3)
    draws = rng.multivariate_normal(mean, covariance, 200_000)
    kept = draws[(draws > 0).all(1)]
    given = np.linalg.inv(np.linalg.inv(covariance) + np.diag(precision))
    assert_allclose(given @ (np.linalg.solve(covariance, mean) + shift), kept.mean(0), atol=0.02)
    assert_allclose(given, np.cov(kept.T), atol=0.03)
    assert np.exp(log_chance) == pytest.approx(len(kept) / len(draws), rel=0.05)


def test_the_range_of_an_index_counts_the_error_of_its_integral():
    table = kg.explore(
        lambda a, b: a * b, dict.fromkeys("ab", stats.lognorm(1)), budget=30, seed=0
    ).sobol()
    assert ((table["total low"] < 0.731) & (table["total high"] > 0.731)).all()


def test_importance_follows_a_table_and_a_finite_space_has_indices(rng):
    table = {"a": rng.normal(0, 1, 500), "b": rng.normal(0, 0.1, 500)}
    response = kg.explore(
        lambda a, b: a + b, dict.fromkeys("ab", (-5.0, 5.0)), weights=table, budget=15
    )
    assert response.importance["a"] > 0.95
    dice = kg.explore(
        lambda a, b: a + 2.0 * b, dict.fromkeys("ab", kg.Integer(1, 6)), budget=15, seed=0
    )
    assert_allclose(dice.sobol()["total"], [0.2, 0.8], atol=0.01)


def test_a_long_life_is_no_penalty():
    space, limits = {"a": stats.weibull_min(2), "b": (0.0, 1.0)}, {"value": (1e6 / 3**5, None)}
    risk = risk_of(lambda a, b: 1e6 / a**5, space, limits, budget=50)
    assert risk.trials["value"].max() > 1e15
    assert "penalties" not in repr(risk)


@pytest.mark.parametrize(
    ("space", "weights", "words"),
    [
        (NORMALS, lambda a: 1.0, "must be a table"),
        (dict.fromkeys("ab", (0.0, 1.0)), {"a": [2.0], "b": [0.5]}, "outside the range of 'a'"),
        (kg.Space(NORMALS, [lambda a: a < 1]), None, "do not go with constraints"),
    ],
)
def test_inputs_whose_tails_would_be_lost_are_refused(space, weights, words):
    with pytest.raises((TypeError, ValueError), match=words):
        risk_of(lambda a, b: a, space, weights=weights)
