"""The best few settings, and pictures of many choices with long names."""

from itertools import combinations, pairwise

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import krigo as kg

LIGANDS = [f"{n}-Dicyclohexylphosphino-2',4',6'-triisopropylbiphenyl" for n in range(30)]
BASES = [f"{n},8-Diazabicycloundecene" for n in range(12)]


def result_of(space, goal, table):
    study = kg.Study(space, goal, seed=0)
    study.add_table(pd.DataFrame(table))
    return study.result()


def screen(goal):
    rng = np.random.default_rng(0)
    ligand, base, heat = rng.integers(30, size=70), rng.integers(12, size=70), rng.random(70)
    table = {"ligand": np.take(LIGANDS, ligand), "base": np.take(BASES, base), "heat": heat}
    table |= {"value": 3.0 * (ligand % 7) + 4 * (base % 4) + heat, "cost": ligand + heat}
    return result_of({"heat": (0.0, 1.0), "ligand": LIGANDS, "base": BASES}, goal, table)


@pytest.fixture(scope="module")
def optimum():
    return screen(kg.Maximize(deterministic=True))


def test_the_best_few_are_feasible_and_distinct():
    x = np.array([0.0, 0.1, 0.3, 0.5, 0.69, 0.7, 0.9, 1.0])
    goal = kg.Maximize(limits={"cost": (None, 0.8)}, deterministic=True)
    best = result_of({"x": (0.0, 1.0)}, goal, {"x": x, "value": x, "cost": x})
    assert [point.value for point in best.best_few(3)] == pytest.approx([0.7, 0.5, 0.3])
    assert len(best.best_few(20)) == 5


def test_a_lucky_result_is_not_among_the_best_few():
    x = np.linspace(0, 1, 15).repeat(4)
    value = 10 * x + np.random.default_rng(0).normal(0, 1, 60)
    value[20] = -1.5
    best = result_of({"x": (0.0, 1.0)}, kg.Minimize(), {"x": x, "value": value})
    points = best.best_few(3)
    assert points[0] == best.recommended
    assert all(p.params["x"] < 0.3 and p.interval[0] < p.value < p.interval[1] for p in points)


def test_no_line_joins_unordered_choices(optimum):
    _, panel = plt.subplots()
    optimum.plot(variables="base", ax=panel)
    (line,) = [line for line in panel.lines if line.get_gid() == "mean"]
    assert np.isnan(line.get_ydata()).sum() == len(BASES)


@pytest.mark.parametrize("variables", [None, ["base", "ligand"], ["ligand", "heat"]])
def test_labels_are_inside_the_figure_and_apart(optimum, variables):
    figure = optimum.plot(variables=variables)
    figure.draw_without_rendering()
    axes = [a for p in figure.axes for a in (p.xaxis, p.yaxis) if a.get_gid() == "choices"]
    assert axes
    for axis in axes:
        boxes = [label.get_window_extent() for label in axis.get_ticklabels()]
        assert all(figure.bbox.contains(*box.p0) for box in boxes)
        assert not any(a.overlaps(b) for a, b in pairwise(boxes))


def test_the_report_lists_the_best_few_and_maps_two_variables(optimum, tmp_path, draw_only):
    draw_only()  # the test of labels draws them
    optimum.report(tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert "The best few settings" in page
    assert "over base and ligand, which matter most" in page
    assert all(a.params != b.params for a, b in combinations(optimum.best_few(), 2))


def test_a_trade_offs_report_maps_two_variables(tmp_path, draw_only):
    draw_only("model")
    screen(kg.Pareto(objectives={"value": "max", "cost": "min"})).report(tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert "over base and ligand, which matter most for value" in page
    assert "left out" not in page
