import matplotlib.pyplot as plt
import numpy as np
import pytest

import krigo as kg

MODE, OFF, ON = r"mode $\m$", "_off", r"on $\o$"


def walk(t, x, rng):
    return x + rng.standard_normal(x.shape)


@pytest.fixture(scope="module")
def swing():
    problem = kg.Stopping(start=0, dates=3, step=walk, payoff=lambda t, x: -x[:, 0], rights=2)
    return kg.solve(problem, budget=6000, seed=0)


@pytest.fixture(scope="module")
def basket():
    problem = kg.Stopping(start=[0, 0, 0], dates=2, step=walk, payoff=lambda t, x: x @ [1, -2, 0])
    return kg.solve(problem, budget=4000, seed=0)


@pytest.fixture(scope="module")
def plant():
    def step(t, state, action, shock):
        reward = state["spread"] * (action == ON) - 0.5 * (state[MODE] != action)
        return reward, {MODE: action, "spread": state["spread"] + shock}

    problem = kg.Control(
        start={MODE: OFF, "spread": 0.0},
        dates=2,
        actions=[OFF, ON],
        shocks=lambda t, paths, rng: rng.standard_normal(paths),
        step=step,
    )
    return kg.solve(problem, budget=6000, seed=0)


def drawn(panel, x, y):
    """The number of the action whose colour lies at a place, or None where it is blank."""
    (mesh,) = panel.collections
    corners = np.asarray(mesh.get_coordinates())
    column, row = corners[0, :, 0].searchsorted(x) - 1, corners[:, 0, 1].searchsorted(y) - 1
    return mesh.get_array().tolist()[row][column]


def test_one_variable_goes_against_the_date_with_a_panel_for_each_right(swing):
    one, two = swing.plot().axes
    assert [one.get_title(), two.get_title()] == ["rights = 1", "rights = 2"]
    assert (one.get_xlabel(), one.get_ylabel(), one.get_xlim()) == ("date", "x", (0.5, 3.5))
    assert [drawn(one, 3, -0.2), drawn(one, 3, 0.2)] == [1, 0]
    assert [drawn(one, 2, -0.15), drawn(two, 2, -0.15)] == [0, 1]
    assert drawn(one, 1, swing.extent(1)["x"][1] + 0.1) is None


def test_two_variables_get_a_panel_for_each_date(basket):
    figure = basket.plot()
    first, last = figure.axes
    assert (first.get_title(), first.get_xlabel(), first.get_ylabel()) == ("date = 1", "x0", "x1")
    assert figure.get_suptitle() == "at x2 = 0"
    assert [drawn(last, 1, 0.3), drawn(last, 1, 0.7)] == [1, 0]


def test_variables_dates_and_axes_can_be_chosen(basket):
    figure, (ax, other) = plt.subplots(1, 2)
    assert basket.plot(dates=2, variables=["x2", "x0"], at={"x1": 0.5}, ax=ax) is figure
    assert ax.get_title("left") == "at date = 2, x1 = 0.5"
    assert [drawn(ax, 0, 0.8), drawn(ax, 0, 1.2)] == [0, 1]
    assert not other.collections


def test_modes_and_names_show_as_typed(plant):
    figure = plant.plot()
    figure.canvas.draw()
    assert [text.get_text() for text in figure.legends[0].get_texts()] == [OFF, r"on \$\o\$"]
    assert [drawn(panel, 1, 0) for panel in figure.axes] == [0, 1]
    assert len(plant.plot(at={MODE: ON}).axes) == 1
    figure = plant.plot(variables=["spread", MODE])
    figure.canvas.draw()
    assert [drawn(figure.axes[0], 0, place) for place in (0, 1)] == [0, 1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"variables": "y"}, "unknown variable 'y'"),
        ({"at": {"y": 1}}, "unknown variable 'y'"),
        ({"variables": ["x0", "x1", "x2"]}, "one or two distinct"),
        ({"dates": [1, 9]}, "last date with an action is 2"),
        ({"dates": []}, "at least one date"),
    ],
)
def test_a_bad_request_leaves_no_figure(basket, options, message):
    with pytest.raises(ValueError, match=message):
        basket.plot(**options)
    assert not plt.get_fignums()
