"""What breaks a limit may be better than the answer, and must not be cut off."""

import numpy as np
import pandas as pd
import pytest

import krigo as kg

LINE = {"x": (0.0, 1.0)}


def ranked(costs, loads, most=0.3):
    """Each plan has a constant cost, and a load that grows with x."""
    rng, x = np.random.default_rng(0), np.linspace(0, 1, 8).repeat(3)
    goal = kg.Rank(list(costs), objective="cost", limits={"load": (None, most)})
    study = kg.Study(LINE, goal, seed=0)
    for (name, cost), load in zip(costs.items(), loads, strict=True):
        noisy = {"cost": rng.normal(cost, 0.1, 24), "load": rng.normal(load(x), 0.02)}
        study.add_table(pd.DataFrame({"x": x, "alternative": name} | noisy))
    return study.result()


@pytest.fixture(scope="module")
def staff():
    return ranked({1: 1, 2: 2, 3: 3}, [lambda x: x, lambda x: x / 2, lambda x: x / 3])


def gap_at(ax, gid, x):
    (line,) = [line for line in ax.lines if line.get_gid() == gid]
    return np.interp(x, *line.get_data())


def height(ax, y):
    return (ax.transScale + ax.transLimits).transform((0.5, y))[1]


def test_a_cheaper_plan_that_breaks_a_limit_is_faint_and_in_view(staff):
    figure = staff.plot("gap")
    (ax,) = figure.axes
    assert gap_at(ax, "gap 1", [0.1, 0.75]) == pytest.approx([0, np.nan], nan_ok=True)
    faint = gap_at(ax, "faint gap 1", [0.1, 0.45, 0.75])
    assert faint == pytest.approx([np.nan, -1, -2], abs=0.2, nan_ok=True)
    assert height(ax, faint[-1]) > ax.patches[0].get_height()
    labels = {text.get_text() for text in figure.legends[0].get_texts()}
    assert {"faint: may break a limit", "none meets the limits"} <= labels


def test_a_far_cheaper_plan_is_in_view_and_does_not_squash_the_contenders():
    ranking = ranked({"rash": -1000, "a": 2, "b": 3}, [lambda x: 1 + x, *[np.zeros_like] * 2])
    (ax,) = ranking.plot("gap").axes
    assert ax.patches[0].get_height() < height(ax, gap_at(ax, "faint gap rash", 0.5))
    assert height(ax, gap_at(ax, "gap b", 0.5)) - height(ax, 0) > 0.1
    assert 1 in ax.get_yticks()


def test_none_is_not_called_the_best_choice(staff):
    none = f"On {staff.shares[None]:.0%}, no alternative is sure to meet the limits."
    assert none in staff._repr_html_()
    assert "A choice is wrong if it breaks a limit, or" in staff._repr_html_()
    hopeless = ranked({"a": 1, "b": 2}, [np.ones_like] * 2)
    assert "No alternative is sure to meet the limits at any input." in hopeless._repr_html_()
    assert "is the best choice" not in hopeless._repr_html_()


def test_a_front_shows_better_runs_that_break_a_limit_and_counts_distant_ones():
    goal = kg.Pareto(objectives={"a": "min", "b": "min"}, limits={"load": (None, 0.5)})
    study = kg.Study(LINE, goal, seed=0)
    x = np.linspace(0, 1, 11)
    study.add_table(pd.DataFrame({"x": x, "a": 1 - x**0.8, "b": x**2, "load": x - 0.05}))
    (ax,) = study.result().plot().axes
    a, b = next(line for line in ax.lines if line.get_gid() == "infeasible run").get_data()
    assert ax.get_xlim()[0] < a.min()
    assert (b > ax.get_ylim()[1]).sum() == 3
    assert ax.get_title("right") == "beyond the axes: 3 of 11 points"
