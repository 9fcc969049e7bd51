"""A ranking of many inputs, in which one alternative wins all around the centre."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import PathCollection

import krigo as kg
from krigo.plots.ranking.plane import costs_and_doubt
from krigo.plots.slices import View

NAMES = list("abcdefg")


@pytest.fixture(scope="module")
def corner():
    rng = np.random.default_rng(0)
    study = kg.Study(dict.fromkeys(NAMES, (0.0, 1.0)), kg.Rank(["usual", "rival", "near"]), seed=0)
    x = pd.DataFrame(rng.random((80, 7)), columns=NAMES)
    for name, gap in {"usual": 0, "rival": 16 - 10 * x.f - 10 * x.g, "near": 1}.items():
        study.add_table(x.assign(alternative=name, value=rng.normal(x.a + gap, 0.05)))
    return study.result()


def labels(figure):
    return [text.get_text() for legend in figure.legends for text in legend.get_texts()]


def test_gaps_are_drawn_along_the_inputs_that_move_the_winner_and_show_the_rival(corner):
    panels = corner.plot("gap").axes
    assert {panel.get_xlabel() for panel in panels} == {"f", "g"}
    for panel in panels:
        (rival,) = (line.get_ydata() for line in panel.lines if line.get_gid() == "gap rival")
        assert np.nanmin(rival) == 0 < np.nanmax(rival)


def test_a_rival_that_is_far_behind_on_the_slice_stays_in_sight(corner):
    (panel,) = corner.plot("gap", variables="a", at={"f": 0.2, "g": 0.2}).axes
    assert panel.get_ylim()[1] > 12


def test_a_slice_passes_where_it_is_told_to(corner):
    figure = corner.plot("gap", variables="f", at={"g": 0.1})
    assert "g = 0.1" in figure.get_suptitle() + figure.axes[0].get_title("left")


def test_a_paired_trial_has_one_mark_and_a_wholly_doubtful_map_says_so():
    def same(rng, x, y):
        return rng.normal()

    simulators = {"a": same, "b": lambda rng, x, y: -same(rng, x, y)}
    space = dict.fromkeys("xy", (0.0, 1.0))
    ranking = kg.rank(simulators, space, budget=40, paired=True, rule="uniform", seed=1)
    figure = ranking.plot()
    marks = [c.get_offsets() for c in figure.axes[0].collections if isinstance(c, PathCollection)]
    assert sum(map(len, marks)) == ranking.trials["id"].nunique()
    figure.draw_without_rendering()
    (shade,) = (c for c in figure.axes[0].collections if c.get_gid() == "doubt")
    assert shade.get_facecolor()[0, 3] < 0.5  # so that the winners show through
    assert {"several alternatives", "under 95% sure: all of it"} <= {*labels(figure)}


def test_the_doubt_of_a_map_is_where_exact_chances_put_it(plane):
    (cut,) = View(plane.space, None, {}, np.empty((0, 2))).slices()
    _, doubt = costs_and_doubt(plane, cut, plane.choose(cut.points))
    exact = plane.probabilities(cut.points).max(axis=1) < 0.95
    assert np.mean((doubt > 0) != exact) < 0.001 < exact.mean()
