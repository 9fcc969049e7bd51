"""Trade-offs between several objectives."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.spatial.distance import pdist

import krigo as kg

SQUARE = {"x": (0.0, 1.0), "y": (0.0, 1.0)}
BOTH = {"a": "min", "b": "min"}


def bowls(x, y):
    """The front is the line y = 0.5, from x = 0.2 to 0.8."""
    return {"a": (x - 0.2) ** 2 + (y - 0.5) ** 2, "b": (x - 0.8) ** 2 + (y - 0.5) ** 2, "c": x}


def noisy_bowls(x, y, rng, replicates):
    return {name: rng.normal(mean, 0.05, replicates) for name, mean in bowls(x, y).items()}


@pytest.fixture(scope="module")
def front():
    return kg.pareto(bowls, SQUARE, objectives=BOTH, budget=30, seed=0)


def test_the_whole_front_is_found(front):
    points = front.points
    assert list(points) == ["x", "y", "a", "b"]
    assert points["a"].is_monotonic_increasing
    assert points["b"].is_monotonic_decreasing
    assert np.diff([0.2, *np.sort(points["x"]), 0.8]).max() < 0.08
    assert_allclose(points[["a", "b"]], front.trials.loc[points.index, ["a", "b"]], rtol=0)
    # The true front is b = (0.6 − √a)², with 0.6⁴/6 beneath it.
    whole = math.prod(front.reference.values()) - 0.6**4 / 6
    assert 0.96 * whole < front.hypervolume < whole
    assert front.progress.is_monotonic_increasing


def test_the_best_within_limits_and_the_compromise(front):
    assert front.best()["x"] == pytest.approx(0.5, abs=0.03)
    within = front.best(limits={"a": (None, 0.04)})
    assert within["b"] == front.tried.query("a <= 0.04")["b"].min()
    assert front.best({"a": (None, 0.04), "b": (None, 0.04)}) is None
    with pytest.raises(ValueError, match="must be one of 'a', 'b'"):
        front.best({"d": (0, 1)})


def test_max_mirrors_min_in_any_units(front):
    def turned(x, y):
        return {"a": -bowls(x, y)["a"], "b": -(2.0**40) * bowls(x, y)["b"]}

    mirrored = kg.pareto(turned, SQUARE, objectives={"a": "max", "b": "max"}, budget=30, seed=0)
    assert_frame_equal(mirrored.points[["x", "y"]], front.points[["x", "y"]])
    assert mirrored.hypervolume == pytest.approx(2.0**40 * front.hypervolume)
    assert mirrored.best({"a": (-0.04, None)}).name == front.best({"a": (None, 0.04)}).name


def test_a_limit_on_an_objective_narrows_the_search(front):
    narrow = kg.pareto(
        bowls, SQUARE, objectives=BOTH, limits={"a": (None, 0.01)}, budget=30, seed=0
    )
    assert narrow.points["a"].max() <= narrow.reference["a"] == 0.01
    assert len(narrow.points) > 2 * (front.points["a"] <= 0.01).sum()


def test_a_diverged_run_does_not_end_the_front():
    def run(x, y):
        return bowls(x, y) | ({"b": 999} if x < 0.3 else {})

    found = kg.pareto(run, SQUARE, objectives=BOTH, budget=25, seed=0)
    assert found.points["b"].max() < 1
    assert len(found.points) > 6


def test_limits_failures_and_penalties_are_kept_off_the_front():
    def run(x, y):
        if y < 0.15:
            raise RuntimeError
        return bowls(x, y) | ({"b": 1e12} if x < 0.1 else {})

    found = kg.pareto(run, SQUARE, objectives=BOTH, limits={"c": (None, 0.6)}, budget=35, seed=0)
    assert 0.55 < found.points["c"].max() <= 0.6
    assert found.points["b"].max() < 1
    assert len(found.points) > 12


@pytest.mark.parametrize("options", [{"budget": 50}, {"budget": 600, "paired": True}])
def test_under_noise_the_values_are_estimates_with_intervals(options):
    points = kg.pareto(noisy_bowls, SQUARE, objectives=BOTH, seed=0, **options).points
    truth = bowls(points["x"], points["y"])
    assert np.mean([truth[n].between(points[f"{n} low"], points[f"{n} high"]) for n in "ab"]) > 0.5
    assert np.abs(points["a"] - truth["a"]).mean() < 0.03
    assert np.median(np.abs(points["y"] - 0.5)) < 0.18


def test_a_batch_spreads_along_the_front(front):
    study = kg.Study(SQUARE, kg.Pareto(objectives=BOTH, deterministic=True), seed=0)
    study.add_table(front.trials[:12])
    batch = np.array([[*trial.params.values()] for trial in study.ask(6)])
    assert pdist(batch).min() > 0.02
    assert np.median(np.abs(batch[:, 1] - 0.5)) < 0.05


def test_six_objectives_over_a_mixed_space():
    def run(x, n, kind):
        return {str(i): (x - i / 5) ** 2 + (n - i) ** 2 / 25 + (kind == "bad") for i in range(6)}

    space = {"x": (0.0, 1.0), "n": kg.Integer(0, 5), "kind": ["good", "bad"]}
    found = kg.pareto(run, space, objectives=dict.fromkeys("012345", "min"), budget=24, seed=0)
    assert (found.points["kind"] == "good").all()
    assert len(found.points) > 10
    assert type(found.best()["n"]) is int


def test_a_front_along_a_floor_is_predicted_close_to_it(rng):
    x, y = np.append(np.zeros(8), rng.random(12)), rng.random(20)
    study = kg.Study(SQUARE, kg.Pareto(objectives=BOTH, deterministic=True), seed=0)
    study.add_table({"x": x, "y": y, "a": np.sin(1.5 * x) * (1 + y), "b": 1 - x})
    predicted = study.result().predict({"x": [0.03], "y": 0.5}, "a")["mean"][0]
    assert predicted == pytest.approx(0.0675, abs=0.015)


def test_replicates_of_one_objective_go_on_as_a_trade_off():
    def run(x, y, rng, replicates):
        return {"a": rng.normal(x, 0.01, replicates), "b": rng.normal(1 - x, 1, replicates)}

    first = kg.minimize(run, SQUARE, objective="b", replicates=20, budget=160, seed=0)
    study = kg.Study(SQUARE, kg.Pareto(objectives=BOTH))
    study.add_table(first.trials)
    assert_allclose(study.trials[["sd", "b sd"]], first.trials[["a sd", "sd"]])


def test_a_file_workers_the_plots_and_the_report(tmp_path, capsys):
    def run(x, y):  # a worker cannot import this module
        return {"a": x + y, "b": 1 - x, "c": y}

    path, options = tmp_path / "s.krigo", {"workers": 2, "verbose": True, "seed": 0}
    found = kg.pareto(run, SQUARE, objectives=BOTH | {"c": "max"}, budget=10, path=path, **options)
    assert "A balanced compromise" in capsys.readouterr().out
    assert_frame_equal(kg.load(path).result().points, found.points)
    panel = found.plot().axes[0]
    (marks,) = [line for line in panel.lines if line.get_gid() == "best trade-off"]
    assert_allclose(marks.get_xydata(), found.points[["a", "b"]])
    found.report(tmp_path / "r.html")
    assert (tmp_path / "r.html").read_text("utf-8").count("<img") == 3


@pytest.mark.parametrize("runs", [0, 1, 8])
def test_few_or_equal_results_will_do(runs, tmp_path):
    study = kg.Study(SQUARE, kg.Pareto(objectives=BOTH), seed=0)
    for _ in range(runs):
        study.tell(study.ask(), {"a": 1.0, "b": 2.0})
    found = study.result()
    assert len(found.points) == min(runs, 1)
    assert ("compromise" in repr(found)) == bool(runs)
    found.report(tmp_path / "r.html")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"objectives": {"a": "min"}}, "2 to 6"),
        ({"objectives": ["a", "b"]}, "2 to 6"),
        ({"objectives": {"a": "min", "b": "least"}}, "direction of 'b'"),
        ({"objectives": BOTH, "limits": {"a": (0, 1)}}, "only have an upper limit"),
        ({"objectives": {"a": "min", "x": "max"}}, "cannot be named 'x'"),
        ({"objectives": BOTH, "tolerance": -0.1}, "tolerance must be"),
    ],
)
def test_mistakes_are_refused_by_name(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        kg.pareto(bowls, SQUARE, **options)
