import matplotlib.pyplot as plt
import numpy as np
import pytest

import krigo as kg
from krigo.plots.axis import Axis
from krigo.plots.slices import View

SPACE = kg.Space(
    {
        "rate": kg.Real(1e-4, 1.0, log=True),
        "depth": kg.Integer(1, 9),
        "kernel": ["rbf", "poly"],
        "degree": kg.Integer(2, 4, when={"kernel": ["poly"]}),
        "fixed": 3.0,
    }
)
TRIANGLE = kg.Space({"x": (0, 1), "y": (0, 1)}, constraints=[lambda x, y: x + y <= 0.4])


def slices(space, variables=None, at=None):
    return View(space, variables, at or {}, space.sample(20, np.random.default_rng(0))).slices()


def test_hidden_variables_are_held_mid_range_or_at_their_first_choice():
    (cut,) = slices(SPACE, ["depth"])
    assert cut.held == {"rate": pytest.approx(0.01), "kernel": "rbf"}
    assert cut.points["depth"].tolist() == list(range(1, 10))
    assert set(cut.points["degree"]) == {None}


def test_many_variables_get_a_line_each_unless_at_leaves_one_or_two():
    lines = [cut.axes[0].name for cut in slices(SPACE)]
    assert lines == ["rate", "depth", "kernel", "degree"]
    (cut,) = slices(SPACE, at={"kernel": "poly", "degree": 4})
    assert [axis.name for axis in cut.axes] == ["rate", "depth"]
    assert set(cut.points["degree"]) == {4}


def test_showing_a_conditional_variable_activates_it_unless_at_forbids():
    (cut,) = slices(SPACE, ["degree"])
    assert cut.held["kernel"] == "poly"
    assert cut.points["degree"].tolist() == [2, 3, 4]
    assert len(slices(SPACE, at={"kernel": "rbf"})) == 3
    with pytest.raises(ValueError, match=r"degree.*active"):
        slices(SPACE, ["degree"], {"kernel": "rbf"})


def test_the_infeasible_part_is_blank():
    (cut,) = slices(TRIANGLE)
    x, y, grid = cut.outline(cut.points["x"] - 2 * cut.points["y"])
    x, y = np.meshgrid(x, y)
    np.testing.assert_allclose(grid, np.where(x + y <= 0.4, x - 2 * y, np.nan))


def test_an_infeasible_middle_gives_way_to_a_sampled_site():
    (cut,) = slices(TRIANGLE, ["x"])
    assert cut.held["y"] < 0.4
    with pytest.raises(ValueError, match="no feasible point"):
        slices(TRIANGLE, ["x"], {"y": 0.9})


def test_only_nearby_sites_belong_to_a_slice():
    (cut,) = slices(SPACE, ["rate"], {"depth": 2})
    points = {"rate": 0.5, "depth": [2, 7, 2], "kernel": ["rbf", "rbf", "poly"], "degree": 3}
    assert cut.near(SPACE.encode(points | {"fixed": 3.0})).tolist() == [True, False, False]


@pytest.mark.parametrize(
    ("variables", "at", "message"),
    [
        (["width"], None, "unknown variable 'width'"),
        (None, {"width": 1}, "unknown variable 'width'"),
        (["rate", "rate"], None, "distinct"),
        ([], None, "distinct"),
        (["rate"], {"depth": 12}, "'depth' at 12, outside"),
        (["rate"], {"kernel": "linear"}, "'kernel' must be one of"),
    ],
)
def test_a_view_that_cannot_be_drawn_is_refused(variables, at, message):
    with pytest.raises(ValueError, match=message):
        slices(SPACE, variables, at)


@pytest.mark.parametrize(
    ("variable", "scale", "limits", "labels"),
    [
        (kg.Real(1, 20, log=True), "log", (1, 20), ["1", "2", "5", "10", "20"]),
        (kg.Integer(0, 10, log=True), "function", (-0.5, 10.5), ["0", "1", "2", "5", "10"]),
        (kg.Integer(2, 4), "linear", (1.5, 4.5), ["2", "3", "4"]),
        (kg.Choice([8, 64, 16], ordered=True), "linear", (-0.5, 2.5), ["8", "16", "64"]),
        (kg.Choice(["a", None]), "linear", (-0.5, 1.5), ["a", "None"]),
        (3.5, "linear", (-0.5, 0.5), ["3.5"]),
    ],
)
def test_an_axis_reads_in_the_users_terms(variable, scale, limits, labels):
    _, ax = plt.subplots()
    Axis(kg.Space({"v": variable}), "v", resolution=50).format_axis(ax, "x")
    assert ax.get_xscale() == scale
    assert ax.get_xlim() == pytest.approx(limits)
    assert [label.get_text() for label in ax.get_xticklabels()] == labels
